"""The conformance stage on a virtual clock: the real profile, recorder, reader and checker.

`Run` has the interface of the live stage's, so that one script serves both. Times are in settle
windows, and a window is a second.
"""

import asyncio
import json
from collections import Counter
from itertools import count
from urllib.parse import quote

import msgspec

from auditor.judge import describe, judge, ordered, origin
from auditor.ledger.base import Identity
from auditor.live.checker import Checker
from auditor.live.ledger_writer import LedgerWriter
from auditor.live.recorder import Recorder
from auditor.live.reporter import Reporter
from auditor.live.store_reader import StoreReader
from auditor.model.facts import FORMAT, dialect
from auditor.model.rules import Limits
from auditor.model.source import Fetched
from auditor.profile import Extractor, load_profile
from auditor.signals.metrics import Metrics
from tests.conformance import stage
from tests.judge import virtual

LIMITS = Limits(settle=1.0, command_deadline=3.0, horizon=6.0, sees="all")
PROFILE = load_profile("reference")
HOP = 0.001


class Proxy:
    """All of one auditor but its sockets."""

    def __init__(self, world, tables, *, limits, offset=0.0, delay=lambda: 0, max_reads=1000):
        profile, name = world.profile, f"proxy-{len(world.proxies)}@store"
        self.tables, self.limits = tables, limits
        self.clock, self.metrics = virtual.SkewedClock(offset), Metrics({})
        shared = {"clock": self.clock, "metrics": self.metrics}
        identity = Identity(
            replica=name,
            format=FORMAT,
            profile=profile.name,
            digest=profile.digest,
            profile_text="",
            limits=limits,
        )
        ledger = virtual.MemoryLedger(tables, delay)
        reader = self.reader = StoreReader(
            world, profile, rate=max_reads, own_credentials=True, limits=limits, **shared
        )
        stamp = origin(dialect(profile.digest), limits, name)
        self.recorder = Recorder(stamp, reader, limits, self.metrics)
        writer = LedgerWriter(ledger, identity, self.recorder, reader, **shared)
        parts = ledger, identity, profile.traits, writer, reader, Reporter(self.metrics)
        checker = Checker(*parts, read_timeout=1, **shared)
        self.extractor = Extractor(profile, self.recorder, b"key", reader.quotas)
        self.tasks = [asyncio.create_task(work()) for work in (writer.run, checker.run)]


class World:
    """The engine's store, and the proxies in front of it."""

    window, local, most_at_once = 1.0, False, 64

    def __init__(self, profile=PROFILE):
        self.profile, self.proxies, self.tables = profile, [], virtual.Tables()
        self.records, self.unreadable, self.reads = {}, set(), Counter()
        #: Whether a router answers every path with 404, and whether the proxies are shedding.
        self.redeploying = self.blind = False
        self.ids = (f"run-{number}" for number in count())
        self.now = asyncio.get_running_loop().time

    def add_proxy(self, tables=None, limits=LIMITS, **options):
        self.proxies.append(Proxy(self, tables or self.tables, limits=limits, **options))
        return self.proxies[-1]

    async def warm_up(self):
        for proxy in self.proxies:
            await Run(self, [proxy]).another_run_completes()
        await asyncio.sleep(0.5)

    async def fetch(self, key, borrowed):
        self.reads[key[0]] += 1
        await asyncio.sleep(HOP / 4)
        if key[0] in self.unreadable:
            return Fetched("unreadable", reason="http_error")
        record = None if self.redeploying else self.records.get(key[0])
        return Fetched("found", record) if record else Fetched("absent")

    def record_gap(self, begin, end):
        for proxy in self.proxies:
            proxy.recorder.record_gap(begin, end, "shed")

    def assert_sound(self):
        for proxy in self.proxies:
            assert not any(task.done() and task.result() for task in proxy.tasks)
            assert not proxy.metrics.dropped.counts["internal_error"]


def played(script, windows=9, *, profile=PROFILE, **options):
    """The run, some time after its script has ended behind one proxy."""

    async def main():
        world = World(profile)
        world.add_proxy(**options)
        await world.warm_up()
        run = Run(world, world.proxies)
        await script(run)
        await run.wait(windows)
        world.assert_sound()
        run.ended = world.now()
        return run

    return virtual.play(main())


