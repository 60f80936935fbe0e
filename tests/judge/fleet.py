"""The virtual stage behind three replicas: skewed clocks, late facts, compaction as it goes."""

from msgspec.structs import replace

from auditor.judge import compact, judge
from auditor.profile import Extractor
from tests.judge.world import LIMITS, PROFILE, Run


class Replica:
    """Stamps facts by its own clock, and flushes them in order but late."""

    def __init__(self, run, name):
        self.run, self.name = run, name
        self.offset = run.rng.uniform(-0.5, 0.5) * LIMITS.skew
        self.unflushed = []
        self.extractor = Extractor(PROFILE, self, b"key")
        self.dropped, self.listener_ended = run.dropped, run.listener_ended

    def stamp(self, fact):
        begin, end = fact.begin + self.offset, fact.end + self.offset
        return replace(fact, begin=begin, end=end, origin=self.name)

    def add(self, fact):
        if self.run.observed:
            self.unflushed.append((self.run.now, self.stamp(fact)))
            self.run.later(self.run.rng.choice([0, 0.03, 0.03, 0.4, 2]), self.flush)

    def flush(self):
        self.run.receive(fact for _, fact in self.unflushed)
        self.unflushed = []

    @property
    def flushed_until(self):
        return (self.unflushed[0][0] if self.unflushed else self.run.now) + self.offset


class FleetRun(Run):
    def __init__(self, rng):
        super().__init__()
        self.rng = rng
        self._replicas = [Replica(self, name) for name in "abc"]
        self._most_facts = rng.choice([20, 500])

    def receive(self, facts):
        self.facts += facts
        self._due = self.now

    def judge(self, facts):
        seen_until = min(replica.flushed_until for replica in self._replicas)
        return judge(facts, self.gaps, self.traits, LIMITS, self.now, seen_until)

    def _audit(self):
        super()._audit()
        if self.rng.random() < 0.3:
            self.facts = compact(self.facts, LIMITS, self.anomalies.values(), self._most_facts)

    def _keep(self, reading):
        self.facts.append(self.rng.choice(self._replicas).stamp(reading))

    def _begin(self, method, path, extra=None):
        self._extractor = self.rng.choice(self._replicas).extractor
        return super()._begin(method, path, extra)
