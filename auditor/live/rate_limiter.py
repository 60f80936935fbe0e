"""The cap on store reads."""

from collections import deque

#: After this many failures in a row, the store gets a few reads a second until one succeeds.
_FAILURES, _PROBES = 50, 10


class RateLimiter:
    """At most `rate` reads in any one second."""

    def __init__(self, rate: float) -> None:
        self._window = max(1.0, 1 / rate)
        self._most = max(1, int(rate))
        self._times: deque[float] = deque()
        self.failures = 0

    @property
    def probing(self) -> bool:
        return self.failures >= _FAILURES

    @property
    def frees_at(self) -> float:
        """When the oldest read stops counting."""
        return self._times[0] + self._window

    def has_room(self, now: float, share: float = 1.0) -> bool:
        """Whether less than this share of the cap is in use."""
        times = self._times
        while times and times[0] <= now - self._window:
            times.popleft()
        return len(times) < share * (min(self._most, _PROBES) if self.probing else self._most)

    def spend(self, now: float, reads: int = 1) -> None:
        self._times.extend([now] * reads)
