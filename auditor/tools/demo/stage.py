"""Plays stories through a proxy, and collects what was told, stored and concluded."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
import msgspec

from auditor.tools.demo.demo_client import POLL_INTERVAL, Job, connect
from auditor.tools.demo.stories import Story
from auditor.tools.engine.run_store import Record

#: How long a story may take to end as it should, in seconds.
PATIENCE = 25.0


@dataclass(frozen=True)
class Stage:
    """Where to find an engine that allows every fault, its proxy, and the proxy's admin port."""

    engine: str
    proxy: str
    admin: str


@dataclass(frozen=True)
class Ending:
    story: Story
    broken: bool
    job: Job
    #: The client was still waiting when the story ended.
    waiting: bool
    stored: Record
    verdict: str
    kinds: set[str]

    @property
    def as_it_should(self) -> bool:
        return self.kinds == self.story.kinds if self.broken else self.verdict == "consistent"


async def _verdict(http: aiohttp.ClientSession, stage: Stage, job: Job) -> tuple[str, set[str]]:
    async with http.get(f"{stage.admin}/api/runs/{job.id}") as reply:
        if reply.status == 404:
            return "pending", set()
        reply.raise_for_status()
        report = await reply.json()
    return report["verdict"], {anomaly["kind"] for anomaly in report["anomalies"]}


async def _stored(http: aiohttp.ClientSession, stage: Stage, job: Job) -> Record:
    async with http.get(f"{stage.engine}/store/runs/{job.id}", raise_for_status=True) as reply:
        return msgspec.json.decode(await reply.read(), type=Record)


async def _tell(stage: Stage, story: Story) -> list[Ending]:
    async with aiohttp.ClientSession() as http, connect(stage.proxy) as client:
        broken = Job(client, story.workflow, delay=story.delay, faults=story.faults)
        fixed = Job(client, story.workflow, delay=story.delay, faults=[])
        playing = {job: asyncio.ensure_future(story.client(job)) for job in (broken, fixed)}

        async def is_over() -> bool:
            # The fixed run is looked at last, so that it has had as long to be accused.
            caught = (await _verdict(http, stage, broken))[1] >= story.kinds
            if not (caught and playing[fixed].done()):
                return False
            return (await _verdict(http, stage, fixed))[0] in ("consistent", "anomaly")

        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    while not await is_over():
                        await asyncio.sleep(POLL_INTERVAL)
            endings = []
            for job, task in playing.items():
                if task.done():
                    task.result()
                stored = await _stored(http, stage, job)
                verdict = await _verdict(http, stage, job)
                endings.append(Ending(story, job is broken, job, not task.done(), stored, *verdict))
            return endings
        finally:
            for task in playing.values():
                task.cancel()


async def tell(stage: Stage, stories: Sequence[Story]) -> list[Ending]:
    """Play all the stories at once. Each has two endings: the broken one, then the fixed one."""
    told = await asyncio.gather(*(_tell(stage, story) for story in stories))
    return [ending for endings in told for ending in endings]
