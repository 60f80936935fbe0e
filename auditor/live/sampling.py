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
        self._rate, self._period = rate, max(1.0, 20 / rate)
        self._began = -inf
        self._asked = self._reserved = 0
        self._share = 1.0

    def reserve(self) -> None:
        """A read that goes before first reads has used some of the cap."""
        self._reserved += 1

    def admits(self, key: RunKey, now: float) -> bool:
        if (elapsed := now - self._began) >= self._period:
            room = _SURPLUS * max(self._rate * elapsed - self._reserved, 1)
            self._share = room / max(self._asked, 1)
            self._began, self._asked, self._reserved = now, 0, 0
        self._asked += 1
        # The first few always pass, so that a trickle after a burst is not sampled.
        if self._share >= 1 or self._asked <= self._rate / 20:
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
