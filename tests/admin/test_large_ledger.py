"""The pages on a million runs. `pytest -m slow -s` on this file prints the times."""

import time
from statistics import median

import pytest
from msgspec.structs import replace

from auditor.judge import judge
from auditor.ledger.base import Commit, Entry
from auditor.model.facts import encode_facts
from tests.admin.bench import LIMITS, honest, lie

RUNS, BATCH, ONE_LIE_IN = 1_000_000, 10_000, 20


async def fill(bench):
    ledger, now = bench.ledger, bench.now
    [anomaly] = judge(lie(), [], bench.profile.traits, LIMITS, now, now).anomalies
    truth, falsehood = encode_facts(honest()), encode_facts(lie())

    def verdict(lease):
        if lease.lines == truth:
            return Commit(lease, b"", False, b"", "consistent", "", None)
        run_id = lease.key[0]
        found = replace(anomaly, id=run_id, run_id=run_id, at=int(run_id[4:]))
        return Commit(lease, b"", False, b"", "anomaly", "", None, [found])

    for first in range(0, RUNS, BATCH):
        entries = [
            Entry((f"run-{n:07}", ""), truth if n % ONE_LIE_IN else falsehood, 0)
            for n in range(first, first + BATCH)
        ]
        await ledger.append(entries, [], now)
        await ledger.commit([*map(verdict, await ledger.lease(now, now + 1, BATCH))], now, False)


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_the_pages_work_on_a_million_runs(bench):
    await fill(bench)
    for path, expected in {
        "/": "<strong>1,000,000</strong>",
        "/?kind=wrong_outcome&route=execute": "run-0999980",
        "/?kind=stale_read": "No anomaly matches",
        "/?search=0000020": "run-0000020",
        "/?search=run-0500001": "consistent",
        "/runs/run-0500000": "contradicted</text>",
        "/api/anomalies?limit=1000": "run-0980000",
        "/api/runs/run-0000001": "consistent",
    }.items():
        times = []
        for _ in range(5):
            began = time.perf_counter()
            reply = await bench.call(path)
            times.append(time.perf_counter() - began)
            assert reply.status == 200 and expected in str(reply.body), path
        print(f"{median(times) * 1000:7.1f} ms  {path}")
