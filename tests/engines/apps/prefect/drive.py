"""Usage: . ./env.sh; PREFECT_API_URL=http://127.0.0.1:PORT/api python drive.py [SCENARIO]"""

import asyncio
import sys
from functools import partial

from prefect import flow, get_client, runtime, states
from prefect.client.schemas.filters import FlowRunFilter
from prefect.events import AutomationCore, ChangeFlowRunState, EventTrigger
from prefect.events.clients import get_events_subscriber
from prefect.events.filters import EventFilter, EventNameFilter, EventResourceFilter
from prefect.flow_runs import apause_flow_run, aresume_flow_run

RUNS = []


@flow(name="job")
async def job(mode: str) -> str:
    attempt = runtime.flow_run.run_count
    if attempt == 1:
        RUNS.append(runtime.flow_run.id)
    if mode == "fail" or (mode == "flaky" and attempt == 1):
        raise ValueError("the ledger is closed")
    if mode == "pause":
        await apause_flow_run(timeout=20, poll_interval=2)
    return "done"


async def run(mode, client, retries=0):
    state = await job.with_options(retries=retries)(mode, return_state=True)
    print("flow returned:", state.type.value)


async def paused(client):
    task = asyncio.create_task(run("pause", client))
    while not (RUNS and (await client.read_flow_run(RUNS[0])).state.is_paused()):
        await asyncio.sleep(1)
    await aresume_flow_run(RUNS[0])
    await task


async def propose(client, *steps, force_last=False, resume=False):
    RUNS.append((await client.create_flow_run(job, parameters={"mode": "ok"})).id)
    for step in steps:
        forced = force_last and step is steps[-1]
        result = await client.set_flow_run_state(RUNS[0], step(), force=forced)
        print(
            step.__name__,
            "->",
            result.status.value,
            result.state and result.state.name,
            result.details,
        )
    if resume:
        result = await client.resume_flow_run(RUNS[0])
        print("resume ->", result.status.value, result.state and result.state.name, result.details)


async def deployed(client, name):
    """A new deployment, and a run of it."""
    deployment = await client.create_deployment(await client.create_flow(job), name=name)
    return deployment, (await client.create_flow_run_from_deployment(deployment)).id


async def deployment_deleted(client):
    deployment, run_id = await deployed(client, "doomed")
    await client.delete_deployment(deployment)
    assert not await client.read_flow_runs(flow_run_filter=FlowRunFilter(id={"any_": [run_id]}))


async def rescheduled(client):
    _, run_id = await deployed(client, "automated")
    RUNS.append(run_id)
    crashed = EventTrigger(
        expect={"prefect.flow-run.Crashed"},
        match={"prefect.resource.id": f"prefect.flow-run.{run_id}"},
    )
    again = ChangeFlowRunState(state="SCHEDULED")
    await client.create_automation(AutomationCore(name="again", trigger=crashed, actions=[again]))
    await asyncio.sleep(1)  # The server loads a new automation in the background.
    for step in (states.Pending, states.Running, states.Crashed):
        await client.set_flow_run_state(run_id, step())
    async with asyncio.timeout(60):
        while not (await client.read_flow_run(run_id)).state.is_scheduled():
            await asyncio.sleep(0.5)


async def suspended(client):
    RUNS.append((await deployed(client, "manual"))[1])
    for step in (states.Pending, states.Running, states.Suspended):
        await client.set_flow_run_state(RUNS[0], step())
    await client.read_flow_run(RUNS[0])
    await client.resume_flow_run(RUNS[0])


async def listed(client):
    for last in (states.Completed, states.Failed, states.Running):
        RUNS.append((await client.create_flow_run(job, state=last())).id)
    await client.read_flow_runs(flow_run_filter=FlowRunFilter(id={"any_": RUNS}))


async def watched(client):
    only = EventFilter(event=EventNameFilter(prefix=["prefect.flow-run."]))
    async with get_events_subscriber(filter=only) as events:
        await run("flaky", client, retries=1)
        async for event in events:
            mine = event.resource.id.endswith(str(RUNS[0]))
            print("event:", event.event, "this run" if mine else "earlier run")
            if mine and event.event.endswith(".Completed"):
                break


async def replayed(client):
    await propose(client, states.Running, states.Failed, states.Running, states.Completed)
    await asyncio.sleep(7)
    only = EventFilter(resource=EventResourceFilter(id=[f"prefect.flow-run.{RUNS[0]}"]))
    async with get_events_subscriber(filter=only) as events:
        for _ in range(5):
            print("event:", (await anext(events)).event)


S = states
SCENARIOS = {
    "events-websocket-retry": watched,
    "events-websocket-backfill": replayed,
    "flow-completed": partial(run, "ok"),
    "flow-failed": partial(run, "fail"),
    "flow-retried-completed": partial(run, "flaky", retries=1),
    "flow-paused-resumed": paused,
    "suspended-resumed": suspended,
    "set-state-aborted": lambda c: propose(c, S.Running, S.Pending),
    "set-state-after-cancelling": lambda c: propose(
        c, S.Running, S.Cancelling, S.Completed, S.Cancelled
    ),
    "set-state-leaves-terminal": lambda c: propose(
        c, S.Running, S.Completed, S.Running, S.Failed, S.Running
    ),
    "set-state-forced": lambda c: propose(c, S.Running, S.Completed, S.Crashed, force_last=True),
    "resume-not-paused": lambda c: propose(c, S.Running, resume=True),
    "filter-three-runs": listed,
    "deployment-deleted": deployment_deleted,
    "automation-reschedules-crashed-run": rescheduled,
}


async def main(name):
    async with get_client() as client:
        await SCENARIOS[name](client)
        for run_id in RUNS:
            print("stored:", (await client.read_flow_run(run_id)).state.name)
            print("history:", [s.name for s in await client.read_flow_run_states(run_id)])
        print("done")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1])) if len(sys.argv) > 1 else print("\n".join(SCENARIOS))
