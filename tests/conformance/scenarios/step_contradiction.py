from tests.conformance.scenarios.steps import step
from tests.conformance.stage import Run, honest, lie


@lie("step_contradiction")
async def early_exit_hides_a_failed_verification(run: Run) -> None:
    steps = [step("gate", "completed", verified=False), step("work", "skipped")]
    run.store("completed_early", steps=steps)
    await run.execute("completed_early")


@lie("step_contradiction")
async def completed_early_with_nothing_skipped(run: Run) -> None:
    run.store("completed_early", steps=[step("gate", "completed"), step("work", "completed")])
    await run.execute("completed_early")


@honest("consistent")
async def true_early_exit(run: Run) -> None:
    steps = [step("gate", "completed", verified=True), step("work", "skipped")]
    run.store("completed_early", steps=steps)
    await run.execute("completed_early")


@honest("consistent")
async def step_rows_trail_the_run_row(run: Run) -> None:
    run.store("completed", steps=[{"name": "work", "status": "running", "attempts": 1}])
    await run.execute("completed")
    await run.wait(0.6)
    run.store("completed", steps=[{"name": "work", "status": "completed", "attempts": 1}])
