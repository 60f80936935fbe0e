"""A cancel or suspend was accepted, and at its deadline the run is still active.

Look-alikes: it loses to completion; it is only a request; a halted run notices it on waking.
"""

from collections.abc import Iterator
from itertools import takewhile

from auditor.judge.claims import Run
from auditor.judge.explain.seen import is_seen
from auditor.judge.phrases import passed
from auditor.judge.suspicion import Step, Suspicion, Wait
from auditor.judge.timeline import since
from auditor.model.facts import Command, Reading
from auditor.model.statuses import ACTIVE, Status

# The statuses that do not show a command to have been obeyed.
_MUST_LEAVE: dict[str, frozenset[Status]] = {"cancel": ACTIVE | {"suspended"}, "suspend": ACTIVE}


def check(run: Run) -> Iterator[Step]:
    for command in run.commands:
        if command.verb in _MUST_LEAVE and command.state == "accepted" and not command.advisory:
            yield from _ignored(run, command)


def _ignored(run: Run, command: Command) -> Iterator[Step]:
    unmoved, deadline = _MUST_LEAVE[command.verb], run.limits.command_deadline
    late: Reading | None = None
    for reading in since(run.readings, command.begin):
        if reading.status not in unmoved and (reading.status or run.before(command, reading)):
            return
        if is_seen(run, command, reading):
            return
        if run.apart(command, reading) >= deadline:
            late = reading
            break
    for claim in takewhile(
        lambda c: not late or c.end <= late.end, since(run.claims, command.begin)
    ):
        if claim.call != command.id and not (claim.statuses and unmoved.issuperset(claim.statuses)):
            return
    if not late:
        # Anyone may resume a run unseen, so a halt must not slip between two readings.
        yield Wait(command, deadline, "close" if command.verb == "suspend" else "once", checks=True)
    elif late.status in ACTIVE:
        summary = (
            f"The engine accepted a {command.verb}, but {passed(command, late)} later "
            f"the store still held {late.status}."
        )
        acks = run.words(command.id)
        ack = next((word.statuses[0] for word in acks if word.statuses), None)
        yield Suspicion(command, late, summary, [command, late], ack, late.status, late.end, acks)
