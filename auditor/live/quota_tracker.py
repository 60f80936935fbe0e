"""A read with a client's own credentials spends that client's quota, so its calls must earn it.

Each call earns one read. A proof needs a late reading, and the client may never call again, so the
last read is kept until one reading can decide. While a suspicion waits, more are kept for it.
"""

from math import inf

from auditor.live.back_off import BackOff, seconds_asked
from auditor.live.clock import Clock
from auditor.live.needs import Need
from auditor.live.read_queue import monotonic
from auditor.model.rules import Limits
from auditor.util.bounded_cache import BoundedCache

_MOST_SAVED = 1000
#: The reads that each need must leave unspent, and how many more while a suspicion is open.
_KEPT = {Need.SUSPICION: 1, Need.PROMPT: 1, Need.LATE: 1, Need.WATCH: 5, Need.REREAD: 3}
_KEPT_FOR_SUSPICION = 3
#: The first pause after a 429 that does not ask for a longer one, in seconds.
_FIRST_PAUSE = 10.0


def client_of(credentials: dict[str, str]) -> int:
    """Tells clients apart without holding their secrets. 0 is one that sent none."""
    return hash(tuple(credentials.items())) if credentials else 0


class _Account:
    __slots__ = ("called", "calls", "pause", "peak", "reads", "saved", "second", "suspected")

    def __init__(self) -> None:
        self.saved = 0
        #: Calls and reads in the current second, and the most calls that any second has had.
        self.second = self.calls = self.reads = self.peak = 0
        #: When the client last called, and when a suspicion last asked for a read.
        self.called = self.suspected = -inf
        self.pause = BackOff(_FIRST_PAUSE)


class QuotaTracker:
    def __init__(self, limits: Limits, clock: Clock) -> None:
        self._limits, self._clock = limits, clock
        self._accounts: BoundedCache[int, _Account] = BoundedCache(20_000)
        #: When the last pause for any client ends.
        self.paused_until = -inf

    def called(self, credentials: dict[str, str]) -> None:
        now = monotonic()
        account = self._account(client_of(credentials), now)
        account.called = now
        account.calls += 1
        account.peak = max(account.peak, account.calls)
        if now >= account.pause.until:
            account.saved = min(account.saved + 1, _MOST_SAVED)

    def throttled(self, credentials: dict[str, str], retry_after: str | None) -> None:
        now = monotonic()
        account = self._account(client_of(credentials), now)
        account.pause.refused(now, seconds_asked(retry_after, self._clock.now()))
        account.saved = min(account.saved, 1 + _KEPT_FOR_SUSPICION)
        self.paused_until = max(self.paused_until, account.pause.until)

    def paused(self, client: int) -> bool:
        account = self._accounts.get(client)
        return account is not None and monotonic() < account.pause.until

    def take(self, client: int, need: Need, *, row: bool, last: bool) -> bool:
        """Spend one read if the client can spare it. `last`: this one reading can decide."""
        now = monotonic()
        account = self._account(client, now)
        if need in (Need.SUSPICION, Need.WATCH) and not row:
            account.suspected = now
        if now < account.pause.until:
            return False
        if self._limits.trusted:
            # A test's calls end, and its verdicts are still wanted. Only what can wait does.
            allowed = now - account.called >= self._limits.settle or not (
                row or need is Need.REREAD
            )
        else:
            allowed = not row and self._affords(account, need, last, now)
        if allowed:
            account.saved -= 1
            account.reads += 1
        return allowed

    def adjust(self, client: int, reads: int) -> None:
        """Give back a read that was not made, or with a negative number charge for more."""
        if account := self._accounts.get(client):
            account.saved += reads
            account.reads -= reads

    def _affords(self, account: _Account, need: Need, last: bool, now: float) -> bool:
        kept = 0 if last and need <= Need.LATE else _KEPT[need]
        if need is not Need.SUSPICION:
            # Saved reads are not spent faster than the client itself has ever called.
            if account.reads >= max(account.peak, 3):
                return False
            if now - account.suspected < self._limits.command_deadline + self._limits.settle:
                kept += _KEPT_FOR_SUSPICION
        return account.saved > kept

    def _account(self, client: int, now: float) -> _Account:
        account = self._accounts.get(client) or _Account()
        if account.second != int(now):
            account.second, account.calls, account.reads = int(now), 0, 0
        self._accounts.put(client, account)
        return account
