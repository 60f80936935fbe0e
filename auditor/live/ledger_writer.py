"""This replica's place in the fleet: it joins, flushes the recorder's facts, and leaves."""

import asyncio
import logging
from collections.abc import Callable

from auditor.ledger.base import Entry, Fleet, Identity, Ledger, LedgerError
from auditor.live.clock import Clock
from auditor.live.recorder import Recorder
from auditor.live.store_reader import StoreReader
from auditor.model.facts import Gap
from auditor.signals.metrics import Metrics

_log = logging.getLogger(__name__)

#: In seconds: between flushes; before another try; of silence after which a replica is dead.
_FLUSH, _RETRY, _LAPSE = 0.04, 0.5, 3.0
_MOST_ENTRIES = 2000


class LedgerWriter:
    def __init__(
        self,
        ledger: Ledger,
        identity: Identity,
        recorder: Recorder,
        reader: StoreReader,
        clock: Clock,
        metrics: Metrics,
        watermark: Callable[[], float] | None = None,
        relay_pid: int | None = None,
        on_caller_key: Callable[[bytes], None] | None = None,
    ) -> None:
        """`watermark` is how far the traffic has given its facts; with no traffic, the clock."""
        self._watermark, self._relay_pid = watermark or clock.now, relay_pid
        self._ledger, self._identity, self._limits = ledger, identity, identity.limits
        self._recorder, self._reader, self._clock, self._metrics = recorder, reader, clock, metrics
        self._lock = asyncio.Lock()
        self._entries: list[Entry] = []
        self._gaps: list[Gap] = []
        self._began = self._taken = self._flushed = clock.now()
        self._joined = self._started = False
        self._fault = ""
        #: As of the last flush; None until the first, and while the ledger fails.
        self.fleet: Fleet | None = None
        #: The ledger's key for hashing callers, once it has been reached, and who needs it.
        self._caller_key, self._on_caller_key = b"", on_caller_key

    async def start(self, patience: float) -> None:
        """Join, but let traffic flow without the ledger rather than wait long for it."""
        self._first = asyncio.create_task(self.flush())
        await asyncio.wait([self._first], timeout=patience)
        self._started = True

    async def run(self) -> None:
        heartbeat = min(self._limits.max_read_delay, 0.5)
        released = wrote = self._clock.now()
        while True:
            await asyncio.sleep(_RETRY if self._fault else _FLUSH)
            now = self._clock.now()
            if abs(now - released) >= self._limits.settle / 4:
                self._recorder.release_repeats()
                released = now
            if not self._recorder.idle or abs(now - wrote) >= heartbeat:
                wrote = now
                await asyncio.shield(self.flush())

    async def flush(self) -> bool:
        async with self._lock:
            try:
                if not self._joined:
                    await self._join()
                if self._entries or self._gaps:
                    await self._send()
                self._taken = self._watermark()
                self._entries, self._gaps = self._recorder.take()
                await self._send()
            except LedgerError as error:
                self.failed(error)
                self.fleet = None
                self._metrics.ledger_up.set(0)
                return False
        if self._fault:
            _log.info("The ledger works again")
        self._fault = ""
        self._metrics.ledger_up.set(1)
        return True

    async def leave(self) -> None:
        self._recorder.release_repeats()
        if not await self.flush():
            _log.error("%d facts never reached the ledger", self._recorder.buffered)
            return
        try:
            await self._ledger.leave(self._clock.now())
        except LedgerError as error:
            self.failed(error)

    def failed(self, error: LedgerError) -> None:
        """Count a failed ledger call, and log the first of its kind in an outage."""
        self._metrics.ledger_errors.counts[error.reason] += 1
        if error.reason != self._fault:
            self._fault = error.reason
            _log.error(
                "The ledger cannot be used; traffic still flows, and facts are buffered: %s",
                error,
                extra={"fields": {"reason": error.reason}},
            )

    async def _join(self) -> None:
        asked = self._clock.now()
        joined = await self._ledger.join(self._identity, _LAPSE, self._relay_pid)
        self._joined = True
        self._adopt(joined.caller_key)
        if not self._started:
            self._clock.follow(joined.now, asked, 0.0)
            self._flushed = self._clock.now()
            return
        self._follow(joined.now, asked)
        # Other replicas did not wait for the facts that this one had, since none knew of it.
        self._recorder.record_gap(self._began, self._clock.now(), "ledger_down")

    async def _send(self) -> None:
        signs = self._reader.signs
        while True:
            batch = self._entries[:_MOST_ENTRIES]
            last = len(batch) == len(self._entries)
            asked = self._clock.now()
            flushed = self._taken if last else self._flushed
            self.fleet = await self._ledger.append(batch, self._gaps, flushed, signs.latest)
            signs.share(self._identity.replica, self.fleet.signs)
            self._entries, self._gaps, self._flushed = self._entries[len(batch) :], [], flushed
            self._adopt(self.fleet.caller_key)
            if self.fleet.now is not None:
                self._follow(self.fleet.now, asked)
            if last:
                self._recorder.unsent = 0
                return

    def _adopt(self, caller_key: bytes) -> None:
        if self._on_caller_key and caller_key and caller_key != self._caller_key:
            self._caller_key = caller_key
            self._on_caller_key(caller_key)

    def _follow(self, theirs: float, asked: float) -> None:
        step = self._clock.follow(theirs, asked, self._limits.skew / 2)
        if not step:
            return
        _log.warning("The ledger's clock has stepped by %.3f s; this replica follows it", step)
        now = self._clock.now()
        self._recorder.record_gap(min(now, now - step), max(now, now - step), "clock_step")
        # Otherwise a reading would seem to come a whole window after a claim, when it had not.
        pause = now + min(abs(step), self._limits.confirm_after)
        self._reader.paused_until = max(self._reader.paused_until + step, pause)
        self.fleet = None
