"""A bounded table that forgets what was written longest ago."""

from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class BoundedCache(Generic[K, V]):
    """Holds between half of `limit` and `limit` entries, at the cost of a plain dict."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._new: dict[K, V] = {}
        self._old: dict[K, V] = {}

    def get(self, key: K) -> V | None:
        value = self._new.get(key)
        return self._old.get(key) if value is None else value

    def put(self, key: K, value: V) -> int:
        """Returns how many entries were forgotten to make room."""
        self._new[key] = value
        if len(self._new) < self._half:
            return 0
        forgotten = len(self._old.keys() - self._new.keys())
        self._new, self._old = {}, self._new
        return forgotten

    def discard(self, key: K) -> None:
        self._new.pop(key, None)
        self._old.pop(key, None)
