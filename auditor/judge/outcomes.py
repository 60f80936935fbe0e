"""Each claim against the store: wrong_outcome, not_persisted and error_mismatch."""

from auditor.judge import causes
from auditor.judge.case import Case
from auditor.judge.phrases import audience, told
from auditor.judge.timeline import back_from, since
from auditor.model.facts import Claim, Command, Fact, Reading
from auditor.model.findings import Kind, Reason
from auditor.model.statuses import ACTIVE, AT_REST, FAILURE, FINISHED, SUCCESS
from auditor.units import format_duration


def check_claims(case: Case) -> None:
    resumes = [c for c in case.commands if c.strict and c.state == "accepted"]
    patience = case.limits.patience
    for claim in case.claims:
        if not claim.statuses:
            case.give_up(claim, "unmapped_status")
        elif ACTIVE.isdisjoint(claim.statuses):
            if not case.charged(claim, claim.end + patience) and not _replayed(case, claim):
                _check(case, claim, _impossible_resume(case, claim, resumes) if resumes else None)
        elif claim.role == "start":
            _announced(case, claim)


def _replayed(case: Case, claim: Claim) -> bool:
    """A frame that its own stream soon supersedes is history, and no claim.

    If that history is impossible, self_contradiction says so. A frame that was followed by a
    command before the next one was news when it was sent.
    """
    if claim.source:
        return case.moves_on(claim.statuses) and _posted_again(case, claim)
    if claim.role != "frame":
        return False
    later = (
        w
        for w in since(case.words(claim.call), claim.end)
        if (w.end, w.seq) > (claim.end, claim.seq)
    )
    word = next((word for word in later if word.statuses != claim.statuses), None)
    if not word or case.settled_between(claim, word):
        return False
    commands = case.commands_near(claim.end, word.begin)
    return not any(case.before(claim, c) and c.begin < word.begin for c in commands)


def _posted_again(case: Case, claim: Claim) -> bool:
    """A source's posts are its stream. Look-alike: an in-process engine resumed at once."""
    for later in since(case.claims, claim.end):
        if case.settled_between(claim, later):
            break
        if later.source == claim.source and later.statuses != claim.statuses:
            return True
    return False


def _check(case: Case, claim: Claim, resume: Command | None) -> None:
    first: Reading | None = None
    # A list that is left open must not have each of its finished rows read again and again.
    lasting = claim.row and not case.moves_on(claim.statuses)
    fresh = case.limits.horizon if lasting else max(case.settle, claim.lag)
    for reading in case.readings_since(claim.begin - fresh):
        if resume and not case.before(reading, resume):
            break
        if case.agrees(claim, reading.status):
            if reading.end >= claim.begin or not causes.disturbed(case, reading, claim):
                return _confirm(case, claim, reading, lagged=first is not None)
        elif case.apart(claim, reading) >= 0:
            first = first or reading
            if case.apart(claim, reading) >= max(case.settle, claim.lag):
                return _contradict(case, claim, first, reading)
    if resume:
        summary = (
            f"{audience(claim)} {told(claim)}, but the engine then accepted a resume, "
            "which it does only for a suspended run."
        )
        evidence: list[Fact] = [claim, first, resume] if first else [claim, resume]
        case.accuse("wrong_outcome", summary, evidence, told=claim.statuses[0], stored="suspended")
    elif not first or not _explained(case, claim, case.readings[-1]):
        case.await_reading(claim, max(case.settle, claim.lag), eager=True)
    return None


def _impossible_resume(case: Case, claim: Claim, resumes: list[Command]) -> Command | None:
    """A resume that proves a finished run to have been suspended. Look-alike: a retry first."""
    resume = next((c for c in since(resumes, claim.end) if case.before(claim, c)), None)
    if (
        not resume
        or claim.dated
        or case.moves_on(claim.statuses)
        or case.agrees(claim, "suspended")
    ):
        return None
    commands = causes.since_claim(case, claim, resume)
    if causes.explains(case, commands, claim.statuses, "suspended"):
        return None
    return None if case.gap(claim.begin, resume.end) else resume


def _confirm(case: Case, claim: Claim, reading: Reading, *, lagged: bool) -> None:
    is_news = not case.confirmed or case.confirmed[-1][1].status != reading.status
    case.confirmed.append((claim, reading))
    if claim.error_type and _error_mismatch(case, claim, reading):
        return
    check = case.conclude("consistent", claim, reading)
    if not is_news:
        return
    check.persist_lag = reading.begin - claim.end if lagged else 0.0
    if claim.role in ("frame", "result"):
        check.notify_lag = _notify_lag(case, claim)


def _notify_lag(case: Case, claim: Claim) -> float:
    """How long the store is known to have held a status before a waiting client heard it."""
    listener = case.listener(claim.call)
    stored = claim.end
    for reading in back_from(case.readings, claim.end):
        if not case.agrees(claim, reading.status):
            break
        stored = reading.end
    return claim.end - max(stored, listener.begin if listener else claim.begin)


def _explained(case: Case, claim: Claim, reading: Reading) -> bool:
    """Settle a claim that a command has overtaken. Look-alikes: resumed or retried at once."""
    commands = causes.since_claim(case, claim, reading)
    command = causes.explains(case, commands, claim.statuses, reading.status)
    if not command:
        return False
    if command.strict and command.state == "accepted" and "suspended" in claim.statuses:
        case.conclude("consistent", claim, None)
    else:
        case.give_up(claim, "deleted" if command.verb == "delete" else "superseded", reading)
    return True


