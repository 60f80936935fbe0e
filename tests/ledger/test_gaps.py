from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.ledger.gaps import MAX_GAPS, Span, decode_span, merged

times = st.floats(0, 1e6)
spans = st.builds(lambda at, length: Span(at, at + length, "shed"), times, st.floats(0, 50))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(spans, max_size=20), st.integers(0, 300), times)
def test_merging_covers_every_span_with_few_that_are_apart(drawn, more, now):
    given_spans = drawn + [Span(n * 997.0, n * 997.0 + 1, "lapsed") for n in range(more)]
    result = merged(given_spans, now)
    assert len(result) <= MAX_GAPS
    assert all(a.end < b.begin for a, b in pairwise(result))
    assert all(any(r.begin <= s.begin and s.end <= r.end for r in result) for s in given_spans)
    assert merged(result, now) == [decode_span(span.encode()) for span in result]


def test_old_gaps_merge_before_recent_ones():
    given_spans = [Span(n * 10.0, n * 10.0 + 1, "shed") for n in range(1000)]
    assert merged(given_spans, 10_000)[-100:] == given_spans[-100:]
