"""Decides whether a run's timeline proves a lie. Pure: no I/O, no state, time passed in.

The world is open: anyone may change a run unseen, and the store may trail, unless the profile or
the record rules it out. A rule only raises a suspicion. `explain` then finds a seen cause (no
finding), a possible unseen one (a suspect), or none (an anomaly). The order in which facts arrive
never matters, and facts that come after a proof do not change it.

timeline     one run's facts in order, and what their intervals prove
transitions  who can move a run from what to what
commands     which seen commands bear on two facts
explain      the innocent explanation of two facts that disagree
claims       each claim at rest beside the readings that follow it
rules        one for each kind; `suspicion` is what they yield
schedule     when to read the store
verdict      turns suspicions into suspects and anomalies
signs        what a run shows about the store and the ledger's view
compaction   keeps timelines small
origins      the profile and limits that facts were recorded under
phrases      facts and doubts in words
"""

from collections.abc import Iterable, Sequence

from auditor.judge.claims import Run
from auditor.judge.commands import differ
from auditor.judge.compaction import compact
from auditor.judge.origins import interpretable, limits_of, origin
from auditor.judge.phrases import describe
from auditor.judge.timeline import ordered
from auditor.judge.verdict import decide
from auditor.model.facts import Fact, Gap
from auditor.model.findings import Judgement
from auditor.model.rules import Limits, Traits

__all__ = [
    "compact",
    "describe",
    "differ",
    "interpretable",
    "judge",
    "limits_of",
    "ordered",
    "origin",
]


def judge(
    facts: Iterable[Fact],
    gaps: Sequence[Gap],
    traits: Traits,
    limits: Limits,
    now: float,
    watermark: float,
) -> Judgement:
    """Judge one run. `gaps` are those for all runs, in order.

    Every fact up to `watermark` is known to be here, and nothing is reported whose evidence
    reaches past it: the command or the ending that excuses it may still be on its way.
    """
    return decide(Run(facts, gaps, traits, limits), now, watermark)
