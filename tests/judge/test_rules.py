"""What the scenarios cannot stage: other engines' traits, gaps, replicas and posted claims."""

import pytest

from auditor.judge import interpretable, judge
from auditor.model.facts import Claim, Command, Gap, Listener, Mention, Reading, Refusal
from auditor.model.rules import Limits, Traits

LIMITS = Limits(settle=1.0, command_deadline=3.0, horizon=6.0)


def at(time, **fields):
    return {"run_id": "r", "begin": time, "end": time, **fields}


def told(time, *statuses, role="result", **fields):
    return Claim(**at(time, **fields), role=role, statuses=statuses)


def stored(time, status, **fields):
    return Reading(**at(time, **fields), outcome="found" if status else "absent", status=status)


def command(time, verb, **fields):
    return Command(**at(time), id=f"{verb}{time}", verb=verb, **{"state": "accepted"} | fields)


def stream(begin, end, ended_by, **fields):
    return Listener(run_id="r", id="s", begin=begin, end=end, ended_by=ended_by, **fields)


def gap(begin, end):
    return Gap(run_id="", begin=begin, end=end, reason="shed")


def outcome(*facts, gaps=(), seen_until=100.0, **traits):
    """The kinds found, or else the verdict's reason, or else the verdict."""
    judgement = judge(facts, gaps, Traits(**traits), LIMITS, 100.0, seen_until)
    kinds = " ".join(anomaly.kind for anomaly in judgement.anomalies)
    if judgement.verdict == "pending":
        return "pending"
    return kinds or judgement.reason or judgement.verdict


def disagreement(said, held, first=10.01):
    return told(10, said), stored(first, held), stored(11.5, held)


def test_a_claim_of_several_statuses_is_borne_out_by_any():
    assert outcome(told(10, "failed", "timed_out"), stored(10.1, "timed_out")) == "consistent"
    assert outcome(told(10, "failed", "timed_out"), stored(12, "completed")) == "wrong_outcome"


def test_an_allowed_pair_agrees_in_one_direction():
    allowed = frozenset({("suspended", "completed")})
    assert outcome(*disagreement("suspended", "completed"), allowed=allowed) == "consistent"
    assert outcome(*disagreement("completed", "suspended"), allowed=allowed) == "wrong_outcome"


@pytest.mark.parametrize(("first", "expected"), [(10.09, "wrong_outcome"), (10.2, "moved_on")])
def test_a_status_that_moves_on_needs_a_prompt_reading(first, expected):
    assert outcome(*disagreement("suspended", "failed", first)) == expected
    assert outcome(*disagreement("failed", "completed", first), moves_on={"failed"}) == expected


def test_a_status_that_moves_on_is_never_rewritten():
    facts = told(10, "failed"), stored(10.1, "failed"), stored(12, "running"), stored(14, "running")
    assert outcome(*facts) == "outcome_rewritten"
    assert outcome(*facts, moves_on={"failed"}) == "consistent"


def test_a_dated_claim_is_never_contradicted():
    assert outcome(told(10, "failed", dated=True), stored(12, "completed")) == "moved_on"


def test_a_route_with_its_own_lag():
    def listed(time):
        row = told(time, "running", role="snapshot", lag=5.0)
        return outcome(stored(10, "failed"), row, stored(time + 0.01, "failed"))

    assert (listed(14), listed(16)) == ("consistent", "stale_read")


def test_an_engine_that_deletes_on_success():
    deletes = {"deletes_on": frozenset({"completed"})}
    assert outcome(*disagreement("completed", None), **deletes) == "deleted"
    assert outcome(*disagreement("failed", None), **deletes) == "not_persisted"
    assert outcome(told(10, "running", role="start"), stored(12, None), **deletes) == "deleted"


def test_cancel_explains_a_finished_run_only_where_the_profile_says_so():
    facts = *disagreement("failed", "cancelled"), command(10.005, "cancel")
    assert outcome(*facts) == "wrong_outcome"
    assert outcome(*facts, cancellable=frozenset({"failed"})) == "superseded"


def test_set_leads_to_the_status_that_it_acknowledges():
    facts = disagreement("completed", "failed")
    assert outcome(*facts, command(10.005, "set", statuses=("failed",))) == "superseded"
    assert outcome(*facts, command(10.005, "set", statuses=("running",))) == "superseded"
    assert outcome(*facts, command(10.005, "set", statuses=("cancelled",))) == "wrong_outcome"


def test_a_later_claim_that_is_borne_out_clears_an_overtaken_one():
    facts = told(10, "failed"), command(10.1, "retry"), stored(12, "completed")
    assert outcome(*facts) == "superseded"
    assert outcome(*facts, told(11.9, "completed")) == "consistent"


def test_only_a_strict_resume_proves_that_a_run_was_suspended():
    def resumed(**fields):
        return outcome(
            told(10, "completed"), command(10.5, "resume", **fields), stored(11, "completed")
        )

    assert resumed(strict=True) == "wrong_outcome"
    assert resumed() == resumed(strict=True, state="unknown") == "consistent"


def test_a_cancel_that_is_only_a_request():
    assert outcome(command(10, "cancel"), stored(14, "running")) == "ignored_command"
    assert outcome(command(10, "cancel", advisory=True), stored(14, "running")) == "consistent"


