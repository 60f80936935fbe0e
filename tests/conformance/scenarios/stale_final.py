from tests.conformance.scenarios.steps import watched
from tests.conformance.stage import Run, honest, lie


@lie("stale_final", told="running", stored="failed")
async def one_read_after_the_stream_closes(run: Run) -> None:
    run.store("running")
    stream = await run.sse()
    await stream.send("progress")
    await stream.server_closes()
    await run.poll("running")
    await run.wait(0.3)
    run.store("failed")


@lie("stale_final", told="running", stored="failed")
async def blocking_call_answers_running(run: Run) -> None:
    run.store("failed")
    await run.execute("running")


@lie("stale_final", stored="completed")
async def stream_closes_without_a_word(run: Run) -> None:
    run.store("running")
    stream = await run.sse()
    await stream.server_closes()
    await run.wait(2.5)
    run.store("completed")


@lie("stale_final", told="running", stored="failed")
async def stream_closes_after_a_halt_and_a_resume(run: Run) -> None:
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
async def polls_before_the_close_are_not_asking_again(run: Run) -> None:
    run.store("running")
    stream = await run.sse()
    for _ in range(4):
        await run.poll("running")
    await run.wait(0.1)
    await stream.server_closes()
    await run.poll("running")
    run.store("failed")


@lie("stale_final", told="running", stored="failed")
async def asking_again_too_late_changes_nothing(run: Run) -> None:
    stream = await watched(run)
    run.store("failed")
    await stream.server_closes()
    await run.wait(4)
    for _ in range(2):
        await run.call("GET", "/runs/{id}", {"error": "busy"}, code=503)


@honest("consistent")
async def client_polls_to_the_end_after_the_stream_closes(run: Run) -> None:
    run.store("running")
    stream = await run.sse()
    await stream.send("progress")
    await stream.server_closes()
    await run.poll("running")
    await run.wait(0.3)
    run.store("failed")
    await run.poll("failed")


@honest("consistent")
async def fire_and_forget(run: Run) -> None:
    run.store("running")
    await run.start()
    await run.wait(0.5)
    run.store("failed")


@honest("consistent")
async def poller_stops_before_a_failure(run: Run) -> None:
    run.store("running")
    for _ in range(3):
        await run.poll("running")
        await run.wait(0.2)
    run.store("failed")


@honest("consistent")
async def client_leaves_the_stream(run: Run) -> None:
    run.store("running")
    stream = await run.sse()
    await stream.send("progress")
    await stream.client_leaves()
    await run.wait(0.2)
    run.store("failed")


@honest("consistent")
async def client_reconnects_with_a_new_token(run: Run) -> None:
    run.store("running")
    first = await run.sse()
    await first.send("progress")
    await first.server_closes()
    run.headers = {"Authorization": "Bearer refreshed-tenant-secret"}
    second = await run.sse()
    await run.wait(2)
    run.store("failed")
    await second.finishes("failed")


@honest("consistent")
async def client_keeps_asking_and_gets_errors(run: Run) -> None:
    run.store("running")
    stream = await run.sse()
    await stream.server_closes()
    for _ in range(3):
        await run.call("GET", "/runs/{id}", {"error": "busy"}, code=503)
    run.store("failed")


@honest("consistent")
async def long_polls_answer_running_until_the_end(run: Run) -> None:
    run.store("running")
    for _ in range(4):
        await run.result("running")
        await run.wait(0.3)
    run.store("failed")
    await run.result("failed")


@honest("inconclusive", "store_unreadable")
async def store_goes_down_while_an_ending_is_owed(run: Run) -> None:
    await (await watched(run)).server_closes()
    await run.wait(1.5)
    run.break_store()


@honest("consistent")
async def client_polls_slowly_until_it_hears(run: Run) -> None:
    run.store("running")
    await run.execute("running")
    await run.wait(0.2)
    run.store("completed")
    await run.wait(3)
    await run.poll("completed")
