"""A caller is refused what it was told, though the store bears that out.

Look-alikes: another tenant's 404; retention; a second resume; a store that trails a deletion.
"""

from collections.abc import Iterator
from itertools import takewhile

from auditor.judge import commands, transitions
from auditor.judge.claims import Run
from auditor.judge.explain import lasting, needs_watching
from auditor.judge.suspicion import Step, Suspicion, Wait
from auditor.judge.timeline import active, back_from, since
from auditor.model.facts import Claim, Command, Reading, Refusal
from auditor.model.statuses import ACTIVE


def check(run: Run) -> Iterator[Step]:
    told: dict[str, list[Claim]] = {}
    for word in run.claims if run.refusals else ():
        if not word.source:
            told.setdefault(word.caller, []).append(word)
    for refusal in run.refusals:
        heard = back_from(told.get(refusal.caller, []), refusal.begin)
        claim = next((c for c in heard if run.before(c, refusal)), None)
        if claim and (refusal.reason == "not_found" or _tells_a_present_halt(run, claim)):
            yield from _refused(run, claim, refusal)


def _tells_a_present_halt(run: Run, claim: Claim) -> bool:
    slow = claim.role != "result" and claim.end - claim.begin > run.limits.max_read_delay
    past = (
        slow
        or claim.dated
        or claim.row
        or commands.may_be_history(run, claim, run.limits.max_read_delay)
    )
    return claim.statuses == ("suspended",) and not past


def _refused(run: Run, claim: Claim, refusal: Refusal) -> Iterator[Step]:
    refused = transitions.stated(run.traits, refusal)

    def bears_out(reading: Reading) -> bool:
        return bool(reading.status) and reading.status not in refused

    held: Reading | None = None
    for reading in since(run.readings, claim.begin - run.settle):
        after = run.apart(refusal, reading) >= 0
        if after and _changed(run, claim, refusal, held or reading):
            return
        if bears_out(reading):
            held = reading
            if run.settled_between(refusal, reading):
                if last := lasting(run, refusal, reading, bears_out):
                    yield _suspicion(run, claim, refusal, reading, last)
                return
        elif held and reading.end >= claim.begin:
            # What was true and then is not has honestly changed, unless a later command did it.
            # An active run may be the store catching up with a resume from before the refusal.
            later = [
                c for c in run.commands if run.before(refusal, c) and not run.before(reading, c)
            ]
            by = transitions.commanded(run.traits, later, [held.status], [reading.status])
            if by and run.apart(refusal, held) >= 0 and reading.status not in ACTIVE:
                yield _suspicion(run, claim, refusal, held, by if by.strict else held)
            return
        elif after and run.settled_between(claim, reading):
            return  # The store sides with the refusal, and has had time to show the claim.
        else:
            held = None
    yield Wait(refusal, run.settle, "close" if needs_watching(run, refusal) else "eager", True)


def _changed(run: Run, claim: Claim, refusal: Refusal, reading: Reading) -> bool:
    """Whether the run was seen to leave the claimed state by the refusal."""
    near = commands.since_claim(run, claim, refusal)
    if refusal.reason == "not_found":
        return any(command.verb == "delete" for command in near)
    went_on = any(
        active(c) and c.end > claim.end
        for c in takewhile(lambda c: c.end <= reading.end, since(run.claims, claim.end))
    )
    return went_on or any(transitions.leaves(run.traits, c, ["suspended"]) for c in near)


def _suspicion(
    run: Run, claim: Claim, refusal: Refusal, held: Reading, last: Reading | Command
) -> Suspicion:
    if refusal.reason == "not_found":
        said = "of the run was then told that it does not exist"
    else:
        said = "that the run is suspended was then refused a resume"
    first = next(
        r
        for r in run.readings_after(refusal)
        if r.status and r.status not in transitions.stated(run.traits, refusal)
    )
    summary = f"A caller who was told {said}, but the store held {first.status}."
    told = claim.statuses[0] if claim.statuses else None
    evidence = refusal, claim, first, last
    return Suspicion(refusal, last, summary, evidence, told, first.status, held.end)
