"""Exports in format 1, which hold facts and no verdicts.

Their store reads were timed for a judge that saw everything and trusted the store. Judged in any
other way they would lose the anomalies that their ledger reported.
"""

from msgspec.structs import replace

from auditor.model.rules import Limits, Traits
from auditor.model.statuses import FAILURE
from auditor.profile import Profile

#: The traits that the built-in profiles then had, where they were not the default.
_TRAITS = {
    "conductor": Traits(
        cancellable=frozenset({"failed", "timed_out"}), deletes_on=FAILURE | {"completed"}
    ),
    "langgraph": Traits(
        allowed=frozenset({("suspended", "completed")}), deletes_on=frozenset({"cancelled"})
    ),
    "relayflows": Traits(moves_on=frozenset({"suspended", "failed"})),
    "vercel-workflow": Traits(
        wrappers=frozenset({"WorkflowRunFailedError", "WorkflowRunCancelledError"})
    ),
}


def terms(profile: Profile, limits: Limits) -> tuple[Traits, Limits]:
    traits = _TRAITS.get(profile.name, Traits()) if profile.builtin else profile.traits
    return replace(traits, closed=True), replace(limits, sees="all", trusted=True)
