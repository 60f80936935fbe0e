from tests.conformance.scenarios.steps import watched
from tests.conformance.stage import Run, honest, lie, suspect


@lie("self_contradiction")
async def error_then_success_on_one_stream(run: Run) -> None:
    run.store("failed")
    stream = await run.websocket(compressed=True)
    await stream.finishes("failed")
    await stream.finishes("completed")
    await stream.server_closes()


@lie("self_contradiction", told="running")
async def progress_is_the_last_word_after_an_ending(run: Run) -> None:
    run.store("completed")
    stream = await run.sse()
    await stream.finishes("completed")
    await stream.send("progress")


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


@suspect("self_contradiction", "retry")
async def replayed_history_may_span_a_retry(run: Run) -> None:
    run.store("completed", attempt=2)
    stream = await run.sse()
    await stream.finishes("failed")
    await stream.finishes("completed")
    await stream.server_closes()


@honest("consistent")
async def ending_is_sent_twice(run: Run) -> None:
    run.store("completed")
    stream = await run.sse()
    await stream.finishes("completed")
    await stream.finishes("completed")
    await stream.server_closes()


@honest("consistent")
async def history_with_a_retry_is_replayed(run: Run) -> None:
    run.store("failed")
    await run.command("retry")
    run.store("completed")
    await run.wait(1.5)
    stream = await run.sse()
    await stream.finishes("failed")
    await stream.send("progress")
    await stream.finishes("completed")
    await stream.server_closes()


@honest("consistent")
async def late_progress_and_the_ending_again(run: Run) -> None:
    run.store("completed")
    stream = await run.sse()
    await stream.finishes("completed")
    await stream.send("progress")
    await stream.finishes("completed")
    await stream.server_closes()
