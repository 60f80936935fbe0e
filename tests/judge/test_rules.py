"""What the scenarios cannot stage: other traits, gaps, replicas, signs and posted claims."""

import pytest
from msgspec.structs import replace

from auditor.judge import describe, interpretable, judge, limits_of, origin
from auditor.model.rules import Limits, Traits
from tests.judge.notation import ASPECTS, facts_of, judged, outcome

#: A profile that rules out retries and changed endings.
STRICT = "final=completed,failed,cancelled,timed_out first_attempt=1 | "


def result(text):
    return outcome(judged(text))


def disagreement(said, held, first=10.01, fields=""):
    """A claim, and a store that is watched closely and holds something else past the deadline."""
    times = first, *(time for time in (10.4, 10.8, 11.1, 13.5) if time > first)
    return f"10 result {said}" + "".join(f"; {time} stored {held} {fields}" for time in times)


def test_a_claim_of_several_statuses_is_borne_out_by_any():
    assert result("10 result failed,timed_out; 10.1 stored timed_out") == "consistent"
    assert result(disagreement("failed,timed_out", "completed")) == "wrong_outcome"


def test_an_allowed_pair_agrees_in_one_direction():
    allowed = "allowed=suspended>completed | "
    assert result(allowed + disagreement("suspended", "completed")) == "consistent"
    assert result(allowed + disagreement("completed", "suspended")) == "wrong_outcome"


@pytest.mark.parametrize(
    ("terms", "fields", "expected"),
    [
        ("", "attempt=1", "wrong_outcome?retry"),
        ("final=completed | ", "", "wrong_outcome?retry"),
        ("first_attempt=1 | ", "attempt=1", "wrong_outcome?set"),
        ("final=completed first_attempt=1 | ", "attempt=2", "wrong_outcome?retry"),
        ("final=completed first_attempt=1 | ", "", "wrong_outcome?retry"),
        ("final=completed first_attempt=1 | ", "attempt=1", "wrong_outcome"),
        (
            "final=completed first_attempt=1 cancellable=completed | ",
            "attempt=1",
            "wrong_outcome?set",
        ),
        (
            "final=completed first_attempt=1 moves_on=completed | ",
            "attempt=1",
            "wrong_outcome?moved_on",
        ),
    ],
)
def test_a_late_reading_proves_only_what_the_profile_rules_out(terms, fields, expected):
    assert result(terms + disagreement("completed", "failed", 10.2, fields)) == expected
    assert result(terms + disagreement("completed", "failed", 10.09, fields)) == "wrong_outcome"


def test_an_attempt_that_is_the_same_before_and_after_rules_out_a_retry():
    late = disagreement("completed", "failed", 10.2, "attempt=x")
    assert result(f"final=completed | 5 stored running attempt=x; {late}") == "wrong_outcome"
    assert result(f"final=completed | 5 stored running attempt=y; {late}") == "wrong_outcome?retry"
    told = late.replace("completed", "completed attempt=x")
    assert result(f"final=completed | {told}") == "wrong_outcome"
    assert result(f"final=completed | {told.replace('=x', '=y', 1)}") == "superseded"


def test_a_status_that_moves_on_is_never_rewritten():
    facts = "10 result failed; 10.1 stored failed attempt=1; 12 stored running attempt=1; "
    facts += "14 stored running attempt=1"
    assert result(STRICT + facts) == "outcome_rewritten"
    assert result(f"moves_on=failed {STRICT}{facts}") == "consistent"


def test_an_ending_that_a_set_wrote_can_be_rewritten_after_an_agreeing_read():
    facts = "10 set accepted id=c statuses=failed; 10 ack failed call=c; "
    facts += "10.01 stored failed attempt=1; 12 stored failed attempt=1; "
    facts += "16 stored completed attempt=1; 17.1 stored completed attempt=1"
    assert result(STRICT + facts) == "outcome_rewritten"
    assert result(f"{STRICT}{facts}; 15 set accepted statuses=completed") == "consistent"


@pytest.mark.parametrize("old", ["dated", "row", "lag=0.5"])
def test_a_claim_that_may_be_old_is_not_caught_by_a_prompt_reading(old):
    facts = disagreement("completed", "failed", fields="attempt=1").replace(";", f" {old};", 1)
    assert (result(facts), result(STRICT + facts)) == ("wrong_outcome?retry", "wrong_outcome")


def test_a_frame_that_named_no_run_is_only_suspected():
    facts = disagreement("completed guessed", "failed", fields="attempt=1")
    assert result(STRICT + facts) == "wrong_outcome?unnamed_frame"


