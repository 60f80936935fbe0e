"""A step, or one operation, keeps asking for the result of a run that has failed.

Look-alikes: different operations; polls; calls made side by side; a wait that timed out.
"""

from collections.abc import Iterator

from auditor.judge import commands
from auditor.judge.claims import Run
from auditor.judge.rules import invariants
from auditor.judge.suspicion import Step, Suspicion
from auditor.model.facts import Claim, Fact


def check(run: Run) -> Iterator[Step]:
    stored = "A stored step was retried after it read a finished run ('{}')."
    yield from invariants.once(run, "retry_after_terminal", stored)
    calls: dict[tuple[str, str], list[Claim]] = {}
    for claim, reading in run.confirmed:
        status = reading.status
        if claim.role != "result" or not claim.trace_id or status not in ("failed", "cancelled"):
            continue
        series = calls.setdefault((claim.trace_id, reading.attempt), [])
        if series and commands.in_force(run, series[-1], claim):
            series.clear()
        # By the stamps alone: calls that only skew keeps apart are just as needless.
        if not series or series[-1].end < claim.begin:
            series.append(claim)
        if series[2:] == [claim]:
            summary = f"One operation asked three times for the result of a run that was {status}."
            evidence: list[Fact] = [claim, *series[:2], reading]
            raised = max(claim.end, reading.end)
            yield Suspicion(series[0], claim, summary, evidence, status, status, raised)
