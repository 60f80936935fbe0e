"""Facts in words, for summaries and timelines."""

from auditor.model.facts import Claim, Command, Ending, Fact, Listener, Mention, Reading, Refusal
from auditor.model.findings import Doubt
from auditor.util.units import format_duration

#: For each doubt: what could explain a suspect, and what would settle that.
UNPROVEN: dict[Doubt, str] = {
    "moved_on": "The run can leave this status by itself, and may have done so before the store "
    "was read. Only a read made at once, after a status that is fresh, rules that out.",
    "retry": "The run may have been retried unseen, or its id used again. `store.attempt` in the "
    "profile would settle that.",
    "set": "Someone may have set the run to another status unseen. If the engine forbids that, "
    "list the status under `final` in the profile.",
    "deleted": "The record may have been deleted before it was read. If the engine deletes "
    "records itself, list the statuses under `deletes_on` in the profile.",
    "store_trails": "The store may be trailing. That is ruled out once it shows a later change "
    "of any run, or still disagrees after --command-deadline.",
    "wrong_not_found": "The store's 'not found' may come from a router, or be meant for another "
    "tenant. It is trusted while the store gives another record of the same caller.",
    "other_tenant": "Two callers each started a run under this id, so the record may be the "
    "other's. Put the tenant in the run's `key`, in the profile.",
    "router": "The 'not found' was not JSON, so a router may have sent it. If it is the engine's "
    "own, match its text with `when` in the route's `replies`.",
    "slow_client": "The client may only be polling slowly. That is ruled out after "
    "--command-deadline of silence.",
    "partial_view": "The client may have heard the ending through another proxy. Share one "
    "ledger, and give --sees all if every client's calls reach it.",
    "unnamed_frame": "The frame named no run, and may be about another. Give its rule a `run` "
    "in the profile.",
    "gap": "Part of the traffic was not observed, and may have held a command or the ending. "
    "`auditor_dropped_total` says why.",
}

_ENDINGS: dict[Ending | None, str] = {
    None: "opened",
    "server": "ended by the server",
    "break": "broke off",
    "client": "left by the client",
    "timeout": "timed out",
    "lost": "no longer observed",
}
_ANSWERS = {"sent": "sent", "accepted": "accepted", "rejected": "rejected", "unknown": "unanswered"}


def told(claim: Claim) -> str:
    return " or ".join(claim.statuses)


def passed(first: Fact, second: Fact) -> str:
    return format_duration(second.begin - first.end)


def audience(claim: Claim) -> str:
    return "A posted claim said" if claim.source else "The client was told"


def _status(canonical: str, native: str, error_type: str) -> str:
    text = canonical or f"unmapped status {native}".rstrip()
    return f"{text} ({error_type})" if error_type else text


def _phrase(fact: Fact) -> str:
    match fact:
        case Claim():
            return "told " + _status(told(fact), fact.native, fact.error_type)
        case Command():
            return " ".join((fact.verb, *fact.statuses, _ANSWERS[fact.state]))
        case Refusal():
            return "refused: " + fact.reason.replace("_", " ")
        case Listener():
            return f"{'wait' if fact.blocking else 'stream'} {_ENDINGS[fact.ended_by]}"
        case Mention():
            return "asked, and told nothing" if fact.polls else "mentioned"
        case Reading(outcome="found"):
            broken = "".join(f", breaks {invariant.name}" for invariant in fact.broken)
            return "stored " + _status(fact.status or "", fact.native, fact.error_type) + broken
        case Reading(outcome="absent"):
            return "no stored record"
        case Reading():
            return f"store {fact.outcome}" + (f" ({fact.reason})" if fact.reason else "")
        case _:
            return f"not observed ({fact.reason})"


def describe(fact: Fact) -> str:
    """One short phrase. It may hold text from the traffic, so escape it where it is shown."""
    return _phrase(fact) + (f", {fact.count} times" if fact.count > 1 else "")
