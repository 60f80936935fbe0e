"""A finished record breaks an invariant. Look-alike: step rows that trail the run row."""

from collections.abc import Iterator

from auditor.judge import commands
from auditor.judge.claims import Run
from auditor.judge.explain import lasting
from auditor.judge.rules import invariants
from auditor.judge.suspicion import Step, Wait
from auditor.model.facts import Broken, Reading
from auditor.model.statuses import FINISHED


def check(run: Run) -> Iterator[Step]:
    for broken in {b: None for reading in run.broken for b in reading.broken}:
        if broken.kind == "step_contradiction":
            yield from _breaks(run, broken)


def _breaks(run: Run, broken: Broken) -> Iterator[Step]:
    def breaks(reading: Reading) -> bool:
        return reading.status in FINISHED and broken in reading.broken

    first, raised = None, False
    for reading in run.readings:
        if not (first and breaks(reading) and commands.unchanged(run, first, reading)):
            first, raised = reading if breaks(reading) else None, False
        elif not raised and run.settled_between(first, reading):
            raised = True
            if last := lasting(run, first, reading, breaks):
                summary = (
                    f"The stored run is {last.status}, but its steps break the rule "
                    f"'{broken.name}'."
                )
                yield invariants.suspicion(run, summary, first, last, reading.end)
    if first and not raised and not commands.unanswered(run, first):
        yield Wait(first, run.settle)
