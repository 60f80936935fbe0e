"""A poll or list says active of a run that the store has long held at rest.

Look-alikes: `running` before a later failure; a run that wakes ahead of its store.
"""

from collections.abc import Iterator
from functools import partial

from auditor.judge import commands
from auditor.judge.claims import Run
from auditor.judge.explain import explain, lasting, needs_watching
from auditor.judge.phrases import audience, passed, told
from auditor.judge.suspicion import Step, Suspicion, Wait
from auditor.judge.timeline import active, since
from auditor.model.facts import Claim, Fact, Reading
from auditor.model.statuses import AT_REST


def check(run: Run) -> Iterator[Step]:
    index, rested, reported = 0, None, None
    for claim in run.claims:
        if claim.role != "snapshot" or not active(claim):
            continue
        # `rested` is the first of the unbroken series of equal readings before the claim.
        while index < len(run.readings) and run.readings[index].end < claim.begin:
            reading, index = run.readings[index], index + 1
            if not rested or not commands.unchanged(run, rested, reading):
                rested = reading if reading.status in AT_REST else None
        if not rested or rested is reported or run.agrees(claim, rested.status):
            continue
        if step := _stale(run, claim, rested):
            yield step
            # One poll that can be proved stale is enough for each series.
            if isinstance(step, Wait) or explain(run, claim, step.later) in (None, "store_trails"):
                reported = rested


def _stale(run: Run, claim: Claim, rested: Reading) -> Suspicion | Wait | None:
    if run.apart(rested, claim) <= max(run.settle, claim.lag):
        return None
    unchanged = partial(commands.unchanged, run, rested)
    for reading in since(run.readings, claim.begin):
        if not unchanged(reading):
            return None
        if run.apart(claim, reading) >= run.lag:
            last = lasting(run, claim, reading, unchanged)
            if not last:
                return None
            summary = (
                f"{audience(claim)} {told(claim)}, though the store had held {rested.status} "
                f"for at least {passed(rested, claim)}."
            )
            evidence: list[Fact] = [claim, rested, next(run.readings_after(claim)), last]
            return Suspicion(
                claim, last, summary, evidence, claim.statuses[0], rested.status, reading.end
            )
    if commands.disturbed(run, rested, claim):
        return None
    return Wait(claim, run.settle, "close" if needs_watching(run, claim) else "eager")