def test_a_wrapper_contradicts_no_error_type():
    facts = told(10, "failed", error_type="Wrapped"), stored(12, "failed", error_type="Cause")
    assert outcome(*facts) == "error_mismatch"
    assert outcome(*facts, wrappers=frozenset({"Wrapped"})) == "consistent"


@pytest.mark.parametrize("how", ["break", "client", "timeout", "lost"])
def test_only_the_server_ending_a_wait_can_leave_a_stale_last_word(how):
    assert outcome(stream(10, 10.5, "server"), stored(11, "failed")) == "stale_final"
    assert outcome(stream(10, 10.5, how), stored(11, "failed")) == "consistent"


def test_a_stream_that_promises_no_ending():
    readings = stored(11, "failed"), stored(13, "failed")
    assert outcome(stream(10, 10, None), *readings) == "silent_stream"
    assert outcome(stream(10, 10, None, promises=False), *readings) == "consistent"


def test_a_layer_that_loses_the_ending_is_named():
    wire = told(9, "failed"), stored(9.01, "failed"), stored(10.5, "failed")
    posted = told(10, "running", call="s", source="sdk"), stream(10, 10, "server", blocking=True)
    (anomaly,) = judge([*wire, *posted], [], Traits(), LIMITS, 100, 100).anomalies
    assert (anomaly.kind, anomaly.source, anomaly.client_status) == (
        "stale_final",
        "sdk",
        "running",
    )


def test_a_posted_status_that_moves_on_is_superseded_by_its_own_source():
    def posted(source):
        first = told(10, "suspended", role="snapshot", source="events")
        then = told(10.02, "completed", role="snapshot", source=source)
        return outcome(first, then, stored(10.03, "completed"), stored(12, "completed"))

    assert (posted("events"), posted("ui")) == ("consistent", "wrong_outcome")


UNSEEN = {
    "stale_final": (stream(10, 10.2, "server"), stored(10.3, "failed")),
    "silent_stream": (stream(10, 10, None), stored(10.1, "failed"), stored(12, "failed")),
    "ignored_command": (command(10, "cancel"), stored(14, "running")),
    "wrong_outcome": (told(10, "failed"), stored(12, "completed")),
    "not_persisted": (told(10, "running", role="start"), stored(12, None)),
    "outcome_rewritten": (
        *(told(10, "failed"), stored(10.1, "failed")),
        *(stored(12, "completed"), stored(14, "completed")),
    ),
}


@pytest.mark.parametrize("kind", UNSEEN)
def test_a_gap_rules_out_what_rests_on_something_unseen(kind):
    assert outcome(*UNSEEN[kind], gaps=[gap(1, 2), gap(50, 60)]) == kind
    assert outcome(*UNSEEN[kind], gaps=[gap(1, 2), gap(10.5, 10.6)]) == "gap"


@pytest.mark.parametrize("kind", UNSEEN)
def test_no_anomaly_until_every_replica_has_passed_its_proof(kind):
    assert outcome(*UNSEEN[kind], seen_until=11) == "pending"


def test_a_claim_that_was_promptly_read_is_judged_through_a_gap():
    gaps = [gap(10.3, 11)]
    assert outcome(*disagreement("completed", "suspended"), gaps=gaps) == "wrong_outcome"
    assert outcome(*disagreement("completed", "running"), gaps=gaps) == "not_persisted"
    assert outcome(*disagreement("failed", "completed"), gaps=gaps) == "wrong_outcome"
    # The store may have caught up, and the run have been retried unseen.
    assert outcome(*disagreement("failed", "running"), gaps=gaps) == "gap"


def test_replicas_clocks_prove_no_order_within_the_skew():
    def refused(time, origin):
        refusal = Refusal(**at(time, origin=origin), reason="not_found")
        readings = stored(10.2, "running"), stored(11.2, "running")
        return outcome(told(10, "running", role="start"), refusal, *readings)

    assert refused(10.03, "") == refused(10.06, "other") == "false_refusal"
    assert refused(10.03, "other") == "consistent"


def test_facts_of_another_profile_excuse_and_never_accuse():
    ours, theirs = {"origin": "1:new:a"}, {"origin": "1:old:b"}
    silence = [stream(10, 10.2, "server", **ours), stored(10.3, "failed", **ours)]
    assert interpretable(silence, "new") is silence
    assert outcome(*silence) == "stale_final"
    assert outcome(*interpretable([*silence, Mention(**at(10.4, **theirs))], "new")) == "gap"
    lie = [told(10, "completed", **theirs), stored(12, "failed", **ours)]
    assert outcome(*interpretable(lie, "new")) == "gap"


def test_both_lags_are_measured():
    def check(*facts):
        return judge(facts, [], Traits(), LIMITS, 100, 100).checks[-1]

    slow_store = check(told(10, "failed"), stored(10.01, "running"), stored(10.5, "failed"))
    assert (slow_store.persist_lag, slow_store.notify_lag) == (0.5, 0)
    frame = told(10.75, "failed", role="frame", call="s")
    slow_word = check(stream(9, 11, "server"), stored(10, "failed"), frame)
    assert (slow_word.persist_lag, slow_word.notify_lag) == (0, 0.75)
