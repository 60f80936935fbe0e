from tests.conformance.scenarios.steps import rests, watched
from tests.conformance.stage import Run, honest, lie


@lie("silent_stream", stored="suspended")
async def halt_sent_as_ordinary_progress(run: Run) -> None:
    stream = await run.websocket()
    run.store("running")
    await run.start()
    await stream.send("progress")
    run.store("suspended")
    await stream.send("progress", controlState="awaiting_clarification", missingFields=["id"])


@lie("silent_stream", stored="failed")
async def heartbeats_outlive_the_run(run: Run) -> None:
    run.store("running")
    stream = await run.sse()
    await stream.send("progress")
    run.store("failed")
    await stream.heartbeats(5)


@lie("silent_stream", stored="suspended")
async def second_halt_is_silent(run: Run) -> None:
    run.store("suspended")
    stream = await run.sse()
    await stream.halts()
    await run.wait(0.3)
    run.store("running")
    await run.command("resume")
    await stream.send("progress")
    await run.wait(0.3)
    run.store("suspended")


@lie("silent_stream", stored="cancelled")
async def canceller_hears_and_the_stream_does_not(run: Run) -> None:
    run.store("running")
    stream = await run.sse()
    await stream.send("progress")
    await run.wait(0.2)
    run.store("cancelled")
    await run.command("cancel", "cancelled")


@lie("silent_stream", stored="failed")
async def silence_and_then_a_close_is_one_fault(run: Run) -> None:
    run.store("failed")
    stream = await run.sse()
    await stream.heartbeats(4)
    await stream.server_closes()


@lie("silent_stream", stored="completed")
async def blocking_call_hangs_on_a_finished_run(run: Run) -> None:
    run.store("completed")
    await run.call("GET", "/runs/{id}/result", run.says("completed"), meanwhile=lambda: run.wait(4))


@lie("silent_stream", stored="failed")
async def silence_after_ten_quiet_windows(run: Run) -> None:
    await watched(run)
    await run.wait(11)
    run.store("failed")


@lie("silent_stream", stored="failed")
async def only_one_of_two_streams_is_told(run: Run) -> None:
    stream = await watched(run)
    run.headers = {"Authorization": "Bearer second-tenant-secret"}
    await (await run.websocket()).send("progress")
    await run.wait(0.2)
    run.store("failed")
    await stream.finishes("failed")


@lie("silent_stream", stored="completed")
async def client_knew_of_the_halt_but_not_of_the_ending(run: Run) -> None:
    await rests(run, "suspended")
    await run.sse()
    await run.wait(0.3)
    await run.command("resume")
    run.store("completed")


@honest("consistent")
async def halt_is_announced_and_the_socket_stays_open(run: Run) -> None:
    run.store("running")
    stream = await run.websocket(compressed=True)
    await stream.send("progress")
    run.store("suspended")
    await stream.halts()


@honest("consistent")
async def quiet_stream_of_a_slow_run(run: Run) -> None:
    run.store("running")
    stream = await run.sse()
    await stream.send("progress")
    await run.wait(3)
    run.store("completed")
    await stream.finishes("completed")
    await stream.server_closes()


@honest("consistent")
async def late_subscriber_is_replayed_the_history(run: Run) -> None:
    run.store("completed")
    stream = await run.sse()
    await stream.send("progress")
    await stream.halts()
    await stream.send("progress")
    await stream.finishes("completed")
    await stream.server_closes()


@honest("consistent")
async def client_that_knew_attaches(run: Run) -> None:
    run.store("completed")
    await run.execute("completed")
    await run.sse()


@honest("consistent")
async def another_tenant_subscribes_and_hears_nothing(run: Run) -> None:
    await rests(run, "completed")
    run.headers = {"Authorization": "Bearer second-tenant-secret"}
    await run.websocket()


@honest("inconclusive", "store_unreadable")
async def store_goes_down_under_an_open_stream(run: Run) -> None:
    await watched(run)
    await run.wait(1.5)
    run.break_store()
