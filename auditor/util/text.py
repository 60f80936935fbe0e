"""Making untrusted or secret text fit to show."""

from urllib.parse import urlsplit


def printable(text: str) -> str:
    """One line with no control characters, so that it cannot forge a log line or an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def redacted(url: str) -> str:
    """A URL without its user, password and query. A plain path is returned as it is."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        return url
    # A password may hold an unescaped "/" or "#", so all up to the last "@" goes.
    try:
        parts = urlsplit("//" + rest.rpartition("@")[2])
    except ValueError:
        return f"{scheme}://..."
    return f"{scheme}://{parts.netloc}{parts.path}"
