"""Honest engines in a hostile world, which does all that its profile has not ruled out.

It keeps to what the docs ask of a set-up, and to the one assumption: nothing unseen happens just
after a claim, and a status lasts long enough to be read.
"""

import asyncio
import json
import random
from contextlib import suppress
from functools import cache, partial
from itertools import count

from msgspec.structs import replace

from auditor.model.statuses import FAILURE, FINISHED
from auditor.profile import parse_profile
from tests.judge import virtual
from tests.judge.world import LIMITS, Run, World

DEADLINE = 6.0
ENDINGS = ("completed", "failed", "cancelled", "timed_out")
#: How long a run stays as it is after a claim, and after a change.
AFTER_CLAIM, AFTER_CHANGE = 0.12, 0.55


@cache
def profile_with(attempt, final, moves_on, cancellable, deletes_on):
    store = {"none": {"attempt": None, "first_attempt": None}, "time": {"first_attempt": None}}
    traits = {"final": final, "moves_on": moves_on, "cancellable": cancellable}
    spec = {"extends": "reference", "store": store.get(attempt, {}), "deletes_on": deletes_on}
    return parse_profile(json.dumps(spec | traits), "hostile")


class Hostile(World):
    def __init__(self, seed, benign=False):
        """A `benign` world has one proxy that sees all, and a profile that rules out all it can."""
        rng = self.rng = random.Random(seed)
        self.histories, self._written = [], 0.0
        if benign:
            super().__init__()
            self.attempts, self.lag, self.view, self.faults = "counter", 0, "all", False
            self.paths = [self.add_proxy(limits=replace(LIMITS, command_deadline=DEADLINE))]
            return
        self.attempts = rng.choice(["none", "counter", "counter", "time"])
        final = rng.choice([(), ("completed",), ("completed", "cancelled"), ENDINGS, ENDINGS])
        sometimes = [
            (status,) if rng.random() < 0.2 else () for status in ("failed", "failed", "completed")
        ]
        super().__init__(profile_with(self.attempts, final, *sometimes))
        self.lag = rng.choice([0, 0, 0.05, 0.5, 0.9, 1.6, 3.5])
        self.view = rng.choice(["all", "all", "auto", "rollout", "split", "part"])
        sees = self.view if self.view in ("all", "part") else "auto"
        limits = replace(LIMITS, command_deadline=DEADLINE, horizon=2 * DEADLINE, sees=sees)
        replicas = 2 if self.view == "split" else rng.choice([1, 1, 3])
        for _ in range(replicas):
            self.add_proxy(
                virtual.Tables() if self.view == "split" else None,
                limits,
                offset=rng.uniform(-0.5, 0.5) * limits.skew * (replicas > 1),
                delay=lambda: rng.choice([0] * 30 + [0.03, 0.4]) * (replicas > 1),
                max_reads=rng.choice([1000, 1000, 1000, 40]),
            )
        self.paths = self.proxies + [None] * (self.view in ("rollout", "part"))
        self.faults = rng.random() < 0.4

    def __str__(self):
        return f"{self.attempts} attempts, {self.profile.traits}, lag {self.lag}, view {self.view}"

    def write(self, run_id, record):
        """The store applies each write in order, and late."""
        self._written = max(self._written + 1e-5, self.now() + self.lag)
        asyncio.get_running_loop().call_at(self._written, self.records.__setitem__, run_id, record)

    async def live(self, histories):
        background = [asyncio.create_task(work()) for work in (self._neighbours, self._outages)]
        await asyncio.sleep(DEADLINE)
        self.histories = [History(self) for _ in range(histories)]
        await asyncio.gather(*(history.live() for history in self.histories))
        await asyncio.sleep(2.5 * DEADLINE)
        assert not any(task.done() and task.result() for task in background)
        self.assert_sound()

    async def _neighbours(self):
        """Ordinary runs, by which the auditor may learn that the store trails or it sees a part."""
        for _ in count():
            neighbour = History(self, stranger=False)
            await neighbour.start()
            await neighbour.become("completed")
            await neighbour.poll()
            await asyncio.sleep(0.5)

    async def _outages(self):
        await asyncio.sleep(DEADLINE)
        while self.faults:
            await asyncio.sleep(self.rng.uniform(0, 8))
            fault, length = (
                self.rng.choice(["redeploying", "blind"]),
                self.rng.choice([0.1, 0.6, 8]),
            )
            if fault == "blind":
                self.record_gap(self.now() - 0.1, self.now() + length + 0.1)
            setattr(self, fault, True)
            await asyncio.sleep(length)
            setattr(self, fault, False)


