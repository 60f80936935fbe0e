"""Lets a source give its connections back when nothing has been read for a while."""

import asyncio
from collections.abc import Callable

#: Longer than for HTTP, since a database does more to open a connection.
IDLE_SECONDS = 5.0


class IdleTimer:
    """Each read runs inside `with` it."""

    def __init__(self, on_idle: Callable[[], object]) -> None:
        self._on_idle, self._reads = on_idle, 0
        self._timer: asyncio.TimerHandle | None = None

    def __enter__(self) -> None:
        self._reads += 1
        self.cancel()

    def __exit__(self, *_: object) -> None:
        self._reads -= 1
        if not self._reads:
            self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._on_idle)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
