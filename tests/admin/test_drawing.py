from itertools import pairwise
from typing import get_args

import pytest

from auditor.judge import compact, judge, ordered
from auditor.model.facts import Command, Listener
from auditor.model.findings import KINDS, Reason
from auditor.model.rules import Traits
from auditor.report.page import words
from auditor.report.page.drawing import CHIP_HEIGHT, CHIP_WIDTH, draw
from auditor.report.page.timeline_events import MAX_EVENTS, events_of
from tests.admin.bench import LIMITS, lie, stored, told


def drawn(facts, compacted=False):
    anomalies = judge(facts, [], Traits(), LIMITS, 1e6, 1e6).anomalies
    return draw(events_of(compact(facts, LIMITS) if compacted else ordered(facts), anomalies))


def polls(times, status="running"):
    return [told(at, status, "snapshot", "poll") for at in times]


def assert_legible(drawing):
    assert all(b.y - a.y > CHIP_HEIGHT for a, b in pairwise(drawing.chips))
    assert all(b - a > CHIP_WIDTH for a, b in pairwise(drawing.lanes.values()))
    assert all(0 < chip.x < drawing.width and chip.y < drawing.height for chip in drawing.chips)


def test_the_contradiction_is_joined_to_its_proof():
    resume = Command(run_id="", begin=600, end=600.01, id="c", verb="resume", state="accepted")
    drawing = drawn([*lie(), resume, stored(600.001, "completed")])
    assert_legible(drawing)
    assert [lane.name for lane in drawing.lanes] == ["execute", "Commands", "Store"]
    [bracket] = drawing.brackets
    cited = [(chip.event.label, chip.event.contradicted) for chip in bracket.chips]
    assert cited == [("completed", True), ("suspended", False), ("suspended", False)]
    assert [text for _, text in drawing.breaks] == ["5.1s later", "9.9m later"]


@pytest.mark.parametrize("compacted", [False, True])
def test_repeats_fold_and_the_one_that_lied_stays(compacted):
    readings = [stored(at + 0.5, "running" if at < 100 else "failed") for at in range(300)]
    drawing = drawn([*polls(range(300)), *readings], compacted)
    assert_legible(drawing)
    events = [chip.event for chip in drawing.chips]
    assert len(events) < 12
    assert [event.at for event in events if event.contradicted] == [106]
    assert [event.count for event in events if event.repeats] == [100, 300, 200]


def test_hundreds_of_unlike_facts_leave_the_evidence_and_count_the_rest():
    noise = [
        told(at / 20, ["pending", "running"][at % 2], "snapshot", source=f"layer {at % 51}")
        for at in range(-400, 20)
    ]
    drawing = drawn([*noise, *lie()])
    assert_legible(drawing)
    assert len(drawing.chips) <= MAX_EVENTS and len(drawing.lanes) == 5
    assert len(drawing.brackets[0].chips) == 3
    assert "execute" in [lane.name for lane in drawing.lanes]
    assert sum(1 + chip.event.skipped for chip in drawing.chips) == len(noise) + 3


def test_a_listener_is_a_line_until_it_ends():
    for ended_by in "server", None:
        end = 3 if ended_by else 1
        listener = Listener(run_id="", begin=1, end=end, id="l", route="events", ended_by=ended_by)
        drawing = drawn([listener, told(end, "running", "frame", "events"), stored(4, "running")])
        [line] = drawing.listeners
        assert line.top == drawing.chips[0].y
        assert line.bottom == (drawing.chips[2].y if ended_by else drawing.height)


def test_a_call_ends_with_its_answer():
    call = Listener(run_id="", begin=0, end=1, id="c", blocking=True, ended_by="server")
    drawing = drawn([call, told(1, "completed", call="c")])
    assert [chip.event.label for chip in drawing.chips] == ["call began", "completed"]
    assert drawing.listeners[0].bottom == drawing.chips[1].y


def test_words():
    assert [words.share(*pair) for pair in [(999_999, 1_000_000), (3, 3), (0, 0)]] == [
        "99.99%",
        "100%",
        "n/a",
    ]
    offsets = [words.offset(seconds) for seconds in (0.004, 0.9996, 59.9996, 3725)]
    assert offsets == ["+4 ms", "+1.000 s", "+1:00.000", "+1:02:05"]
    assert [words.fit(text, 6) for text in ("abcdef", "abcdefg", "日本語です")] == [
        "abcdef",
        "abcde…",
        "日本…",
    ]
    assert set(words.KINDS) == set(KINDS)
    assert {"", *words.REASONS} == set(get_args(Reason))
