"""The conformance stage on a virtual clock: the real profile and judge, and no sockets.

`Run` has the interface of the live stage's, so that one script serves both. Times are in settle
windows, and a window is a second.
"""

import json
import runpy
import sys
from pathlib import Path
from unittest import mock
from urllib.parse import quote

from auditor.judge import judge
from auditor.model.facts import Gap
from auditor.model.rules import Limits
from auditor.profile import Extractor, Interpreter, load_profile
from auditor.store.base import Fetched
from tests.conformance import stage

LIMITS = Limits(settle=1.0, command_deadline=3.0, horizon=6.0)
PROFILE = load_profile("reference")
HOP = 0.001
_JSON = {"content-type": "application/json"}


def scenarios():
    with mock.patch.dict(sys.modules, stage=stage):
        for name in ("scenarios.py", "more_scenarios.py", "edge_scenarios.py"):
            runpy.run_path(str(Path(stage.__file__).with_name(name)))
    return stage.SCENARIOS


def play(script, run):
    """Scripts never really wait, so they need no event loop."""
    try:
        script(run).send(None)
    except StopIteration:
        return run
    raise AssertionError("the script waited for something real")


class Run(stage.Run):
    def __init__(self, traits=PROFILE.traits):
        self.id, self.traits = "run-1", traits
        self.headers = {"Authorization": "Bearer first-tenant-secret"}
        self.now = 1000.0
        self.facts, self.gaps, self.anomalies = [], [], {}
        self.record, self.readable, self.observed = None, True, True
        self.reads, self.judgement = 0, None
        self._due, self._timers = None, []
        self._extractor = Extractor(PROFILE, self, b"key")
        self._interpreter = Interpreter(PROFILE)
        self._interpreter.reading(("other", ""), Fetched("found", {"status": "running"}), 0, 0)

    def add(self, fact):
        if self.observed:
            self.facts.append(fact)
            self._due = self.now

    def lend(self, key, headers):
        raise AssertionError("the reference profile borrows nothing")

    def dropped(self, reason):
        assert reason == "unmapped_status"

    def listener_ended(self, route, how, seconds):
        assert seconds >= 0

    def store(self, status, **fields):
        self.record = {"run_id": self.id, "status": status, "steps": [], **fields}

    def delete(self):
        self.record = None

    def break_store(self):
        self.readable = False

    def mend_store(self):
        self.readable = True

    def lose_sight(self):
        self.observed = False
        self.gaps.append(Gap(run_id="", begin=self.now, end=float("inf"), reason="shed"))

    def regain_sight(self):
        self.observed, self.gaps[-1].end = True, self.now

    def later(self, windows, action):
        self._timers.append((self.now + windows, len(self._timers), action))

    async def wait(self, windows):
        self.advance(windows)

    def advance(self, windows):
        until = self.now + windows
        while True:
            timer = min(self._timers, key=lambda timer: timer[:2], default=(until + 1,))
            at = min(timer[0], until + 1 if self._due is None else self._due)
            if at > until:
                self.now = max(self.now, until)
                return
            self.now = max(self.now, at)
            if at == timer[0]:
                self._timers.remove(timer)
                timer[2]()
            else:
                self._audit()

    def judge(self, facts):
        return judge(facts, self.gaps, self.traits, LIMITS, self.now, self.now)

    def _audit(self):
        judgement = self.judge(self.facts)
        if judgement.read_at is not None and judgement.read_at <= self.now:
            self._read()
            judgement = self.judge(self.facts)
        self.judgement, self._due = judgement, judgement.due_at
        for anomaly in judgement.anomalies:
            self.anomalies.setdefault(anomaly.kind, anomaly)

    def _read(self):
        self.reads += 1
        assert self.reads < 500, "the judge never stops asking for readings"
        fetched = Fetched("found", self.record) if self.record else Fetched("absent")
        if not self.readable:
            fetched = Fetched("unreadable", reason="status")
        begin, self.now = self.now + HOP / 10, self.now + HOP / 2
        self._keep(self._interpreter.reading((self.id, ""), fetched, begin, self.now))

    def _keep(self, reading):
        self.facts.append(reading)

    def _begin(self, method, path, extra=None):
        self.advance(HOP)
        exchange = self._extractor.begin(method, path.format(id=quote(self.id, safe="")), self.now)
        headers = {name.lower(): value for name, value in self.headers.items()}
        exchange.request(headers | (extra or {}), b"{}")
        self.advance(HOP)
        return exchange

    async def call(self, method, path, reply, *, code=200, compressed=False, meanwhile=None):
        exchange = self._begin(method, path)
        if meanwhile:
            await meanwhile()
        self.advance(HOP)
        if exchange.response(code, _JSON, self.now) != "skip":
            exchange.body(json.dumps(reply).encode(), self.now)
        exchange.end("server", self.now)

    async def sse(self):
        exchange = self._begin("GET", "/runs/{id}/events")
        assert exchange.response(200, {"content-type": "text/event-stream"}, self.now) == "sse"
        return Stream(self, exchange)

    async def websocket(self, *, compressed=False):
        upgrade = {"upgrade": "websocket"}
        exchange = self._begin("GET", "/stream", upgrade)
        assert exchange.response(101, upgrade, self.now) == "websocket"
        exchange.sent(json.dumps({"subscribe": self.id}).encode(), self.now)
        return Stream(self, exchange)


class Stream(stage.Stream):
    def __init__(self, run, exchange):
        self.run, self._exchange = run, exchange

    async def send(self, type, **fields):
        self.run.advance(HOP)
        frame = json.dumps({"run_id": self.run.id, "type": type, **fields}).encode()
        if self._exchange.may_matter(frame):
            self._exchange.frame(frame, "", self.run.now)

    async def client_leaves(self):
        await self.ends("client")

    async def server_closes(self):
        await self.ends("server")
        await self.run.wait(0.05)

    async def ends(self, how):
        self.run.advance(HOP)
        self._exchange.end(how, self.run.now)
