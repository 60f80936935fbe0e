"""What one run shows about the store and about the ledger's view, for the sake of other runs."""

from auditor.judge.claims import Run
from auditor.judge.timeline import active
from auditor.model.findings import Signs
from auditor.model.statuses import FINISHED


def signs_of(run: Run, watermark: float) -> Signs:
    signs = Signs(begun=run.begun)
    for found in run.comparisons:
        if found.raised and found.shown:
            signs.trailed = found.shown.end
    if run.begun:
        signs.current = _current(run)
    elif not run.own_gaps:
        follow_up = next((c for c in run.claims if not (c.row or c.source)), None)
        if follow_up and follow_up.end <= watermark:  # Else its start may be on its way.
            signs.partial = follow_up.end
    return signs


def _current(run: Run) -> float:
    """The store has shown the run's first ending, which came about after this time.

    Counterexamples to using any other: a trailing store shows `failed` for the attempt before; a
    repeated start answers with an ending of long ago.
    """
    if not run.confirmed or any(c.verb == "retry" for c in run.commands):
        return 0.0
    claim, shown = run.confirmed[0]
    first = next(found.claim for found in run.comparisons if not active(found.claim))
    known = run.traits.first_attempt
    if (
        claim is not first
        or claim.role == "start"
        or shown.status not in FINISHED - run.traits.moves_on
    ):
        return 0.0
    if known and shown.attempt not in ("", known):
        return 0.0
    return run.start.begin if run.start else 0.0
