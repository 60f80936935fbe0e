"""Where rules meet: late and repeated lies, and outages, deletions and commands at awkward times.

Calls whose order matters are 0.2 windows apart, so that replicas can prove it.
"""

import uuid

from stage import Run, Stream, honest, lie


async def rests(run: Run, status: str, then: float = 0.3, **fields: object) -> None:
    run.store(status, **fields)
    await run.execute(status, **fields)
    await run.wait(then)


async def starts(run: Run) -> None:
    run.store("running")
    await run.start()
    await run.wait(0.2)


async def watched(run: Run) -> Stream:
    run.store("running")
    stream = await run.sse()
    await stream.send("progress")
    await run.wait(0.2)
    return stream


async def not_found(run: Run) -> None:
    await run.call("GET", "/runs/{id}", {"error": "not found"}, code=404)


async def not_suspended(run: Run) -> None:
    await run.call("POST", "/runs/{id}/resume", {"error": "not suspended"}, code=409)


async def asks_for_the_result(run: Run, status: str, pause: float) -> None:
    run.store(status)
    run.headers["traceparent"] = f"00-{uuid.uuid4().hex}-{'1' * 16}-01"
    for _ in range(3):
        await run.result(status)
        await run.wait(pause)


# Late lies


@lie("wrong_outcome", told="completed", stored="failed")
async def lie_long_after_the_horizon(run: Run) -> None:
    await rests(run, "failed", 8)
    await run.poll("completed")


@lie("wrong_outcome", told="suspended", stored="completed")
async def halt_is_still_told_long_after_its_resume(run: Run) -> None:
    await rests(run, "suspended")
    await run.command("resume")
    run.store("completed")
    await run.wait(2)
    await run.poll("suspended")


@lie("wrong_outcome", told="failed", stored="completed")
async def new_stream_tells_only_the_ending_before_the_retry(run: Run) -> None:
    await rests(run, "failed")
    await run.command("retry")
    run.store("completed")
    await run.wait(2)
    await (await run.sse()).finishes("failed")


@honest()
async def client_leaves_in_the_middle_of_replayed_history(run: Run) -> None:
    await rests(run, "failed")
    await run.command("retry")
    run.store("completed")
    await run.wait(2)
    stream = await run.sse()
    await stream.finishes("failed")
    await stream.client_leaves()


@lie("not_persisted", told="completed", stored="running")
async def store_catches_up_too_late(run: Run) -> None:
    run.store("running")
    await run.execute("completed")
    await run.wait(2)
    run.store("completed")


@lie("silent_stream", stored="failed")
async def silence_after_ten_quiet_windows(run: Run) -> None:
    await watched(run)
    await run.wait(11)
    run.store("failed")


@lie("error_mismatch")
async def error_type_is_right_and_later_wrong(run: Run) -> None:
    await rests(run, "failed", 3, error={"type": "RunFailedError"})
    await run.result("failed", error={"type": "FatalError"})


# One fault, one anomaly, also in hindsight


@lie("not_persisted")
async def run_that_was_never_stored_is_not_found(run: Run) -> None:
    await run.start()
    await run.wait(0.3)
    await not_found(run)


@lie("self_contradiction")
async def second_ending_is_sent_twice(run: Run) -> None:
    stream = await watched(run)
    run.store("failed")
    for status in ("failed", "completed", "completed"):
        await stream.finishes(status)


@lie("self_contradiction")
async def stream_and_store_change_their_ending_together(run: Run) -> None:
    stream = await watched(run)
    run.store("failed")
    await stream.finishes("failed")
    await run.wait(2.5)
    run.store("completed")
    await stream.finishes("completed")


@lie("stale_final", told="running", stored="failed")
async def asking_again_too_late_changes_nothing(run: Run) -> None:
    stream = await watched(run)
    run.store("failed")
    await stream.server_closes()
    await run.wait(4)
    for _ in range(2):
        await run.call("GET", "/runs/{id}", {"error": "busy"}, code=503)


@lie("false_refusal")
async def refused_again_and_again(run: Run) -> None:
    await rests(run, "completed")
    for _ in range(3):
        await not_found(run)
        await run.wait(0.8)


# Commands


@lie("wrong_outcome", told="suspended", stored="failed")
async def retry_does_not_explain_a_false_halt(run: Run) -> None:
    run.store("failed")
    await run.execute("suspended")
    await run.wait(0.3)
    await run.command("retry")


@lie("outcome_rewritten", told="completed", stored="cancelled")
async def cancel_rewrites_a_success(run: Run) -> None:
    await rests(run, "completed", 0.5)
    run.store("cancelled")
    await run.command("cancel", "cancelled")


@honest()
async def queued_cancel_answers_with_the_halt_that_it_ends(run: Run) -> None:
    run.store("cancelled")
    await run.command("cancel", "suspended")


@honest()
async def cancel_loses_to_a_halt(run: Run) -> None:
    await starts(run)
    await run.command("cancel")
    run.store("suspended")


@lie("ignored_command", stored="running")
async def cancelled_halt_is_resumed_and_runs_on(run: Run) -> None:
    await rests(run, "suspended")
    await run.command("cancel")
    await run.wait(0.3)
    await run.command("resume")
    run.store("running")


