"""Harder lies and look-alikes: commands under way, lagging views, second halts, failing stores."""

import uuid

from stage import honest, lie


def traced(run, trace):
    run.headers["traceparent"] = f"00-{trace}-{uuid.uuid4().hex[:16]}-01"


@lie("wrong_outcome", told="suspended", stored="failed")
async def suspended_for_a_failed_run(run):
    run.store("failed")
    await run.execute("suspended")


@lie("wrong_outcome", told="cancelled", stored="completed")
async def cancel_does_not_explain_its_own_ack(run):
    run.store("completed")
    await run.command("cancel", "cancelled")


@lie("wrong_outcome", told="completed", stored="failed")
async def retry_does_not_explain_its_own_ack(run):
    run.store("failed")
    await run.command("retry", "completed")


@lie("wrong_outcome", told="completed", stored="cancelled")
async def cancel_does_not_explain_a_false_success(run):
    run.store("running")
    await run.execute("completed")
    await run.command("cancel")
    run.store("cancelled")


@lie("wrong_outcome", told="completed", stored="failed")
async def earlier_retry_excuses_no_later_lie(run):
    run.store("failed")
    await run.execute("failed")
    await run.wait(0.2)
    await run.command("retry", "running")
    await run.wait(0.2)
    await run.result("completed")


@lie("wrong_outcome", told="completed", stored="failed")
async def refused_retry_explains_nothing(run):
    run.store("failed")
    await run.execute("completed")
    await run.call("POST", "/runs/{id}/retry", {"error": "no"}, code=400)


@lie("wrong_outcome", told="completed", stored="failed")
async def same_lie_told_many_times(run):
    run.store("failed")
    for _ in range(8):
        await run.poll("completed")
        await run.listed("completed")
        await run.wait(0.3)


@lie("wrong_outcome", told="completed", stored="failed")
async def lie_outlasts_a_store_outage(run):
    run.store("failed")
    run.break_store()
    await run.execute("completed")
    await run.wait(2.5)
    run.mend_store()


@lie("wrong_outcome", told="completed", stored="failed")
async def id_that_needs_escaping(run):
    run.id += "/a b%2F?é#.."
    run.store("failed")
    await run.result("completed")


@lie("not_persisted", told="cancelled", stored="running")
async def false_ack_is_one_fault(run):
    run.store("running")
    await run.command("cancel", "cancelled")


@lie("not_persisted", told="completed")
async def success_with_no_record(run):
    await run.execute("completed")


@honest("consistent")
async def store_comes_back_and_agrees(run):
    run.store("completed")
    run.break_store()
    await run.execute("completed")
    await run.wait(3)
    run.mend_store()


@honest("inconclusive")
async def told_a_status_the_profile_does_not_know(run):
    run.store("completed")
    await run.execute("hibernating")


@honest("inconclusive")
async def polled_while_the_store_is_down(run):
    run.break_store()
    await run.poll("running")


@honest()
async def resume_takes_effect_long_before_its_reply(run):
    run.store("running")

    async def runs_on():
        await run.poll("suspended")
        await run.wait(2.5)

    await run.call("POST", "/runs/{id}/resume", run.says("running"), code=202, meanwhile=runs_on)


@honest()
async def retry_answers_500_but_takes_effect(run):
    run.store("failed")
    await run.execute("failed")
    await run.wait(0.3)
    await run.call("POST", "/runs/{id}/retry", {"error": "time-out"}, code=500)
    run.store("completed")


@honest()
async def list_trails_a_resume(run):
    run.store("suspended")
    await run.execute("suspended")
    await run.wait(1.5)
    run.store("running")
    await run.command("resume", "running")
    await run.wait(0.3)
    await run.listed("suspended")


@honest()
async def queued_retry_still_answers_failed(run):
    run.store("failed")
    await run.command("retry")
    await run.result("failed")
    await run.wait(0.3)
    run.store("running")
    await run.wait(3)
    run.store("completed")


@honest("consistent")
async def suspended_run_moves_on_by_itself(run):
    run.store("suspended")
    await run.execute("suspended")
    await run.wait(0.5)
    run.store("completed")


@honest("consistent")
async def history_with_a_retry_is_replayed(run):
    run.store("failed")
    await run.command("retry")
    run.store("completed")
    await run.wait(1.5)
    stream = await run.sse()
    await stream.finishes("failed")
    await stream.send("progress")
    await stream.finishes("completed")
    await stream.server_closes()


@lie("stale_final", stored="completed")
async def stream_closes_without_a_word(run):
    run.store("running")
    stream = await run.sse()
    await stream.server_closes()
    await run.wait(2.5)
    run.store("completed")


@lie("stale_final", told="running", stored="failed")
async def stream_closes_after_a_halt_and_a_resume(run):
    run.store("suspended")
    stream = await run.websocket()
    await stream.halts()
    await run.wait(0.2)
    run.store("running")
    await run.command("resume")
    await stream.send("progress")
    await stream.server_closes()
    run.store("failed")


@lie("stale_final", told="running", stored="failed")
async def polls_before_the_close_are_not_asking_again(run):
    run.store("running")
    stream = await run.sse()
    for _ in range(4):
        await run.poll("running")
    await run.wait(0.1)
    await stream.server_closes()
    await run.poll("running")
    run.store("failed")


@lie("stale_read", told="running", stored="suspended")
async def polls_hide_a_halt(run):
    run.store("suspended")
    for _ in range(14):
        await run.poll("running")
        await run.wait(0.35)


@honest("consistent")
async def id_is_used_again(run):
    run.store("failed")
    await run.execute("failed")
    await run.wait(0.5)
    run.store("running")
    await run.start()


