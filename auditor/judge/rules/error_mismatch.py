"""The statuses agree, but the error types differ.

Look-alikes: a wrapper; an error row that trails.
"""

from collections.abc import Iterator

from auditor.judge.claims import Run
from auditor.judge.commands import differ
from auditor.judge.explain import lasting
from auditor.judge.phrases import audience
from auditor.judge.rules import invariants
from auditor.judge.suspicion import Step, Suspicion, Wait
from auditor.judge.timeline import since
from auditor.model.facts import Claim, Reading
from auditor.model.statuses import FAILURE


def check(run: Run) -> Iterator[Step]:
    stored = "A stored step's error changed its type on the way ('{}')."
    yield from invariants.once(run, "error_mismatch", stored)
    for claim, shown in run.confirmed:
        if claim.error_type and shown.status in FAILURE:
            yield from _mismatch(run, claim, shown)


def _mismatch(run: Run, claim: Claim, shown: Reading) -> Iterator[Step]:
    def differs(reading: Reading) -> bool:
        types = claim.error_type, reading.error_type
        comparable = reading.status == shown.status and run.traits.wrappers.isdisjoint(types)
        return comparable and differ(*map(str.casefold, types))

    for reading in since(run.readings, shown.end):
        if not differs(reading):
            return
        if run.apart(claim, reading) >= max(run.settle, claim.lag):
            if last := lasting(run, claim, reading, differs):
                summary = (
                    f"{audience(claim)} that the error was {claim.error_type}, "
                    f"but the store holds {last.error_type}."
                )
                evidence = claim, next(run.readings_after(claim)), last
                yield Suspicion(
                    claim, last, summary, evidence, last.status, last.status, reading.end
                )
            return
    yield Wait(claim, max(run.settle, claim.lag))