class TestTrailingStore:
    LIE = (
        STRICT
        + "10 result completed; 10.01 stored running attempt=1; 11.1 stored running attempt=1"
    )

    def test_is_suspected_and_read_until_the_deadline(self):
        judgement = judged("now=11.2 " + self.LIE)
        assert (outcome(judgement), judgement.verdict) == (
            "not_persisted?store_trails",
            "inconclusive",
        )
        assert judgement.read_at == pytest.approx(12.2)
        assert result(self.LIE + "; 13.1 stored running attempt=1") == "not_persisted"

    def test_goes_away_when_the_store_catches_up_and_leaves_a_sign(self):
        judgement = judged(self.LIE + "; 12.2 stored completed attempt=1")
        assert (outcome(judgement), judgement.signs.trailed) == ("consistent", 12.2)

    def test_is_ruled_out_by_a_later_change_of_any_run(self):
        assert result(self.LIE + " current=10.2") == "not_persisted"
        assert result(self.LIE + " current=9.9") == "not_persisted?store_trails"

    def test_is_not_considered_in_a_test(self):
        assert result("trusted " + self.LIE) == "not_persisted"

    def test_stays_suspected_if_a_command_comes_before_the_proof(self):
        facts = "10 result completed; 10.01 stored suspended; 10.5 stored suspended; "
        facts += "10.8 stored suspended; 11.1 stored suspended; "
        facts += "11.5 resume accepted; 12.2 stored completed"
        assert result(facts) == "wrong_outcome?store_trails"

    def test_is_ruled_out_if_it_showed_the_new_run_at_rest_at_once(self):
        facts = "10 result completed starts; 10.01 stored failed; 11.1 stored failed"
        assert result(facts) == "wrong_outcome"
        assert result(facts.replace("10 result", "8-10 result")) == "wrong_outcome?store_trails"

    def test_once_seen_may_hide_a_status_between_two_readings(self):
        assert result(disagreement("suspended", "running")) == "not_persisted"
        trailing = disagreement("suspended", "running", fields="trails")
        assert result(trailing) == "not_persisted?moved_on"


def test_a_pause_in_the_watch_may_hide_a_status():
    facts = "10 result suspended; 10.01 stored running; 11.1 stored running; 13.5 stored running"
    assert result(facts) == "not_persisted?moved_on"
    assert result("10 suspend accepted; 10.01 stored running; 13.5 stored running") == (
        "ignored_command?moved_on"
    )


@pytest.mark.parametrize("why", ["no_control", "other_caller"])
def test_a_not_found_counts_only_with_a_control(why):
    assert result(disagreement("completed", "absent")) == "not_persisted"
    doubtful = disagreement("completed", "absent", fields=f"reason={why}")
    assert result(doubtful) == "not_persisted?wrong_not_found"
    assert result("trusted | " + doubtful) == "not_persisted"


def test_a_record_that_was_seen_may_have_been_deleted():
    assert (
        result("5 stored running; " + disagreement("completed", "absent"))
        == "not_persisted?deleted"
    )


def test_an_engine_that_deletes_on_success():
    deletes = "deletes_on=completed | "
    assert result(deletes + disagreement("completed", "absent")) == "deleted"
    assert result(deletes + disagreement("failed", "absent")) == "not_persisted"
    assert (
        result(deletes + "10 start running; 10.01 stored absent; 14 stored absent")
        == "not_persisted?deleted"
    )
    assert result(deletes + "5 stored running; " + disagreement("failed", "absent")) == "deleted"


def test_a_refusal_that_a_router_may_have_sent():
    def refused(fields="", first="running"):
        stored = "; ".join(f"{at} stored running attempt=1" for at in (10.4, 11.1, 13.5))
        facts = f"9.8 start running; 10 refused not_found {fields}; 10.01 stored {first}; {stored}"
        return result(STRICT + facts)

    assert refused() == refused(first="absent") == "false_refusal"
    assert refused("generic") == refused(first="absent reason=no_control") == "false_refusal?router"


def test_a_route_with_its_own_lag():
    def listed(at):
        stored = (f"{time} stored failed attempt=1" for time in (10, at + 0.01, at + 3.5))
        return result(f"{STRICT}{at} poll running lag=5; {'; '.join(stored)}")

    assert (listed(14), listed(16)) == ("consistent", "stale_read")


def test_cancel_explains_a_finished_run_only_where_the_profile_says_so():
    facts = disagreement("failed", "cancelled") + "; 10.005 cancel accepted"
    assert (result(facts), result("cancellable=failed | " + facts)) == (
        "wrong_outcome",
        "superseded",
    )


