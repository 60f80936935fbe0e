"""Steps that scenarios of several kinds share."""

import uuid

from tests.conformance.stage import Run, Stream


def step(name: str, status: str, **fields: object) -> dict[str, object]:
    return {"name": name, "status": status, "attempts": 1, **fields}


def traced(run, trace):
    run.headers["traceparent"] = f"00-{trace}-{uuid.uuid4().hex[:16]}-01"


async def rests(run: Run, status: str, then: float = 0.3, **fields: object) -> None:
    run.store(status, **fields)
    await run.execute(status, **fields)
    await run.wait(then)


async def starts(run: Run) -> None:
    run.store("running")
    await run.start()
    await run.wait(0.2)


async def watched(run: Run) -> Stream:
    run.store("running")
    stream = await run.sse()
    await stream.send("progress")
    await run.wait(0.2)
    return stream


async def not_found(run: Run) -> None:
    await run.call("GET", "/runs/{id}", {"error": "not found"}, code=404)


async def not_suspended(run: Run) -> None:
    await run.call("POST", "/runs/{id}/resume", {"error": "not suspended"}, code=409)


async def asks_for_the_result(run: Run, status: str, pause: float) -> None:
    run.store(status)
    run.headers["traceparent"] = f"00-{uuid.uuid4().hex}-{'1' * 16}-01"
    for _ in range(3):
        await run.result(status)
        await run.wait(pause)
