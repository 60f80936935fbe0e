"""The URL of a ledger in Redis. The form for Sentinel is that of Prefect and docket."""

import re
import ssl
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from auditor.util.address import HostPort
from auditor.util.errors import UsageError
from auditor.util.text import redacted

_PLAIN_FORM = "redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DB]"
_SENTINEL_FORM = "redis[s]+sentinel://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]...]/PRIMARY[/DB]"
_LOGIN = ("username", "password")
_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")

# By hand, since `urlsplit` refuses some lists of hosts. An unescaped "/", "?" or "#" in a password
# would make its first half the host, so no "@" may follow the host.
_URL = re.compile(
    r"\w+(\+sentinel)?://((?P<username>[^/?#:]*)(:(?P<password>[^/?#]*))?@)?(?P<hosts>[^/?#@]+)"
    r"(?(1)/(?P<primary>[^/?#@]+))(/(?P<db>\d*))?(\?(?P<query>[^#@]*))?"
)


@dataclass(frozen=True, kw_only=True)
class RedisUrl:
    shown: str
    #: One server or node; or the sentinels.
    hosts: list[HostPort]
    #: The name that the sentinels know the primary by; None without Sentinel.
    primary: str | None
    db: int
    #: These three are keyword arguments for a connection. `tls` is None without TLS.
    login: dict[str, str] = field(repr=False)
    sentinel_login: dict[str, str] = field(repr=False)
    tls: dict[str, str] | None


def parse_url(url: str) -> RedisUrl:
    """Raises a `UsageError` for a URL that could never work. It may read certificate files."""
    shown, scheme = redacted(url), url.partition("://")[0]
    tls, sentinel = scheme.startswith("rediss"), scheme.endswith("+sentinel")
    try:
        if not (parts := _URL.fullmatch(url)):
            raise ValueError
        query = dict(parse_qsl(parts["query"] or ""))
        db = query.get("db") or parts["db"] or "0"
        hosts = [_host(text, 26379 if sentinel else 6379) for text in parts["hosts"].split(",")]
        if not db.isdecimal() or (len(hosts) > 1 and not sentinel):
            raise ValueError
    except ValueError:
        raise UsageError(
            f"ledger {shown!r} is not {_SENTINEL_FORM if sentinel else _PLAIN_FORM}; "
            "a password must be percent-encoded"
        ) from None
    for_sentinels = {f"sentinel_{name}": name for name in _LOGIN if sentinel}
    allowed = ["db", *_LOGIN, *for_sentinels, *(_FILES if tls else ())]
    if query.keys() - allowed:
        raise UsageError(f"ledger {shown!r} takes only the options {', '.join(allowed)}")
    files = {name: query[name] for name in _FILES if name in query}
    try:
        _load(files)
    except OSError as error:
        raise UsageError(f"ledger {shown!r}: a certificate: {error.strerror}") from None
    login = {name: unquote(parts[name] or "") or query.get(name) for name in _LOGIN}
    return RedisUrl(
        shown=shown,
        hosts=hosts,
        primary=parts["primary"] and unquote(parts["primary"]),
        db=int(db),
        login={name: value for name, value in login.items() if value},
        sentinel_login={name: query[key] for key, name in for_sentinels.items() if key in query},
        tls=files if tls else None,
    )


def _host(text: str, usual_port: int) -> HostPort:
    parts = urlsplit(f"//{text.strip()}")
    if not parts.hostname or parts.port == 0:
        raise ValueError
    return HostPort(unquote(parts.hostname), parts.port or usual_port)


def _load(files: dict[str, str]) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if "ssl_ca_certs" in files:
        context.load_verify_locations(files["ssl_ca_certs"])
    if "ssl_certfile" in files:
        context.load_cert_chain(files["ssl_certfile"], files.get("ssl_keyfile"))