def test_set_leads_to_the_status_that_it_acknowledges():
    facts = disagreement("completed", "failed") + "; 10.005 set accepted statuses="
    assert result(facts + "failed") == result(facts + "running") == "superseded"
    assert result(facts + "cancelled") == "wrong_outcome"


def test_a_later_claim_that_is_borne_out_clears_an_overtaken_one():
    facts = "10 result failed; 10.1 retry accepted; 12 stored completed"
    assert (result(facts), result(facts + "; 11.9 result completed")) == (
        "superseded",
        "consistent",
    )


def test_only_a_strict_resume_proves_that_a_run_was_suspended():
    def resumed(how):
        facts = f"10 result completed; 10.5 resume {how}; 13.6 stored completed attempt=1"
        return result(STRICT + facts)

    assert resumed("accepted strict") == "wrong_outcome"
    assert resumed("accepted") == resumed("unknown strict") == "consistent"


def test_a_cancel_that_is_only_a_request():
    facts = "10 cancel accepted {}; 14 stored running attempt=1"
    assert result(STRICT + facts.format("")) == "ignored_command"
    assert result(STRICT + facts.format("advisory")) == "consistent"


def test_a_wrapper_contradicts_no_error_type():
    facts = disagreement("failed error_type=Wrapped", "failed", fields="error_type=Cause")
    assert (result(facts), result("wrappers=Wrapped | " + facts)) == (
        "error_mismatch",
        "consistent",
    )


class TestStaleFinal:
    LEFT = "9 start running; 10-10.5 stream server; 11 stored failed; 12.1 stored failed"
    SILENT = LEFT + "; 14.1 stored failed"

    @pytest.mark.parametrize("how", ["break", "client", "timeout", "lost"])
    def test_needs_the_server_to_have_ended_the_wait(self, how):
        assert result(self.SILENT) == "stale_final"
        assert result(self.SILENT.replace("server", how)) == "consistent"

    def test_waits_for_a_client_that_polls_slowly(self):
        assert result(self.LEFT) == "stale_final?slow_client"
        assert result(self.SILENT + "; 13.9 poll failed") == "consistent"
        assert result(self.SILENT + "; 13 poll running") == "stale_final?slow_client"
        assert result("trusted | " + self.LEFT) == "stale_final"

    def test_needs_a_whole_view(self):
        assert (
            result("sees=auto | " + self.SILENT)
            == result(self.SILENT + " partial")
            == "stale_final"
        )
        joined_late = self.SILENT.replace("start", "poll")
        for text in (
            f"sees=part | {self.SILENT}",
            f"sees=auto | {self.SILENT} partial",
            f"sees=auto | {joined_late}",
        ):
            assert result(text) == "stale_final?partial_view"

    def test_names_a_layer_that_loses_the_ending(self):
        wire = (
            "trusted | 9 result failed; 9.01 stored failed; 10.5 stored failed; 11.6 stored failed"
        )
        (anomaly,) = judged(
            wire + "; 10 result running call=w source=sdk; 10 wait server"
        ).anomalies
        assert (anomaly.kind, anomaly.source, anomaly.client_status) == (
            "stale_final",
            "sdk",
            "running",
        )


class TestSilentStream:
    READINGS = "; 11 stored failed; 12.1 stored failed; 14 stored failed"

    def test_needs_a_promise(self):
        assert result("10 stream open" + self.READINGS) == "silent_stream"
        assert result("10 stream open promises=false" + self.READINGS) == "consistent"

    def test_a_trailing_store_is_no_excuse_if_it_listened_from_the_start(self):
        def silent(attached, first="running"):
            facts = f"10 start running; 10.01 stored {first}; {attached} stream open"
            return result(facts + "; 11 stored failed; 12.1 stored failed")

        assert silent(10.05) == "silent_stream"
        assert silent(10.5) == silent(10.05, "completed") == "silent_stream?store_trails"

    def test_ignores_the_time_that_a_slow_reader_held_it_up(self):
        held = "10 stream open; 10 stream open held_until={}" + self.READINGS
        assert (result(held.format(20)), result(held.format(12))) == ("gap", "silent_stream")

    def test_its_client_may_have_heard_elsewhere_before_it_came(self):
        part = "sees=part | 10 stream open"
        assert result(part + self.READINGS) == "silent_stream?partial_view"
        assert result(part + "; 10.5 stored running" + self.READINGS) == "silent_stream"


