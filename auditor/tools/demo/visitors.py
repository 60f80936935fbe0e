"""The mixed, ordinary traffic of many clients, each of which believes what it is told."""

import asyncio
from random import Random

from auditor.tools.demo.demo_client import Client, Job, connect
from auditor.tools.engine.workflows import WORKFLOWS


async def _wait_with_a_reconnect(job: Job) -> None:
    await job.wait_on_events(leave_early=True)
    await job.wait_on_events()


async def _wait_with_a_look_at_the_list(job: Job) -> None:
    async with job.client.http.get("/runs?limit=5", raise_for_status=True) as reply:
        await reply.read()
    await job.wait_by_polling()


_WAYS_TO_WAIT = (
    Job.wait_by_polling,
    Job.wait_for_result,
    Job.wait_on_events,
    Job.wait_on_socket,
    _wait_with_a_reconnect,
    _wait_with_a_look_at_the_list,
)
_ENDING_WORKFLOWS = [name for name in WORKFLOWS if name != "endless"]


async def _walk_away(job: Job, random: Random) -> None:
    await job.start()
    if random.random() < 0.5:
        await job.wait_on_events(leave_early=True)


async def _see_it_through(job: Job, random: Random) -> None:
    wait = random.choice(_WAYS_TO_WAIT)
    if wait is Job.wait_on_socket and random.random() < 0.5:
        await job.client.subscribe(job.id)
    if wait is Job.wait_for_result and random.random() < 0.7:
        await job.execute()
    else:
        await job.start()
        if random.random() < 0.2:
            await job.command(random.choice(("cancel", "suspend")))
        await wait(job)
    while True:
        if job.status == "suspended":
            verb = random.choice(("resume", "resume", "resume", "cancel"))
        elif job.status in ("failed", "cancelled") and random.random() < 0.4:
            verb = "retry"
        else:
            return
        await asyncio.sleep(random.choice((0, 0.05)))
        if not await job.command(verb):
            return
        await wait(job)


async def _one_run(client: Client, random: Random) -> Job:
    workflow = random.choice(_ENDING_WORKFLOWS)
    delay = random.choice((0, 0.01, 0.05))
    if random.random() < 0.1:
        # A lie to a client that is leaving may never cross the wire, so these runs draw no fault.
        job = Job(client, workflow, delay=delay, faults=[])
        await _walk_away(job, random)
    else:
        job = Job(client, workflow, delay=delay)
        await _see_it_through(job, random)
    return job


async def visit(url: str, runs: int, seed: int | None = None, pause: float = 0.0) -> list[Job]:
    """One client's visit: some runs, one after another, with `pause` seconds between them."""
    random, jobs = Random(seed), []
    async with connect(url) as client:
        for _ in range(runs):
            jobs.append(await _one_run(client, random))
            await asyncio.sleep(pause)
    return jobs
