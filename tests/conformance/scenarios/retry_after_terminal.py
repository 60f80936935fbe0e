import uuid

from tests.conformance.scenarios.steps import (
    asks_for_the_result,
    step,
    traced,
)
from tests.conformance.stage import Run, honest, lie


@lie("retry_after_terminal")
async def step_is_retried_after_reading_a_failed_child(run: Run) -> None:
    error = {"type": "RunFailedError"}
    run.store("failed", error=error, steps=[step("child", "failed", attempts=4, error=error)])
    await run.execute("failed", error=error)


@lie("retry_after_terminal")
async def one_operation_rereads_a_failed_result(run: Run) -> None:
    run.store("failed")
    trace = uuid.uuid4().hex
    for _ in range(4):
        run.headers["traceparent"] = f"00-{trace}-{uuid.uuid4().hex[:16]}-01"
        await run.result("failed")
        await run.wait(0.3)


@lie("retry_after_terminal")
async def step_of_an_active_run_is_retried_after_a_failed_child(run: Run) -> None:
    step = {"name": "child", "status": "running", "attempts": 3}
    run.store("running", steps=[step | {"error": {"type": "RunFailedError"}}])
    await run.start()


@lie("retry_after_terminal")
async def one_operation_slowly_rereads_a_cancelled_result(run: Run) -> None:
    await asks_for_the_result(run, "cancelled", 2.5)


@honest("consistent")
async def different_callers_read_a_failed_result(run: Run) -> None:
    run.store("failed")
    for _ in range(4):
        run.headers["traceparent"] = f"00-{uuid.uuid4().hex}-{uuid.uuid4().hex[:16]}-01"
        await run.result("failed")
        await run.wait(0.3)


@honest("consistent")
async def step_is_retried_after_a_transient_error(run: Run) -> None:
    error = {"type": "ConnectionError"}
    run.store("failed", error=error, steps=[step("child", "failed", attempts=4, error=error)])
    await run.execute("failed", error=error)


@honest("consistent")
async def one_operation_polls_a_failed_run(run: Run) -> None:
    run.store("failed")
    trace = uuid.uuid4().hex
    for _ in range(4):
        traced(run, trace)
        await run.poll("failed")
        await run.wait(0.2)


@honest("consistent")
async def one_operation_retries_and_reads_each_result(run: Run) -> None:
    run.store("failed")
    trace = uuid.uuid4().hex
    for _ in range(4):
        traced(run, trace)
        await run.result("failed")
        await run.wait(0.2)
        await run.command("retry")


@honest("consistent")
async def one_operation_asks_again_after_a_timeout(run: Run) -> None:
    await asks_for_the_result(run, "timed_out", 0.2)
