"""What the sources that block have in common: threads of their own, and a time limit."""

import asyncio
import errno
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from auditor.model.facts import RunKey
from auditor.model.source import Fetched
from auditor.model.template import MissingPart, values_of
from auditor.store.record_size import RecordSize, TooLarge

#: The most rows or files that one reading gathers under a name, and the most bytes in all.
MAX_GATHERED = 10_000
MAX_BYTES = 32 * 1024 * 1024


class Unreadable(Exception):
    """The detail is for a person, and holds no run id, credential or stored text."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class BlockingSource(ABC):
    """A store that hangs holds up these threads alone, and reads that time out leave the queue."""

    local = True
    most_at_once = 8

    def __init__(self, timeout: float, threads: int) -> None:
        self._timeout = timeout
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="store")
        #: Set once the latest large record has been used.
        self._large_used: threading.Event | None = None
        self._lock = threading.Lock()

    @abstractmethod
    def _read(self, values: Mapping[str, str], asked: float, size: RecordSize) -> Fetched:
        """Read one run as it was at some time since `asked`, on the monotonic clock."""

    @abstractmethod
    def _release(self) -> None: ...

    async def fetch(self, key: RunKey, borrowed: Mapping[str, str]) -> Fetched:
        loop, used = asyncio.get_running_loop(), threading.Event()
        size = RecordSize(partial(self._wait_for_room, used))
        job = values_of(key), time.monotonic(), size
        try:
            async with asyncio.timeout(self._timeout):
                fetched = await loop.run_in_executor(self._threads, self._read, *job)
            fetched.size = size.read
            return fetched
        except TooLarge:
            return size.refusal
        except MissingPart as missing:
            return missing.fetched
        except Unreadable as error:
            return Fetched("unreadable", reason=error.reason, detail=str(error))
        except TimeoutError:
            return Fetched("unreadable", reason="timeout", detail="no answer in time")
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EPERM):
                return Fetched("denied", reason="denied", detail="permission denied")
            return Fetched("unreadable", reason="unreachable", detail=str(error.strerror))
        finally:
            loop.call_soon(used.set)  # By then the caller has interpreted it.

    def _wait_for_room(self, used: threading.Event) -> None:
        with self._lock:
            before, self._large_used = self._large_used, used
        if used.is_set() or (before and not before.wait(self._timeout)):
            raise TimeoutError

    async def close(self) -> None:
        self._threads.submit(self._release)
        self._threads.shutdown(wait=False)
