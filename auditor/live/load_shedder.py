"""Lets traffic pass unaudited while the audit is behind, or switched off."""

import asyncio
import logging
from collections.abc import Callable

from auditor.live.checker import Checker
from auditor.live.recorder import MAX_BUFFERED, Recorder
from auditor.live.store_reader import StoreReader
from auditor.model.rules import Limits
from auditor.signals.metrics import Metrics
from auditor.tap.tap_state import TapState

_log = logging.getLogger(__name__)

_TICK = 0.25


class LoadShedder:
    def __init__(
        self,
        recorder: Recorder,
        reader: StoreReader,
        checker: Checker,
        taps: TapState | None,
        *,
        backlog: Callable[[], float],
        limits: Limits,
        metrics: Metrics,
    ) -> None:
        self._recorder, self._reader, self._checker, self._taps = recorder, reader, checker, taps
        self._backlog, self._metrics = backlog, metrics
        self._most_backlog = max(2 * limits.settle, 3.0)
        self._overloaded = False
        metrics.auditing.set(1)
        metrics.buffered.set_function(lambda: recorder.buffered)

    def switch(self, on: bool) -> None:
        """Stop or restart auditing. Connections are not touched."""
        self._recorder.paused = self._checker.paused = not on
        self._reader.paused_until = 0.0 if on else float("inf")
        self._metrics.auditing.set(on)
        self._shed()
        _log.info("Auditing is %s", "on" if on else "off; traffic still flows")

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            # Shedding ends at half the load at which it began, so that it does not flicker.
            share = 0.5 if self._overloaded else 1.0
            overloaded = (
                self._backlog() > self._most_backlog * share
                or self._recorder.buffered > MAX_BUFFERED * 0.9 * share
            )
            if overloaded and not self._overloaded:
                _log.warning("The audit cannot keep up, so some traffic passes unaudited")
            self._overloaded = overloaded
            self._shed()

    def _shed(self) -> None:
        if self._taps:
            self._taps.shedding = self._overloaded or self._recorder.paused
