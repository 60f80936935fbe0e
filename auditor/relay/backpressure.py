"""Notices a client that reads so slowly that the relay stops reading from the engine."""

import asyncio
from collections.abc import Callable

#: How long a pause may last unreported, and the longest time between two reports, in seconds.
FIRST_PERIOD, LONGEST_PERIOD = 0.1, 15.0


class BackPressure:
    """Calls `report` with how many more seconds the engine's bytes may be held up.

    Each report reaches past the next, so they leave no hole. They come ever less often, and a
    momentary pause gives none.
    """

    def __init__(self, report: Callable[[float], None]) -> None:
        self._report = report
        self._timer: asyncio.TimerHandle | None = None
        self._paused = self._paused_again = False

    def pause(self) -> None:
        self._paused = True
        if self._timer:
            self._paused_again = True
        else:
            self._wait(FIRST_PERIOD)

    def resume(self) -> None:
        self._paused = False

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _wait(self, period: float) -> None:
        self._paused_again = False
        self._timer = asyncio.get_running_loop().call_later(period, self._tick, period)

    def _tick(self, period: float) -> None:
        self._timer = None
        if self._paused or self._paused_again:
            period = min(2 * period, LONGEST_PERIOD)
            self._wait(period)
            self._report(2 * period)
