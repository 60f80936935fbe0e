"""What a store read is for, which decides who goes first when there are too few."""

from enum import IntEnum
from typing import Literal

from auditor.model.facts import Claim, Fact, Reading
from auditor.model.findings import Judgement
from auditor.model.statuses import ACTIVE


class Need(IntEnum):
    """The most important comes first."""

    #: Wire and store disagree, and the proof needs this read.
    SUSPICION = 0
    #: The first read after a claim, made at once.
    PROMPT = 1
    #: The same, when it could not be made at once or is for a row of a list.
    LATE = 2
    #: Wire and store disagree, but the proof can do without this read.
    WATCH = 3
    #: Nothing is in doubt.
    REREAD = 4


#: Why a read is not made. Each is also the drop reason of a run that is left out for it.
Obstacle = Literal["read_shed", "store_busy", "client_quota", "list_row", "unsafe_id", "paused"]

#: In windows. The judge trusts a watch with pauses of half a window, and a retry takes a fifth.
_SPARE_PAUSE = 0.25


def is_row(fact: Fact) -> bool:
    return type(fact) is Claim and fact.row


def need_of(facts: list[Fact], judgement: Judgement, settle: float, now: float) -> Need:
    """The need of the read that a judgement asks for."""
    readings = [f for f in facts if type(f) is Reading and (f.status or f.outcome == "absent")]
    if not readings:
        return Need.LATE
    last = max(readings, key=lambda reading: reading.until)
    if judgement.verdict != "pending":
        if not (judgement.urgent or judgement.suspects):
            return Need.REREAD
    elif not judgement.suspects:
        checked = {check.subject.end for check in judgement.checks}
        endings = [
            fact.end
            for fact in facts
            if type(fact) is Claim and fact.end not in checked and ACTIVE.isdisjoint(fact.statuses)
        ]
        if endings and min(endings) > last.until:
            return Need.LATE
        unhurried = not judgement.urgent and (judgement.read_at or now) >= last.until + settle
        if not endings and unhurried and last.status in ACTIVE:
            return Need.REREAD  # A run that goes on is being followed.
    spare = not judgement.urgent and now - last.until < _SPARE_PAUSE * settle
    return Need.WATCH if spare else Need.SUSPICION
