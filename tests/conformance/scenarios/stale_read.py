from tests.conformance.scenarios.steps import rests
from tests.conformance.stage import Run, honest, lie


@lie("stale_read", told="running", stored="failed")
async def polls_keep_saying_running(run: Run) -> None:
    run.store("failed")
    for _ in range(10):
        await run.poll("running")
        await run.wait(0.35)


@lie("stale_read", told="running", stored="completed")
async def list_never_catches_up(run: Run) -> None:
    run.store("completed")
    await run.execute("completed")
    await run.wait(2.5)
    await run.listed("running")


@lie("stale_read", told="running", stored="suspended")
async def polls_hide_a_halt(run: Run) -> None:
    run.store("suspended")
    for _ in range(14):
        await run.poll("running")
        await run.wait(0.35)


@honest("consistent")
async def list_lags_a_little(run: Run) -> None:
    run.store("completed")
    await run.execute("completed")
    await run.wait(0.3)
    await run.listed("running")


@honest("consistent")
async def running_between_two_approvals(run: Run) -> None:
    run.store("suspended")
    await run.execute("suspended")
    await run.wait(2)
    run.store("running")
    await run.command("resume")

    async def suspend_again() -> None:
        run.store("suspended")

    await run.call("GET", "/runs/{id}", run.says("running"), meanwhile=suspend_again)
    await run.poll("suspended")


@honest("inconclusive", "store_unreadable")
async def polled_while_the_store_is_down(run: Run) -> None:
    run.break_store()
    await run.poll("running")


@honest("consistent")
async def halt_fails_unseen_and_its_retry_halts_again(run: Run) -> None:
    await rests(run, "suspended", 2)
    await run.command("retry")
    await run.poll("running")


@honest("consistent")
async def wakes_by_itself_ahead_of_the_store(run: Run) -> None:
    await rests(run, "suspended", 2.5)
    await run.poll("running")
    await run.wait(0.3)
    run.store("running")
