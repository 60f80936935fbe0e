"""What is shown of a location."""

import string
from urllib.parse import quote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.util.text import redacted

seeded = settings(derandomize=True, deadline=None, max_examples=500)


@pytest.mark.parametrize(
    "location",
    [
        "http://127.0.0.1:8000",
        "HTTPS://Engine_1.example/api/v1/",
        "http://[fe80::1%25eth0]:8000/a:b,c/tenant=7",
        "http://bücher.example/ü",
        "postgresql+psycopg://a:5432,b:5432/db",
        "postgresql:///db",
        "redis+sentinel://a,b:26380/primary/2",
        "sqlite:////var/lib/my runs.db",
        "file:///var/runs",
        "/var/jobs@2/env=prod/2027-01-05T10:00#1",
        "~/runs@2",
        "../a=b",
        "my runs/#1",
        "localhost:8000",
        "",
    ],
)
def test_a_location_with_no_secret_is_shown_whole(location):
    assert redacted(location) == location


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("redis://:secret@host:6379/2", "redis://host:6379/2"),
        ("https://secret@host/api?key=secret#secret", "https://host/api"),
        ("postgresql://u:se/cr#et@host/db", "postgresql://host/db"),
        ("postgresql://u:se/cret==@host/db", "postgresql://host/db"),
        ("postgresql://u:s&e=cret@host/db", "postgresql://host/db"),
        ("postgresql://me@server:se#cret@host/db", "postgresql://host/db"),
        ("postgresql://u:se@cr/et@host/db", "postgresql://host/db"),
        ("postgresql://host:5432/db?user=u&password=p@secret", "postgresql://host:5432/db"),
        ("postgresql://u:se/cret@host/db?sslpassword=p@secret", "postgresql://host/db"),
        ("postgresql://host/db&password=secret", "postgresql://host/db"),
        ("postgresql://host:$PORT/db?password=p@secret", "postgresql://..."),
        ("postgresql://u:secret/db", "postgresql://..."),
        ("http://host/?p@secret", "http://..."),
        ("redis://:secret@[::1", "redis://..."),
        ("jdbc:sqlserver://host:1433;password=secret", "jdbc:sqlserver://host:1433"),
        ("u:secret@host:5432/db", "host:5432/db"),
        ("//u:secret@host", "host"),
        ("host:6379,password=secret", "host:6379"),
        ("host=db password=secret", "..."),
        ("password = 'a://secret' host=db", "..."),
        ("/cloudsql/db?password=secret", "/cloudsql/db"),
    ],
)
def test_only_the_harmless_parts_are_shown(location, shown):
    assert redacted(location) == shown


#: No form holds these letters, so any that is shown is a piece of the secret.
MARKS = "QZ"
SECRETS = st.lists(st.sampled_from([*MARKS * 8, *string.punctuation, " ", "://"]), max_size=12).map(
    lambda pieces: f"Q{''.join(pieces)}Z"
)
PLACES = st.sampled_from(["host", "host:5432/db", "[::1]:8000/api/", "a:1,b:2/db", "host/"])
SETTINGS = [
    "postgresql://{place}?password={secret}",
    "postgresql://u@{place}?user=me@server&password={secret}&sslmode=require",
    "https://u:pw@{place}?token={secret}",
    "postgresql://{place} password={secret}",
    "jdbc:sqlserver://{place};user=u;password={secret}",
    "{place}?password={secret}",
    "{place},password={secret}",
    "host=db port=5432 password={secret}",
    "password='{secret}' host=db",
    "Server=db;User Id=u;Password={secret};",
]
LOGINS = ["postgresql://u:{secret}@{place}", "redis://:{secret}@{place}", "u:{secret}@{place}"]


def is_hidden(form, place, secret):
    shown = redacted(form.format(place=place, secret=secret))
    urlsplit(shown)  # Default service names are made so.
    return not set(MARKS) & set(shown)


@seeded
@given(st.sampled_from(SETTINGS), PLACES, SECRETS)
def test_no_piece_of_a_setting_is_shown(form, place, secret):
    assert is_hidden(form, place, secret)


@seeded
@given(st.sampled_from(LOGINS), PLACES, SECRETS)
def test_no_piece_of_a_password_is_shown(form, place, secret):
    # With all three, as in u:a@b?c=d@host, the text is a valid URL of the host b.
    if set("@?=") <= set(secret):
        secret = quote(secret, safe="")
    assert is_hidden(form, place, secret)


@seeded
@given(PLACES, SECRETS, st.booleans())
def test_a_valid_url_is_shown_the_same_whatever_its_password(place, secret, escaped):
    password = quote(secret, safe="" if escaped else "!$&'()*+,;=:")
    assert redacted(f"redis://u:{password}@{place}?password={secret}") == f"redis://{place}"
