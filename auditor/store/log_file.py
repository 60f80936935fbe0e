"""An append-only file of JSON lines, in which the last line for an id wins.

Each line is parsed once, as it arrives, and its place is kept in a temporary index on disk. A
read then costs what has been appended since the last one, and the run's own lines.
"""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from auditor.model.source import Fetched
from auditor.model.store_spec import LogLines, LogRead, LogRows, dig, holds
from auditor.model.traffic import MAX_BODY
from auditor.store.blocking import MAX_BYTES, MAX_GATHERED, BlockingSource, Unreadable
from auditor.store.record_size import RecordSize, TooLarge

#: This much of the last line indexed is compared, to notice a file that was written anew.
_MARK = 4096
_RUN = ""


def _parse(line: bytes, size: RecordSize) -> Any:
    size.add(len(line))
    try:
        return size.loads(line)
    except ValueError:
        return None


def _id(data: Any, path: str) -> bytes | None:
    value = dig(data, path)
    return str(value).encode(errors="surrogatepass") if type(value) in (str, int) else None


class LogSource(BlockingSource):
    def __init__(self, path: Path, spec: LogRead, timeout: float) -> None:
        super().__init__(timeout, threads=1)
        self._location, self._spec = path, spec
        self._sections: dict[str, LogLines] = {_RUN: spec, **spec.gather}
        self._index = sqlite3.connect("", check_same_thread=False)
        self._index.executescript("""
            PRAGMA journal_mode = OFF;
            PRAGMA synchronous = OFF;
            CREATE TABLE lines (
                run, section, id, first, start, size, PRIMARY KEY (run, section, id)
            ) WITHOUT ROWID;
        """)
        self._forget(inode=0)

    def _forget(self, inode: int) -> None:
        self._inode, self._indexed, self._mark = inode, 0, b""
        #: Where the last line too long to parse began. It may be any run's.
        self._skipped = -1

    def _read(self, values: Mapping[str, str], asked: float, size: RecordSize) -> Fetched:
        path = self._location
        if self._spec.path and path.is_dir():
            # The folder may be the one that the path starts from, or the file's own.
            inside = (path / self._spec.path, path / Path(self._spec.path).name)
            path = next((file for file in inside if file.exists()), inside[0])
        if not path.is_file():
            # A path that does not exist may be a connection string, so it is not shown.
            where = f"{self._spec.path} in --store" if path != self._location else "at --store"
            raise Unreadable("missing", f"there is no file {where}")
        try:
            with path.open("rb") as file:
                self._catch_up(file)
                return self._record(file, values["run_id"], size)
        except sqlite3.Error as error:
            self._forget(inode=0)
            raise Unreadable("other", f"cannot index the log: {error}") from None

    def _catch_up(self, file: IO[bytes]) -> None:
        inode = os.fstat(file.fileno()).st_ino
        file.seek(self._indexed - len(self._mark))
        if inode != self._inode or file.read(len(self._mark)) != self._mark:
            self._index.execute("DELETE FROM lines")
            self._forget(inode)
            file.seek(0)
        self._index.executemany(
            "INSERT INTO lines VALUES (?1, ?2, ?3, ?4, ?4, ?5) "
            "ON CONFLICT (run, section, id) DO UPDATE SET start = ?4, size = ?5",
            self._new_rows(file),
        )

    def _new_rows(self, file: IO[bytes]) -> Iterator[tuple[bytes, str, bytes, int, int]]:
        # A long backlog is taken in parts, so that the process can always stop soon.
        deadline = time.monotonic() + self._timeout
        while line := file.readline(MAX_BODY):
            start, whole = self._indexed, line.endswith(b"\n")
            try:
                data, skip = _parse(line, RecordSize()), not whole and len(line) == MAX_BODY
            except TooLarge:
                data, skip = None, True
            if skip:
                self._skipped = start
            elif not whole and not isinstance(data, dict):
                return  # still being written
            self._indexed, self._mark = start + len(line), line[-_MARK:]
            for name, lines in self._sections.items():
                if holds(lines.where, data) and (run := _id(data, lines.run_id)):
                    row = _id(data, lines.id) if isinstance(lines, LogRows) else b""
                    if row is not None:
                        yield run, name, row, start, len(line)
            if time.monotonic() > deadline:
                raise Unreadable("timeout", "the log is still being indexed")

    def _record(self, file: IO[bytes], run_id: str, size: RecordSize) -> Fetched:
        run = run_id.encode(errors="surrogatepass")
        rows = self._index.execute(
            "SELECT section, start, size FROM lines WHERE run = ? ORDER BY section, first LIMIT ?",
            (run, MAX_GATHERED + 1),
        ).fetchall()
        stored = bool(rows) and rows[0][0] == _RUN
        if self._skipped > (rows[0][1] if stored else -1):
            raise Unreadable("too_large", "a later line of the log is too large to read")
        if not stored:
            return Fetched("absent")
        if len(rows) > MAX_GATHERED or sum(length for _, _, length in rows) > MAX_BYTES:
            raise TooLarge
        found: dict[str, list[Any]] = {name: [] for name in self._sections}
        for name, start, length in rows:
            data, lines = _parse(os.pread(file.fileno(), length, start), size), self._sections[name]
            if _id(data, lines.run_id) != run:
                self._forget(inode=0)
                raise Unreadable("changing", "the log was rewritten while it was read")
            found[name].append(dig(data, lines.record))
        (record,) = found.pop(_RUN)
        return Fetched("found", record | found if isinstance(record, dict) else record)

    def _release(self) -> None:
        self._index.close()
