"""Small builders for ledger tests."""

import asyncio
import time
from contextlib import suppress

from msgspec.structs import asdict

from auditor.ledger.base import Commit, Entry, Identity, LedgerError
from auditor.model.facts import FORMAT, Claim, Gap, encode_facts
from auditor.model.findings import Anomaly, Suspect
from auditor.model.rules import Limits

FAR = 1e12


def identity(replica, digest="d1", limits=None):
    return Identity(
        replica=replica,
        format=FORMAT,
        profile="reference",
        digest=digest,
        profile_text="",
        limits=limits or Limits(),
    )


def claim(run_id, at=1.0, scope=""):
    return Claim(
        run_id=run_id,
        scope=scope,
        begin=float(at),
        end=float(at),
        role="result",
        statuses=("completed",),
    )


def line(run_id, at=1.0, scope=""):
    return encode_facts([claim(run_id, at, scope)])


def entry(run_id, due=1.0, scope="", **options):
    return Entry((run_id, scope), line(run_id, due, scope), due, **options)


def gap(begin, end, reason="shed"):
    return Gap(run_id="", begin=begin, end=end, reason=reason)


def anomaly(run_id, at=5.0, **fields):
    defaults = {
        "id": f"{fields.get('kind', 'a')}-{run_id.encode().hex()[:200]}",
        "kind": "wrong_outcome",
        "client_status": "completed",
        "persisted_status": "failed",
        "route": "execute",
        "summary": "Told completed, stored failed.",
        "trace_id": None,
    }
    return Anomaly(run_id=run_id, at=at, evidence=[claim(run_id)], **defaults | fields)


def suspect(run_id, at=5.0, doubt="store_trails", unproven="The store may trail.", **fields):
    return Suspect(**asdict(anomaly(run_id, at, **fields)), doubt=doubt, unproven=unproven)


def result(lease, verdict="consistent", **fields):
    defaults = {"lines": b"", "replace": False, "memo": b"", "reason": "", "due": None}
    return Commit(lease=lease, verdict=verdict, **defaults | fields)


async def judged(ledger, run_ids, at=1.0, anomalies=(), outbox=False, suspects=()):
    """Take runs from their first fact to their verdict, at the time `at`."""
    found = {}
    for verdict, name, findings in [
        ("inconclusive", "suspects", suspects),
        ("anomaly", "anomalies", anomalies),
    ]:
        for each in findings:
            fields = found.setdefault(each.run_id, {})
            fields.update(verdict=verdict, reason="suspect" if name == "suspects" else "")
            fields.setdefault(name, []).append(each)
    await ledger.append([entry(run_id, at) for run_id in run_ids], [], at)
    while leases := await ledger.lease(at, FAR, 500):
        commits = [result(lease, **found.get(lease.key[0], {})) for lease in leases]
        assert all(await ledger.commit(commits, at, outbox))


async def recovered(ledger, entries=()):
    """The fleet, from the first append that succeeds."""
    async with asyncio.timeout(30):
        while True:
            with suppress(LedgerError):
                return await ledger.append(entries, [], time.time())
            await asyncio.sleep(0.05)


def covers(fleet, begin, end):
    return any(gap.begin <= begin and end <= gap.end for gap in fleet.gaps)
