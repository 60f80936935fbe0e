"""A store in a database. Values are bound, and the database itself refuses any write."""

import sqlite3
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from math import ceil
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import Connection, Engine, TextClause, exc

from auditor.model.source import Fetched
from auditor.model.store_spec import SqlRead
from auditor.model.template import MissingPart, pieces
from auditor.store.blocking import MAX_GATHERED, BlockingSource, Unreadable, too_large
from auditor.util import jsontext
from auditor.util.errors import UsageError
from auditor.util.text import redacted

_CONNECTIONS = 4


def _statement(template: str) -> TextClause:
    # The brackets keep a cast that follows, as in {run_id}::uuid, apart from the name.
    parts = (
        text.replace(":", "\\:") + (f"(:{name})" if name else "") for text, name in pieces(template)
    )
    return sqlalchemy.text("".join(parts))


def _plain(value: Any) -> Any:
    """A column as JSON-like data. SQLite keeps JSON as text, which expressions must see into."""
    if isinstance(value, bytes | memoryview):
        value = bytes(value).decode(errors="replace")
    if isinstance(value, str) and value[:1] in ("{", "["):
        with suppress(ValueError):
            return jsontext.loads(value.encode())
    if value is None or isinstance(value, str | int | float | dict | list):
        return value
    if isinstance(value, Decimal):
        return float(value)
    return value.isoformat() if isinstance(value, date) else str(value)


def _is_idle_wal(path: Path) -> bool:
    """Whether it is a write-ahead database that nobody has open, and so is all in one file.

    Even a read-only connection would leave -wal and -shm files beside it, which an engine that
    runs as another user could not open.
    """
    with suppress(OSError), path.open("rb") as file:
        return file.read(20)[18:] == b"\2\2" and not Path(f"{path.resolve()}-wal").exists()
    return False


def _sqlite(url: sqlalchemy.URL, timeout: float) -> Engine:
    if not url.database or url.database == ":memory:":
        raise UsageError("--store: a SQLite URL needs a file, as in sqlite:///runs.db")
    path = Path(url.database).expanduser().absolute()

    def connect() -> sqlite3.Connection:
        mode = "ro&immutable=1" if _is_idle_wal(path) else "ro"
        return sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True, timeout=timeout)

    # A connection for each read, so that a database that was replaced is never read in its place.
    return sqlalchemy.create_engine("sqlite://", creator=connect, poolclass=sqlalchemy.NullPool)


def _postgresql(url: sqlalchemy.URL, timeout: float) -> Engine:
    wait = {"connect_timeout": ceil(timeout), "tcp_user_timeout": ceil(timeout * 2000)}
    return sqlalchemy.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_size=_CONNECTIONS,
        # One snapshot for the run and its steps. Nothing is prepared, for the sake of poolers.
        isolation_level="REPEATABLE READ",
        execution_options={"postgresql_readonly": True},
        connect_args={**wait, "prepare_threshold": None},
    )


def _failure(error: exc.SQLAlchemyError) -> Fetched:
    """A driver's message can quote a row or a parameter, so only its code is passed on."""
    cause = getattr(error, "orig", None) or error
    code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", "")
    message = str(cause)
    if code == "42501" or "authentication failed" in message or "no password" in message:
        return Fetched("denied", reason="denied", detail="the database refused the credentials")
    if code in ("57014", "SQLITE_INTERRUPT", "SQLITE_BUSY"):
        reason, detail = "timeout", "no answer in time"
    elif code in ("42P01", "42703") or message.startswith("no such"):
        reason, detail = "missing", "the database has no such table or column"
    elif code in ("25006", "SQLITE_READONLY"):
        reason, detail = "query_failed", "the query does more than read"
    elif code == "SQLITE_CANTOPEN" or (not code and isinstance(error, exc.OperationalError)):
        reason, detail = "unreachable", "cannot open the database"
    else:
        reason, detail = "query_failed", f"the query failed: {type(cause).__name__} {code}"
    return Fetched("unreadable", reason=reason, detail=detail.strip())


class SqlSource(BlockingSource):
    def __init__(self, location: str, spec: SqlRead, timeout: float) -> None:
        try:
            url = sqlalchemy.make_url(location)
        except (exc.ArgumentError, ValueError):
            raise UsageError(f"--store: {redacted(location)!r} is not a database URL") from None
        backend = url.get_backend_name().lower()
        if backend not in ("sqlite", "postgresql", "postgres"):
            # No other database is known here to refuse writes and to stop a slow query.
            raise UsageError(f"--store: {backend}:// is not supported; use postgresql or sqlite")
        self.local = backend == "sqlite"
        # Closing a file drops every lock that this process has on it, so SQLite gets one thread.
        super().__init__(timeout, 1 if self.local else _CONNECTIONS)
        self._engine = _sqlite(url, timeout) if self.local else _postgresql(url, timeout)
        self._names = spec.placeholders
        self._query = _statement(spec.query)
        self._gather = {name: _statement(query) for name, query in spec.gather.items()}

    def _confine(self, connection: Connection) -> None:
        if not self.local:
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {ceil(self._timeout * 1e3)}")
            return
        driver: Any = connection.connection.driver_connection
        deadline = time.monotonic() + self._timeout
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        # A read-only file still allows ATTACH and VACUUM INTO, which would create another.
        driver.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        driver.execute("BEGIN")

    def _read(self, values: Mapping[str, str], asked: float) -> Fetched:
        if missing := self._names - values.keys():
            raise MissingPart(min(missing))
        try:
            with self._engine.connect() as connection:
                self._confine(connection)
                rows = self._rows(connection, self._query, values, 1)
                if not rows:
                    return Fetched("absent")
                for name, query in self._gather.items():
                    rows[0][name] = self._rows(connection, query, values, MAX_GATHERED + 1)
                    if len(rows[0][name]) > MAX_GATHERED:
                        raise too_large()
                return Fetched("found", rows[0])
        except exc.SQLAlchemyError as error:
            return _failure(error)
        except UnicodeError:
            raise Unreadable("bad_key", "the database cannot take the run's key") from None

    @staticmethod
    def _rows(
        connection: Connection, query: TextClause, values: Mapping[str, str], most: int
    ) -> list[dict[str, Any]]:
        with connection.execute(query, values) as result:
            rows = result.mappings().fetchmany(most)
        return [{name: _plain(value) for name, value in row.items()} for row in rows]

    def _release(self) -> None:
        self._engine.dispose()
