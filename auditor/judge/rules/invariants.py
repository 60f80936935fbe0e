"""What the three kinds that a profile's invariants can raise have in common."""

from collections.abc import Iterator

from auditor.judge.claims import Run
from auditor.judge.suspicion import Suspicion
from auditor.judge.timeline import at_rest, back_from
from auditor.model.facts import InvariantKind, Reading


def suspicion(run: Run, summary: str, first: Reading, last: Reading, raised: float) -> Suspicion:
    claim = next(filter(at_rest, back_from(run.claims, raised)), None)
    evidence = [fact for fact in (claim or run.first_traffic, first, last) if fact]
    statuses = claim.statuses if claim else (None,)
    said = last.status if last.status in statuses else statuses[0]
    return Suspicion(first, last, summary, evidence, said, last.status, raised)


def once(run: Run, kind: InvariantKind, summary: str) -> Iterator[Suspicion]:
    """What has already happened to a step is proved by one reading, in each attempt."""
    attempts = set()
    for reading in run.broken:
        for broken in reading.broken:
            if broken.kind == kind and reading.attempt not in attempts:
                attempts.add(reading.attempt)
                yield suspicion(run, summary.format(broken.name), reading, reading, reading.end)