@honest("consistent")
async def cancel_takes_most_of_its_deadline(run: Run) -> None:
    await starts(run)
    await run.command("cancel", "running")
    await run.wait(2.5)
    run.store("cancelled")


@lie("false_refusal", told="suspended", stored="suspended")
async def halt_is_told_before_it_can_be_resumed(run: Run) -> None:
    await (await watched(run)).halts()
    await run.wait(0.2)
    await not_suspended(run)
    await run.wait(0.2)
    run.store("suspended")


@honest()
async def halt_expires_before_its_resume(run: Run) -> None:
    await rests(run, "suspended", 0.5)
    run.store("timed_out")
    await not_suspended(run)


@honest()
async def halt_fails_unseen_and_its_retry_halts_again(run: Run) -> None:
    await rests(run, "suspended", 2)
    await run.command("retry")
    await run.poll("running")


@honest()
async def halt_expires_and_the_store_trails_the_refusal(run: Run) -> None:
    await rests(run, "suspended", 0.5)
    await not_suspended(run)
    await run.wait(0.4)
    run.store("timed_out")


@lie("false_refusal", told="suspended", stored="suspended")
async def resume_is_refused_and_then_accepted(run: Run) -> None:
    await rests(run, "suspended")
    await not_suspended(run)
    await run.wait(0.4)
    await run.command("resume")
    run.store("completed")


@honest()
async def halt_expires_while_a_poll_is_answered(run: Run) -> None:
    await rests(run, "suspended", 2)
    run.store("timed_out")
    await run.poll("suspended")


@lie("wrong_outcome", told="suspended", stored="timed_out")
async def polls_go_on_telling_a_halt_that_expired(run: Run) -> None:
    await rests(run, "suspended")
    run.store("timed_out")
    for _ in range(3):
        await run.wait(1.5)
        await run.poll("suspended")


@lie("not_persisted", told="failed", stored="running")
async def second_failure_is_never_saved(run: Run) -> None:
    await rests(run, "failed")
    run.store("running")
    await run.command("retry", "running")
    await run.wait(0.2)
    await run.poll("failed")


@lie("outcome_rewritten", told="failed", stored="timed_out")
async def second_failure_is_overwritten(run: Run) -> None:
    await rests(run, "failed")
    await run.command("retry", "running")
    await run.wait(0.2)
    await run.poll("failed")
    await run.wait(0.5)
    run.store("timed_out")


# Several streams and callers


@lie("silent_stream", stored="failed")
async def only_one_of_two_streams_is_told(run: Run) -> None:
    stream = await watched(run)
    run.headers = {"Authorization": "Bearer second-tenant-secret"}
    await (await run.websocket()).send("progress")
    await run.wait(0.2)
    run.store("failed")
    await stream.finishes("failed")


@lie("silent_stream", stored="completed")
async def client_knew_of_the_halt_but_not_of_the_ending(run: Run) -> None:
    await rests(run, "suspended")
    await run.sse()
    await run.wait(0.3)
    await run.command("resume")
    run.store("completed")


@honest("consistent")
async def long_polls_answer_running_until_the_end(run: Run) -> None:
    run.store("running")
    for _ in range(4):
        await run.result("running")
        await run.wait(0.3)
    run.store("failed")
    await run.result("failed")


@honest("consistent")
async def another_tenant_subscribes_and_hears_nothing(run: Run) -> None:
    await rests(run, "completed")
    run.headers = {"Authorization": "Bearer second-tenant-secret"}
    await run.websocket()


# Outages and deletions


@honest("inconclusive")
async def store_disagrees_and_then_goes_down(run: Run) -> None:
    run.store("running")
    await run.execute("completed")
    await run.wait(0.3)
    run.break_store()


@honest("inconclusive")
async def store_goes_down_while_an_ending_is_owed(run: Run) -> None:
    await (await watched(run)).server_closes()
    await run.wait(1.5)
    run.break_store()


@honest("inconclusive")
async def store_goes_down_under_an_open_stream(run: Run) -> None:
    await watched(run)
    await run.wait(1.5)
    run.break_store()


@honest("inconclusive")
async def store_is_down_at_the_deadline_of_a_cancel(run: Run) -> None:
    await starts(run)
    await run.command("cancel")
    run.break_store()


@honest("consistent")
async def ending_changes_and_is_deleted_within_a_window(run: Run) -> None:
    await rests(run, "failed", 1.5)
    run.store("running")
    await run.wait(1.1)
    run.delete()


@honest("consistent")
async def store_trails_a_deletion(run: Run) -> None:
    await rests(run, "completed", 0.5)
    await not_found(run)
    await run.wait(0.4)
    run.delete()


# retry_after_terminal


@lie("retry_after_terminal")
async def step_of_an_active_run_is_retried_after_a_failed_child(run: Run) -> None:
    step = {"name": "child", "status": "running", "attempts": 3}
    run.store("running", steps=[step | {"error": {"type": "RunFailedError"}}])
    await run.start()


@lie("retry_after_terminal")
async def one_operation_slowly_rereads_a_cancelled_result(run: Run) -> None:
    await asks_for_the_result(run, "cancelled", 2.5)


@honest("consistent")
async def one_operation_asks_again_after_a_timeout(run: Run) -> None:
    await asks_for_the_result(run, "timed_out", 0.2)
