"""A real admin port on a real ledger, whose runs are timelines judged by the real judge."""

import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiohttp
from msgspec.structs import asdict
from prometheus_client import CollectorRegistry
from yarl import URL

from auditor.admin import Activity, Backend, serve_admin
from auditor.judge import judge
from auditor.ledger import open_ledger
from auditor.ledger.base import Commit, Entry, Identity
from auditor.model.facts import FORMAT, Claim, Reading, decode_facts, encode_facts
from auditor.model.findings import Suspect
from auditor.model.rules import Limits
from auditor.profile import load_profile
from auditor.util.address import HostPort

LIMITS = Limits(trusted=True, sees="all")
#: How long after a bench's start its clock stands, which is time enough for any verdict.
LATER = 3600
AWKWARD_IDS = [
    "a/b/../c",
    ".",
    "..",
    "...",
    "/",
    "%2F",
    "100%",
    "%25%32%46",
    "what?x=1#y&z",
    "a b+c",
    "line\nbreak\x00",
    "{braces}",
    "ünï/日本語/🙂",
    "🙂" * 1024,
    "<script>alert(1)</script>\"'><img src=x onerror=alert(1)>",
]


def told(at, status, role="result", route="execute", **fields):
    fields = {"run_id": "", "native": status, "statuses": (status,)} | fields
    return Claim(begin=at - 0.002, end=at, role=role, route=route, **fields)


def stored(at, status, **fields):
    fields = {"run_id": "", "native": status} | fields
    return Reading(begin=at - 0.002, end=at, outcome="found", status=status, **fields)


def honest():
    return [told(1, "completed"), stored(1.004, "completed"), stored(12, "completed")]


def lie(status="suspended", **fields):
    return [told(1, "completed", **fields), stored(1.004, status), stored(6.1, status)]


def unreadable():
    return [told(1, "completed"), Reading(run_id="", begin=700, end=700, outcome="unreadable")]


@dataclass
class Bench:
    ledger: object
    profile: object
    start: float
    backend: Backend = None
    url: str = ""
    session: aiohttp.ClientSession = None
    registry: CollectorRegistry = field(default_factory=CollectorRegistry)
    activity: Activity = field(default_factory=Activity)
    ready: bool = True
    posted: list = field(default_factory=list)

    @property
    def now(self):
        return self.start + LATER

    def add(self, fact):
        self.posted.append(fact)

    async def record(self, run_id, facts, scope="", known=None, unproven=None):
        """Store and judge one run, whose times are seconds from the bench's start.

        With `unproven`, what the judge proves is stored as a suspect with that text.
        """
        for fact in facts:
            fact.run_id, fact.scope = run_id, scope
            fact.begin, fact.end = fact.begin + self.start, fact.end + self.start
        await self.ledger.append([Entry((run_id, scope), encode_facts(facts), 0)], [], self.now)
        [lease] = await self.ledger.lease(self.now, self.now + 10, 1)
        facts = decode_facts(lease.lines)
        found = judge(facts, [], self.profile.traits, LIMITS, self.now, self.now)
        for anomaly in found.anomalies:
            anomaly.known = known
        commit = Commit(lease, b"", False, b"", found.verdict, found.reason, None, found.anomalies)
        commit.suspects = found.suspects
        if unproven:
            doubt = {"doubt": "retry", "unproven": unproven}
            commit.suspects = [Suspect(**asdict(each), **doubt) for each in commit.anomalies]
            commit.verdict, commit.reason, commit.anomalies = "inconclusive", "suspect", []
        await self.ledger.commit([commit], self.now, False)

    async def call(self, path, method="GET", **options):
        """The reply, with its body as `body`: decoded if it is JSON."""
        url = URL(self.url + path, encoded=True)
        async with self.session.request(method, url, **options) as reply:
            is_json = reply.content_type == "application/json"
            reply.body = await (reply.json() if is_json else reply.text())
            return reply

    async def post(self, document, **options):
        return await self.call("/api/claims", "POST", json=document, **options)


@asynccontextmanager
async def open_bench(
    folder, host="127.0.0.1", profile="reference", ledger=None, join=True, **settings
):
    """Without `join`, it serves the ledger's only service, as a process that has yet to join."""
    profile = load_profile(profile)
    ledger = await open_ledger(ledger or f"sqlite:///{folder}/ledger.db", "tests" if join else None)
    identity = Identity(
        replica="bench",
        format=FORMAT,
        profile=profile.name,
        digest=profile.digest,
        profile_text=profile.text,
        limits=LIMITS,
    )
    start = (await ledger.join(identity, 10 * LATER)).now if join else time.time()
    bench = Bench(ledger, profile, start)
    watching = {"upstream": "http://127.0.0.1:8000", "listen": "127.0.0.1:8080"}
    bench.backend = Backend(
        ledger=ledger,
        profile=profile,
        sink=bench,
        clock=lambda: bench.now,
        registry=bench.registry,
        ready=lambda: bench.ready,
        activity=lambda: bench.activity,
        **{"watching": watching, "limits": LIMITS} | settings,
    )
    try:
        async with serve_admin(HostPort(host, 0), bench.backend) as bound:
            bench.url = f"http://127.0.0.1:{bound.port}"
            async with aiohttp.ClientSession() as bench.session:
                yield bench
    finally:
        await ledger.close()
