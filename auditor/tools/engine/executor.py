"""Starts runs, drives their steps, obeys commands, and publishes each change."""

import asyncio
import uuid
from collections import OrderedDict
from collections.abc import Sequence
from typing import Self

from auditor.model.statuses import ACTIVE, AT_REST, FAILURE, FINISHED, Status
from auditor.tools.engine.faults import Fault
from auditor.tools.engine.run import EngineRun
from auditor.tools.engine.run_store import Error, Record, RunStore, Step, Unavailable
from auditor.tools.engine.workflows import (
    WORKFLOWS,
    Action,
    Attempt,
    NeedsInput,
    NothingToDo,
    StepFailed,
)

MAX_ATTEMPTS = 4
#: The most runs that one feed may follow, and the most changes that may wait in it.
MAX_FEED = 100_000


class Conflict(Exception):
    """The request does not fit the state of the run."""


class RunFeed:
    """The changes of the runs that one listener follows, each as the record was at that moment."""

    def __init__(self, executor: "Executor", tenant: str) -> None:
        self._executor = executor
        self._tenant = tenant
        self._following: set[str] = set()
        self._changes: asyncio.Queue[tuple[EngineRun, Record] | None] = asyncio.Queue()

    def __enter__(self) -> Self:
        self._executor.feeds.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.feeds.remove(self)
        followers = self._executor.followers
        for run_id in self._following:
            followers[run_id].remove(self)
            if not followers[run_id]:
                del followers[run_id]

    def follow(self, run_id: str) -> None:
        """The run need not exist yet. If it does, its present state comes first."""
        if len(self._following) >= MAX_FEED:
            self.end()
            return
        self._following.add(run_id)
        self._executor.followers.setdefault(run_id, set()).add(self)
        if run := self._executor.runs.get(run_id):
            self.offer(run, run.record())

    def offer(self, run: EngineRun, record: Record) -> None:
        waiting = self._changes.qsize()
        if run.tenant == self._tenant and waiting <= MAX_FEED:
            self._changes.put_nowait((run, record) if waiting < MAX_FEED else None)

    def end(self) -> None:
        self._changes.put_nowait(None)

    async def next(self) -> tuple[EngineRun, Record]:
        change = await self._changes.get()
        if change is None:
            raise Unavailable("the engine is stopping, or this listener is past its limit")
        return change

    async def until(self, statuses: frozenset[Status]) -> Record:
        while True:
            _, record = await self.next()
            if record.status in statuses:
                return record


