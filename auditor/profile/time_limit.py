"""Limits the CPU time of work that can cost far more than the size of its input.

This is the only clock in the package. It never gives the time of a fact.
"""

from time import monotonic, process_time

from auditor.http.limits import Lost

TOO_SLOW = "too_slow"

#: Seconds that are free: for each use, for each step in it, and for each byte that a step reads.
_FREE = 0.0005
_FREE_FOR_STEP = 0.00005
_FREE_FOR_BYTE = 0.0000001
_MOST_FREE = 2.0
#: Any more comes out of savings. One use may take this many seconds of them.
MAX_OVERTIME = 0.25
#: A list may take more, so that it outlasts the rows whose own expressions run out of time.
LIST_OVERTIME = 1.0
#: What is saved in each second, and by each use that needed no overtime.
_SAVED_BY_SECOND = 0.02
_SAVED_BY_USE = 0.00002


class TimeLimit:
    """A `with` block is one use. Ordinary input fits in the free time, so it always passes.

    Slow input soon spends the savings. It is then cut off almost at once, however often it comes.
    """

    __slots__ = ("_began", "_free", "_most", "_overtime", "_saved", "_saved_at")

    def __init__(self, overtime: float = MAX_OVERTIME) -> None:
        self._most = overtime
        self._saved, self._saved_at = 2 * overtime, 0.0
        self._began = self._free = self._overtime = 0.0

    def __enter__(self) -> None:
        now = monotonic()
        saved = self._saved + (now - self._saved_at) * _SAVED_BY_SECOND
        self._saved, self._saved_at = min(saved, 2 * self._most), now
        # Half a chance would be wasted, so there is no overtime until all of it is saved.
        self._overtime = self._most if saved >= self._most else 0.0
        self._began, self._free = process_time(), _FREE

    def __exit__(self, failure: object, *_: object) -> None:
        over = self._over(_FREE if failure is Lost or failure is GeneratorExit else self._free)
        self._saved += -over if over > 0 else _SAVED_BY_USE

    def _over(self, allowed: float) -> float:
        """How far this use is past that time. The CPU clock is slow to read, so it comes last."""
        over = monotonic() - self._saved_at - allowed
        return over if over < 0 else process_time() - self._began - allowed

    @property
    def spent(self) -> bool:
        """Whether this use has only its free time."""
        return not self._overtime

    def step(self, size: int = 0) -> float:
        """Start a step that reads this many bytes. Returns the seconds left, or raises `Lost`."""
        self._free = min(self._free + _FREE_FOR_STEP + size * _FREE_FOR_BYTE, _MOST_FREE)
        return self.left()

    def left(self) -> float:
        left = -self._over(self._free + self._overtime)
        if left <= 0:
            raise Lost(TOO_SLOW)
        return left
