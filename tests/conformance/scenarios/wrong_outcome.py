from tests.conformance.scenarios.steps import rests, step
from tests.conformance.stage import Run, honest, lie, suspect


@lie("wrong_outcome", told="completed", stored="suspended")
async def completed_for_a_suspended_run(run: Run) -> None:
    run.store("suspended")
    await run.execute("completed")


@lie("wrong_outcome", told="completed", stored="suspended")
async def lie_covered_up_by_a_quick_resume(run: Run) -> None:
    run.store("suspended")
    await run.execute("completed")
    await run.wait(0.6)
    await run.command("resume")
    run.store("completed")


@lie("wrong_outcome", told="completed", stored="completed_early")
async def early_exit_reported_as_completed(run: Run) -> None:
    run.store("completed_early", steps=[step("gate", "completed"), step("work", "skipped")])
    await run.execute("completed")


@lie("wrong_outcome", told="completed", stored="failed")
async def compressed_reply_hides_a_failure(run: Run) -> None:
    run.store("failed")
    await run.call("POST", "/runs/execute", run.says("completed"), compressed=True)


@lie("wrong_outcome", told="suspended", stored="failed")
async def suspended_for_a_failed_run(run: Run) -> None:
    run.store("failed")
    await run.execute("suspended")


@lie("wrong_outcome", told="cancelled", stored="completed")
async def cancel_does_not_explain_its_own_ack(run: Run) -> None:
    run.store("completed")
    await run.command("cancel", "cancelled")


@lie("wrong_outcome", told="completed", stored="failed")
async def retry_does_not_explain_its_own_ack(run: Run) -> None:
    run.store("failed")
    await run.command("retry", "completed")


@lie("wrong_outcome", told="completed", stored="cancelled")
async def cancel_does_not_explain_a_false_success(run: Run) -> None:
    run.store("running")
    await run.execute("completed")
    await run.command("cancel")
    run.store("cancelled")


@lie("wrong_outcome", told="completed", stored="failed")
async def earlier_retry_excuses_no_later_lie(run: Run) -> None:
    run.store("failed")
    await run.execute("failed")
    await run.wait(0.2)
    await run.command("retry", "running")
    await run.wait(0.2)
    await run.result("completed")


@lie("wrong_outcome", told="completed", stored="failed")
async def refused_retry_explains_nothing(run: Run) -> None:
    run.store("failed")
    await run.execute("completed")
    await run.call("POST", "/runs/{id}/retry", {"error": "no"}, code=400)


@lie("wrong_outcome", told="completed", stored="failed")
async def same_lie_told_many_times(run: Run) -> None:
    run.store("failed")
    for _ in range(8):
        await run.poll("completed")
        await run.listed("completed")
        await run.wait(0.3)


@lie("wrong_outcome", told="completed", stored="failed")
async def lie_outlasts_a_store_outage(run: Run) -> None:
    run.store("failed")
    run.break_store()
    await run.execute("completed")
    await run.wait(2.5)
    run.mend_store()


@lie("wrong_outcome", told="completed", stored="failed")
async def id_that_needs_escaping(run: Run) -> None:
    run.id += "/a b%2F?é#.."
    run.store("failed")
    await run.result("completed")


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


@lie("wrong_outcome", told="suspended", stored="failed")
async def retry_does_not_explain_a_false_halt(run: Run) -> None:
    run.store("failed")
    await run.execute("suspended")
    await run.wait(0.3)
    await run.command("retry")


@lie("wrong_outcome", told="suspended", stored="timed_out")
async def polls_go_on_telling_a_halt_that_expired(run: Run) -> None:
    await rests(run, "suspended")
    run.store("timed_out")
    for _ in range(3):
        await run.wait(1.5)
        await run.poll("suspended")


@lie("wrong_outcome", told="completed", stored="failed")
async def second_attempt_lies(run: Run) -> None:
    await rests(run, "failed", 1.5)
    run.store("running", attempt=2)
    await run.command("retry")
    await run.wait(1.5)
    run.store("failed", attempt=2)
    await run.result("completed")


@lie("wrong_outcome", told="completed", stored="failed", times=2)
async def each_attempt_lies(run: Run) -> None:
    run.store("failed")
    await run.execute("completed")
    await run.wait(2)
    run.store("running", attempt=2)
    await run.command("retry")
    await run.wait(1.5)
    run.store("failed", attempt=2)
    await run.result("completed")


@lie("wrong_outcome", told="completed", stored="failed")
async def reading_at_once_needs_no_attempt(run: Run) -> None:
    run.store("failed", attempt=None)
    await run.result("completed")


@suspect("wrong_outcome", "retry")
async def late_reading_of_a_record_with_no_attempt(run: Run) -> None:
    run.store("failed", attempt=None)
    run.break_store()
    await run.execute("completed")
    await run.wait(0.5)
    run.mend_store()


@suspect("wrong_outcome", "moved_on")
async def late_reading_of_a_run_that_was_told_suspended(run: Run) -> None:
    run.store("failed")
    run.break_store()
    await run.execute("suspended")
    await run.wait(0.5)
    run.mend_store()


@suspect("wrong_outcome", "other_tenant")
async def two_tenants_choose_one_id(run: Run) -> None:
    await rests(run, "failed")
    run.headers = {"Authorization": "Bearer second-tenant-secret"}
    await run.execute("completed")


@honest("consistent")
async def plain_success(run: Run) -> None:
    run.store("completed")
    await run.execute("COMPLETED")


@honest("consistent")
async def suspended_and_resumed_at_once(run: Run) -> None:
    run.store("suspended")
    await run.execute("suspended")
    await run.command("resume")
    run.store("completed")


@honest("inconclusive", "store_unreadable")
async def store_cannot_be_read(run: Run) -> None:
    run.break_store()
    await run.execute("completed")


@honest("inconclusive", "unmapped_status")
async def status_the_profile_does_not_know(run: Run) -> None:
    run.store("hibernating")
    await run.execute("completed")


@honest("consistent")
async def store_comes_back_and_agrees(run: Run) -> None:
    run.store("completed")
    run.break_store()
    await run.execute("completed")
    await run.wait(3)
    run.mend_store()


@honest("inconclusive", "unmapped_status")
async def told_a_status_the_profile_does_not_know(run: Run) -> None:
    run.store("completed")
    await run.execute("hibernating")


@honest("consistent")
async def retry_answers_500_but_takes_effect(run: Run) -> None:
    run.store("failed")
    await run.execute("failed")
    await run.wait(0.3)
    await run.call("POST", "/runs/{id}/retry", {"error": "time-out"}, code=500)
    run.store("completed")


@honest("consistent")
async def suspended_run_moves_on_by_itself(run: Run) -> None:
    run.store("suspended")
    await run.execute("suspended")
    await run.wait(0.5)
    run.store("completed")


@honest("inconclusive", "superseded")
async def client_leaves_in_the_middle_of_replayed_history(run: Run) -> None:
    await rests(run, "failed")
    await run.command("retry")
    run.store("completed")
    await run.wait(2)
    stream = await run.sse()
    await stream.finishes("failed")
    await stream.client_leaves()


@honest("inconclusive", "superseded")
async def queued_cancel_answers_with_the_halt_that_it_ends(run: Run) -> None:
    run.store("cancelled")
    await run.command("cancel", "suspended")


@suspect("wrong_outcome", "moved_on")
async def halt_expires_while_a_poll_is_answered(run: Run) -> None:
    await rests(run, "suspended", 2)
    run.store("timed_out")
    await run.poll("suspended")
