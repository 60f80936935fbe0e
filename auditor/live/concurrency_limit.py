"""How many reads may be under way at once: few, and fewer while the store slows down."""

from math import inf
from statistics import median_low

#: Two, so that one slow record does not hold up all the others.
_FEWEST = 2
#: The limit changes at most once in this many seconds.
_ROUND = 0.25
#: The store has slowed down when it takes twice its usual time, plus this many seconds.
_NOISE = 0.05
#: Its usual time is its best in the last one or two periods of this many seconds.
_MEMORY = 30.0


class ConcurrencyLimit:
    """Latency is compared with the store's own best, so one that is only far away is read well."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.value = self._usual = min(most, max(8, most // 2))
        self._latencies: list[float] = []
        self._round_ends = self._period_ends = -inf
        self._best = self._best_before = inf
        self._wanted_more = self._overloaded = False

    def reached(self) -> None:
        """A read had to wait for the limit."""
        self._wanted_more = True

    def answered(self, now: float, latency: float) -> None:
        self._latencies.append(latency)
        self._end_round(now)

    def overloaded(self, now: float) -> None:
        """The store timed out, or said that it is busy."""
        self._overloaded = True
        self._end_round(now)

    def _end_round(self, now: float) -> None:
        if now < self._round_ends:
            return
        if now >= self._period_ends:
            self._best, self._best_before, self._period_ends = inf, self._best, now + _MEMORY
        latency = median_low(self._latencies or [inf])
        self._best = min(self._best, latency)
        if self._overloaded or latency > 2 * min(self._best, self._best_before) + _NOISE:
            self.value = max(self.value // 2, _FEWEST)
        elif self._wanted_more or self.value < self._usual:
            self.value += max(self._usual // 4, 1)
        elif self.value > self._usual:
            self.value -= 1
        self.value = min(self.value, self._most)
        self._latencies, self._round_ends = [], now + _ROUND
        self._wanted_more = self._overloaded = False
