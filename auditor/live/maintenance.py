"""Applies retention, keeps the ledger's gauges, and warns of a set-up that sees nothing."""

import asyncio
import logging
from collections import deque

from auditor.ledger.base import Ledger, LedgerError, Retention
from auditor.live.clock import Clock
from auditor.live.ledger_writer import LedgerWriter
from auditor.live.record_consumer import RecordConsumer
from auditor.live.recorder import Recorder
from auditor.signals.metrics import Metrics

_log = logging.getLogger(__name__)

_TICK, _LEDGER_TICK = 0.25, 1.0
#: A backlog counts once it has been seen this often. One left by a restart or outage soon goes.
_LOOKS = 3


class LedgerMaintenance:
    def __init__(
        self,
        ledger: Ledger,
        writer: LedgerWriter,
        retention: Retention,
        clock: Clock,
        metrics: Metrics,
    ) -> None:
        self._ledger, self._writer, self._retention = ledger, writer, retention
        self._clock, self._metrics = clock, metrics
        self._backlogs = deque([0.0], _LOOKS)

    def backlog(self) -> float:
        """How long the most overdue run has waited, in seconds, if that lasts."""
        return min(self._backlogs)

    async def run(self) -> None:
        while True:
            self._backlogs.append(await self._prune_and_count() if self._writer.fleet else 0.0)
            await asyncio.sleep(_LEDGER_TICK)

    async def _prune_and_count(self) -> float:
        try:
            pruned = await self._ledger.prune(self._clock.now(), self._retention)
            for reason, count in pruned.items():
                self._metrics.drop(reason, count)
            totals = await self._ledger.totals(self._clock.now())
        except LedgerError as error:
            self._writer.failed(error)
            return 0.0
        self._metrics.pending.set(totals.runs.get("pending", 0))
        self._metrics.backlog.set(totals.backlog)
        self._metrics.ledger_size.set(totals.size)
        return totals.backlog


async def warn_if_blind(
    traffic: RecordConsumer, recorder: Recorder, settle: float, profile: str
) -> None:
    """Say once that traffic flows and gives nothing to audit."""
    while recorder.paused or traffic.taps.requests + recorder.unaudited < 3:
        await asyncio.sleep(_TICK)
    await asyncio.sleep(settle)
    if not traffic.extractor.matched:
        _log.warning(
            "Traffic is flowing, but nothing matches a route of the profile %s, so nothing is "
            "audited. `auditor profile test` on a HAR of this traffic shows why.",
            profile,
        )
