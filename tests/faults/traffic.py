"""Clients of the reference engine, whose successive calls go to different proxies.

Most runs are honest, but would look like lies to an auditor that missed one call and did not
know it. The rest are lies, so that a test can tell caution from blindness.
"""

import asyncio
import itertools
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field

import aiohttp

#: The engine lies about a run only when its client asks for that.
ON_REQUEST = ["wrong_outcome=0", "stale_final=0"]


@dataclass
class Run:
    script: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    began: float = field(default_factory=time.time)
    ended: float | None = None
    error: Exception | None = None

    @property
    def lie(self):
        """The kind of anomaly that the run was asked to show, if any."""
        return self.script if self.script in ("wrong_outcome", "stale_final") else None


class Client:
    def __init__(self, session, urls, run):
        self.session, self.urls, self.run = session, urls, run

    async def call(self, method, path, body=None):
        async with self.session.request(method, next(self.urls) + path, json=body) as response:
            response.raise_for_status()
            return await response.read()

    async def start(self, path, workflow, **more):
        await self.call("POST", path, {"run_id": self.run.id, "workflow": workflow, **more})

    async def ask(self, method, action):
        await self.call(method, f"/runs/{self.run.id}{action}")

    async def executed(self):
        await self.start("/runs/execute", "order")

    async def resumed(self):
        await self.start("/runs/execute", "approval")
        await self.ask("POST", "/resume")
        await self.ask("GET", "/result")

    async def retried(self):
        await self.start("/runs/execute", "recovering")
        await asyncio.sleep(0.3)
        await self.ask("POST", "/retry")
        await self.ask("GET", "/result")

    async def streamed(self):
        await self.start("/runs", "order", delay=0.2)
        await self.ask("GET", "")
        await self.ask("GET", "/events")

    async def cancelled(self):
        await self.start("/runs", "endless")
        await self.ask("POST", "/cancel")
        await self.ask("GET", "/result")

    async def recovered(self):
        """A `stale_final`, but for the poll on another proxy that tells the client after all."""
        await self.start("/runs/execute", "order", faults=["stale_final"])
        await asyncio.sleep(0.3)
        await self.ask("GET", "")

    async def wrong_outcome(self):
        await self.start("/runs/execute", "failing", faults=["wrong_outcome"])

    async def stale_final(self):
        await self.start("/runs/execute", "order", faults=["stale_final"])


HONEST = ["executed", "resumed", "retried", "streamed", "cancelled", "recovered"]
SCRIPTS = [*HONEST, "wrong_outcome", "stale_final"]


class Traffic:
    """`urls` may be changed while it flows. With none, every call fails."""

    def __init__(self, urls, rate, scripts, headers):
        self.urls = list(urls)
        self.runs = []
        self._rate, self._scripts, self._headers = rate, scripts, headers
        self._stopped = threading.Event()
        self._turns = itertools.count()

    @property
    def failures(self):
        return [run for run in self.runs if run.error]

    def between(self, begin, end=float("inf")):
        """The runs that began and ended in this time."""
        return [run for run in self.runs if run.ended and begin <= run.began and run.ended <= end]

    def _in_turn(self):
        for turn in itertools.count(next(self._turns) // len(self._scripts)):
            if not (urls := self.urls):
                raise aiohttp.ClientConnectionError("no proxy is up")
            yield urls[turn % len(urls)]

    async def _play(self, session, script):
        run = Run(script)
        self.runs.append(run)
        try:
            await getattr(Client(session, self._in_turn(), run), script)()
            run.ended = time.time()
        except (aiohttp.ClientError, TimeoutError) as error:
            run.error = error

    async def _flow(self):
        options = {"headers": self._headers, "timeout": aiohttp.ClientTimeout(total=10)}
        async with aiohttp.ClientSession(**options) as session, asyncio.TaskGroup() as tasks:
            start = time.monotonic()
            for number, script in enumerate(itertools.cycle(self._scripts), 1):
                if self._stopped.is_set():
                    return
                tasks.create_task(self._play(session, script))
                await asyncio.sleep(start + number / self._rate - time.monotonic())


@contextmanager
def flowing(urls, rate=20, scripts=SCRIPTS, headers=None):
    """`rate` new runs a second, until the block ends and the last has finished."""
    traffic = Traffic(urls, rate, scripts, headers)
    thread = threading.Thread(target=lambda: asyncio.run(traffic._flow()))
    thread.start()
    try:
        yield traffic
    finally:
        traffic._stopped.set()
        thread.join()
