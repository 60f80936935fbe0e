"""What the sources that block have in common: threads of their own, and a time limit."""

import asyncio
import errno
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from auditor.model.facts import RunKey
from auditor.model.source import Fetched
from auditor.model.template import MissingPart, values_of

#: The most rows or files that one reading gathers under a name, and the most bytes in all.
MAX_GATHERED = 10_000
MAX_BYTES = 32 * 1024 * 1024


class Unreadable(Exception):
    """The detail is for a person, and holds no run id, credential or stored text."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def too_large() -> Unreadable:
    return Unreadable(
        "too_large", f"the record is over {MAX_BYTES >> 20} MiB or {MAX_GATHERED:,} rows"
    )


class BlockingSource(ABC):
    """A store that hangs holds up these threads alone, and reads that time out leave the queue."""

    local = True

    def __init__(self, timeout: float, threads: int) -> None:
        self._timeout = timeout
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="store")

    @abstractmethod
    def _read(self, values: Mapping[str, str], asked: float) -> Fetched:
        """Read one run as it was at some time since `asked`, on the monotonic clock."""

    @abstractmethod
    def _release(self) -> None: ...

    async def fetch(self, key: RunKey, borrowed: Mapping[str, str]) -> Fetched:
        loop, job = asyncio.get_running_loop(), (values_of(key), time.monotonic())
        try:
            async with asyncio.timeout(self._timeout):
                return await loop.run_in_executor(self._threads, self._read, *job)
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

    async def close(self) -> None:
        self._threads.submit(self._release)
        self._threads.shutdown(wait=False)
