"""Random honest histories, and the lies that can be told at the end of one."""

import uuid

from auditor.model.statuses import FAILURE, FINISHED


class Honest:
    """An engine that tells the truth, with a store that trails it by less than a window."""

    def __init__(self, run, rng, *, faults):
        self.run, self.rng, self.faults = run, rng, faults
        self.status, self.streams, self.history = "running", [], []
        self.stored_by, self.expired = 0.0, False
        self.most_lag = rng.choice([0, 0.05, 0.9])

    async def live(self, steps):
        self.run.store("running")
        await self.run.start()
        actions = [self.proceed] * 3 + [self.reopen] * 3 + [self.poll] * 2
        actions += [self.slow_poll, self.listed, self.result, self.cancel, self.suspend]
        actions += [self.attach, self.attach, self.drop_stream, self.wrong_resume, self.refresh]
        actions += [self.queued_cancel, self.expire, self.times_out]
        if self.faults:
            actions += [self.toggle_sight, self.toggle_store] * 2
        for _ in range(steps):
            await (self.not_found if self.expired else self.rng.choice(actions))()
            await self.run.wait(self.rng.choice([0, 0, 0.02, 0.2, 0.7, 1.3, 2.5]))

    async def become(self, status):
        self.status = status
        self.history.append(status)
        lag = self.rng.uniform(0, self.most_lag)
        self.stored_by = max(self.stored_by, self.run.now + lag)
        self.run.later(self.stored_by - self.run.now, lambda: self.run.store(status))
        self.stored_by += 1e-6
        for stream in self.streams:
            await self.tell(stream, status)
        if status in FINISHED and self.rng.random() < 0.7:
            while self.streams:
                await self.streams.pop().ends("server")

    async def tell(self, stream, status):
        if status == "running":
            await stream.send("progress")
        elif status == "suspended":
            await stream.halts()
        else:
            await stream.finishes(status)

    async def proceed(self):
        if self.status == "running":
            await self.become(self.rng.choice(["suspended"] * 2 + ["failed"] * 2 + ["completed"]))

    async def reopen(self):
        if self.status == "suspended" or self.status in FAILURE:
            verb = "resume" if self.status == "suspended" else "retry"
            await self.command(verb, "running", takes=self.rng.choice([0, 0, 1.5]))

    async def cancel(self):
        if self.status not in FINISHED:
            await self.command("cancel", "cancelled")

    async def queued_cancel(self):
        """Accepted at once and obeyed within the deadline, unless the run finishes first."""
        if self.status not in FINISHED:
            await self.run.command("cancel", self.rng.choice([None, self.status]))
            for _ in range(self.rng.randint(1, 2)):
                await self.run.wait(self.rng.uniform(0, 0.9))
                await self.rng.choice([self.poll, self.listed, self.proceed])()
            if self.status not in FINISHED:
                await self.become("cancelled")

    async def times_out(self):
        """A halt that nobody answers ends with no command."""
        if self.status == "suspended":
            await self.run.wait(self.rng.uniform(1.2, 2))
            await self.become("timed_out")

    async def expire(self):
        """Retention, of a record that the auditor has had time to see."""
        if self.status in FINISHED and not self.faults:
            await self.run.wait(max(0, self.stored_by - self.run.now) + self.rng.uniform(3.5, 5))
            self.expired = True
            self.run.delete()

    async def not_found(self):
        await self.run.call("GET", "/runs/{id}", {"error": "not found"}, code=404)

    async def suspend(self):
        if self.status == "running":
            await self.command("suspend", "suspended")

    async def command(self, verb, status, takes=0):
        async def effect():
            await self.become(status)
            await self.run.wait(takes)

        reply = self.run.says(status) if self.rng.random() < 0.5 else {"run_id": self.run.id}
        await self.run.call("POST", "/runs/{id}/" + verb, reply, code=202, meanwhile=effect)

    async def wrong_resume(self):
        if self.status != "suspended":
            await self.run.call("POST", "/runs/{id}/resume", {"error": "no"}, code=409)

    async def poll(self):
        await self.run.poll(self.status)

    async def slow_poll(self):
        async def meanwhile():
            await self.rng.choice([self.proceed, self.reopen, self.cancel])()
            await self.run.wait(self.rng.uniform(0, 3))

        await self.run.call("GET", "/runs/{id}", self.run.says(self.status), meanwhile=meanwhile)

    async def listed(self):
        self.run.advance(0)
        await self.run.listed(self.run.record["status"])

    async def result(self):
        if self.status != "running":
            await self.run.result(self.status)

    async def attach(self):
        stream = await self.rng.choice([self.run.sse, self.run.websocket])()
        replayed = self.history[:-1] if self.rng.random() < 0.3 and not self.faults else []
        for status in [*replayed, self.status]:
            await self.tell(stream, status)
        self.streams.append(stream)

    async def drop_stream(self):
        if self.streams:
            how = self.rng.choice(["client", "break", "server"])
            await self.streams.pop(self.rng.randrange(len(self.streams))).ends(how)
            if how == "server":
                await self.run.wait(self.rng.uniform(0, 0.5))
                await self.attach()

    async def refresh(self):
        self.run.headers = {"Authorization": f"Bearer {self.rng.random()}"}

    async def toggle_sight(self):
        (self.run.lose_sight if self.run.observed else self.run.regain_sight)()

    async def toggle_store(self):
        self.run.readable = not self.run.readable

    async def start_afresh(self):
        """Leave the run active with nothing owed to anyone. False if it cannot be reopened."""
        if self.expired:
            return False
        while self.streams:
            await self.streams.pop().ends("client")
        await self.reopen()
        await self.run.wait(4.5)
        return self.status == "running"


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
    run.store("failed")
    stream = await run.sse()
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
    """An engine with no rules at all: store, replies and frames each say what they like."""
    statuses = ["running", "running", "suspended", "failed", "completed", "cancelled"]
    engine = Honest(run, rng, faults=False)
    run.store(engine.status)
    stream = await run.sse()
    for _ in range(rng.randint(2, 9)):
        status = rng.choice([engine.status, rng.choice(statuses)])
        match rng.randrange(10):
            case 0 | 1 | 2:
                engine.status = rng.choice(statuses)
                run.store(engine.status)
            case 3 | 4:
                await rng.choice([run.poll, run.result, run.listed])(status)
            case 5 | 6 if stream:
                await engine.tell(stream, status)
            case 7 if stream:
                stream = await stream.ends(rng.choice(["server", "client"]))
            case 8:
                await run.command(rng.choice(["resume", "retry", "cancel", "suspend"]))
            case 9:
                rng.choice([run.delete, run.break_store, run.mend_store])()
            case _:
                await engine.not_found()
        await run.wait(rng.choice([0, 0, 0.3, 1.5, 2.6]))
