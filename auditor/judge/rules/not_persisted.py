"""Told a status at rest or a new id, and the store stays active or has no record."""

from collections.abc import Iterator

from auditor.judge.claims import Run
from auditor.judge.suspicion import Step
from auditor.model.statuses import AT_REST


def check(run: Run) -> Iterator[Step]:
    for found in run.comparisons:
        if found.last and found.last.status not in AT_REST and not (found.repeats or found.resume):
            yield found.suspicion()