def test_a_posted_status_that_moves_on_is_superseded_by_its_own_source():
    facts = (
        disagreement("suspended source=events", "completed", 10.03)
        + "; 10.02 poll completed source="
    )
    assert (result(facts + "events"), result(facts + "ui")) == ("consistent", "wrong_outcome")


PROOFS = {
    "stale_final": "10-10.2 stream server; 10.3 stored failed; 11.4 stored failed; "
    "13.4 stored failed",
    "silent_stream": "10 stream open; 10.1 stored failed; 13.4 stored failed",
    "ignored_command": "10 cancel accepted; 13.4 stored running attempt=1",
    "wrong_outcome": "10 result failed; 13.4 stored completed attempt=1",
    "outcome_rewritten": "10 result failed; 10.1 stored failed attempt=1; "
    "12 stored completed attempt=1; 13.4 stored completed attempt=1",
}


@pytest.mark.parametrize("kind", PROOFS)
def test_a_gap_matters_only_where_it_could_hide_something(kind):
    elsewhere = STRICT + PROOFS[kind] + "; 1-2 blind shed; 50-60 blind shed"
    assert result(elsewhere) == kind
    hides = kind in ("stale_final", "silent_stream")
    assert result(elsewhere + "; 10.5-10.6 blind shed") == kind + "?gap" * hides
    assert result(PROOFS[kind] + "; 10.5-10.6 blind shed") == kind + "?gap"


@pytest.mark.parametrize("kind", PROOFS)
def test_no_anomaly_until_every_replica_has_passed_its_proof(kind):
    judgement = judged("now=13.5 watermark=13.4 " + STRICT + PROOFS[kind])
    assert (judgement.verdict, judgement.anomalies) == ("pending", [])
    assert judgement.due_at == pytest.approx(13.55)


def test_a_claim_that_was_promptly_read_is_judged_through_a_later_gap():
    assert result(disagreement("completed", "failed") + "; 10.3-11 blind shed") == "wrong_outcome"
    assert result(disagreement("completed", "failed") + "; 9-11 blind shed") == "wrong_outcome?gap"


def test_replicas_clocks_prove_no_order_within_the_skew():
    def refused(at, origin):
        stored = "10.2 stored running attempt=1; 13.2 stored running attempt=1"
        return result(f"{STRICT}10 start running; {at} refused not_found origin={origin}; {stored}")

    assert refused(10.03, "") == refused(10.06, "other") == "false_refusal"
    assert refused(10.03, "other") == "consistent"


def test_facts_of_another_profile_excuse_and_never_accuse():
    def mixed(ours, theirs):
        facts = [replace(fact, origin="2:new:a") for fact in facts_of(ours)]
        assert interpretable(facts, "2:new:") is facts
        facts += [replace(fact, origin="2:old:b") for fact in facts_of(theirs)]
        limits = Limits(settle=1, command_deadline=3, sees="all")
        return outcome(judge(interpretable(facts, "2:new:"), [], Traits(), limits, 100, 100))

    assert mixed(PROOFS["stale_final"], "10.4 mention named") == "stale_final?gap"
    assert mixed("12 stored failed", "10 result completed") == "gap"
    assert mixed("10 result failed; 14 stored completed", "11 retry accepted") == "gap"
    assert mixed("14 stored running", "10 cancel accepted") == "gap"
    assert (
        mixed("10 result failed; 14 stored completed", "11 retry rejected") == "wrong_outcome?gap"
    )


def test_a_run_keeps_the_limits_of_its_first_fact():
    first, usual = Limits(settle=0.25, horizon=1e6, sees="part", trusted=True), Limits()
    stamps = origin("2:digest:", first, "a:1"), origin("2:digest:", usual, "b")
    facts = facts_of(f"11 poll running origin={stamps[1]}; 10 start running origin={stamps[0]}")
    assert limits_of(facts + facts_of("5 gap retention"), usual) == first
    assert limits_of(facts[:1], first) == usual
    for unknown in "", "1:digest:replica", "2:digest:0.0,1.0,1.0,all:replica":
        assert limits_of(facts_of(f"10 start running origin={unknown}"), first) == first


def test_an_anomaly_in_one_attempt_does_not_stop_the_watch_on_the_next():
    facts = "10 stream open; 11 stored failed attempt=1; 14 stored failed attempt=1; "
    assert judged(facts + "20 stored failed attempt=2").read_at == pytest.approx(21.055)


def test_an_ending_that_the_store_may_hold_as_active_is_never_rewritten():
    facts = "10 result failed; 10.01 stored running; 12 stored completed; 14 stored completed"
    assert result("allowed=failed>running | " + facts) == "consistent"


