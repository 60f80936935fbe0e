"""Making untrusted or secret text fit to show."""

import re
from urllib.parse import urlsplit

_HIDDEN = "..."
_SCHEME = re.compile(r"\s*(jdbc:)?[a-z][\w+.-]*://", re.IGNORECASE)
#: `USER:PASSWORD@`, where the password may hold an unescaped "/" or "#". It does not match a host
#: and a port, nor anything that a query follows.
_LOGIN = re.compile(r"\A[^:/?#=\[\s]*:(?!\d+[/?#;&,\s])(?![^@]*[/?\s][^@]*=)[^@]*@")
#: The start of `NAME=VALUE` in a query, or in a connection string of libpq, JDBC or .NET.
_SETTING = re.compile(r"(^|[?;&,\s])[\w.-]+\s*=")
_HOST = r"(\[[\w:.%-]+\]|[\w.%~+-]*)(:\d{1,5})?"
_HOSTS_AND_PATH = re.compile(rf"{_HOST}(,{_HOST})*(/.*|\s*)", re.DOTALL)


def printable(text: str) -> str:
    """One line with no control characters, so that it cannot forge a log line or an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def redacted(location: str) -> str:
    """What is harmless in a location: a URL's scheme, hosts and path, or a file's path.

    Where a secret cannot be told apart from those, "..." stands for them. Default service names
    are made from the result, so it must never change for an ordinary URL or path.
    """
    if scheme := _SCHEME.match(location):
        return scheme[0] + _hosts_and_path(location[scheme.end() :])
    if re.match(r"(\.\.?|~[\w-]*)?/(?!/)", location) and "://" not in location:
        return _SETTING.split(location)[0]
    # A relative path; or else a URL that lacks its scheme, or a connection string.
    return _hosts_and_path(location) if re.search("[:=@]", location) else location


def _hosts_and_path(text: str) -> str:
    text = _LOGIN.sub("", text)
    head = re.split("[?#]", _SETTING.split(text)[0])[0]
    tail = text[len(head) :]
    # Unless it is plainly in a query, such an "@" may be the end of a password.
    if "@" in tail and not (tail.startswith("?") and _SETTING.match(tail)):
        return _HIDDEN
    place = head.rpartition("@")[2]
    if not place or not _HOSTS_AND_PATH.fullmatch(place):
        return _HIDDEN
    try:
        parts = urlsplit("//" + place)
    except ValueError:
        return _HIDDEN
    return parts.netloc + parts.path
