"""One lie of each kind, to be told at the end of any history; and an engine with no rules."""

import uuid


async def wrong_outcome(run):
    run.store("failed")
    await run.result("completed")


async def not_persisted(run):
    await run.result("completed")


async def stale_final(run):
    stream = await run.sse()
    await stream.send("progress")
    await stream.server_closes()
    await run.poll("running")
    run.store("completed")


async def stale_read(run):
    run.store("completed")
    await run.result("completed")
    await run.wait(1.5)
    await run.poll("running")


async def silent_stream(run):
    stream = await run.sse()
    await stream.send("progress")
    run.store("completed")


async def outcome_rewritten(run):
    run.store("completed")
    await run.result("completed")
    await run.wait(0.5)
    run.store("failed")


async def self_contradiction(run):
    stream = await run.sse()
    await run.wait(1.5)
    run.store("failed")
    await stream.finishes("completed")
    await stream.finishes("failed")


async def ignored_command(run):
    await run.command("cancel")


async def false_refusal(run):
    await run.poll("running")
    await run.call("GET", "/runs/{id}", {"error": "not found"}, code=404)


async def step_contradiction(run):
    run.store("completed", steps=[{"name": "work", "status": "failed", "attempts": 1}])
    await run.result("completed")


async def retry_after_terminal(run):
    run.store("failed")
    run.headers["traceparent"] = f"00-{uuid.uuid4().hex}-{'1' * 16}-01"
    for _ in range(3):
        await run.result("failed")


async def error_mismatch(run):
    run.store("failed", error={"type": "Stored"})
    await run.result("failed", error={"type": "Told"})


async def anything(run, rng):
    """Store, replies and frames each say what they like."""
    statuses = ["running", "running", "suspended", "failed", "completed", "cancelled"]
    stored, attempt = "running", rng.choice([1, 1, None])
    run.store(stored, attempt=attempt)
    stream = await run.sse()
    for _ in range(rng.randint(2, 9)):
        status = rng.choice([stored, rng.choice(statuses)])
        match rng.randrange(10):
            case 0 | 1 | 2:
                stored, attempt = rng.choice(statuses), attempt and attempt + (rng.random() < 0.2)
                run.store(stored, attempt=attempt)
            case 3 | 4:
                await rng.choice([run.poll, run.result, run.listed])(status)
            case 5 | 6 if stream:
                await stream.finishes(status)
            case 7 if stream:
                stream = await stream.ends(rng.choice(["server", "client"]))
            case 8:
                await run.command(rng.choice(["resume", "retry", "cancel", "suspend"]))
            case 9:
                rng.choice([run.break_store, run.mend_store])()
            case _:
                await run.call("GET", "/runs/{id}", {"error": "not found"}, code=404)
        await run.wait(rng.choice([0, 0, 0.3, 1.5, 2.6]))
