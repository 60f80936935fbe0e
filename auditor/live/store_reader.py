"""Reads the engine's store: coalesced for each run, in budget, with the right credentials."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from auditor.live.clock import Clock
from auditor.live.controls import Controls
from auditor.live.lent_credentials import LentCredentials
from auditor.live.needs import Need, Obstacle
from auditor.live.quota_tracker import client_of
from auditor.live.read_budget import ReadBudget, Ticket
from auditor.live.read_queue import monotonic
from auditor.live.sign_tracker import SignTracker
from auditor.live.waiting_room import LONGEST_DEFERRAL
from auditor.model.facts import Claim, Command, Reading, Refusal, RunKey
from auditor.model.rules import Limits
from auditor.model.source import Fetched, Source
from auditor.model.statuses import ACTIVE, AT_REST, Status
from auditor.profile import Interpreter, Profile
from auditor.signals.metrics import Metrics
from auditor.util.bounded_cache import BoundedCache

_log = logging.getLogger(__name__)

#: The most reads of new claims that wait or are under way.
_PROMPT_READS = 1024
_NO_CREDENTIAL = Fetched("unreadable", reason="no_credential")
#: Why a read may fail while the store works: these are about one run, or one client.
_OWN_FAULTS = frozenset({"too_large", "too_slow", "throttled"})
_PROMPT, _ROW = Ticket(Need.PROMPT), Ticket(Need.LATE, row=True)

Told = tuple[Status, ...]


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
        self._local, self._interpreter = source.local, Interpreter(profile)
        self._moves_on = profile.traits.moves_on
        self._borrows = bool(profile.store.reused_headers)
        self._own_credentials = own_credentials
        self._limits, self._clock, self._metrics = limits, clock, metrics
        self.budget = ReadBudget(source, rate, limits, clock)
        self.quotas = self.budget.quotas
        self._tasks: set[asyncio.Task[None]] = set()
        #: Runs being read, each with what a client was told meanwhile, if anything.
        self._under_way: dict[RunKey, tuple[Told, Ticket] | None] = {}
        #: By the hash of a run's key: what was last read, when, and what the client had been told.
        self._last: BoundedCache[int, tuple[Status | None, float, Told]] = BoundedCache(60_000)
        needed_for = limits.command_deadline + 2 * limits.settle
        # Each wish to read a run renews its credentials, and none are further apart than this.
        lifetime = max(limits.horizon, needed_for) + LONGEST_DEFERRAL + 2 * limits.settle
        self._lent = LentCredentials(lifetime, needed_for)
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
        if forgotten := self._lent.put(key, headers, monotonic()):
            self._metrics.drop("credentials", forgotten)

    def expire_credentials(self) -> None:
        self._lent.expire(monotonic())

    def pins(self, key: RunKey) -> bool:
        """Whether no other process could read this run."""
        return self._local or key in self._lent

    def forget(self, key: RunKey) -> None:
        """A command has outdated what was last read."""
        self._last.discard(hash(key))

    def heard(self, claim: Claim) -> bool:
        """Read at once if the claim calls for it, since a resume can destroy the evidence."""
        key, told = (claim.run_id, claim.scope), claim.statuses
        last = self._last.get(hash(key))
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
        return self._start(key, claim.caller, told, _ROW if claim.row else _PROMPT)

    def out_of_touch(self, claim: Claim) -> bool:
        """Whether another replica may have seen the run come to rest. True once in a while."""
        last = self._last.get(hash(claim.key))
        if last and claim.end - last[1] < 1.5 * self._limits.settle:
            return False
        self._last.put(hash(claim.key), (None, claim.end, ()))
        return True

    def look(self, fact: Refusal | Command) -> None:
        """Read at once what the run was when it was refused, or told to stop."""
        if self._can_read(fact.key):
            self._start(fact.key, fact.caller, (), _PROMPT)

    async def read(self, key: RunKey, caller: str, ticket: Ticket) -> Reading | Obstacle | None:
        """A reading that the judge asked for, of a run told to `caller`. None: one is under way."""
        if key in self._under_way:
            return None
        headers = self._headers(key)
        if obstacle := self._admit(key, headers, ticket):
            return obstacle
        self._under_way[key] = None
        return await self._read(key, caller, (), headers, ticket)

    async def finish(self) -> None:
        self.paused_until = float("inf")
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=0.5)
        for task in self._tasks:
            task.cancel()

    def _can_read(self, key: RunKey) -> bool:
        return not self._borrows or self._own_credentials or key in self._lent

    def _headers(self, key: RunKey) -> dict[str, str] | None:
        """The client's headers to read a run with. None if it needs some and has none."""
        if not self._borrows:
            return {}
        lent = self._lent.use(key, monotonic())
        return {} if lent is None and self._own_credentials else lent

    def _admit(
        self, key: RunKey, headers: dict[str, str] | None, ticket: Ticket
    ) -> Obstacle | None:
        if self._clock.now() < self.paused_until:
            return "paused"
        return None if headers is None else self.budget.admit(key, headers, ticket)

    def _start(self, key: RunKey, caller: str, told: Told, ticket: Ticket) -> bool:
        if key in self._under_way:
            self._under_way[key] = told, ticket
            return True
        headers = self._headers(key)
        if len(self._tasks) >= _PROMPT_READS or self._admit(key, headers, ticket):
            return False
        self._under_way[key] = None
        task = asyncio.create_task(self._read_and_deliver(key, caller, told, headers, ticket))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return True

    async def _read_and_deliver(
        self, key: RunKey, caller: str, told: Told, headers: dict[str, str] | None, ticket: Ticket
    ) -> None:
        if isinstance(reading := await self._read(key, caller, told, headers, ticket), Reading):
            self.deliver(reading)

    async def _read(
        self, key: RunKey, caller: str, told: Told, headers: dict[str, str] | None, ticket: Ticket
    ) -> Reading | Obstacle:
        current = self.signs.current
        try:
            answer: tuple[Fetched, float] | Obstacle = _NO_CREDENTIAL, self._clock.now()
            if headers is not None:
                answer = await self.budget.fetch(key, headers, ticket)
        finally:
            overtaken = self._under_way.pop(key)
        if isinstance(answer, str):
            return answer
        fetched, begin = answer
        credential = str(client_of(headers)) if headers else ""
        reading = self._interpreter.reading(key, fetched, begin, self._clock.now(), credential)
        self.signs.stamp(reading, current)
        self._last.put(hash(key), (reading.status, begin, told))
        self._account(reading, fetched)
        # This reading may have begun too early to count against what came meanwhile.
        if overtaken is not None and reading.status not in overtaken[0]:
            self._start(key, caller, *overtaken)
        if reading.outcome == "found":
            self._controls.found((credential, caller), key, begin)
        elif reading.outcome == "absent" and not self._limits.trusted:
            control = Ticket(Need.SUSPICION, ticket.row, last=True, again=True)
            exists = partial(self._exists, headers or {}, control)
            reading.reason = await self._controls.doubt((credential, caller), begin, exists)
        return reading

    async def _exists(self, headers: dict[str, str], ticket: Ticket, key: RunKey) -> bool:
        answer = self._admit(key, headers, ticket) or await self.budget.fetch(key, headers, ticket)
        if isinstance(answer, str):
            return False
        self._metrics.reads.counts[answer[0].outcome] += 1
        return answer[0].outcome == "found"

    def _account(self, reading: Reading, fetched: Fetched) -> None:
        if reading.reason == "unsafe_id":
            return  # Nothing was sent. The run is counted when it is left out.
        self._metrics.reads.counts[reading.outcome] += 1
        if reading.status or reading.outcome == "absent":
            self.budget.outcome(failed=False)
            self.last_answer = reading.end
        elif reading.outcome == "found":
            self._metrics.drop("unmapped_status")
        elif fetched is not _NO_CREDENTIAL:
            if fetched.outcome != "absent" and reading.reason not in _OWN_FAULTS:
                self.budget.outcome(failed=True)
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
