import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.signals.known import MAX_BYTES, KnownIssues
from auditor.util.errors import UsageError
from tests.signals.samples import NOW, anomaly

RULE = """\
- kind: wrong_outcome
  route: execute
  told: completed
  stored: failed
  reason: bug 12
  expiry: 2027-01-15
"""
HOUR = 3600


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known.yaml"


def load(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return KnownIssues(path)


@pytest.mark.parametrize(
    "text",
    [
        RULE,
        RULE.encode("utf-8-sig"),
        RULE.encode("utf-16"),
        RULE.replace("\n", "\r\n\r\n"),
        RULE.upper().replace("BUG", "bug"),
        RULE.replace("2027-01-15", "' 2027-01-15 '"),
        RULE.replace("bug 12", ">\n    bug\n    12"),
        f"# ours\n---\n{RULE}---\n",
        "- {kind: wrong_outcome, reason: bug 12, expiry: 2027-01-15}",
    ],
)
def test_a_rule_matches_however_it_was_typed(path, text):
    assert load(path, text).reason(anomaly(), NOW) == "bug 12"


@pytest.mark.parametrize(
    "other",
    [
        {"kind": "not_persisted"},
        {"route": "poll"},
        {"client_status": "cancelled"},
        {"persisted_status": "suspended"},
        {"persisted_status": None},
    ],
)
def test_an_anomaly_that_differs_in_any_field_is_new(path, other):
    assert load(path, RULE).reason(anomaly(**other), NOW) is None


@pytest.mark.parametrize("word", ["none", "None", "null", "~"])
def test_none_matches_only_a_missing_status(path, word):
    known = load(path, RULE.replace("failed", word))
    assert known.reason(anomaly(persisted_status=None), NOW) == "bug 12"
    assert known.reason(anomaly(), NOW) is None


@pytest.mark.parametrize(
    ("expiry", "hours"),
    [("2027-01-15", 16), ("2027-01-15 09:00", 1), ("2027-01-15T12:00:00+02:00", 2)],
)
def test_a_rule_expires_without_a_reload(path, expiry, hours):
    known = load(path, RULE.replace("2027-01-15", expiry))
    assert known.reason(anomaly(), NOW + hours * HOUR - 1) == "bug 12"
    assert known.reason(anomaly(), NOW + hours * HOUR) is None


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "[]", "---\n"])
def test_an_empty_file_marks_nothing(path, text):
    assert load(path, text).reason(anomaly(), NOW) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RULE.replace("wrong_outcome", "wrong"), "line 1: kind: 'wrong' is not one of 'wrong_out"),
        (RULE.replace("failed", "error"), "line 4: stored: 'error' is not one of 'pending"),
        (RULE.replace("route", "path"), "line 2: path: unknown name; choose from kind, route"),
        (RULE.replace("execute", ""), "line 2: route: needs one value"),
        (RULE.replace("bug 12", "#12"), "line 5: reason: needs one value"),
        (RULE.replace("failed", "[failed, cancelled]"), "line 4: stored: needs one value"),
        (RULE.replace("2027-01-15", "01/02/2027"), "line 6: expiry: '01/02/2027' is not a date"),
        (RULE.replace("2027-01-15", "2027-02-30"), "line 6: expiry: '2027-02-30' is not a date"),
        (RULE + RULE.replace("- ", "  "), "line 7: kind is given twice"),
        (RULE + "- kind: stale_read", "line 7: reason: is required"),
        (RULE.replace("expiry", "expires"), "line 6: expires: unknown name"),
        (RULE.replace("  route", "\troute"), "line 2: .*not tabs"),
        (RULE.replace("kind: ", "kind:\xa0"), "line 2: .*no-break spaces"),
        ("kind: wrong_outcome", "line 1: expected a list of rules"),
        ("- wrong_outcome", "line 1: a rule has the fields"),
        (RULE.replace("bug", "café").encode("latin-1"), "not UTF-8"),
        pytest.param("- " * 10_000, "nested too deeply", id="deep"),
        pytest.param("#" * (MAX_BYTES + 1), "larger than 256 KiB", id="large"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(path, text, message):
    with pytest.raises(UsageError, match=message) as error:
        load(path, text)
    assert str(path) in str(error.value)
    assert "\n" not in str(error.value)


def test_a_missing_file_is_refused(path):
    with pytest.raises(UsageError, match="No such file"):
        KnownIssues(path)


def test_reload_takes_a_good_file_and_outlasts_a_bad_one(path, caplog):
    known = load(path, RULE)
    path.write_text("- kind: [")
    known.reload()
    known.reload()
    assert known.reason(anomaly(), NOW) == "bug 12"
    assert caplog.text.count("the previous rules still apply") == 1

    path.write_text(RULE.replace("12", "13"))
    known.reload()
    assert known.reason(anomaly(), NOW) == "bug 13"
    path.write_text("")
    known.reload()
    assert known.reason(anomaly(), NOW) is None


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.integers(0, len(RULE)),
    st.integers(0, 9),
    st.text("-:[]{}&*!?|>'\"#%\\ \n\t\0a0", max_size=6),
)
def test_any_edit_gives_rules_or_a_usage_error(tmp_path_factory, at, cut, typed):
    path = tmp_path_factory.getbasetemp() / "edited.yaml"
    try:
        known = load(path, RULE[:at] + typed + RULE[at + cut :])
    except UsageError as error:
        assert str(path) in str(error)
    else:
        assert known.reason(anomaly(kind="stale_read"), NOW) is None
