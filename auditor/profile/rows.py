"""Reads the rows of a list, within limits on their number and their time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from auditor.model.traffic import Sink
from auditor.profile.evaluation import Context
from auditor.profile.expressions import Expression
from auditor.profile.time_limit import TimeLimit

T = TypeVar("T")

#: The most rows read of one message. Each is a fact, and the recorder holds only so many.
MAX_ROWS = 10_000
TOO_MANY_ROWS = "too_many_rows"
#: A row may take as long as a step that reads this many bytes.
_ROW = 500


def timed(items: Iterable[T], limit: TimeLimit) -> Iterator[T]:
    """Raises `Lost` if they are used too slowly, as when each reads the whole body again."""
    with limit:
        for item in items:
            limit.step(_ROW)
            yield item


class Rows:
    def __init__(self, expression: Expression, limit: TimeLimit, sink: Sink) -> None:
        self._expression, self._limit, self._sink = expression, limit, sink
        #: Whether any may not have been read.
        self.unread = True

    def read(self, context: Context) -> Iterator[object]:
        rows = self._expression.get(context)
        rows = rows if isinstance(rows, list) else []
        yield from timed(islice(rows, MAX_ROWS), self._limit)
        self.unread = len(rows) > MAX_ROWS
        if self.unread:
            self._sink.dropped(TOO_MANY_ROWS)
