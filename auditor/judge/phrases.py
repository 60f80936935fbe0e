"""Facts in words, for summaries and timelines."""

from auditor.model.facts import Claim, Command, Ending, Fact, Listener, Mention, Reading, Refusal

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
