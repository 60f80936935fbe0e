"""Looks after the audit: sheds load, applies retention, and warns of a set-up that sees nothing."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable

from auditor.ledger.base import Ledger, LedgerError, Retention
from auditor.live.checker import Checker
from auditor.live.clock import Clock
from auditor.live.ledger_writer import LedgerWriter
from auditor.live.recorder import MAX_BUFFERED, Recorder
from auditor.live.store_reader import StoreReader
from auditor.model.rules import Limits
from auditor.relay import Relay
from auditor.signals.metrics import Metrics

_log = logging.getLogger(__name__)

_TICK, _LEDGER_TICK = 0.25, 1.0
#: A backlog counts once it has been seen this often. One left by a restart or outage soon goes.
_LOOKS = 3


class LoadShedder:
    def __init__(
        self,
        ledger: Ledger,
        writer: LedgerWriter,
        recorder: Recorder,
        reader: StoreReader,
        checker: Checker,
        *,
        retention: Retention,
        limits: Limits,
        clock: Clock,
        metrics: Metrics,
    ) -> None:
        self._ledger, self._writer, self._retention = ledger, writer, retention
        self._recorder, self._reader, self._checker = recorder, reader, checker
        self._clock, self._metrics = clock, metrics
        self._settle = limits.settle
        self._most_backlog = max(2 * limits.settle, 3.0)
        self._backlogs = deque([0.0], _LOOKS)
        self._overloaded = False
        self.relay: Relay | None = None
        metrics.auditing.set(1)
        metrics.buffered.set_function(lambda: recorder.buffered)

    def switch(self, on: bool) -> None:
        """Stop or restart auditing. Connections are not touched."""
        self._recorder.paused = self._checker.paused = not on
        self._reader.paused_until = 0.0 if on else float("inf")
        self._metrics.auditing.set(on)
        self._shed()
        _log.info("Auditing is %s", "on" if on else "off; traffic still flows")

    async def watch_load(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            # Shedding ends at half the load at which it began, so that it does not flicker.
            share = 0.5 if self._overloaded else 1.0
            overloaded = (
                min(self._backlogs) > self._most_backlog * share
                or self._recorder.buffered > MAX_BUFFERED * 0.9 * share
            )
            if overloaded and not self._overloaded:
                _log.warning("The audit cannot keep up, so some traffic passes unaudited")
            self._overloaded = overloaded
            self._shed()

    async def watch_ledger(self) -> None:
        while True:
            self._backlogs.append(await self._tend_ledger() if self._writer.fleet else 0.0)
            await asyncio.sleep(_LEDGER_TICK)

    async def warn_if_blind(self, matched: Callable[[], int], profile: str) -> None:
        """Say once that traffic flows and gives nothing to audit."""
        while (
            self._recorder.paused
            or not self.relay
            or (self.relay.requests + self._recorder.unaudited < 3)
        ):
            await asyncio.sleep(_TICK)
        await asyncio.sleep(self._settle)
        if not matched():
            _log.warning(
                "Traffic is flowing, but nothing matches a route of the profile %s, so nothing is "
                "audited. `auditor profile test` on a HAR of this traffic shows why.",
                profile,
            )

    def _shed(self) -> None:
        if self.relay:
            self.relay.shedding = self._overloaded or self._recorder.paused

    async def _tend_ledger(self) -> float:
        try:
            for reason, count in (
                await self._ledger.prune(self._clock.now(), self._retention)
            ).items():
                self._metrics.drop(reason, count)
            totals = await self._ledger.totals(self._clock.now())
        except LedgerError as error:
            self._writer.failed(error)
            return 0.0
        self._metrics.pending.set(totals.runs.get("pending", 0))
        self._metrics.backlog.set(totals.backlog)
        self._metrics.ledger_size.set(totals.size)
        return totals.backlog
