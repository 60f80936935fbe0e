"""Takes facts from the traffic and buffers them for the ledger. It never blocks or raises."""

from auditor.ledger.base import Entry
from auditor.live.store_reader import StoreReader
from auditor.model.facts import (
    Claim,
    Command,
    Ending,
    Fact,
    Gap,
    Listener,
    Reading,
    Refusal,
    RunKey,
    encode_facts,
)
from auditor.model.rules import Limits
from auditor.model.statuses import ACTIVE
from auditor.signals.metrics import Metrics

#: The most facts that wait for the ledger, and the most pollers whose repeats are held.
MAX_BUFFERED = 50_000
MAX_POLLERS = 20_000
_MAX_GAPS = 100

# The run, the route, the caller and the layer.
_Poller = tuple[str, str, str, str, str]


class _Batch:
    """One run's facts since the last flush."""

    __slots__ = ("awaits", "due", "facts")

    def __init__(self, fact: Fact, due: float, awaits: bool) -> None:
        self.facts, self.due, self.awaits = [fact], due, awaits


class Recorder:
    def __init__(self, origin: str, reader: StoreReader, limits: Limits, metrics: Metrics) -> None:
        self._origin, self._reader, self._metrics = origin, reader, metrics
        self._soon, self._later = limits.settle / 4, limits.confirm_after
        self._claims = metrics.claims.counts
        self._batches: dict[RunKey, _Batch] = {}
        self._gaps: list[Gap] = []
        #: What each poller was last told, and its repeats of that, which are not yet queued.
        self._told: dict[_Poller, Claim] = {}
        self._repeats: dict[_Poller, Claim] = {}
        self._pollers: dict[str, list[_Poller]] = {}
        self._queued = 0
        #: Facts that were taken and have not reached the ledger.
        self.unsent = 0
        #: Exchanges and connections that gave no facts, though auditing was on.
        self.unaudited = 0
        self.paused = False
        reader.deliver = self.add

    @property
    def buffered(self) -> int:
        return self._queued + self.unsent

    @property
    def idle(self) -> bool:
        return not (self._batches or self._gaps)

    def add(self, fact: Fact) -> None:
        if type(fact) is Claim:
            statuses = fact.statuses
            self._claims[fact.role, statuses[0] if statuses else "unmapped"] += 1
            if fact.role != "snapshot" or not self._hold(fact):
                self._add_claim(fact)
        elif type(fact) is Reading:
            self._queue(fact, 0.0)
        elif type(fact) is Listener:
            self._end_repeats(fact.run_id)
            self._queue(fact, self._soon if fact.ended_by else self._later)
        elif type(fact) is Command:
            self._end_repeats(fact.run_id)
            self._reader.forget(fact.key)
            stops = fact.verb in ("cancel", "suspend")
            if stops and fact.state == "accepted" and not fact.advisory:
                self._reader.look(fact)
            self._queue(fact, self._soon, awaits=stops)
        elif type(fact) is Refusal:
            self._reader.look(fact)
            self._queue(fact, self._soon, awaits=True)
        elif type(fact) is Gap and not fact.run_id:
            self.record_gap(fact.begin, fact.end, fact.reason)
        else:
            self._queue(fact, self._later)

    def client_credentials(self, key: RunKey, headers: dict[str, str]) -> None:
        self._reader.client_credentials(key, headers)

    def dropped(self, reason: str) -> None:
        if self.paused and reason == "shed":
            reason = "paused"
        else:
            self.unaudited += 1
        self._metrics.drop(reason)

    def listener_ended(self, route: str, how: Ending, seconds: float) -> None:
        self._metrics.listener_ended(route, how, seconds)

    def record_gap(self, begin: float, end: float, reason: str) -> None:
        """Leave a gap for all runs."""
        last = self._gaps[-1] if self._gaps else None
        if last and (begin <= last.end + self._soon or len(self._gaps) >= _MAX_GAPS):
            last.begin, last.end = min(last.begin, begin), max(last.end, end)
        else:
            gap = Gap(run_id="", begin=begin, end=end, reason=reason, origin=self._origin)
            self._gaps.append(gap)

    def release_repeats(self) -> None:
        """Queue the polls that were held. Each poller's next one is then recorded at once."""
        repeats, self._repeats, self._told, self._pollers = self._repeats, {}, {}, {}
        for claim in repeats.values():
            self._queue_repeats(claim)

    def take(self) -> tuple[list[Entry], list[Gap]]:
        """Hand over all that is queued, which counts as `unsent` until the taker says otherwise."""
        pins = self._reader.pins
        entries = [
            Entry(key, encode_facts(batch.facts), batch.due, pins(key), batch.awaits)
            for key, batch in self._batches.items()
        ]
        gaps, self._gaps, self._batches = self._gaps, [], {}
        self.unsent, self._queued = self.buffered, 0
        return entries, gaps

    def _hold(self, claim: Claim) -> bool:
        """Collapse a poll that says what the one before it said."""
        poller = (claim.run_id, claim.scope, claim.route, claim.caller, claim.source)
        told = self._told.get(poller)
        if (
            told is not None
            and told.statuses == claim.statuses
            and told.error_type == claim.error_type
            and told.attempt == claim.attempt
            and told.end <= claim.end
            and (told.trace_id == claim.trace_id or ACTIVE.issuperset(claim.statuses))
        ):
            repeats = self._repeats.setdefault(poller, claim)
            if repeats is not claim:
                repeats.count += 1
                repeats.last = (claim.begin, claim.end)
            return True
        if held := self._repeats.pop(poller, None):
            self._queue_repeats(held)
        if told is None:
            if len(self._told) >= MAX_POLLERS:
                return False
            self._pollers.setdefault(claim.run_id, []).append(poller)
        self._told[poller] = claim
        return False

    def _end_repeats(self, run_id: str) -> None:
        """Polls on the two sides of a command or a stream's end are never repeats."""
        for poller in self._pollers.pop(run_id, ()):
            del self._told[poller]
            if held := self._repeats.pop(poller, None):
                self._queue_repeats(held)

    def _queue_repeats(self, claim: Claim) -> None:
        self._queue(claim, self._soon if ACTIVE.isdisjoint(claim.statuses) else self._later)

    def _add_claim(self, claim: Claim) -> None:
        if self._queued + self.unsent < MAX_BUFFERED and self._reader.heard(claim):
            self._queue(claim, self._soon, awaits=True)  # Its reading will make it due sooner.
        elif ACTIVE.isdisjoint(claim.statuses):
            self._queue(claim, 0.0, awaits=True)
        elif claim.role == "snapshot" and self._reader.out_of_touch(claim):
            self._queue(claim, 0.0)
        else:
            self._queue(claim, self._later, awaits=claim.role == "start")

    def _queue(self, fact: Fact, delay: float, *, awaits: bool = False) -> None:
        if self._queued + self.unsent >= MAX_BUFFERED:
            self._metrics.drop("buffer_full", fact.count)
            self.record_gap(fact.begin, fact.until, "buffer_full")
            return
        self._queued += 1
        fact.origin = self._origin
        key, due = (fact.run_id, fact.scope), fact.end + delay
        batch = self._batches.get(key)
        if batch is None:
            self._batches[key] = _Batch(fact, due, awaits)
            return
        batch.facts.append(fact)
        batch.awaits |= awaits
        if due < batch.due:
            batch.due = due
