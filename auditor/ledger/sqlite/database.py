"""The file: opening it without harming one that is not ours, and running jobs off the loop."""

import asyncio
import os
import sqlite3
import stat
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from sqlite3 import Connection
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary, finalize

import msgspec

from auditor.ledger.base import LedgerError
from auditor.ledger.newer import UNKNOWN_FORM
from auditor.ledger.sqlite.statements import format_of, value

SCHEMA = 2
APPLICATION_ID = int.from_bytes(b"Audt")
_OLDEST_SQLITE = (3, 36)

#: How long a job waits for another process's lock, in seconds.
_LOCK_WAIT = 1.0
#: A file up to this size is checked whole on opening. Damage to a larger one shows when it is met.
_CHECKED_SIZE = 32 << 20
_MAGIC = b"SQLite format 3\0"

_REASONS = {
    sqlite3.SQLITE_BUSY: "locked",
    sqlite3.SQLITE_LOCKED: "locked",
    sqlite3.SQLITE_FULL: "full",
    # A quota or a limit on file size shows as a failed write.
    sqlite3.SQLITE_IOERR_WRITE: "full",
    sqlite3.SQLITE_IOERR_SHMSIZE: "full",
    sqlite3.SQLITE_CORRUPT: "corrupt",
    sqlite3.SQLITE_NOTADB: "corrupt",
}

T = TypeVar("T")


class _FileHeader:
    """A look at a file's first bytes, past SQLite's cache, which would hide an overwrite.

    Closing any descriptor of a file ends all of the process's locks on it. So its users in one
    process share one, which stays open until the last of them has let go.
    """

    _open: ClassVar[WeakValueDictionary[tuple[int, int], "_FileHeader"]] = WeakValueDictionary()
    _opening = threading.Lock()

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        finalize(self, os.close, self._descriptor)

    @classmethod
    def of(cls, path: Path) -> "_FileHeader":
        status = path.stat()
        inode = status.st_dev, status.st_ino
        with cls._opening:
            header = cls._open[inode] = cls._open.get(inode) or cls(path)
        return header

    def is_sound(self) -> bool:
        return os.pread(self._descriptor, len(_MAGIC), 0) == _MAGIC


class _Lane:
    """A connection and the one thread that uses it. It connects on first use."""

    def __init__(self, connect: Callable[[], Connection]) -> None:
        self._connect = connect
        self._connection: Connection | None = None
        self.thread = ThreadPoolExecutor(1, "ledger")

    def connection(self) -> Connection:
        self._connection = self._connection or self._connect()
        return self._connection

    async def close(self) -> None:
        await asyncio.wrap_future(self.thread.submit(self._disconnect))
        self.thread.shutdown(wait=False)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()


