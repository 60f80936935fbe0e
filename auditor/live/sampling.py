"""Which reads are made when there are too many to make them all."""

from hashlib import blake2b
from math import inf
from random import Random

from auditor.model.facts import RunKey

#: A little more than fits is let through, or chance would leave part of the cap unused.
_SURPLUS = 1.2
#: Reads for rows of lists: how many at once, and then how many in a second.
_ROW_BURST, _ROW_RATE = 100, 10


class RunSample:
    """Picks by a hash of the id, so that neither a run's timing nor its place in a burst counts."""

    def __init__(self, rate: float) -> None:
        self._period = max(1.0, 20 / rate)
        self._room = rate * self._period
        self._ends = -inf
        self._asked = self._reserved = 0
        self._share = 1.0

    def reserve(self) -> None:
        """A read that goes before first reads has used some of the cap."""
        self._reserved += 1

    def admits(self, key: RunKey, now: float) -> bool:
        if now >= self._ends:
            room = _SURPLUS * max(self._room - self._reserved, 1)
            steady = self._asked and now < self._ends + self._period
            self._share = room / self._asked if steady else 1.0
            self._ends, self._asked, self._reserved = now + self._period, 0, 0
        self._asked += 1
        if self._share >= 1:
            return True
        digest = blake2b(key[0].encode(errors="surrogatepass"), digest_size=4).digest()
        return int.from_bytes(digest) < self._share * 2**32


class RowSample:
    """Picks by lot, or a list that is fetched again and again would have only its top read."""

    def __init__(self) -> None:
        self._lot = Random(0).random
        self._debt = self._at = 0.0

    def admits(self, now: float) -> bool:
        self._debt, self._at = max(self._debt - (now - self._at) * _ROW_RATE, 0.0), now
        # Past the burst, each second's worth of reads halves the chance of the next.
        if self._lot() >= 0.5 ** max((self._debt - _ROW_BURST) / _ROW_RATE, 0.0):
            return False
        self._debt += 1
        return True
