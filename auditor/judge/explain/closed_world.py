"""The doubts of a closed world, in which only a gap hides anything. It is for format 1 exports."""

from auditor.judge import commands
from auditor.judge.timeline import Timeline, active, back_from, heard_at
from auditor.judge.transitions import Said, Statement
from auditor.model.facts import Command, Reading, Refusal
from auditor.model.findings import Doubt
from auditor.model.statuses import FINISHED, SUCCESS


def doubt(run: Timeline, earlier: Said, later: Statement) -> Doubt | None:
    gap: Doubt | None = "gap" if run.gap(earlier.begin, later.end) else None
    if not isinstance(later, Reading):
        return "gap" if run.gap((run.first_traffic or earlier).begin, later.end) else None
    first = next(run.readings_after(earlier), later)
    prompt = first.begin - heard_at(earlier) <= run.limits.max_read_delay
    if isinstance(earlier, Refusal):
        if earlier.reason == "not_found":
            return None if prompt else gap
        return gap if prompt else "moved_on"
    if isinstance(earlier, Command):
        return gap
    if not later.status and run.first_found_at <= later.end:
        return "deleted"
    if (
        not later.status
        and run.traits.deletes_on
        and (active(earlier) or run.moves_on(earlier.statuses))
    ):
        return "deleted"
    prior = next(back_from(run.readings, earlier.begin), None)
    was_true = (
        prior and run.agrees(earlier, prior.status) and not commands.disturbed(run, prior, earlier)
    )
    moves_on = run.moves_on([later.status] if active(earlier) else earlier.statuses)
    if earlier.dated or (moves_on and (earlier.lag or was_true or not prompt)):
        return "moved_on"
    lagged = first.status not in (None, *FINISHED) and not SUCCESS.issuperset(earlier.statuses)
    sure = prompt and first.status == later.status and not (lagged or active(earlier))
    return None if sure else gap
