"""The timelines in timelines.txt, each with one aspect of its judgement."""

from pathlib import Path

from tests.judge.notation import ASPECTS, judged

LINES = Path(__file__).with_name("timelines.txt").read_text().splitlines()


def test_each_timeline_is_judged_as_recorded():
    cases = [line.rpartition(" => ") for line in LINES if line and not line.startswith("#")]
    assert cases
    for timeline, _, expected in cases:
        aspect = expected.partition(":")[0]
        assert f"{aspect}: {ASPECTS[aspect](judged(timeline))}" == expected, timeline
