"""Reading the engine's own persisted state. One module for each kind, imported only when used.

http      an HTTP API, with `http_reads`, `safe_ids`, `credentials` and `http_client`
sql       a database, through SQLAlchemy
redis     a string, hash or JSON value
files     a folder of JSON files, with `folder_listing`
log_file  an append-only file of JSON lines
blocking  the threads that sql, files and log_file do their I/O on

All of them bound a record with `record_size`. Those with a pool close it with `idle_timer`.

A source says `absent` only when the store itself was reached and has no such run. A missing
folder, file or table is `unreadable`, since it is far more likely a wrong `--store`.
"""

from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from auditor.util.errors import UsageError
from auditor.util.text import redacted

if TYPE_CHECKING:
    from auditor.model.source import Source
    from auditor.model.store_spec import StoreSpec

_FORMS = {
    "http": "an http:// or https:// URL",
    "sql": "a database URL, such as postgresql://... or sqlite:///PATH",
    "redis": "a redis:// URL",
    "files": "a folder",
    "log": "a JSON-lines file",
}


def _kind(location: str, spec: "StoreSpec") -> str:
    scheme, is_url, _ = location.lower().partition("://")
    if not is_url or scheme == "file":
        is_log = spec.log and (not spec.files or _path(location).is_file())
        return "log" if is_log else "files"
    if scheme in ("http", "https"):
        return "http"
    return "redis" if scheme in ("redis", "rediss") else "sql"


def _path(location: str) -> Path:
    is_url = location.lower().startswith("file://")
    return Path(unquote(urlsplit(location).path) if is_url else location).expanduser().absolute()


def open_source(
    location: str,
    spec: "StoreSpec",
    *,
    headers: str | None = None,
    headers_file: Path | None = None,
    timeout: float = 5.0,
    ca_file: Path | None = None,
) -> "Source":
    """The source that the form of `location` calls for. Nothing is contacted until a read."""
    location = location.strip()
    kind = _kind(location, spec)
    if kind == "http" and spec.http:
        from auditor.store.credentials import Credentials
        from auditor.store.http import HttpSource

        credentials = Credentials(location, headers, headers_file)
        return HttpSource(location, spec.http, credentials, timeout, ca_file)
    if kind == "sql" and spec.sql:
        try:
            from auditor.store.sql import SqlSource
        except ModuleNotFoundError:
            raise UsageError("a SQL store needs: pip install 'status-auditor[sql]'") from None
        return SqlSource(location, spec.sql, timeout)
    if kind == "redis" and spec.redis:
        from auditor.store.redis import RedisSource

        return RedisSource(location, spec.redis, timeout, ca_file)
    if kind == "files" and spec.files:
        from auditor.store.files import FilesSource

        return FilesSource(_path(location), spec.files, timeout)
    if kind == "log" and spec.log:
        from auditor.store.log_file import LogSource

        return LogSource(_path(location), spec.log, timeout)
    forms = ", or ".join(_FORMS[name] for name in spec.kinds)
    raise UsageError(
        f"the profile has no `{kind}` store to read {redacted(location)} with; "
        f"--store must be {forms}"
    )