class Database:
    """Writes and reads each have a lane, so that a slow search never holds up the facts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer = _Lane(self._connect_writer)
        self._reader = _Lane(self._connect_reader)
        self._header: _FileHeader | None = None
        self._damage: str | None = None
        self._closed = False

    async def write(self, job: Callable[..., T], *arguments: Any) -> T:
        """Run `job(connection, *arguments)` in one transaction."""
        return await self._submit(self._writer, "BEGIN IMMEDIATE", job, arguments)

    async def maintain(self, job: Callable[..., T], *arguments: Any) -> T:
        """Run a job on the writing connection, outside any transaction."""
        return await self._submit(self._writer, "", job, arguments)

    async def read(self, job: Callable[..., T], *arguments: Any) -> T:
        return await self._submit(self._reader, "BEGIN", job, arguments)

    async def probe(self) -> bool:
        """Whether the file exists. It raises if a writer could not use it, or could not make it."""

        def probe() -> bool:
            with self._explained():
                self._inspect()
                return self.path.exists()

        return await asyncio.to_thread(probe)

    async def close(self) -> None:
        if self._closed:
            return
        # The last connection to close copies the log into the file, unless it is read-only.
        lanes = [self._reader, self._writer]
        if self._damage:
            lanes.reverse()
        self._closed = True
        for lane in lanes:
            await lane.close()
        self._header = None

    async def _submit(
        self, lane: _Lane, begin: str, job: Callable[..., T], arguments: tuple[Any, ...]
    ) -> T:
        if self._closed:
            raise LedgerError("other", f"ledger {self.path} is closed")
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(lane.thread, self._run, lane, begin, job, arguments)

    def _run(self, lane: _Lane, begin: str, job: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        if self._damage and lane is self._writer:
            raise LedgerError("corrupt", self._damage)
        with self._explained(), lane.connection() as db:
            if lane is self._writer and self._header and not self._header.is_sound():
                raise self._damaged("its header has been overwritten")
            db.execute(begin)
            return job(db, *arguments)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0)
            reason = _REASONS.get(code) or _REASONS.get(code & 0xFF, "other")
            if reason == "corrupt":
                raise self._damaged(str(error)) from None
            hint = " (is the disk full?)" if reason == "full" else ""
            raise LedgerError(reason, f"ledger {self.path}: {error}{hint}") from None
        except msgspec.ValidationError:
            raise LedgerError("other", f"ledger {self.path}: {UNKNOWN_FORM}") from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise self._damaged("a record cannot be decoded") from None
        except OSError as error:
            raise LedgerError("other", f"ledger {self.path}: {error.strerror}") from None

    def _damaged(self, detail: str) -> LedgerError:
        """From now on nothing is written, so that what is left can be recovered."""
        self._damage = (
            f"ledger {self.path} is corrupt ({detail}) and is left as it is; "
            "move it aside to start a new one"
        )
        return LedgerError("corrupt", self._damage)

    def _connect(self, options: str) -> Connection:
        uri = f"{self.path.as_uri()}?{options}"
        return sqlite3.connect(uri, uri=True, timeout=_LOCK_WAIT, isolation_level=None)

    def _connect_reader(self) -> Connection:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise LedgerError(
                "other", f"SQLite {sqlite3.sqlite_version} is too old: 3.36 is needed"
            )
        if not stat.S_ISREG(self.path.stat().st_mode):
            raise LedgerError("other", f"ledger {self.path} is not a file")
        self._header = _FileHeader.of(self.path)
        # SQLite would not notice, if the log beside the file holds a copy of the header.
        if self._size() and not self._header.is_sound():
            raise self._damaged("it is not a SQLite database")
        # A reader has to create the log's index, which it cannot do on a read-only volume.
        frozen = not os.access(self.path.parent, os.W_OK) and not Path(f"{self.path}-wal").exists()
        db = self._connect("immutable=1" if frozen else "mode=ro")
        try:
            self._check_format(db)
        except BaseException:
            db.close()
            raise
        return db

    def _check_format(self, db: Connection) -> None:
        application, schema, tables = db.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (application or tables):
            raise LedgerError("other", f"{self.path} is not a ledger, and is left as it is")
        if schema > SCHEMA:
            raise LedgerError(
                "other",
                f"ledger {self.path} has format {schema}, and this auditor knows only up to "
                f"{SCHEMA}; upgrade it, or use another file",
            )

    def _size(self) -> int:
        return self.path.stat().st_size

    def _inspect(self) -> None:
        """Raise what would keep a writer from using the file, without touching it."""
        nearest = next(path for path in (self.path, *self.path.parents) if path.exists())
        if nearest == self.path:
            with closing(self._connect_reader()) as db:
                if self._size() <= _CHECKED_SIZE and value(db, "PRAGMA quick_check(1)") != "ok":
                    raise self._damaged("it fails SQLite's integrity check")
        elif not nearest.is_dir():
            raise LedgerError("other", f"ledger {self.path}: {nearest} is not a folder")
        if not os.access(nearest, os.W_OK):
            raise LedgerError("other", f"ledger {self.path}: {nearest} is not writable")

    def _connect_writer(self) -> Connection:
        with suppress(FileExistsError):
            self.path.parent.mkdir(0o700, parents=True)
        with suppress(FileExistsError):
            self.path.touch(0o600, exist_ok=False)
        self._inspect()
        db = self._connect("mode=rw")
        try:
            _prepare(db)
        except BaseException:
            db.close()
            raise
        return db


def _prepare(db: Connection) -> None:
    # NORMAL survives any crash of the process; a power cut may take the last transactions.
    db.executescript(
        "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16384"
    )
    deadline = time.monotonic() + _LOCK_WAIT
    while (found := format_of(db)) < SCHEMA:
        steps = (f"schema-{number}.sql" for number in range(found + 1, SCHEMA + 1))
        schema = "".join(files(__package__).joinpath(step).read_text() for step in steps)
        try:
            db.executescript(
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE;"
                f"{schema} PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {SCHEMA}; COMMIT"
            )
        except sqlite3.OperationalError:
            # Another process may be creating or migrating the same file.
            db.rollback()
            if time.monotonic() > deadline and format_of(db) == found:
                raise
            time.sleep(0.01)
    db.execute("PRAGMA journal_mode = WAL")