def test_a_command_covers_the_old_status_for_a_routes_whole_lag():
    facts = "2 retry accepted; 10 poll failed lag={}; 25 stored completed attempt=1"
    assert (result(STRICT + facts.format(9)), result(STRICT + facts.format(7))) == (
        "superseded",
        "wrong_outcome",
    )


def test_a_collapsed_watch_is_close_only_if_each_pause_was():
    facts = "10 result suspended; 10.01 stored running count={} last=11.1,11.1; 14 stored running"
    assert (result(facts.format(4)), result(facts.format(3))) == (
        "not_persisted",
        "not_persisted?moved_on",
    )


def test_only_the_polls_within_a_silence_are_asking_again():
    facts = "10 stream server; 11 stored failed; 14.5 stored failed; "
    facts += "11 mention asked count=2 last={0},{0}"
    assert (result(facts.format(12)), result(facts.format(30))) == ("consistent", "stale_final")


def test_polls_go_on_after_a_stale_one_was_proved():
    facts = "5 stored failed attempt=1; 10 poll running; 14 stored failed attempt=1; "
    assert result(STRICT + facts + "20 stored running attempt=2; 21 poll running") == "stale_read"


def test_a_silence_is_weighed_under_the_sign_that_stood_then():
    facts = (
        "sees=auto | 5 start running; 10 stream open; 11 stored failed; 14 stored failed partial"
    )
    assert result(facts + "; 20 stored failed") == "silent_stream?partial_view"


@pytest.mark.parametrize(
    "facts",
    ["10 stream open; 1000 stored running", "horizon=9999 | 10 result failed; 1000 stored denied"],
)
def test_no_pause_between_reads_is_longer_than_a_minute(facts):
    assert judged(facts).read_at == 1060


def test_only_a_new_runs_first_ending_shows_that_the_store_is_current():
    def current(facts):
        return judged(facts + "; 12.1 stored completed").signs.current

    assert current("10 start running; 12 poll completed") == 10
    assert current("12 start completed") == current("12 poll completed") == 0


def test_a_new_attempt_settles_a_claim_at_once():
    facts = "10 result failed; 10.01 stored running attempt=1; 10.3 stored running attempt=2"
    assert result("now=10.4 | " + facts) == "superseded"


def test_no_suspect_until_every_replica_has_passed_it_by_the_skew():
    facts = "now=12.1 watermark={} | 10 result completed; 12 stored failed"
    assert (result(facts.format(12.03)), result(facts.format(12.06))) == (
        "pending",
        "wrong_outcome?retry",
    )


def test_a_resume_that_overlaps_the_last_reading_of_the_halt_still_belies_a_refusal():
    facts = "9 result suspended; 10 refused not_suspended; 10.01 stored suspended; "
    facts += "10.4 stored suspended; 10.39-10.41 resume accepted strict; 10.5 stored completed"
    assert result(facts) == "false_refusal"


def test_both_lags_are_measured():
    def lags(text):
        return ASPECTS["lags"](judged(text))

    assert lags("10 result failed; 10.01 stored running; 10.5 stored failed") == "0.5/0"
    assert lags("9-11 stream server; 10 stored failed; 10.75 frame failed") == "0/0.75"


def test_a_summary_states_the_time_that_passed():
    (anomaly,) = judged(STRICT + "10 result completed; 52 stored failed attempt=1").anomalies
    assert anomaly.summary == "The client was told completed, but 42s later the store held failed."


@pytest.mark.parametrize(
    ("fact", "words"),
    [
        ("result failed,timed_out error_type=Boom", "told failed or timed_out (Boom)"),
        ("poll unmapped native=NAPPING count=3", "told unmapped status NAPPING, 3 times"),
        ("set unknown statuses=failed", "set failed unanswered"),
        ("refused not_found", "refused: not found"),
        ("wait timeout", "wait timed out"),
        ("stream open", "stream opened"),
        ("mention asked", "asked, and told nothing"),
        ("mention named", "mentioned"),
        ("stored completed broken=step_contradiction", "stored completed, breaks rule"),
        ("stored unmapped", "stored unmapped status"),
        ("stored absent", "no stored record"),
        ("stored denied", "store denied"),
        ("stored unreadable reason=timeout", "store unreadable (timeout)"),
        ("gap shed", "not observed (shed)"),
    ],
)
def test_a_fact_in_words(fact, words):
    assert describe(*facts_of(f"10 {fact}")) == words
