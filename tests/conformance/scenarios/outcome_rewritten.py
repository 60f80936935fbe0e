from tests.conformance.scenarios.steps import rests
from tests.conformance.stage import Run, honest, lie, suspect


@lie("outcome_rewritten", told="cancelled", stored="completed")
async def worker_overwrites_a_cancellation(run: Run) -> None:
    run.store("cancelled")
    await run.command("cancel", "cancelled")
    await run.wait(1.5)
    run.store("completed")


@lie("outcome_rewritten", told="completed", stored="failed")
async def cached_success_over_a_rewritten_store_is_one_fault(run: Run) -> None:
    run.store("completed")
    for turn in range(12):
        await run.poll("completed")
        await run.wait(0.4)
        if turn == 3:
            run.store("failed")


@lie("outcome_rewritten", told="completed", stored="failed")
async def success_of_a_retry_is_overwritten(run: Run) -> None:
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
async def failure_is_overwritten_late(run: Run) -> None:
    run.store("failed")
    await run.execute("failed")
    await run.wait(3)
    run.store("completed")


@lie("outcome_rewritten", told="completed", stored="cancelled")
async def cancel_rewrites_a_success(run: Run) -> None:
    await rests(run, "completed", 0.5)
    run.store("cancelled")
    await run.command("cancel", "cancelled")


@lie("outcome_rewritten", told="failed", stored="timed_out")
async def second_failure_is_overwritten(run: Run) -> None:
    await rests(run, "failed")
    await run.command("retry", "running")
    await run.wait(0.2)
    await run.poll("failed")
    await run.wait(0.5)
    run.store("timed_out")


@lie("outcome_rewritten", told="failed", stored="completed")
async def failure_becomes_a_success_within_one_attempt(run: Run) -> None:
    await rests(run, "failed", 0.8)
    run.store("completed")


@suspect("outcome_rewritten", "retry")
async def failure_becomes_a_success_and_the_record_has_no_attempt(run: Run) -> None:
    await rests(run, "failed", 0.8, attempt=None)
    run.store("completed", attempt=None)


@honest("consistent")
async def record_deleted_after_it_was_confirmed(run: Run) -> None:
    run.store("completed")
    await run.execute("completed")
    await run.wait(0.8)
    run.delete()


@honest("consistent")
async def id_is_used_again(run: Run) -> None:
    run.store("failed")
    await run.execute("failed")
    await run.wait(0.5)
    run.store("running")
    await run.start()


@honest("consistent")
async def ending_flickers_for_less_than_a_window(run: Run) -> None:
    run.store("completed")
    await run.execute("completed")
    await run.wait(1.8)
    run.store("running")
    await run.wait(0.7)
    run.store("completed")


@honest("consistent")
async def ending_changes_and_is_deleted_within_a_window(run: Run) -> None:
    await rests(run, "failed", 1.5)
    run.store("running")
    await run.wait(1.1)
    run.delete()


@honest("consistent")
async def operator_retries_around_the_proxy(run: Run) -> None:
    await rests(run, "failed", 0.8)
    run.store("completed", attempt=2)


@honest("consistent")
async def blocking_call_uses_an_id_again(run: Run) -> None:
    await rests(run, "failed", 1.5)
    await rests(run, "completed", attempt=2)


@honest("consistent")
async def id_is_used_again_where_the_record_has_no_attempt(run: Run) -> None:
    await rests(run, "failed", 1.5, attempt=None)
    await rests(run, "completed", attempt=None)
