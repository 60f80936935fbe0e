"""Told one status at rest, and the store rests at another. Look-alike: a store that catches up."""

from collections.abc import Iterator

from auditor.judge.claims import Run
from auditor.judge.phrases import audience, told
from auditor.judge.suspicion import Step, Suspicion
from auditor.model.statuses import AT_REST


def check(run: Run) -> Iterator[Step]:
    for found in run.comparisons:
        claim, resume = found.claim, found.resume
        if resume:
            summary = (
                f"{audience(claim)} {told(claim)}, but the engine then accepted a resume, "
                "which it does only for a suspended run."
            )
            evidence = [fact for fact in (claim, found.first, resume) if fact]
            yield Suspicion(
                claim, resume, summary, evidence, claim.statuses[0], "suspended", resume.end
            )
        elif found.last and found.last.status in AT_REST and not found.repeats:
            yield found.suspicion()
