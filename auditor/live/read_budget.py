"""Whether a read may be made now: what the cap, the store and the client can each spare."""

from math import inf
from typing import NamedTuple

from auditor.live.back_off import seconds_asked
from auditor.live.clock import Clock
from auditor.live.needs import Need, Obstacle
from auditor.live.quota_tracker import QuotaTracker, client_of
from auditor.live.read_queue import ReadQueue, monotonic
from auditor.live.sampling import RowSample, RunSample
from auditor.model.facts import RunKey
from auditor.model.rules import Limits
from auditor.model.source import Fetched, Source

#: A 503 that names no time may be about one record. This many runs in a row show that it is not.
_UNAVAILABLE_RUNS = 5
#: Refusals that are at most this many seconds apart belong to one shortage.
_LULL = 2.0


class Ticket(NamedTuple):
    """One wish to read a run."""

    need: Need
    #: Only the rows of lists call for it.
    row: bool = False
    #: The run's traffic is so long over that this one reading can decide.
    last: bool = False
    #: It has been refused before.
    again: bool = False


class ReadBudget:
    def __init__(self, source: Source, rate: float, limits: Limits, clock: Clock) -> None:
        self._source, self._limits, self._clock = source, limits, clock
        self._queue = ReadQueue(rate, source.most_at_once)
        self._runs, self._rows = RunSample(rate), RowSample()
        self._unavailable: set[RunKey] = set()
        #: When each shortage began and was last felt, by obstacle and whether it is of re-reads.
        self._shortages: dict[tuple[Obstacle, bool], tuple[float, float]] = {}
        self.quotas = QuotaTracker(limits, clock)

    @property
    def pause_left(self) -> float:
        """Seconds until the last pause ends. Negative once it has."""
        return max(self._queue.pause.until, self.quotas.paused_until) - monotonic()

    def admit(self, key: RunKey, headers: dict[str, str], ticket: Ticket) -> Obstacle | None:
        """None if the read may queue. It must then be passed to `fetch`."""
        need, now, client = ticket.need, monotonic(), client_of(headers)
        if client and not self.quotas.take(client, need, row=ticket.row, last=ticket.last):
            return "client_quota"
        obstacle = self._sample(key, ticket, now) or self._queue.obstacle(need, now)
        if obstacle:
            self._refuse(obstacle, client, ticket)
        elif need is Need.SUSPICION:
            self._runs.reserve()
        return obstacle

    async def fetch(
        self, key: RunKey, headers: dict[str, str], ticket: Ticket
    ) -> tuple[Fetched, float] | Obstacle:
        """Wait for a turn and read. Gives the answer, and the time at which the read began."""
        client = client_of(headers)
        if obstacle := await self._queue.turn(ticket.need):
            self._refuse(obstacle, client, ticket)
            return obstacle
        try:
            if client and self.quotas.paused(client):
                self.quotas.adjust(client, 1)
                return "client_quota"
            begin, started = self._clock.now(), monotonic()
            fetched = await self._source.fetch(key, headers)
            self.quotas.adjust(client, 1 - fetched.requests)
            self._queue.charge(ticket.need, fetched.size)
            self._learn(key, headers, fetched, monotonic() - started)
            return fetched, begin
        finally:
            self._queue.done()

    def outcome(self, *, failed: bool) -> None:
        """Whether a read failed in a way that may be the whole store's."""
        cap = self._queue.cap
        cap.failures = cap.failures + 1 if failed else 0

    def is_lasting(self, obstacle: Obstacle, need: Need) -> bool:
        """Whether new reads have met this for a whole window, so that waiting would not help."""
        began, felt = self._shortages.get((obstacle, need is Need.REREAD), (0.0, -inf))
        return monotonic() - felt <= _LULL and felt - began >= max(self._limits.settle, _LULL)

    def _sample(self, key: RunKey, ticket: Ticket, now: float) -> Obstacle | None:
        if self._limits.trusted:
            return None
        if ticket.row and ticket.need not in (Need.SUSPICION, Need.WATCH):
            return None if self._rows.admits(now) else "list_row"
        if ticket.need is Need.PROMPT and not self._runs.admits(key, now):
            return "read_shed"
        return None

    def _refuse(self, obstacle: Obstacle, client: int, ticket: Ticket) -> None:
        self.quotas.adjust(client, 1)
        now, queue = monotonic(), self._queue
        # A pause or an outage ends, and what waited can then be read.
        if (
            ticket.again
            or ticket.need is Need.WATCH
            or now < queue.pause.until
            or queue.cap.probing
        ):
            return
        kind = obstacle, ticket.need is Need.REREAD
        began, felt = self._shortages.get(kind, (now, now))
        self._shortages[kind] = began if now - felt <= _LULL else now, now

    def _learn(self, key: RunKey, headers: dict[str, str], fetched: Fetched, took: float) -> None:
        now, queue, reason = monotonic(), self._queue, fetched.reason
        if fetched.outcome in ("found", "absent"):
            self._unavailable.clear()
            if fetched.outcome == "found":  # A "not found" may be far quicker than any record.
                queue.limit.answered(now, took)
        elif reason == "throttled" and headers:
            self.quotas.throttled(headers, fetched.retry_after)
        elif reason == "timeout":
            queue.limit.overloaded(now)
        elif reason in ("throttled", "unavailable"):
            if len(self._unavailable) < _UNAVAILABLE_RUNS:
                self._unavailable.add(key)
            everywhere = len(self._unavailable) == _UNAVAILABLE_RUNS
            if reason == "throttled" or fetched.retry_after or everywhere:
                queue.limit.overloaded(now)
                queue.pause.refused(now, seconds_asked(fetched.retry_after, self._clock.now()))