class Run(stage.Run):
    def __init__(self, world, proxies):
        super().__init__(world, proxies)
        self.id, self.began, self.ended = next(world.ids), world.now(), None

    @property
    def row(self):
        return self.stage.tables.rows.get((self.id, "")) or virtual.Row()

    @property
    def report(self):
        names = "verdict", "reason", "anomalies", "suspects"
        return msgspec.to_builtins({name: getattr(self.row, name) for name in names})

    @property
    def kinds(self):
        return [anomaly.kind for anomaly in self.row.anomalies]

    def in_hindsight(self, facts):
        world, now = self.stage, self.ended or self.stage.now()
        limits = world.proxies[0].limits
        return judge(facts, world.tables.gaps, world.profile.traits, limits, now, now)

    def story(self, row=None):
        row = row or self.row
        found = [(a.kind, [round(fact.end, 3) for fact in a.evidence]) for a in row.anomalies]
        facts = (f"{f.begin:.3f}-{f.end:.3f} {describe(f)} [{f.route}]" for f in ordered(row.facts))
        return "\n".join([f"{self.id}: {row.verdict} {row.reason} {found}", *facts])

    async def _begin(self, method, path, extra=None):
        await asyncio.sleep(HOP)
        headers = {name.lower(): value for name, value in self.headers.items()} | (extra or {})
        exchange = Exchange(self.stage, next(self._proxies))
        exchange.begin(method, path.format(id=quote(self.id, safe="")), headers)
        await asyncio.sleep(HOP)
        return exchange

    async def call(self, method, path, reply, *, code=200, compressed=False, meanwhile=None):
        """`reply` may be a function, which is asked once the engine answers."""
        exchange = await self._begin(method, path)
        if meanwhile:
            await meanwhile()
        exchange.reply(code, reply() if callable(reply) else reply)

    async def sse(self):
        exchange = await self._begin("GET", "/runs/{id}/events")
        exchange.tell("response", 200, {"content-type": "text/event-stream"})
        return Stream(self, exchange)

    async def websocket(self, *, compressed=False):
        upgrade = {"upgrade": "websocket"}
        exchange = await self._begin("GET", "/stream", upgrade)
        exchange.tell("response", 101, upgrade)
        exchange.tell("sent", json.dumps({"subscribe": self.id}).encode())
        return Stream(self, exchange)


class Exchange:
    """What a tap would tell the profile. With no proxy, the call goes around the auditor."""

    def __init__(self, world, proxy):
        self._world, self._proxy, self._call = world, proxy, None

    def begin(self, method, target, headers):
        if self._proxy and not self._world.blind:
            self._call = self._proxy.extractor.begin(method, target, self._proxy.clock.now())
            self._call.request(headers, b"{}")

    def tell(self, event, *arguments):
        if self._call and self._world.blind:
            call, self._call = self._call, None
            call.end("lost", self._proxy.clock.now(), "shed")
        return self._call and getattr(self._call, event)(*arguments, self._proxy.clock.now())

    def reply(self, code, body):
        media = "text/plain" if isinstance(body, str) else "application/json"
        if self.tell("response", code, {"content-type": media}) != "skip":
            self.tell("body", json.dumps(body).encode())
        self.tell("end", "server")

    def hold(self, until):
        if self._call:
            self._call.held(until)


class Stream(stage.Stream):
    def __init__(self, run, exchange):
        self.run, self.exchange = run, exchange

    def frame(self, type, **fields):
        frame = json.dumps({"run_id": self.run.id, "type": type, **fields})
        self.exchange.tell("frame", frame.encode(), "")

    async def send(self, type, **fields):
        await asyncio.sleep(HOP)
        self.frame(type, **fields)

    async def client_leaves(self):
        await self.ends("client")

    async def server_closes(self):
        await self.ends("server")
        await self.run.wait(0.05)

    async def ends(self, how):
        await asyncio.sleep(HOP)
        self.exchange.tell("end", how)