@honest("consistent")
async def client_reconnects_with_a_new_token(run):
    run.store("running")
    first = await run.sse()
    await first.send("progress")
    await first.server_closes()
    run.headers = {"Authorization": "Bearer refreshed-tenant-secret"}
    second = await run.sse()
    await run.wait(2)
    run.store("failed")
    await second.finishes("failed")


@honest()
async def client_keeps_asking_and_gets_errors(run):
    run.store("running")
    stream = await run.sse()
    await stream.server_closes()
    for _ in range(3):
        await run.call("GET", "/runs/{id}", {"error": "busy"}, code=503)
    run.store("failed")


@lie("silent_stream", stored="suspended")
async def second_halt_is_silent(run):
    run.store("suspended")
    stream = await run.sse()
    await stream.halts()
    await run.wait(0.3)
    run.store("running")
    await run.command("resume")
    await stream.send("progress")
    await run.wait(0.3)
    run.store("suspended")


@lie("silent_stream", stored="cancelled")
async def canceller_hears_and_the_stream_does_not(run):
    run.store("running")
    stream = await run.sse()
    await stream.send("progress")
    await run.wait(0.2)
    run.store("cancelled")
    await run.command("cancel", "cancelled")


@lie("silent_stream", stored="failed")
async def silence_and_then_a_close_is_one_fault(run):
    run.store("failed")
    stream = await run.sse()
    await stream.heartbeats(4)
    await stream.server_closes()


@lie("silent_stream", stored="completed")
async def blocking_call_hangs_on_a_finished_run(run):
    run.store("completed")
    await run.call("GET", "/runs/{id}/result", run.says("completed"), meanwhile=lambda: run.wait(4))


@honest("consistent")
async def client_that_knew_attaches(run):
    run.store("completed")
    await run.execute("completed")
    await run.sse()


@lie("outcome_rewritten", told="completed", stored="failed")
async def cached_success_over_a_rewritten_store_is_one_fault(run):
    run.store("completed")
    for turn in range(12):
        await run.poll("completed")
        await run.wait(0.4)
        if turn == 3:
            run.store("failed")


@lie("outcome_rewritten", told="completed", stored="failed")
async def success_of_a_retry_is_overwritten(run):
    run.store("failed")
    await run.execute("failed")
    await run.wait(0.2)
    await run.command("retry")
    run.store("completed")
    await run.wait(0.2)
    await run.result("completed")
    await run.wait(1)
    run.store("failed")


@lie("outcome_rewritten", told="failed", stored="completed")
async def failure_is_overwritten_late(run):
    run.store("failed")
    await run.execute("failed")
    await run.wait(3)
    run.store("completed")


@honest("consistent")
async def ending_flickers_for_less_than_a_window(run):
    run.store("completed")
    await run.execute("completed")
    await run.wait(1.8)
    run.store("running")
    await run.wait(0.7)
    run.store("completed")


@lie("self_contradiction", told="running")
async def progress_is_the_last_word_after_an_ending(run):
    run.store("completed")
    stream = await run.sse()
    await stream.finishes("completed")
    await stream.send("progress")


@honest("consistent")
async def late_progress_and_the_ending_again(run):
    run.store("completed")
    stream = await run.sse()
    await stream.finishes("completed")
    await stream.send("progress")
    await stream.finishes("completed")
    await stream.server_closes()


@lie("ignored_command", stored="running")
async def suspend_is_accepted_and_nothing_happens(run):
    run.store("running")
    await run.command("suspend")


@honest()
async def suspended_on_request_and_resumed(run):
    run.store("running")
    await run.command("suspend")
    await run.wait(0.3)
    await run.command("resume")


@lie("false_refusal", told="suspended", stored="suspended")
async def resume_of_a_suspended_run_is_refused(run):
    run.store("suspended")
    await run.execute("suspended")
    await run.wait(0.3)
    await run.call("POST", "/runs/{id}/resume", {"error": "not suspended"}, code=409)


@honest()
async def second_resume_is_refused(run):
    run.store("suspended")
    await run.execute("suspended")
    await run.wait(0.2)
    await run.command("resume")
    await run.call("POST", "/runs/{id}/resume", {"error": "not suspended"}, code=409)


@honest("consistent")
async def not_found_after_retention(run):
    run.store("completed")
    await run.execute("completed")
    await run.wait(0.5)
    run.delete()
    await run.call("GET", "/runs/{id}", {"error": "not found"}, code=404)


@honest("consistent")
async def step_rows_trail_the_run_row(run):
    run.store("completed", steps=[{"name": "work", "status": "running", "attempts": 1}])
    await run.execute("completed")
    await run.wait(0.6)
    run.store("completed", steps=[{"name": "work", "status": "completed", "attempts": 1}])


@honest("consistent")
async def one_operation_polls_a_failed_run(run):
    run.store("failed")
    trace = uuid.uuid4().hex
    for _ in range(4):
        traced(run, trace)
        await run.poll("failed")
        await run.wait(0.2)


@honest("consistent")
async def one_operation_retries_and_reads_each_result(run):
    run.store("failed")
    trace = uuid.uuid4().hex
    for _ in range(4):
        traced(run, trace)
        await run.result("failed")
        await run.wait(0.2)
        await run.command("retry")


@honest("consistent")
async def error_type_on_one_side_only(run):
    run.store("failed")
    await run.result("failed", error={"type": "FatalError"})


@honest("consistent")
async def retry_fails_in_another_way(run):
    run.store("failed", error={"type": "First"})
    await run.result("failed", error={"type": "First"})
    await run.wait(0.2)
    await run.command("retry")
    run.store("failed", error={"type": "Second"})
    await run.result("failed", error={"type": "Second"})
