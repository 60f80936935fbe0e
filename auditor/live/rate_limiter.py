"""The cap on store reads."""

from collections import deque

#: The share of the cap that re-reads and list rows may use.
_ROUTINE_SHARE = 0.8
#: After this many failures in a row, the store gets a few reads a second until one succeeds.
_FAILURES, _PROBES = 50, 10


class RateLimiter:
    """At most `rate` reads in any one second."""

    def __init__(self, rate: float) -> None:
        self._window = max(1.0, 1 / rate)
        self._most = max(1, int(rate))
        self._times: deque[float] = deque()
        self.failures = 0

    def take(self, now: float, *, urgent: bool) -> bool:
        times = self._times
        while times and not now - self._window < times[0] <= now + self._window:
            times.popleft()
        most = self._most if self.failures < _FAILURES else min(self._most, _PROBES)
        if len(times) >= (most if urgent else most * _ROUTINE_SHARE):
            return False
        times.append(now)
        return True
