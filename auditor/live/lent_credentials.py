"""The client headers that each run is read with: in memory only, within a budget, for a time."""

from collections import OrderedDict
from sys import getsizeof

from auditor.model.facts import RunKey

MAX_BYTES = 24 * 1024 * 1024
#: What the tables take for each run and for each set of headers, beside their text.
_PER_RUN, _PER_SET = 250, 500

_Fields = tuple[tuple[str, str], ...]


class _Shared:
    __slots__ = ("fields", "runs", "size")

    def __init__(self, fields: _Fields) -> None:
        self.fields, self.runs = fields, 0
        self.size = _PER_SET + sum(getsizeof(value) for _, value in fields)


def _size_of(key: RunKey) -> int:
    return _PER_RUN + getsizeof(key[0]) + getsizeof(key[1])


class LentCredentials:
    def __init__(self, lifetime: float, needed_for: float) -> None:
        """Both are seconds since the last use. To forget one within `needed_for` is a loss."""
        self._lifetime, self._needed_for = lifetime, needed_for
        #: Each with the time of its last use, the oldest first.
        self._runs: OrderedDict[RunKey, tuple[_Shared, float]] = OrderedDict()
        self._sets: dict[_Fields, _Shared] = {}
        self.size = 0

    def __contains__(self, key: RunKey) -> bool:
        return key in self._runs

    def put(self, key: RunKey, headers: dict[str, str], now: float) -> int:
        """Returns how many runs that may still need theirs were forgotten to make room."""
        fields = tuple(headers.items())
        shared = self._sets.get(fields)
        if shared is None:
            shared = self._sets[fields] = _Shared(fields)
            self.size += shared.size
        shared.runs += 1
        if key in self._runs:
            self._forget(key)
        self._runs[key] = shared, now
        self.size += _size_of(key)
        lost = 0
        while self.size > MAX_BYTES:
            lost += now - self._forget(next(iter(self._runs))) < self._needed_for
        return lost

    def use(self, key: RunKey, now: float) -> dict[str, str] | None:
        if (held := self._runs.get(key)) is None:
            return None
        self._runs[key] = held[0], now
        self._runs.move_to_end(key)
        return dict(held[0].fields)

    def expire(self, now: float) -> None:
        while self._runs and now - next(iter(self._runs.values()))[1] > self._lifetime:
            self._forget(next(iter(self._runs)))

    def _forget(self, key: RunKey) -> float:
        shared, used = self._runs.pop(key)
        self.size -= _size_of(key)
        shared.runs -= 1
        if not shared.runs:
            self.size -= self._sets.pop(shared.fields).size
        return used
