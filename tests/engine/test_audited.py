"""The reference engine behind a real proxy: every fault is caught, and nothing else is."""

import asyncio
import time

import pytest

from auditor.tools.demo.stage import Stage, tell
from auditor.tools.demo.stories import MORE_STORIES, STORIES
from auditor.tools.demo.visitors import visit
from auditor.tools.engine.faults import FAULTS
from tests.support.processes import auditor, engine, eventually, fetch

ALL_STORIES = STORIES + MORE_STORIES
CLIENTS = 20


def test_each_fault_gives_exactly_its_kind(tmp_path):
    with (
        engine(tmp_path, fault=[f"{fault}=0" for fault in FAULTS]) as url,
        auditor(tmp_path, url, command_deadline="2s") as proxy,
    ):
        endings = asyncio.run(tell(Stage(url, proxy.url, proxy.admin), ALL_STORIES))
        time.sleep(3)  # A second kind could take longer to prove than the first.
        wanted = {(e.job.id, kind) for e in endings if e.broken for kind in e.story.kinds}
        assert {(a["run_id"], a["kind"]) for a in proxy.anomalies()} == wanted
        assert [e.story.title for e in endings if not e.as_it_should] == []
        committed = fetch(f"{url}/faults")[1]
    assert committed == {e.job.id: list(e.story.faults) for e in endings if e.broken}
    assert {fault for faults in committed.values() for fault in faults} == set(FAULTS)


def test_a_retry_around_the_proxy_and_an_id_used_again_are_no_lies(tmp_path):
    with engine(tmp_path, max_runs=2) as url, auditor(tmp_path, url) as proxy:

        def execute(run_id, workflow):
            return fetch(f"{proxy.url}/runs/execute", {"run_id": run_id, "workflow": workflow})[1]

        def attempts_read(run_id):
            facts = (proxy.run(run_id) or {}).get("timeline", ())
            return {fact.get("attempt") for fact in facts if fact["fact"] == "reading"}

        assert execute("reused", "order")["status"] == "completed"
        assert execute("retried", "recovering")["status"] == "failed"
        eventually(lambda: attempts_read("reused") and attempts_read("retried"))
        fetch(f"{url}/runs/retried/retry", {})
        assert fetch(f"{proxy.url}/runs/retried/result")[1]["status"] == "completed"
        eventually(lambda: "2" in attempts_read("retried") and proxy.settled("retried"))
        fetch(f"{url}/runs/execute", {})  # This drops `reused`.
        assert execute("reused", "failing")["status"] == "failed"
        eventually(lambda: "3" in attempts_read("reused"))
        for run_id in ("reused", "retried"):
            report = proxy.settled(run_id)
            assert report["anomalies"] == report["suspects"] == [], report


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_of_ten_thousand_runs_exactly_the_faulty_are_accused(tmp_path):
    async def traffic(url):
        # The pause leaves some CPU for the audit, which traffic does not wait for.
        visits = (visit(url, 10_000 // CLIENTS, seed, pause=0.1) for seed in range(CLIENTS))
        return [job for jobs in await asyncio.gather(*visits) for job in jobs]

    with (
        engine(tmp_path, fault="wrong_outcome=0.01") as url,
        auditor(tmp_path, url, settle="2s", horizon="20s", max_reads=20_000) as proxy,
    ):
        jobs = asyncio.run(traffic(proxy.url))
        proxy.settled(jobs[-1].id)
        time.sleep(2)  # The gauge below is a second old.
        eventually(lambda: proxy.metric("auditor_pending_runs") == 0, 120, "no pending run")
        for reason in "shed", "read_shed", "store_busy", "buffer_full", "error":
            assert proxy.metric("auditor_dropped_total", reason=reason) == 0, reason
        faulty = fetch(f"{url}/faults")[1]
        assert len(jobs) == 10_000 and 40 < len(faulty) < 160
        found = sorted((a["run_id"], a["kind"]) for a in proxy.anomalies())
        assert found == sorted((run_id, "wrong_outcome") for run_id in faulty)
        # Quiet means something only if the endings were really compared with the store.
        assert proxy.metric("auditor_checks_total", verdict="consistent") >= 0.85 * len(jobs)
