"""Gives reads their turns, by need: under the cap, a few at once, and none during a pause."""

import asyncio

from auditor.live.back_off import BackOff
from auditor.live.concurrency_limit import ConcurrencyLimit
from auditor.live.needs import Need, Obstacle
from auditor.live.rate_limiter import RateLimiter

#: How long a read may wait for its turn, in seconds.
TURN = 1.0
#: The share of the cap that each need may fill.
_SHARES = {Need.PROMPT: 1.0, Need.LATE: 0.9, Need.WATCH: 0.8, Need.REREAD: 0.8}
#: The most reads at once is one for each twelve of the cap, within these bounds.
_AT_ONCE = 16, 64
#: For each read that the cap allows, this many bytes of records may be read too.
_BYTES_PER_READ = 256 * 1024

_Turn = asyncio.Future[Obstacle | None]


def monotonic() -> float:
    """The time for pacing, which must not step with the ledger's clock."""
    return asyncio.get_running_loop().time()


class ReadQueue:
    def __init__(self, rate: float, most_at_once: int) -> None:
        self.cap, self.pause = RateLimiter(rate), BackOff(1.0)
        at_once = min(max(int(rate / 12), _AT_ONCE[0]), _AT_ONCE[1], most_at_once)
        self.limit = ConcurrencyLimit(at_once)
        self._waiting: dict[Need, dict[_Turn, None]] = {need: {} for need in Need}
        # Apart, so that the large records of a list cannot cost a new claim its read.
        self._prompt_bytes, self._other_bytes = RateLimiter(rate), RateLimiter(rate)
        self._under_way = 0
        self._timer: asyncio.TimerHandle | None = None

    def obstacle(self, need: Need, now: float) -> Obstacle | None:
        """Why such a read need not even queue. Only a suspicion waits for the cap."""
        if now < self.pause.until:
            return "store_busy"
        if need is Need.SUSPICION:
            return None
        fits = self.cap.has_room(now, _SHARES[need]) and self._bytes(need).has_room(now)
        return None if fits else self._full()

    async def turn(self, need: Need) -> Obstacle | None:
        """None once the read may begin. It must then end with `done`."""
        waiting = self._waiting[need]
        if need > Need.PROMPT and len(waiting) >= max(64, 8 * self.limit.value):
            return "store_busy"
        loop = asyncio.get_running_loop()
        turn: _Turn = loop.create_future()
        waiting[turn] = None
        self._advance()
        if turn.done():
            return turn.result()
        timer = loop.call_later(TURN, self._expire, need, turn)
        try:
            return await asyncio.shield(turn)
        except asyncio.CancelledError:
            waiting.pop(turn, None)
            if turn.done() and not turn.result():
                self.done()
            raise
        finally:
            timer.cancel()

    def done(self) -> None:
        self._under_way -= 1
        self._advance()

    def charge(self, need: Need, size: int) -> None:
        """Count the bytes of a record that was read."""
        if size >= _BYTES_PER_READ and need is not Need.SUSPICION:
            self._bytes(need).spend(monotonic(), size // _BYTES_PER_READ)

    def _bytes(self, need: Need) -> RateLimiter:
        return self._prompt_bytes if need is Need.PROMPT else self._other_bytes

    def _full(self) -> Obstacle:
        return "store_busy" if self.cap.probing else "read_shed"

    def _expire(self, need: Need, turn: _Turn) -> None:
        if turn in self._waiting[need]:
            del self._waiting[need][turn]
            turn.set_result("store_busy" if self._under_way >= self.limit.value else self._full())

    def _advance(self) -> None:
        for need, waiting in self._waiting.items():
            while waiting:
                now = monotonic()
                if not (obstacle := self.obstacle(need, now)):
                    if self._under_way >= self.limit.value:
                        self.limit.reached()
                        return
                    if not self.cap.has_room(now):
                        self._wake_in(self.cap.frees_at - now)
                        return
                    self.cap.spend(now)
                    self._under_way += 1
                # The newest claim goes first. In a long queue, no read would be prompt otherwise.
                turn = next(reversed(waiting) if need is Need.PROMPT else iter(waiting))
                del waiting[turn]
                turn.set_result(obstacle)

    def _wake_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(max(seconds, 0.001), self._advance)