def _excuse(case: Case, claim: Claim, first: Reading, last: Reading) -> Reason:
    """The innocent explanation, if any, for a store that disagreed for the whole window."""
    moves_on = case.moves_on(claim.statuses)
    if last.outcome == "absent":
        deletes = case.traits.deletes_on
        if _record_seen(case, last) or (deletes if moves_on else deletes & set(claim.statuses)):
            return "deleted"
    prompt = case.prompt(claim, first)
    if claim.dated or (moves_on and (claim.lag or not prompt or _last_seen_true(case, claim))):
        return "moved_on"
    if not case.gap(claim.begin, last.end):
        return ""
    # A prompt reading leaves no time for an unseen command, unless the store only lagged.
    sure = prompt and first.status == last.status and not _may_have_lagged(case, claim, first)
    return "" if sure else "gap"


def _last_seen_true(case: Case, claim: Claim) -> bool:
    """Whether the store held the claimed status when last read, and may only just have left it."""
    prior = next(back_from(case.readings, claim.begin), None)
    if not prior or not case.agrees(claim, prior.status):
        return False
    return not causes.disturbed(case, prior, claim)


def _may_have_lagged(case: Case, claim: Claim, first: Reading) -> bool:
    """Whether the store may have caught up, and an unseen resume or retry have put it back."""
    if first.status is None or SUCCESS.issuperset(claim.statuses):
        return False
    if first.status not in FINISHED:
        return True
    return causes.disturbed(case, first, claim) or case.gap(claim.begin - case.settle, claim.end)


def _record_seen(case: Case, by: Reading) -> bool:
    return any(r.outcome == "found" and r.begin <= by.end for r in case.attempts)


def _contradict(case: Case, claim: Claim, first: Reading, last: Reading) -> None:
    """wrong_outcome and not_persisted. Look-alike: a store that catches up within the window."""
    if _explained(case, claim, last):
        return
    if reason := _excuse(case, claim, first, last):
        case.give_up(claim, reason, last)
        return
    kind: Kind = "wrong_outcome" if last.status in AT_REST else "not_persisted"
    if last.status and _was_true(case, claim, last):
        kind = "outcome_rewritten"
    held = f"held {last.status}" if last.status else "had no record of the run"
    later = format_duration(case.settle)
    summary = f"{audience(claim)} {told(claim)}, but {later} later the store {held}."
    evidence: list[Fact] = [claim, last] if first is last else [claim, first, last]
    case.accuse(kind, summary, evidence, told=claim.statuses[0], stored=last.status)


def _was_true(case: Case, claim: Claim, last: Reading) -> bool:
    """Whether the claim repeats an ending that the store bore out and then lost: one fault."""
    return any(
        case.agrees(claim, reading.status)
        and reading.status in FINISHED - case.traits.moves_on
        and not causes.disturbed(case, reading, last)
        for _, reading in case.confirmed[-1:]
    )


def _announced(case: Case, claim: Claim) -> None:
    """not_persisted, for an id that never appears. Look-alike: engines that delete on success."""
    for reading in case.readings:
        if reading.status:
            case.conclude("consistent", claim, reading)
            return
        if not case.settled_between(claim, reading):
            continue
        deleted = any(command.verb == "delete" for command in causes.between(case, claim, reading))
        if deleted or case.traits.deletes_on or _record_seen(case, reading):
            case.give_up(claim, "deleted", reading)
        elif case.gap(claim.begin, reading.end):
            case.give_up(claim, "gap", reading)
        else:
            summary = (
                f"{audience(claim)} that the run had started, but "
                f"{format_duration(case.settle)} later the store had no record of it."
            )
            case.accuse(
                "not_persisted", summary, [claim, reading], told=claim.statuses[0], stored=None
            )
        return
    case.await_reading(claim, case.settle)


def _error_mismatch(case: Case, claim: Claim, first: Reading) -> bool:
    """Whether the error types differ, in which case this rule takes the claim's check over.

    Look-alikes: a wrapper; a retry that failed in another way; an error row that trails.
    """
    wrappers = case.traits.wrappers

    def differs(reading: Reading) -> bool:
        stored = reading.error_type
        if not stored or stored in wrappers or reading.status != first.status:
            return False
        return stored.casefold() != claim.error_type.casefold()

    if claim.error_type in wrappers or first.status not in FAILURE or not differs(first):
        return False
    for reading in case.readings_since(first.end):
        commands = causes.since_claim(case, claim, reading)
        if not differs(reading) or causes.explains(case, commands, claim.statuses, first.status):
            return False
        if case.settled_between(claim, reading):
            unsure = case.moves_on(claim.statuses) or case.gap(claim.begin, reading.end)
            if claim.dated or claim.lag or (unsure and not case.prompt(claim, first)):
                return False
            summary = (
                f"{audience(claim)} that the error was {claim.error_type}, "
                f"but the store holds {reading.error_type}."
            )
            case.accuse(
                "error_mismatch", summary, [claim, reading], told=first.status, stored=first.status
            )
            return True
    return case.pursue(claim, case.settle)
