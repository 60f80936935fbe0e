"""What all runs together show about the store and the ledger's view.

Each reading is stamped with it, so that the judge stays pure and a replay finds the same.
"""

from dataclasses import dataclass

from auditor.model.facts import Reading
from auditor.model.findings import Signs

#: A sign stands until the horizon has passed and this many runs have begun without another.
_CLEAR_RUNS = 100


def store_of(replica: str) -> str:
    """The mark of its store that ends a replica's name, and so a fact's origin."""
    return replica.rpartition("@")[2]


@dataclass(slots=True)
class _Sign:
    at: float = 0.0
    runs_since: int = _CLEAR_RUNS

    def note(self, at: float, new_run: bool) -> None:
        self.runs_since += new_run
        if at > self.at:
            self.at, self.runs_since = at, 0

    def stands(self, since: float) -> bool:
        return self.at > max(since, 0.0) or self.runs_since < _CLEAR_RUNS


class SignTracker:
    def __init__(self, horizon: float) -> None:
        self._horizon = horizon
        self._current = 0.0
        self._trailed, self._partial = _Sign(), _Sign()

    def note(self, signs: Signs, *, first: bool) -> None:
        """`first`: the run has not been judged before."""
        self._current = max(self._current, signs.current)
        self._trailed.note(signs.trailed, first and signs.begun)
        self._partial.note(signs.partial, first and signs.begun)

    @property
    def current(self) -> float:
        return self._current

    @property
    def latest(self) -> Signs:
        return Signs(current=self._current, trailed=self._trailed.at, partial=self._partial.at)

    def share(self, replica: str, others: dict[str, Signs]) -> None:
        """Take the other replicas' signs. One with another store knows nothing of this one."""
        for name, signs in others.items():
            same = store_of(name) == store_of(replica)
            self.note(signs if same else Signs(partial=signs.partial), first=False)

    def stamp(self, reading: Reading, current: float) -> None:
        """`current` is as it was when the read began."""
        since = reading.begin - self._horizon
        reading.trails, reading.partial = self._trailed.stands(since), self._partial.stands(since)
        # A trailing store can seem current, where it shows an earlier run under a reused id.
        reading.current = 0.0 if reading.trails else round(current, 3)
