"""Reads the relay's byte records, and knows how far it has got."""

import asyncio
import logging
import time
from collections.abc import Callable

from auditor.live.clock import Clock
from auditor.live.recorder import Recorder
from auditor.model.byte_records import RecordBatch, RelayStatus
from auditor.profile import Extractor
from auditor.tap.dispatch import Taps
from auditor.tap.tap_state import TapState
from auditor.util import channel

_log = logging.getLogger(__name__)

#: In seconds.
_WARN_EVERY = 60.0


class RecordConsumer:
    def __init__(
        self,
        records: asyncio.StreamReader,
        status: RelayStatus,
        extractor: Extractor,
        taps: TapState,
        recorder: Recorder,
        clock: Clock,
    ) -> None:
        self._records, self._recorder, self._clock = records, recorder, clock
        self.extractor, self.taps = extractor, taps
        self._taps = Taps(self.taps, recorder.record_gap)
        self._until = self._next_warning = time.monotonic()
        self.status = status

    def watermark(self) -> float:
        """All traffic before this time has given its facts. What is queued is not silence."""
        return self._until + self._clock.offset

    def lag(self) -> float:
        return time.monotonic() - self._until

    async def run(self, switch: Callable[[bool], None]) -> bool:
        """Returns whether the relay stopped in good order, so that nothing was lost."""
        while batch := await channel.receive(self._records, RecordBatch):
            if batch.status.paused != self._recorder.paused:
                switch(not batch.status.paused)
            self._taps.play(batch.records, self._clock.offset)
            self._count(batch.dropped)
            self._until, self.status = batch.until, batch.status
            if batch.last:
                return True
            # Reads and flushes must go on while there is a queue.
            await asyncio.sleep(0)
        return False

    def _count(self, dropped: dict[str, int]) -> None:
        for reason, count in dropped.items():
            for _ in range(count):
                self._recorder.dropped(reason)
        if dropped.get("shed") and self._until >= self._next_warning:
            self._next_warning = self._until + _WARN_EVERY
            _log.warning("The audit is behind the relay, so some traffic passes unaudited")
