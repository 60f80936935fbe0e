"""A folder of JSON files: one for the run, and perhaps others that are gathered by pattern."""

import errno
import os
import stat
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import escape
from pathlib import Path
from typing import Any

from auditor.model.source import Fetched
from auditor.model.store_spec import FilesRead
from auditor.model.template import fill, pieces
from auditor.store.blocking import MAX_BYTES, MAX_GATHERED, BlockingSource, Unreadable
from auditor.store.folder_listing import Listing
from auditor.store.record_size import RecordSize, TooLarge
from auditor.util.errors import UsageError


def _name(value: str) -> str:
    """An engine would have had to rename such a run, so its file is unknown, not absent."""
    if not value.strip(".") or any(mark in value for mark in "/\\\0"):
        raise Unreadable("bad_key", "the run's key cannot be a file name")
    return value


class FilesSource(BlockingSource):
    def __init__(self, folder: Path, spec: FilesRead, timeout: float) -> None:
        if folder.is_file():
            raise UsageError(f"--store: {folder} is a file, and the profile reads a folder")
        super().__init__(timeout, threads=1)
        self._folder, self._spec = folder, spec
        self._listing = lru_cache(maxsize=max(len(spec.gather), 1))(Listing)
        #: The deepest folder that all runs share, without which no run can be called absent.
        self._shared = folder / os.path.dirname(pieces(spec.path)[0][0])

    def _read(self, values: Mapping[str, str], asked: float, size: RecordSize) -> Fetched:
        try:
            record = self._load(self._folder / fill(self._spec.path, values, _name), size)
        except FileNotFoundError:
            if self._shared.is_dir():
                return Fetched("absent")
            # A path that does not exist may be a connection string, so it is not shown.
            place = os.path.join("--store", os.path.dirname(pieces(self._spec.path)[0][0]))
            raise Unreadable("missing", f"there is no folder at {place}") from None
        if isinstance(record, dict):
            for name, pattern in self._spec.gather.items():
                record[name] = self._gather(pattern, values, asked, size)
        return Fetched("found", record)

    def _gather(
        self, pattern: str, values: Mapping[str, str], asked: float, size: RecordSize
    ) -> list[Any]:
        parent, name = os.path.split(pattern)
        folder = self._folder / fill(parent, values, _name)
        # Only the template's own stars are wild.
        fixed = [fill(part, values, _name) for part in name.split("*")]
        glob = "*".join(map(escape, fixed))
        try:
            names = self._listing(folder).starting_with(fixed[0], asked)
        except FileNotFoundError:
            return []  # engines make a folder when they first need it
        names = [
            found
            for found in names
            if fnmatchcase(found, glob) and not self._is_anothers(found, name, values)
        ]
        if len(names) > MAX_GATHERED:
            raise TooLarge
        try:
            return [self._load(folder / name, size) for name in names]
        except FileNotFoundError:
            raise Unreadable("changing", "a file went away while the run was read") from None

    def _is_anothers(self, found: str, pattern: str, values: Mapping[str, str]) -> bool:
        """`{run_id}-*` for the run `a` also fits the files of a run `a-b`, if there is one."""
        before, has_id, after = pattern.partition("*")[0].rpartition("{run_id}")
        if not has_id:
            return False
        rest, mark = found[len(fill(before, values)) :], fill(after, values)
        ends = range(len(values["run_id"]) + 1, len(rest))
        longer = ({**values, "run_id": rest[:end]} for end in ends if rest.startswith(mark, end))
        return any(os.path.exists(self._folder / fill(self._spec.path, other)) for other in longer)

    def _load(self, path: Path, size: RecordSize) -> Any:
        try:
            # Not following a link keeps the read inside the folder, and a pipe must not block it.
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENAMETOOLONG):
                raise Unreadable(
                    "bad_key", "the run's file is a link, or its name too long"
                ) from None
            raise
        try:
            state = os.fstat(descriptor)
            if not stat.S_ISREG(state.st_mode):
                raise Unreadable("malformed", "the run's file is not a plain file")
            if size.read + state.st_size > MAX_BYTES:
                raise TooLarge
            size.add(state.st_size)
            return size.loads(os.read(descriptor, state.st_size))
        except ValueError:
            raise Unreadable("malformed", "a file of the run is not JSON") from None
        finally:
            os.close(descriptor)

    def _release(self) -> None:
        self._listing.cache_clear()