class History:
    """One id: the truth about its runs, and what clients and operators do to them."""

    def __init__(self, world, stranger=None):
        self.world, self.rng, self.traits = world, world.rng, world.profile.traits
        self.run = Run(world, [None])
        self.run._proxies = (self.rng.choice(world.paths) for _ in count())
        #: A tenant whose runs the store's credential is not shown.
        self.stranger = self.rng.random() < 0.03 if stranger is None else stranger
        if self.stranger:
            self.run.headers = {"Authorization": "Bearer second-tenant-secret"}
        self.status, self.attempt, self.began, self.steady_until = None, 0, 0.0, 0.0
        self.past, self.streams, self.log = [], [], []

    async def live(self):
        await self.run.wait(self.rng.uniform(0, 4))
        await self.rng.choice([self.start, self.execute, self.made_unseen])()
        clients = [self.poll, self.poll, self.slow_poll, self.listed, self.result, self.attach]
        clients += [self.attach, self.drop_stream, self.slow_reader, self.wrong_resume]
        commands = [self.reopen] * 2 + [self.cancel, self.queued_cancel, self.suspend, self.reuse]
        unseen = [self.proceed] * 4 + [self.operator] * 3 + [self.expire, self.break_store]
        for _ in range(self.rng.randint(2, 12)):
            await self.rng.choice(clients + commands + unseen)()
            await self.run.wait(self.rng.choice([0, 0, 0.02, 0.2, 0.7, 1.3, 2.5]))
        self.run.mend_store()

    async def start_afresh(self):
        """The run in a new attempt, long active and with nothing owed to anyone."""
        while self.streams:
            await self.streams.pop().ends("client")
        await self.start()
        await self.run.wait(DEADLINE + 2)
        await self.poll()
        await self.run.wait(2)
        self.run.store = partial(self.run.store, attempt=self.attempt)
        return self.run

    # The engine

    async def become(self, status, *, again=False, at_once=False):
        if not at_once:
            await asyncio.sleep(max(0.0, self.steady_until - self.world.now()))
        self.status, self.attempt = status, self.attempt + (again or not self.attempt)
        self.steady_until = self.world.now() + AFTER_CHANGE
        self.past.append((self.world.now(), status))
        self.log.append(f"{self.world.now():.3f} {status} #{self.attempt}")
        self.began = self.world.now() if again or not self.began else self.began
        attempt = self.attempt if self.world.attempts == "counter" else self.began
        error = {"type": f"Error{self.attempt}"} if status == "failed" else None
        self.error = error
        record = {"run_id": self.run.id, "status": status, "attempt": attempt, "error": error}
        if not self.stranger:
            self.world.write(self.run.id, status and record)
        for stream in self.streams:
            self.tell(stream, status)
        if not status or (status in FINISHED and self.rng.random() < 0.7):
            while self.streams:
                self.streams.pop().exchange.tell("end", "server" if status else "break")

    def says(self, status=None):
        self.steady_until = max(self.steady_until, self.world.now() + AFTER_CLAIM)
        return self.run.says(status or self.status, error=None if status else self.error)

    def tell(self, stream, status):
        self.says()
        if status:
            kind = {"running": "progress", "suspended": "awaiting_input"}.get(status, "finished")
            stream.frame(kind, status=status)

    async def proceed(self):
        if self.status == "suspended":
            await self.become(self.rng.choice(["running", "running", "timed_out", "completed"]))
        elif self.status == "running":
            await self.become(self.rng.choice(["suspended", "failed"] * 2 + ["completed"]))
            if self.status == "failed" and self.rng.random() < 0.3:
                by_itself = "failed" in self.traits.moves_on and self.rng.random() < 0.5
                await self.become("running", again=not by_itself, at_once=self.rng.random() < 0.5)
            elif self.status in self.traits.deletes_on:
                await self.become(None, at_once=True)

    async def operator(self):
        """A command line that writes to the database."""
        if self.status in FINISHED:
            settable = self.status not in self.traits.final - self.traits.cancellable
            if settable and self.rng.random() < 0.5:
                await self.become(self.rng.choice([*ENDINGS, "running"]))
            else:
                await self.become("running", again=True)
        elif self.status:
            await self.become(self.rng.choice([*ENDINGS, "running", "suspended"]))

    async def expire(self):
        if self.status and self.rng.random() < 0.5:
            await self.become(None)

    async def made_unseen(self):
        await self.become("running", again=True)

    async def break_store(self):
        if self.world.faults:
            self.rng.choice([self.run.break_store, self.run.mend_store])()

    # Clients

    async def ask(self, method, path, reply, *, code=200, meanwhile=None):
        if self.world.redeploying:
            await self.run.call(method, path, "404 page not found", code=404)
            return False
        await self.run.call(method, path, reply, code=code, meanwhile=meanwhile)
        return True

    async def start(self):
        await self.ask("POST", "/runs", self.says, code=202, meanwhile=self.made_unseen)

    async def execute(self):
        async def runs():
            await self.made_unseen()
            await self.run.wait(self.rng.choice([0, 0.5, 2]))
            if self.rng.random() < 0.8:
                await self.become(self.rng.choice(["suspended", "failed", "completed"]))

        if await self.ask("POST", "/runs/execute", self.says, meanwhile=runs):
            await self.keep_asking()

    async def keep_asking(self):
        """A client whose wait ended with no ending polls for it, as slowly as is allowed."""
        period = self.rng.choice([0.3, 2, DEADLINE - 0.5])
        for _ in range(2):
            if self.status != "running":
                return
            await self.proceed()
            await self.run.wait(max(0.0, period - AFTER_CHANGE))
            while self.world.redeploying:
                await self.poll()
                await self.run.wait(1)
            await self.poll()

    async def reuse(self):
        if self.status is None or self.status in FINISHED:
            while self.streams:
                await self.streams.pop().ends("client")
            await self.rng.choice([self.start, self.execute, self.made_unseen])()

    async def poll(self, path="/runs/{id}"):
        if self.status:
            await self.ask("GET", path, self.says)
        elif self.attempt:
            self.steady_until = max(self.steady_until, self.world.now() + AFTER_CLAIM)
            await self.ask("GET", path, {"error": "not found"}, code=404)

    async def result(self):
        if self.status != "running":
            self.run.headers["traceparent"] = f"00-{'1' * 32}-{'2' * 16}-01"
            # Asking again for a failure that nothing has retried would be the client's own fault.
            if self.status not in FAILURE or self.past[-1] != getattr(self, "read", None):
                self.read = self.past[-1] if self.past else None
                await self.poll("/runs/{id}/result")
            del self.run.headers["traceparent"]

    async def slow_poll(self):
        async def meanwhile():
            await self.rng.choice([self.proceed, self.operator, self.reopen])()
            await self.run.wait(self.rng.uniform(0.2, 2))

        if self.status:
            await self.ask("GET", "/runs/{id}", self.says(), meanwhile=meanwhile)

    async def listed(self):
        behind = self.world.now() - self.rng.uniform(0, 0.9)
        with suppress(IndexError):
            if status := [status for at, status in self.past if at <= behind][-1]:
                await self.ask("GET", "/runs", {"runs": [self.says(status)]})

    async def attach(self):
        if not self.status or self.world.redeploying:
            return
        stream = await self.rng.choice([self.run.sse, self.run.websocket])()
        past = [status for _, status in self.past]
        replayed = past[:-1] if self.rng.random() < 0.3 and None not in past else []
        for status in replayed:
            self.tell(stream, status)
            if self.rng.random() < 0.1:
                await stream.ends("client")
                return
        self.tell(stream, self.status)
        self.streams.append(stream)

    async def drop_stream(self):
        if self.streams:
            how = self.rng.choice(["client", "break", "server"])
            await self.streams.pop(self.rng.randrange(len(self.streams))).ends(how)
            if how == "server":
                await self.keep_asking()

    async def slow_reader(self):
        """Frames wait behind what the client has not read, while the run goes on."""
        if self.streams:
            stream, told = self.streams.pop(), len(self.past)
            until = self.world.now() + 8
            stream.exchange.hold(until)
            for _ in range(2):
                await self.rng.choice([self.proceed, self.operator])()
                await self.run.wait(self.rng.uniform(0, 2))
            for _, status in self.past[told:]:
                self.tell(stream, status)
                await self.run.wait(self.rng.choice([0, 0, 1.2]) * (self.world.now() < until - 2))
            await stream.ends("client")

    async def command(self, verb, status, *, takes=0.0):
        async def effect():
            await self.become(status, again=verb == "retry")
            await self.run.wait(takes)

        reply = self.rng.choice([lambda: self.says(status), {"run_id": self.run.id}])
        await self.ask("POST", "/runs/{id}/" + verb, reply, code=202, meanwhile=effect)

    async def reopen(self):
        if self.status == "suspended" or self.status in FAILURE:
            verb = "resume" if self.status == "suspended" else "retry"
            await self.command(verb, "running", takes=self.rng.choice([0, 0, 1.5]))

    async def cancel(self):
        if self.status and self.status not in FINISHED - self.traits.cancellable:
            await self.command("cancel", "cancelled")

    async def queued_cancel(self):
        """Accepted at once and obeyed within the deadline, unless the run finishes first."""
        going = self.status in ("running", "suspended")
        if going and await self.ask("POST", "/runs/{id}/cancel", {"run_id": self.run.id}, code=202):
            await self.run.wait(self.rng.uniform(0.15, 1))
            await self.rng.choice([self.poll, self.listed])()
            await self.become(self.rng.choice(["cancelled"] * 3 + ["completed"]))

    async def suspend(self):
        if self.status == "running":
            await self.command("suspend", "suspended")

    async def wrong_resume(self):
        if self.status not in (None, "suspended"):
            self.says()
            await self.ask("POST", "/runs/{id}/resume", {"error": "not suspended"}, code=409)


def lived(seed, histories):
    async def main():
        world = Hostile(seed)
        await world.live(histories)
        return world

    return virtual.play(main())


def accusations(world):
    """The story of each run that was accused."""
    known = {history.run.id: history for history in world.histories}
    for tables in {id(proxy.tables): proxy.tables for proxy in world.proxies}.values():
        for (run_id, _), row in tables.rows.items():
            if row.anomalies:
                history = known.get(run_id)
                story = history.run.story(row) if history else run_id
                yield f"{world}\n{story}\ntruth: {history and history.log}"