class Executor:
    """Holds at most `capacity` runs, and forgets those that have rested longest."""

    def __init__(self, store: RunStore, capacity: int) -> None:
        self.store = store
        self.runs: dict[str, EngineRun] = {}
        self.feeds: set[RunFeed] = set()
        self.followers: dict[str, set[RunFeed]] = {}
        self._capacity = capacity
        self._resting: OrderedDict[str, EngineRun] = OrderedDict()
        #: The highest attempt of any forgotten run. Keeping one for each id would have no bound.
        self._forgotten = 0

    def start(
        self,
        tenant: str,
        workflow: str,
        delay: float,
        run_id: str | None = None,
        faults: Sequence[Fault] = (),
        earlier: Record | None = None,
    ) -> EngineRun:
        """`earlier` is what a shared store still holds under this id."""
        if run_id in self.runs:
            raise Conflict("a run with this id exists")
        if len(self.runs) >= self._capacity:
            self._forget_one()
        steps = [Step(name, "pending", 0) for name in WORKFLOWS[workflow]]
        run = EngineRun(run_id or uuid.uuid4().hex, tenant, workflow, delay, steps, faults)
        if run_id:
            run.first_attempt += max(self._forgotten, (earlier.attempt or 1) if earlier else 0)
        self.runs[run.id] = run
        self._launch(run, "pending")
        return run

    def resume(self, run: EngineRun) -> None:
        _require(run, frozenset({"suspended"}))
        run.answered = run.answered or bool(run.needs)
        run.needs = ()
        self._launch(run, "running")

    def retry(self, run: EngineRun) -> None:
        _require(run, FAILURE)
        run.retries += 1
        run.child = None
        self._launch(run, "running")

    def cancel(self, run: EngineRun) -> None:
        _require(run, ACTIVE | {"suspended"})
        self._interrupt(run, "cancelled")

    def suspend(self, run: EngineRun) -> None:
        _require(run, ACTIVE)
        self._interrupt(run, "suspended")

    def read(self, run: EngineRun) -> Record:
        """The stored record."""
        record = self.store.load(run.tenant, run.id)
        # Waiting for a read, and not for a time, makes this a rewrite under any settle window.
        rewritable = run.ending_told and run.status in FINISHED - {"timed_out"}
        if rewritable and run.commits("outcome_rewritten"):
            # No stream hears of it: a second ending there would be another kind of lie.
            run.status = "timed_out"
            self.store.save(run.tenant, run.record())
        return record

    async def stop(self, grace: float) -> None:
        """Give active runs some time to come to rest, then end them and every feed."""
        if tasks := [run.task for run in self.runs.values() if run.task]:
            await asyncio.wait(tasks, timeout=grace)
        for task in tasks:
            task.cancel()
        for feed in self.feeds:
            feed.end()

    def _forget_one(self) -> None:
        if not self._resting:
            raise Unavailable(f"all {self._capacity} runs are active")
        _, run = self._resting.popitem(last=False)
        del self.runs[run.id]
        self._forgotten = max(self._forgotten, run.attempt)
        self.store.delete(run.tenant, run.id)

    def _launch(self, run: EngineRun, status: Status) -> None:
        self._resting.pop(run.id, None)
        self._change(run, status)
        run.task = asyncio.create_task(self._drive(run))

    def _interrupt(self, run: EngineRun, status: Status) -> None:
        if run.task:
            if run.commits("ignored_command"):
                return
            run.task.cancel()
        for index, step in enumerate(run.steps):
            if step.status == "running":
                run.update_step(index, status="pending")
        self._change(run, status)

    def _change(
        self, run: EngineRun, status: Status, error: Error | None = None, *, persist: bool = True
    ) -> None:
        """The store is written before anyone is told."""
        run.status, run.error = status, error
        if status in AT_REST:
            run.task = None
            self._resting[run.id] = run
        record = run.record()
        if persist:
            self.store.save(run.tenant, record)
        for feed in self.followers.get(run.id, ()):
            feed.offer(run, record)

    async def _drive(self, run: EngineRun) -> None:
        try:
            for index, action in enumerate(WORKFLOWS[run.workflow].values()):
                if run.steps[index].status != "completed":
                    await self._run_step(run, index, action)
        except NeedsInput as halt:
            run.needs = halt.args
            run.update_step(index, status="pending")
            self._change(run, "suspended")
        except NothingToDo:
            run.update_step(index, status="completed")
            for later in range(index + 1, len(run.steps)):
                run.update_step(later, status="skipped")
            self._finish(run, "completed_early")
        except StepFailed as failure:
            self._finish(run, "failed", failure.error)
        else:
            mislabelled = run.commits("step_contradiction")
            self._finish(run, "completed_early" if mislabelled else "completed")

    def _finish(self, run: EngineRun, status: Status, error: Error | None = None) -> None:
        self._change(run, status, error, persist=not run.commits("not_persisted"))

    async def _run_step(self, run: EngineRun, index: int, action: Action) -> None:
        for number in range(1, MAX_ATTEMPTS + 1):
            run.update_step(index, status="running", attempts=number, error=None)
            self._change(run, "running")
            await asyncio.sleep(run.delay)
            try:
                await action(Attempt(run, index, number, self._run_child))
            except StepFailed as failure:
                run.update_step(index, status="failed", error=failure.error)
                if not failure.transient or number == MAX_ATTEMPTS:
                    raise
            else:
                run.update_step(index, status="completed")
                return

    async def _run_child(self, parent: EngineRun, workflow: str) -> Record:
        """A later attempt reads the same child again."""
        try:
            if not parent.child or parent.child.id not in self.runs:
                parent.child = self.start(parent.tenant, workflow, parent.delay)
            with RunFeed(self, parent.tenant) as feed:
                feed.follow(parent.child.id)
                return await feed.until(FINISHED)
        except Unavailable as error:
            raise StepFailed("UnavailableError", str(error)) from None


def _require(run: EngineRun, statuses: frozenset[Status]) -> None:
    if run.status not in statuses:
        raise Conflict(f"the run is not {' or '.join(sorted(statuses))}")
