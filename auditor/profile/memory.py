"""One exchange's part of the memory that open exchanges and streams may keep."""

import sys

from auditor.http.limits import Lost, Share
from auditor.model.facts import RunKey
from auditor.profile.evaluation import Context
from auditor.profile.kept import KeptValue

#: The bytes of the objects behind an exchange, a stream, a run's key and a followed run.
EXCHANGE = 700
STREAM = 1600
KEY = 150
FOLLOWED_RUN = 350
#: A run's place in a stream's tables, which do not shrink when it goes.
PLACE = 150
#: Only exchanges that keep no more than `_SMALL` may have the budget's last `RESERVE` bytes.
#: So a few large requests or streams cannot shut out ordinary calls.
_SMALL = 16 * 1024
RESERVE = 16 * 1024 * 1024


def key_size(key: RunKey) -> int:
    run_id, scope = key
    return KEY + len(run_id) * (1 if run_id.isascii() else 4) + len(scope)


def _size_of(value: object, most: int) -> int:
    """The bytes that a JSON value takes in memory. Counting stops soon after `most`."""
    size, waiting = 0, [value]
    while waiting and size <= most:
        item = waiting.pop()
        size += sys.getsizeof(item)
        if isinstance(item, dict):
            waiting += (*item, *item.values())
        elif isinstance(item, list):
            waiting += item
    return size


class KeptMemory(Share):
    __slots__ = ()

    def keep(self, values: list[KeptValue], whole: Context, context: Context) -> None:
        """Work out these values from `whole`, and put them in `context`."""
        for kept in values:
            value = kept.early(whole)
            self.grow(_size_of(value, self._budget.left))
            context[kept.name] = value

    def has_room(self, more: int) -> bool:
        return more <= self._budget.left - (RESERVE if self.size + more > _SMALL else 0)

    def grow(self, more: int) -> None:
        if more > self._budget.left - RESERVE and not self.has_room(more):
            raise Lost("shed")
        self._budget.left -= more
        self.size += more

    def shrink(self, less: int) -> None:
        self._budget.left += less
        self.size -= less
