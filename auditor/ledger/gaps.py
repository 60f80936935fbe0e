"""Intervals in which no run was fully observed.

None is ever dropped, since a run of any age may be judged again. They are kept few by merging.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from auditor.model.facts import Gap

MAX_GAPS = 128


class Span(NamedTuple):
    begin: float
    end: float
    reason: str

    def encode(self) -> str:
        """The stored form. Equal spans give equal text, by which a ledger removes them."""
        return msgspec.json.encode((float(self.begin), float(self.end), self.reason)).decode()

    def as_fact(self, run_id: str = "", scope: str = "") -> Gap:
        return Gap(run_id=run_id, scope=scope, begin=self.begin, end=self.end, reason=self.reason)


decode_span = msgspec.json.Decoder(Span).decode


def merged(spans: Iterable[Span], now: float) -> list[Span]:
    """At most `MAX_GAPS` spans, apart and in order, that cover all of `spans`."""
    result: list[Span] = []
    for span in sorted(spans):
        if not result or span.begin > result[-1].end:
            result.append(span)
        elif span.end > result[-1].end:
            result[-1] = result[-1]._replace(end=span.end)
    if len(result) <= MAX_GAPS:
        return result

    def worth(index: int) -> float:
        """Of the observed time before a span: more if it is long, and less as it grows old."""
        begin = result[index].begin
        return (begin - result[index - 1].end) / max(now - begin, 1.0)

    kept = sorted(sorted(range(1, len(result)), key=worth)[1 - MAX_GAPS :])
    return [
        result[first]._replace(end=result[after - 1].end)
        for first, after in zip([0, *kept], [*kept, len(result)], strict=True)
    ]
