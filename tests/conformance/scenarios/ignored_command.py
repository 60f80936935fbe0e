from tests.conformance.scenarios.steps import rests, starts
from tests.conformance.stage import Run, honest, lie, suspect


@lie("ignored_command", stored="running")
async def cancel_is_accepted_and_nothing_happens(run: Run) -> None:
    run.store("running")
    await run.start()
    await run.command("cancel")


@lie("ignored_command", stored="running")
async def suspend_is_accepted_and_nothing_happens(run: Run) -> None:
    run.store("running")
    await run.command("suspend")


@lie("ignored_command", stored="running")
async def cancelled_halt_is_resumed_and_runs_on(run: Run) -> None:
    await rests(run, "suspended")
    await run.command("cancel")
    await run.wait(0.3)
    await run.command("resume")
    run.store("running")


@suspect("ignored_command", "retry")
async def cancelled_run_is_active_and_the_record_has_no_attempt(run: Run) -> None:
    run.store("running", attempt=None)
    await run.command("cancel")


@honest("consistent")
async def cancel_loses_to_completion(run: Run) -> None:
    run.store("running")
    await run.start()
    await run.command("cancel")
    run.store("completed")


@honest("consistent")
async def suspended_on_request_and_resumed(run: Run) -> None:
    run.store("running")
    await run.command("suspend")
    await run.wait(0.3)
    await run.command("resume")


@honest("consistent")
async def cancel_loses_to_a_halt(run: Run) -> None:
    await starts(run)
    await run.command("cancel")
    run.store("suspended")


@honest("consistent")
async def cancel_takes_most_of_its_deadline(run: Run) -> None:
    await starts(run)
    await run.command("cancel", "running")
    await run.wait(2.5)
    run.store("cancelled")


@honest("inconclusive", "store_unreadable")
async def store_is_down_at_the_deadline_of_a_cancel(run: Run) -> None:
    await starts(run)
    await run.command("cancel")
    run.break_store()


@honest("consistent")
async def id_is_started_again_after_an_unpolled_cancel(run: Run) -> None:
    await starts(run)
    await run.command("cancel")
    run.store("cancelled")
    await run.wait(0.5)
    run.store("running", attempt=2)
    await run.start()


@honest("consistent")
async def halt_is_resumed_around_the_proxy(run: Run) -> None:
    await starts(run)
    await run.command("suspend")
    await run.wait(1.2)
    run.store("suspended")
    await run.wait(0.7)
    run.store("running")
