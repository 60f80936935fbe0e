"""What a tap may hold and do. Past a limit, traffic still passes and is no longer observed."""

from auditor.model.traffic import MAX_BODY

#: A start line with its headers, or one line of chunked framing, in bytes.
MAX_HEAD = 128 * 1024
#: Requests on one connection that await their replies.
MAX_PIPELINE = 1024
#: Frames of one read that may be handed to the observer.
MAX_BURST = 20_000
#: Bytes held for all connections together.
MAX_HELD = 64 * 1024 * 1024
#: Bytes inflated at once, for all connections together. Compressed bytes earn some back, so that
#: ordinary bodies pay their own way whatever bombs have spent, and so does the passing of time.
MAX_INFLATED = 4 * MAX_BODY
_EARNED_BY_BYTE = 100
_EARNED_BY_SECOND = 8 * MAX_BODY


class Lost(Exception):
    """Observation cannot go on. The reason is from a small fixed set, fit for a metric label."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class Budget:
    """The memory, and the work of inflating, that many connections share."""

    def __init__(self, size: int = MAX_HELD) -> None:
        self.left = size
        self.inflatable = MAX_INFLATED
        self._earned_at = 0.0

    def earn(self, compressed: int, at: float) -> None:
        waited, self._earned_at = max(at - self._earned_at, 0), at
        earned = compressed * _EARNED_BY_BYTE + int(waited * _EARNED_BY_SECOND)
        self.inflatable = min(max(self.inflatable, 0) + earned, MAX_INFLATED)


class Share:
    """Part of a budget, given back when its owner is dropped, however the exchange ended."""

    __slots__ = ("_budget", "size")

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.size = 0

    def grow(self, more: int) -> None:
        if more > self._budget.left:
            raise Lost("shed")
        self._budget.left -= more
        self.size += more

    def release(self) -> None:
        self._budget.left += self.size
        self.size = 0

    __del__ = release


class Buffer(Share):
    """The start of something whose end has not yet arrived."""

    __slots__ = ("_limit", "data")

    def __init__(self, budget: Budget, limit: int = MAX_BODY) -> None:
        super().__init__(budget)
        self._limit = limit
        self.data = bytearray()

    def add(self, data: bytes) -> None:
        if self.size + len(data) > self._limit:
            raise Lost("too_large")
        self.grow(len(data))
        self.data += data

    def take(self, rest: bytes = b"") -> bytes:
        """All that was added, followed by `rest`. The buffer is then empty."""
        if not self.size:
            return rest
        whole = b"".join((self.data, rest))
        self.data.clear()
        self.release()
        return whole
