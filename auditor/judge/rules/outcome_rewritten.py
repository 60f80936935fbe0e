"""An ending that was told and borne out is later something else. Look-alike: retention."""

from collections.abc import Iterator
from math import inf

from msgspec.structs import replace

from auditor.judge import commands
from auditor.judge.claims import Run
from auditor.judge.explain import lasting
from auditor.judge.explain.seen import is_seen
from auditor.judge.phrases import audience, passed
from auditor.judge.suspicion import Step, Suspicion, Wait
from auditor.model.facts import Claim, Fact, Reading
from auditor.model.statuses import Status


def check(run: Run) -> Iterator[Step]:
    if len(run.statuses_read) > 1:
        again: dict[Status | None, float] = {}
        for claim, shown in reversed(list(run.endings())):
            # Once the same ending is borne out again, that one is watched in its place.
            yield from _rewritten(run, claim, shown, again.get(shown.status, inf))
            again[shown.status] = shown.end
        yield from (found.suspicion() for found in run.comparisons if found.repeats)


def _rewritten(run: Run, claim: Claim, shown: Reading, until: float) -> Iterator[Step]:
    # It is of the attempt that bore it out, and no reading since is a first look at it.
    ending = replace(claim, attempt=shown.attempt, dated=not run.traits.closed)

    def differs(reading: Reading) -> bool:
        return bool(reading.status) and not run.agrees(claim, reading.status)

    first = None
    for reading in run.readings_after(shown):
        if (
            reading.end > until
            or not reading.status
            or commands.differ(shown.attempt, reading.attempt)
        ):
            return
        if not differs(reading):
            first = None
        elif is_seen(run, ending, reading):
            return
        elif not first:
            first = reading
        elif run.settled_between(first, reading):
            last = lasting(run, ending, reading, differs)
            if last:
                summary = (
                    f"{audience(claim)} {shown.status}, which the store bore out, but "
                    f"{passed(shown, last)} later it held {last.status}, with no command seen."
                )
                evidence: list[Fact] = [claim, shown, first, last]
                yield Suspicion(
                    ending, last, summary, evidence, shown.status, last.status, reading.end
                )
                return
    if first:
        yield Wait(first, run.settle)
