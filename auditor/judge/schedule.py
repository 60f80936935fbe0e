"""Reads that no rule is waiting for, which give the rules something to notice."""

from auditor.judge.case import LONGEST_PAUSE, Case
from auditor.judge.timeline import active
from auditor.model.statuses import AT_REST

#: How long after its last traffic a run that owes a client its ending is followed, in seconds.
LONGEST_WATCH = 24 * 3600.0


def follow(case: Case, limit: float) -> float | None:
    """Read once in a window, and after ten quiet ones less often, until `limit` of quiet."""
    traffic = case.last_traffic
    if case.now - traffic > limit:
        return None
    if not case.attempts:
        first = case.first_traffic
        return case.read((first.end if first else traffic) + case.settle)
    last = case.attempts[-1].end
    quiet = last - traffic
    pause = case.settle if quiet < 10 * case.settle else min(quiet / 5, LONGEST_PAUSE)
    return case.read(last + max(pause, case.settle))


def keep_watch(case: Case) -> None:
    """Every run's record is read at least once; a polled or mentioned one, until it is at rest."""
    if not case.readings:
        first = case.first_traffic
        if first and case.pursue(first, case.settle, urgent=False):
            return
        if first and case.unchecked:
            case.give_up(first, case.why_unread())
        case.doubt(case.why_unread())
        return
    last = case.readings[-1]
    if not case.confirmed and case.own_gaps:
        case.doubt("gap")
    if case.attempts[-1].outcome == "found" and not case.attempts[-1].status:
        case.doubt("unmapped_status")
    if not case.claims and case.unchecked and (subject := case.first_traffic):
        case.conclude("consistent", subject, case.readings[0])

    polls = [claim.end for claim in case.claims if claim.role == "snapshot" and active(claim)]
    if not (polls or case.mentions):
        return
    going = last.status and last.status not in AT_REST
    unread = last.begin < max(polls + [m.until + case.settle for m in case.mentions])
    if going or unread:
        follow(case, case.limits.horizon)
