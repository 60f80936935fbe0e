"""A store in a database. Values are bound, and the database itself refuses any write."""

import sqlite3
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import Connection, Engine, TextClause, exc

from auditor.model.facts import RunKey
from auditor.model.source import Fetched
from auditor.model.store_spec import SqlRead
from auditor.model.template import MissingPart, pieces
from auditor.model.traffic import MAX_BODY
from auditor.store.blocking import MAX_GATHERED, BlockingSource, Unreadable
from auditor.store.idle_timer import IdleTimer
from auditor.store.record_size import RecordSize, TooLarge
from auditor.util.errors import UsageError
from auditor.util.text import redacted

_CONNECTIONS = 4
#: The driver takes a whole result into memory, so PostgreSQL is made to fail on one that is too
#: large, with a division by zero.
_FITS = "auditor_fits"
_BOUNDED = """WITH auditor_row AS (
{query}
) SELECT *, 1 / (
    sum(octet_length(auditor_row::text)) OVER (ROWS UNBOUNDED PRECEDING) <= {size}
)::int AS {fits} FROM auditor_row LIMIT {rows}"""
#: What a row's dict takes for each column, in bytes.
_COLUMN = 100


class _JsonText(bytes):
    """A JSON column, left unparsed by the driver until its size has been counted."""


def _statement(template: str, most_rows: int | None) -> TextClause:
    if most_rows:
        query = template.rstrip("; \t\r\n")
        template = _BOUNDED.format(query=query, size=MAX_BODY, fits=_FITS, rows=most_rows)
    # The brackets keep a cast that follows, as in {run_id}::uuid, apart from the name.
    parts = (
        text.replace(":", "\\:") + (f"(:{name})" if name else "") for text, name in pieces(template)
    )
    return sqlalchemy.text("".join(parts))


def _plain(value: Any, size: RecordSize) -> Any:
    """A column as JSON-like data. SQLite keeps JSON as text, which expressions must see into."""
    if isinstance(value, list):
        size.add(_COLUMN * len(value))
        return [_plain(item, size) for item in value]
    if isinstance(value, str | bytes | memoryview):
        data = value.encode(errors="replace") if isinstance(value, str) else bytes(value)
        size.add(len(data))
        if isinstance(value, _JsonText) or data[:1] in (b"{", b"["):
            with suppress(ValueError):
                return size.loads(data)
        return value if isinstance(value, str) else data.decode(errors="replace")
    if value is None or isinstance(value, int | float | dict):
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
        max_overflow=0,
        json_deserializer=_JsonText,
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
    if code in ("22012", "SQLITE_TOOBIG"):
        raise TooLarge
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
        self._query = _statement(spec.query, None if self.local else 1)
        most = None if self.local else MAX_GATHERED + 1
        self._gather = {name: _statement(query, most) for name, query in spec.gather.items()}
        self._idle = IdleTimer(lambda: self._threads.submit(self._release))
        if not self.local:
            self.most_at_once = _CONNECTIONS

    async def fetch(self, key: RunKey, borrowed: Mapping[str, str]) -> Fetched:
        with self._idle:
            return await super().fetch(key, borrowed)

    async def close(self) -> None:
        self._idle.cancel()
        await super().close()

    def _confine(self, connection: Connection) -> None:
        if not self.local:
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {ceil(self._timeout * 1e3)}")
            return
        driver: Any = connection.connection.driver_connection
        deadline = time.monotonic() + self._timeout
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        # A read-only file still allows ATTACH and VACUUM INTO, which would create another.
        driver.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_BODY)
        driver.execute("BEGIN")

    def _read(self, values: Mapping[str, str], asked: float, size: RecordSize) -> Fetched:
        if missing := self._names - values.keys():
            raise MissingPart(min(missing))
        try:
            with self._engine.connect() as connection:
                self._confine(connection)
                rows = self._rows(connection, self._query, values, 1, size)
                if not rows:
                    return Fetched("absent")
                for name, query in self._gather.items():
                    rows[0][name] = self._rows(connection, query, values, MAX_GATHERED + 1, size)
                    if len(rows[0][name]) > MAX_GATHERED:
                        raise TooLarge
                return Fetched("found", rows[0])
        except exc.SQLAlchemyError as error:
            return _failure(error)
        except UnicodeError:
            raise Unreadable("bad_key", "the database cannot take the run's key") from None

    @staticmethod
    def _rows(
        connection: Connection,
        query: TextClause,
        values: Mapping[str, str],
        most: int,
        size: RecordSize,
    ) -> list[dict[str, Any]]:
        rows = []
        with connection.execute(query, values) as result:
            for row in islice(result.mappings(), most):
                size.add(_COLUMN * len(row))
                rows.append({k: _plain(value, size) for k, value in row.items() if k != _FITS})
        return rows

    def _release(self) -> None:
        self._engine.dispose()
