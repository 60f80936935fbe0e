"""Decides whether a run's timeline proves a lie. Pure: no I/O, no state, time passed in.

An anomaly needs proof. Where an innocent explanation fits the evidence, the check is
inconclusive. Each rule looks for the earliest complete proof, so that facts which come after it
do not change the finding, and the order in which facts arrive never matters.

timeline     one run's facts in order, and what their intervals prove
causes       what each command can explain
case         the findings so far, and the reading that a rule is waiting for
outcomes     wrong_outcome, not_persisted, error_mismatch
history      outcome_rewritten, stale_read, step_contradiction, retry_after_terminal
streams      self_contradiction, silent_stream, stale_final
requests     ignored_command, false_refusal
schedule     reads that no rule is waiting for
compaction   keeps timelines small
origins      sets aside facts that another profile recorded
phrases      facts in words
"""

from collections.abc import Iterable, Sequence

from auditor.judge import history, outcomes, requests, schedule, streams
from auditor.judge.case import Case
from auditor.judge.compaction import compact
from auditor.judge.origins import interpretable
from auditor.judge.phrases import describe
from auditor.judge.timeline import ordered
from auditor.model.facts import Fact, Gap
from auditor.model.findings import Judgement
from auditor.model.rules import Limits, Traits

__all__ = ["compact", "describe", "interpretable", "judge", "ordered"]


def judge(
    facts: Iterable[Fact],
    gaps: Sequence[Gap],
    traits: Traits,
    limits: Limits,
    now: float,
    seen_until: float,
) -> Judgement:
    """Judge one run. `gaps` are those for all runs, in order.

    Every fact up to `seen_until` is known to be here, and no anomaly is reported whose proof
    reaches past it: the command or the ending that excuses it may still be on its way.
    """
    case = Case(facts, gaps, traits, limits, now, seen_until)
    # The order matters where one fault breaks two rules: the first to find it reports it.
    streams.self_contradiction(case)
    outcomes.check_claims(case)
    history.outcome_rewritten(case)
    history.stale_read(case)
    history.broken_invariants(case)
    history.retry_after_terminal(case)
    streams.silent_stream(case)
    streams.stale_final(case)
    requests.ignored_command(case)
    requests.false_refusal(case)
    schedule.keep_watch(case)
    return case.judgement()
