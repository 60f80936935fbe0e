"""Reads the engine's store: coalesced for each run, capped, and with the right credentials."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from auditor.live.clock import Clock
from auditor.live.controls import Controls
from auditor.live.rate_limiter import RateLimiter
from auditor.live.sign_tracker import SignTracker
from auditor.model.facts import Claim, Command, Reading, Refusal, RunKey
from auditor.model.rules import Limits
from auditor.model.source import Fetched, Source
from auditor.model.statuses import ACTIVE, AT_REST, Status
from auditor.profile import Interpreter, Profile
from auditor.signals.metrics import Metrics
from auditor.util.bounded_cache import BoundedCache

_log = logging.getLogger(__name__)

#: Reads under way at once: of new claims, and those that the judge asked for.
_PROMPT_READS, _SCHEDULED_READS = 1024, 24
#: How long a scheduled read may wait for its turn, in seconds.
TURN = 1.0
_NO_CREDENTIAL = Fetched("unreadable", reason="no_credential")

Told = tuple[Status, ...]
Headers = tuple[tuple[str, str], ...]


class StoreReader:
    def __init__(
        self,
        source: Source,
        profile: Profile,
        *,
        rate: float,
        own_credentials: bool,
        limits: Limits,
        clock: Clock,
        metrics: Metrics,
    ) -> None:
        self._source, self._interpreter = source, Interpreter(profile)
        self._moves_on = profile.traits.moves_on
        self._borrows = bool(profile.store.reused_headers)
        self._own_credentials = own_credentials
        self._limits, self._clock, self._metrics = limits, clock, metrics
        self._rate_limiter = RateLimiter(rate)
        self._turns = asyncio.Semaphore(_SCHEDULED_READS)
        self._tasks: set[asyncio.Task[None]] = set()
        #: Runs being read, each with what a client was told meanwhile, if anything.
        self._under_way: dict[RunKey, Told | None] = {}
        #: What this process last read of a run, when, and what the client had been told.
        self._last: BoundedCache[RunKey, tuple[Status | None, float, Told]] = BoundedCache(60_000)
        self._lent: BoundedCache[RunKey, Headers] = BoundedCache(200_000)
        self._shared_headers: BoundedCache[Headers, Headers] = BoundedCache(10_000)
        self._said_unreadable = float("-inf")
        self._controls = Controls()
        self.signs = SignTracker(limits.horizon)
        #: Takes the readings that claims call for.
        self.deliver: Callable[[Reading], None] = lambda reading: None
        #: No read begins before this time.
        self.paused_until = 0.0
        #: When a read last gave a status or "absent".
        self.last_answer = 0.0

    def client_credentials(self, key: RunKey, headers: dict[str, str]) -> None:
        lent = tuple(headers.items())
        shared = self._shared_headers.get(lent)
        if shared is None:
            self._shared_headers.put(lent, shared := lent)
        if forgotten := self._lent.put(key, shared):
            self._metrics.drop("credentials", forgotten)

    def pins(self, key: RunKey) -> bool:
        """Whether no other process could read this run."""
        return self._source.local or (self._borrows and self._lent.get(key) is not None)

    def forget(self, key: RunKey) -> None:
        """A command has outdated what was last read."""
        self._last.discard(key)

    def heard(self, claim: Claim) -> bool:
        """Read at once if the claim calls for it, since a resume can destroy the evidence."""
        key, told = (claim.run_id, claim.scope), claim.statuses
        last = self._last.get(key)
        rests = ACTIVE.isdisjoint(told)
        stale = claim.role == "snapshot" and last and last[0] in AT_REST
        if not told or not (rests or stale or claim.role == "start"):
            return False
        if last:
            stored, when, told_then = last
            lasting = claim.row and stored not in self._moves_on
            fresh = self._limits.horizon if lasting else self._limits.settle
            if stored in told and claim.end - when < 0.9 * fresh:
                return False
            if told == told_then and claim.end - when < self._limits.settle / 4:
                return False
        return self._start(key, claim.caller, told, urgent=(rests or bool(stale)) and not claim.row)

    def out_of_touch(self, claim: Claim) -> bool:
        """Whether another replica may have seen the run come to rest. True once in a while."""
        last = self._last.get(claim.key)
        if last and claim.end - last[1] < 1.5 * self._limits.settle:
            return False
        self._last.put(claim.key, (None, claim.end, ()))
        return True

    def look(self, fact: Refusal | Command) -> None:
        """Read at once what the run was when it was refused, or told to stop."""
        if self._can_read(fact.key):
            self._start(fact.key, fact.caller, (), urgent=False)

    async def read(self, key: RunKey, caller: str, *, urgent: bool) -> Reading | None:
        """A reading that the judge asked for, of a run told to `caller`; None if it must wait."""
        asked = self._clock.now()
        async with self._turns:
            if key in self._under_way:
                return None
            if self._clock.now() - asked > TURN or not self._allowed(urgent):
                self._metrics.drop("read_deferred")
                return None
            self._under_way[key] = None
            return await self._read(key, caller, ())

    async def finish(self) -> None:
        self.paused_until = float("inf")
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=0.5)
        for task in self._tasks:
            task.cancel()

    def _can_read(self, key: RunKey) -> bool:
        return not self._borrows or self._own_credentials or self._lent.get(key) is not None

    def _allowed(self, urgent: bool) -> bool:
        now = self._clock.now()
        return now >= self.paused_until and self._rate_limiter.take(now, urgent=urgent)

    def _start(self, key: RunKey, caller: str, told: Told, *, urgent: bool) -> bool:
        if key in self._under_way:
            self._under_way[key] = told
            return True
        if len(self._tasks) >= _PROMPT_READS or not self._allowed(urgent):
            self._metrics.drop("read_deferred")
            return False
        self._under_way[key] = None
        task = asyncio.create_task(self._read_and_deliver(key, caller, told))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return True

    async def _read_and_deliver(self, key: RunKey, caller: str, told: Told) -> None:
        self.deliver(await self._read(key, caller, told))

    async def _read(self, key: RunKey, caller: str, told: Told) -> Reading:
        lent = self._lent.get(key) if self._borrows else None
        headers, credential = (dict(lent), str(hash(lent))) if lent else ({}, "")
        begin, current = self._clock.now(), self.signs.current
        try:
            fetched = _NO_CREDENTIAL
            if self._can_read(key):
                fetched = await self._source.fetch(key, headers)
        finally:
            overtaken = self._under_way.pop(key)
        reading = self._interpreter.reading(key, fetched, begin, self._clock.now(), credential)
        self.signs.stamp(reading, current)
        self._last.put(key, (reading.status, begin, told))
        self._account(reading, fetched)
        # This reading began too early to count against what came meanwhile.
        if overtaken is not None and reading.status not in overtaken:
            self._start(key, caller, overtaken, urgent=True)
        if reading.outcome == "found":
            self._controls.found((credential, caller), key, begin)
        elif reading.outcome == "absent" and not self._limits.trusted:
            exists = partial(self._exists, headers)
            reading.reason = await self._controls.doubt((credential, caller), begin, exists)
        return reading

    async def _exists(self, headers: dict[str, str], key: RunKey) -> bool:
        if not self._allowed(urgent=True):
            return False
        outcome = (await self._source.fetch(key, headers)).outcome
        self._metrics.reads.counts[outcome] += 1
        return outcome == "found"

    def _account(self, reading: Reading, fetched: Fetched) -> None:
        self._metrics.reads.counts[reading.outcome] += 1
        if reading.status or reading.outcome == "absent":
            self._rate_limiter.failures, self.last_answer = 0, reading.end
        elif reading.outcome == "found":
            self._metrics.drop("unmapped_status")
        elif fetched is not _NO_CREDENTIAL:
            self._rate_limiter.failures += fetched.outcome != "absent"
            self._warn(reading, fetched)

    def _warn(self, reading: Reading, fetched: Fetched) -> None:
        """Once for each outage, and at most once a minute."""
        if self._said_unreadable > min(self.last_answer, reading.end - 60):
            return
        self._said_unreadable = reading.end
        cause = fetched.detail or reading.reason
        if fetched.outcome == "absent":
            cause = "it has not yet returned any record, so its 'not found' is not trusted"
        _log.warning(
            "The store cannot be read, so checks are inconclusive: %s. "
            "`auditor doctor` with the same options says how to mend it.",
            cause,
            extra={"fields": {"outcome": reading.outcome, "reason": reading.reason}},
        )
