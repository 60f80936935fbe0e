"""Finds a folder's files by the start of their names, without scanning it for every read."""

import os
import time
from bisect import bisect_left
from itertools import islice, takewhile
from pathlib import Path

#: A larger folder is scanned each time, so that memory stays bounded.
MAX_NAMES = 250_000
#: A folder can change again within one step of its time stamp, which is 2 s at the coarsest.
_COARSE, _FINE = 2.0, 0.05


class Listing:
    """For one thread. Threads that wait their turn share a scan, when the folder is busy."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._names: list[str] | None = None
        self._scanned = 0.0
        #: The folder's state when it was scanned, if a later change is sure to alter that.
        self._stamp: tuple[int, int] | None = None

    def starting_with(self, prefix: str, asked: float) -> list[str]:
        """Names in order, as the folder had them at some time since `asked` (monotonic)."""
        state = self.folder.stat()
        stamp = state.st_ino, state.st_ctime_ns
        if self._names is not None and (stamp == self._stamp or self._scanned > asked):
            names = self._names
            after = (names[i] for i in range(bisect_left(names, prefix), len(names)))
            return list(takewhile(lambda name: name.startswith(prefix), after))
        step = _FINE if state.st_ctime_ns % 1_000_000_000 else _COARSE
        still = time.time() - state.st_ctime > step
        self._names, self._scanned = None, time.monotonic()
        with os.scandir(self.folder) as entries:
            names = [entry.name for entry in islice(entries, MAX_NAMES)]
            found = [name for name in names if name.startswith(prefix)]
            if len(names) < MAX_NAMES:
                self._names, self._stamp = sorted(names), stamp if still else None
            else:
                found += (entry.name for entry in entries if entry.name.startswith(prefix))
        return sorted(found)
