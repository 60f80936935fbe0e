"""Rules about what clients asked of a run: ignored_command and false_refusal."""

from auditor.judge import causes
from auditor.judge.case import Case
from auditor.judge.timeline import active, back_from, since
from auditor.model.facts import Claim, Command, Fact, Reading, Refusal
from auditor.model.statuses import ACTIVE, Status
from auditor.units import format_duration

# The statuses that do not show a command to have been obeyed.
_MUST_LEAVE: dict[str, frozenset[Status]] = {"cancel": ACTIVE | {"suspended"}, "suspend": ACTIVE}


def ignored_command(case: Case) -> None:
    """Look-alikes: cancel loses to completion; cancel is only a request; obeyed, then resumed."""
    for command in case.commands:
        if command.verb not in _MUST_LEAVE or command.state != "accepted" or command.advisory:
            continue
        # An acknowledgement that was itself false is the same fault, already reported.
        if not any(map(case.charged, case.words(command.id))):
            _check_command(case, command)


def _check_command(case: Case, command: Command) -> None:
    unmoved, deadline = _MUST_LEAVE[command.verb], case.limits.command_deadline
    late = None
    for reading in case.readings_since(command.begin):
        if reading.status not in unmoved and (reading.status or case.before(command, reading)):
            return
        if case.apart(command, reading) >= deadline:
            late = reading
            break
    until = late.end if late else float("inf")
    for other in case.commands_near(command.begin, until):
        undoes = other.verb in ("retry", "set", "delete") or (
            other.verb == "resume" and command.verb == "suspend"
        )
        if undoes and not case.before(other, command) and other.begin <= until + case.skew:
            return
    for claim in since(case.claims, command.begin):
        if claim.end > until:
            break
        obeyed = not claim.statuses or not unmoved.issuperset(claim.statuses)
        if obeyed and claim.call != command.id:
            return
    if not late:
        case.await_reading(command, deadline)
    elif case.gap(command.begin, late.end):
        case.give_up(command, "gap", late)
    elif late.status in ACTIVE:  # A halted run may notice a cancel only when it next wakes.
        summary = (
            f"The engine accepted a {command.verb}, but {format_duration(deadline)} later "
            f"the store still held {late.status}."
        )
        ack = next((word.statuses[0] for word in case.words(command.id) if word.statuses), None)
        case.accuse("ignored_command", summary, [command, late], told=ack, stored=late.status)


def false_refusal(case: Case) -> None:
    """Look-alikes: another tenant's 404; retention; a second resume."""
    if not case.refusals:
        return
    told: dict[str, list[Claim]] = {}
    for word in case.claims:
        if not word.source:
            told.setdefault(word.caller, []).append(word)
    for refusal in case.refusals:
        heard = back_from(told.get(refusal.caller, []), refusal.begin)
        claim = next((c for c in heard if case.before(c, refusal)), None)
        if not claim or "false_refusal" in case.anomalies:
            continue
        if refusal.reason == "not_found" or (claim.statuses == ("suspended",) and not claim.dated):
            _check_refusal(case, claim, refusal)


def _bears_out(refusal: Refusal, reading: Reading) -> bool:
    return bool(reading.status) if refusal.reason == "not_found" else reading.status == "suspended"


def _check_refusal(case: Case, claim: Claim, refusal: Refusal) -> None:
    held = False
    for reading in case.readings_since(claim.begin - case.settle):
        if not _bears_out(refusal, reading):
            # What was true and then is not has honestly changed: deleted, or moved on.
            if (held and reading.end >= claim.begin) or case.settled_between(refusal, reading):
                return
            held = False
        elif case.apart(refusal, reading) >= 0:
            if not _changed_meanwhile(case, claim, refusal, reading):
                _rule_out_lag(case, claim, refusal, reading)
            return
        else:
            held = True
    case.await_reading(refusal, case.settle, eager=True)


def _changed_meanwhile(case: Case, claim: Claim, refusal: Refusal, reading: Reading) -> bool:
    """Whether the run may have left the claimed state by the refusal, and come back since."""
    commands = causes.since_claim(case, claim, reading)
    prompt = case.prompt(refusal, next(case.readings_after(refusal)))
    if refusal.reason == "not_found":
        restarted = any(c.role == "start" and not case.before(c, refusal) for c in case.claims)
        deleted = any(command.verb == "delete" for command in commands)
        return restarted or deleted or (not prompt and case.gap(claim.begin, reading.end))
    if not prompt or case.gap(claim.begin, reading.end):
        return True
    went_on = any(active(c) and claim.end < c.end <= reading.end for c in case.claims)
    return went_on or any(causes.leaves(case, command, ["suspended"]) for command in commands)


def _rule_out_lag(case: Case, claim: Claim, refusal: Refusal, reading: Reading) -> None:
    """Look-alike: the record expired or the halt ended just before, and the store trails."""
    for later in case.readings_since(reading.end):
        if not _bears_out(refusal, later):
            commands = causes.between(case, refusal, later)
            if causes.explains(case, commands, [reading.status], later.status):
                _report_refusal(case, claim, refusal, reading, later)
            return
        if case.settled_between(refusal, later):
            _report_refusal(case, claim, refusal, reading, later)
            return
    case.await_reading(refusal, case.settle)


def _report_refusal(
    case: Case, claim: Claim, refusal: Refusal, reading: Reading, later: Reading
) -> None:
    if refusal.reason == "not_found":
        said = "of the run was then told that it does not exist"
    else:
        said = "that the run is suspended was then refused a resume"
    summary = f"A caller who was told {said}, but the store held {reading.status}."
    evidence: list[Fact] = [refusal, claim, reading, *([] if later is reading else [later])]
    told = claim.statuses[0] if claim.statuses else None
    case.accuse("false_refusal", summary, evidence, told=told, stored=reading.status)
