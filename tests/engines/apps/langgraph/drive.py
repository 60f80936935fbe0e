"""Usage: BASE_URL=http://127.0.0.1:PORT python drive.py SCENARIO (no argument lists them)."""

import asyncio
import os
import sys
import warnings
from functools import partial

from langgraph_sdk import get_client

warnings.simplefilter("ignore")
client = get_client(url=os.environ["BASE_URL"], api_key=None)


async def wait(thread, runs, graph="job", **kw):
    try:
        print("wait:", await client.runs.wait(thread, graph, on_run_created=runs.append, **kw))
    except Exception as exc:
        print("wait raised:", repr(exc))


async def stream(thread, runs, graph="job", **kw):
    async for part in client.runs.stream(thread, graph, on_run_created=runs.append, **kw):
        print("event:", part.event, part.data)


async def once(call, mode, thread, runs, **kw):
    await call(thread, runs, input={"mode": mode}, **kw)


async def resumed(call, thread, runs):
    await once(call, "ask", thread, runs)
    await read_store(thread, runs)
    await call(thread, runs, command={"resume": "yes"})


async def cancelled(call, thread, runs, action="interrupt"):
    task = asyncio.create_task(once(call, "slow", thread, runs))
    await asyncio.sleep(2)
    run = (await client.runs.list(thread))[0]
    await client.runs.cancel(thread, run["run_id"], action=action)
    await task


async def background(mode, thread, runs):
    run = await client.runs.create(thread, "job", input={"mode": mode})
    runs.append(run)
    while run["status"] in ("pending", "running"):
        await asyncio.sleep(1)
        run = await client.runs.get(thread, run["run_id"])
    print("join:", await client.runs.join(thread, run["run_id"]))


async def late_join(first, second, thread, runs):
    await once(wait, first, thread, runs)
    await once(wait, second, thread, runs)
    print("join of first run:", await client.runs.join(thread, runs[0]["run_id"]))


async def late_join_stream(thread, runs):
    await once(wait, "raise", thread, runs)
    await asyncio.sleep(0.5)
    async for part in client.runs.join_stream(thread, runs[0]["run_id"]):
        print("event:", part.event, part.data)


async def stateless(thread, runs):
    await once(wait, "raise", None, runs)


async def stateless_joined(thread, runs):
    run = await client.runs.create(None, "job", input={"mode": "ok"})
    print("join:", await client.runs.join(run["thread_id"], run["run_id"]))


async def bulk_cancelled(thread, runs):
    runs.append(await client.runs.create(thread, "job", input={"mode": "ok"}, after_seconds=60))
    await client.runs.cancel_many(thread_id=thread, run_ids=[runs[0]["run_id"]])


async def forked(thread, runs):
    """A branch pauses while another works, in three runs side by side."""
    others = [(await client.threads.create())["thread_id"] for _ in range(2)]
    await asyncio.gather(
        once(stream, "ok", thread, runs, graph="fork"),
        once(stream, "raise", others[0], [], graph="fork"),
        protocol("sse", "ok", others[1], [], graph="fork"),
    )
    assert (await client.threads.get(thread))["status"] == "interrupted"


async def protocol(transport, mode, thread, runs, graph="job"):
    async with client.threads.stream(thread, assistant_id=graph, transport=transport) as live:
        events = live.subscribe(["lifecycle", "input"])

        async def watch():
            async for event in events:
                print("event:", event["method"], event["params"]["data"])

        watcher = asyncio.create_task(watch())
        runs.append(await live.run.start(input={"mode": mode}))
        await asyncio.sleep(2)
        if mode == "slow":
            await client.runs.cancel(thread, runs[0]["run_id"])
            await asyncio.sleep(1)
        watcher.cancel()


async def thread_stream(play, thread, runs):
    async def watch():
        async for part in await client.threads.join_stream(thread, stream_mode="lifecycle"):
            print("event:", part.event, part.data)

    watcher = asyncio.create_task(watch())
    await asyncio.sleep(0.3)
    await play(thread, runs)
    await asyncio.sleep(0.5)
    watcher.cancel()


async def each_ending(thread, runs):
    for mode in ("ok", "raise", "ask"):
        await once(wait, mode, thread, runs)


async def factory_breaks(thread, runs):
    for broken in (False, True):
        config = {"configurable": {"broken": broken}}
        await once(wait, "ok", thread, runs, graph="built", config=config)
    stored = [await client.runs.get(thread, run["run_id"]) for run in runs]
    assert [run["status"] for run in stored] == ["success", "error"]


async def read_store(thread, runs):
    for run in runs:
        try:
            stored = await client.runs.get(run.get("thread_id") or thread, run["run_id"])
            print("stored run:", stored["status"])
        except Exception as exc:
            print("stored run:", repr(exc))
    print("stored thread:", (await client.threads.get(thread))["status"])


SCENARIOS = {
    "wait-success": partial(once, wait, "ok"),
    "wait-error": partial(once, wait, "raise"),
    "wait-node-timeout": partial(once, wait, "timeout"),
    "wait-interrupt-resume": partial(resumed, wait),
    "wait-static-breakpoint": partial(once, wait, "ok", interrupt_before=["work"]),
    "wait-cancelled": partial(cancelled, wait),
    "wait-rolled-back": partial(cancelled, wait, action="rollback"),
    "wait-slow-keepalive": partial(once, wait, "slow"),
    "wait-stateless-error": stateless,
    "stream-success": partial(once, stream, "ok"),
    "stream-error": partial(once, stream, "raise"),
    "stream-interrupt-resume": partial(resumed, stream),
    "stream-messages-mode-interrupt": partial(once, stream, "ask", stream_mode="messages-tuple"),
    "stream-cancelled": partial(cancelled, stream),
    "background-poll-join-success": partial(background, "ok"),
    "background-poll-join-error": partial(background, "raise"),
    "join-failed-run-after-later-success": partial(late_join, "raise", "ok"),
    "join-successful-run-after-later-error": partial(late_join, "ok", "raise"),
    "join-stream-after-error": late_join_stream,
    "thread-stream-lifecycle": partial(thread_stream, each_ending),
    "thread-stream-factory-raises": partial(thread_stream, factory_breaks),
    "branch-works-beside-interrupt": forked,
    "stateless-joined": stateless_joined,
    "bulk-cancelled": bulk_cancelled,
    "protocol-sse-error": partial(protocol, "sse", "raise"),
    "stream-run-timeout": partial(once, stream, "slow"),  # serve with BG_JOB_TIMEOUT_SECS=2
    "wait-run-timeout": partial(once, wait, "slow"),  # likewise
    "protocol-ws-success": partial(protocol, "websocket", "ok"),
    "protocol-ws-error": partial(protocol, "websocket", "raise"),
    "protocol-ws-interrupt": partial(protocol, "websocket", "ask"),
    "protocol-ws-cancelled": partial(protocol, "websocket", "slow"),
}


async def main(name):
    thread, runs = (await client.threads.create())["thread_id"], []
    await SCENARIOS[name](thread, runs)
    await asyncio.sleep(0.5)
    await read_store(thread, runs)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        print("\n".join(SCENARIOS))
    else:
        asyncio.run(main(sys.argv[1]))
