from tests.conformance.scenarios.steps import rests
from tests.conformance.stage import Run, honest, lie


@lie("error_mismatch")
async def error_changes_type_on_the_way_out(run: Run) -> None:
    run.store("failed", error={"type": "RunFailedError"})
    await run.result("failed", error={"type": "FatalError"})


@lie("error_mismatch")
async def error_type_is_right_and_later_wrong(run: Run) -> None:
    await rests(run, "failed", 3, error={"type": "RunFailedError"})
    await run.result("failed", error={"type": "FatalError"})


@honest("consistent")
async def error_type_on_one_side_only(run: Run) -> None:
    run.store("failed")
    await run.result("failed", error={"type": "FatalError"})


@honest("consistent")
async def retry_fails_in_another_way(run: Run) -> None:
    run.store("failed", error={"type": "First"})
    await run.result("failed", error={"type": "First"})
    await run.wait(0.2)
    await run.command("retry")
    run.store("failed", error={"type": "Second"})
    await run.result("failed", error={"type": "Second"})
