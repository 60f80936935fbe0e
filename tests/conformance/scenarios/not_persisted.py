from tests.conformance.scenarios.steps import not_found, rests, starts, watched
from tests.conformance.stage import Run, honest, lie, suspect


@lie("not_persisted", told="failed", stored="running")
async def failure_is_streamed_but_never_saved(run: Run) -> None:
    run.store("running")
    stream = await run.sse()
    await stream.finishes("failed")
    await stream.server_closes()


@lie("not_persisted")
async def id_of_a_run_that_was_never_stored(run: Run) -> None:
    await run.start()


@lie("not_persisted", told="cancelled", stored="running")
async def false_ack_is_one_fault(run: Run) -> None:
    run.store("running")
    await run.command("cancel", "cancelled")


@lie("not_persisted", told="completed")
async def success_with_no_record(run: Run) -> None:
    await run.execute("completed")


@lie("not_persisted", told="completed", stored="running")
async def store_catches_up_too_late(run: Run) -> None:
    run.store("running")
    await run.execute("completed")
    await run.wait(0.2)
    for _ in range(3):  # once for each replica
        await run.another_run_completes()
    await run.wait(2.5)
    run.store("completed")


@lie("not_persisted")
async def run_that_was_never_stored_is_not_found(run: Run) -> None:
    await run.start()
    await run.wait(0.3)
    await not_found(run)


@lie("not_persisted", told="failed", stored="running")
async def second_failure_is_never_saved(run: Run) -> None:
    await rests(run, "failed")
    run.store("running")
    await run.command("retry", "running")
    await run.wait(0.2)
    await run.poll("failed")


@lie("not_persisted", told="suspended", stored="running")
async def halt_is_streamed_but_never_saved(run: Run) -> None:
    await (await watched(run)).halts()


@suspect("not_persisted", "retry")
async def retry_may_follow_a_failure_at_once(run: Run) -> None:
    run.store("running", attempt=None)
    await run.execute("failed")


@suspect("not_persisted", "deleted")
async def record_may_have_expired_before_a_late_first_read(run: Run) -> None:
    run.break_store()
    await run.execute("completed")
    await run.wait(0.5)
    run.mend_store()


@suspect("not_persisted", "wrong_not_found")
async def store_has_never_shown_a_run_of_this_caller(run: Run) -> None:
    run.headers = {"Authorization": "Bearer third-tenant-secret"}
    await run.execute("completed")


@honest("consistent")
async def store_catches_up_within_the_window(run: Run) -> None:
    run.store("running")
    await run.execute("completed")
    await run.wait(0.4)
    run.store("completed")


@honest("consistent")
async def failed_and_retried_at_once(run: Run) -> None:
    run.store("failed")
    await run.execute("failed")
    await run.wait(0.1)
    await run.command("retry", "running")
    run.store("running")
    await run.wait(2)
    run.store("completed")


@honest("consistent")
async def resume_takes_effect_long_before_its_reply(run: Run) -> None:
    run.store("running")

    async def runs_on():
        await run.poll("suspended")
        await run.wait(2.5)

    await run.call("POST", "/runs/{id}/resume", run.says("running"), code=202, meanwhile=runs_on)


@honest("consistent")
async def list_trails_a_resume(run: Run) -> None:
    run.store("suspended")
    await run.execute("suspended")
    await run.wait(1.5)
    run.store("running")
    await run.command("resume", "running")
    await run.wait(0.3)
    await run.listed("suspended")


@honest("consistent")
async def queued_retry_still_answers_failed(run: Run) -> None:
    run.store("failed")
    await run.command("retry")
    await run.result("failed")
    await run.wait(0.3)
    run.store("running")
    await run.wait(3)
    run.store("completed")


@honest("inconclusive", "store_unreadable")
async def store_disagrees_and_then_goes_down(run: Run) -> None:
    run.store("running")
    await run.execute("completed")
    await run.wait(0.3)
    run.break_store()


@honest("inconclusive", "superseded")
async def retry_follows_a_failure_in_a_new_attempt(run: Run) -> None:
    run.store("running")
    await run.execute("failed")
    await run.wait(0.3)
    run.store("running", attempt=2)


@honest("consistent")
async def record_of_a_new_run_is_deleted_unseen(run: Run) -> None:
    await starts(run)
    run.delete()


@honest("inconclusive", "deleted")
async def polled_run_has_no_record(run: Run) -> None:
    await run.poll("running")
