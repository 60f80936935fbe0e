"""Where each event goes in a timeline's SVG.

Time runs down and each event has a row of its own, so that labels never collide however close
two events are. Distance therefore shows order, not duration: a pause is written out in a break.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import get_args

from auditor.report.page.timeline_events import STORE, Event, Group, Lane
from auditor.util.units import format_duration

CHIP_WIDTH, CHIP_HEIGHT = 172, 40
_LANE, _ROW, _BREAK, _HEAD, _AXIS, _BRACKET = 192, 52, 24, 58, 92, 30
#: A pause this long, in seconds, is drawn as a break.
_PAUSE = 2.0
_MAX_CHANNELS = 4
_OTHERS = Lane("others", "Other channels")
_GROUPS = get_args(Group)


@dataclass(frozen=True)
class Chip:
    event: Event
    #: Its centre.
    x: float
    y: float


@dataclass(frozen=True)
class Bar:
    """A line down a lane."""

    x: float
    top: float
    bottom: float


@dataclass(frozen=True)
class Bracket:
    """Joins the evidence of one anomaly or suspect."""

    line: Bar
    chips: list[Chip]
    proven: bool

    @property
    def sign(self) -> float:
        """The height of its sign: between two joints, so that it hides neither."""
        return fmean(chip.y for chip in self.chips[:2])


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    #: Each lane's centre.
    lanes: dict[Lane, float]
    chips: list[Chip]
    #: The height and the words of each break.
    breaks: list[tuple[float, str]]
    listeners: list[Bar]
    repeats: list[Bar]
    brackets: list[Bracket]


def draw(events: Sequence[Event]) -> Drawing:
    findings = sorted({number for event in events for number in event.proves})
    placed = _lanes(events)
    gutter = _BRACKET * len(findings)
    appearing = dict.fromkeys([*(placed[event.lane] for event in events), STORE])
    order = sorted(appearing, key=lambda lane: _GROUPS.index(lane.group))
    lanes = {
        lane: _AXIS + _LANE * (n + 0.5) + (gutter if n >= order.index(STORE) else 0)
        for n, lane in enumerate(order)
    }
    chips: list[Chip] = []
    breaks: list[tuple[float, str]] = []
    y: float = _HEAD
    for event in events:
        if chips and (words := _between(chips[-1].event, event)):
            breaks.append((y + _BREAK / 2, words))
            y += _BREAK
        chips.append(Chip(event, lanes[placed[event.lane]], y + _ROW / 2))
        y += _ROW

    brackets = []
    for n, number in enumerate(findings):
        cited = [chip for chip in chips if number in chip.event.proves]
        x = lanes[STORE] - _LANE / 2 - gutter + _BRACKET * (n + 0.5)
        proven = number not in cited[0].event.unproven
        brackets.append(Bracket(Bar(x, cited[0].y, cited[-1].y), cited, proven))
    return Drawing(
        width=_AXIS + _LANE * len(lanes) + gutter,
        height=y + 12,
        lanes=lanes,
        chips=chips,
        breaks=breaks,
        listeners=_listeners(chips, y + 12),
        repeats=_repeats(chips),
        brackets=brackets,
    )


def _lanes(events: Sequence[Event]) -> dict[Lane, Lane]:
    """Where each lane is drawn. Channels past the limit share one, those with evidence last."""
    lanes = list(dict.fromkeys(e.lane for e in sorted(events, key=lambda e: not e.proves)))
    channels = [lane for lane in lanes if lane.group in ("told", "posted")]
    crowded = channels[_MAX_CHANNELS - 1 :] if len(channels) > _MAX_CHANNELS else []
    return {lane: _OTHERS if lane in crowded else lane for lane in lanes}


def _between(earlier: Event, later: Event) -> str:
    pause = f"{format_duration(later.at - earlier.at)} later"
    if later.skipped:
        return f"{later.skipped:,} not drawn, {pause}"
    return pause if later.at - earlier.at >= _PAUSE else ""


def _listeners(chips: Sequence[Chip], bottom: float) -> list[Bar]:
    ends = {chip.event.closes or chip.event.answers: chip.y for chip in chips}
    began = (chip for chip in chips if chip.event.opens)
    return [
        Bar(chip.x, chip.y, bottom if chip.event.still_open else ends.get(chip.event.opens, chip.y))
        for chip in began
    ]


def _repeats(chips: Sequence[Chip]) -> list[Bar]:
    tops = {id(chip.event): chip.y for chip in chips}
    repeats = (chip for chip in chips if id(chip.event.repeats) in tops)
    return [Bar(chip.x, tops[id(chip.event.repeats)], chip.y) for chip in repeats]
