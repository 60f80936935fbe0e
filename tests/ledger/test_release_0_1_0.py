"""Ledgers that release 0.1.0 wrote, under another version of the profile, in real processes."""

import json
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.admin.bench import open_bench
from tests.signals.receiver import receiving
from tests.signals.samples import SECRET
from tests.support.processes import AUDITOR, auditor, engine, eventually, fetch
from tests.support.redis import redis_server

WRITTEN = Path(__file__).with_name("written-by-0.1.0")
KEEP = {"retention": "36500d", "anomaly_retention": "36500d"}


@dataclass
class Old:
    url: str
    #: What the old release's API said of each run.
    runs: dict

    def ids(self, *run_ids):
        return ids(a for name in run_ids or self.runs for a in self.runs[name]["anomalies"])


@pytest.fixture(params=["sqlite", "redis"])
def old(request, tmp_path):
    runs = json.loads((WRITTEN / "answers.json").read_text())[request.param]
    if request.param == "sqlite":
        with closing(sqlite3.connect(tmp_path / "old.db")) as db:
            db.executescript((WRITTEN / "sqlite.sql").read_text())
        yield Old(f"sqlite:///{tmp_path}/old.db", runs)
        return
    with redis_server(tmp_path) as server:
        for command in json.loads((WRITTEN / "redis.json").read_text()):
            server.client.execute_command(*(word.encode("latin-1") for word in command))
        yield Old(server.url, runs)


def ids(anomalies):
    return sorted(anomaly["id"] for anomaly in anomalies)


def command(*words, input=None):
    done = subprocess.run([*AUDITOR, *words], input=input, capture_output=True, text=True)
    assert done.returncode in (0, 1) and not done.stderr, done
    return done.stdout


def replayed(export):
    """The ids of the anomalies, known or not, and the runs by verdict."""
    report = json.loads(command("replay", "-", "--format=json", input=export))
    assert report["suspects"] == []
    return ids(report["anomalies"] + report["known"]), report["runs"]


def assert_exports_whole(old):
    found, runs = replayed(command("export", "--ledger", old.url))
    assert (found, runs) == (old.ids(), {"consistent": 1, "anomaly": 4, "inconclusive": 1})


def download(proxy, run_id):
    # `fetch` would decode it as one JSON value.
    with build_opener(ProxyHandler({})).open(f"{proxy.admin}/api/facts/{run_id}") as reply:
        return reply.read().decode()


def test_it_exports_whole_and_is_not_changed(old, tmp_path):
    files = {path: path.read_bytes() for path in tmp_path.glob("*.db")}
    assert_exports_whole(old)
    assert files == {path: path.read_bytes() for path in files}


async def test_a_run_downloads_whole_before_a_new_replica_has_joined(old, tmp_path):
    async with open_bench(tmp_path, ledger=old.url, join=False) as bench:
        exports = [(await bench.call(f"/api/facts/{run_id}")).body for run_id in old.runs]
    assert replayed("".join(exports))[0] == old.ids()


def test_a_new_proxy_serves_it_whole_and_reports_nothing_again(old, tmp_path):
    with (
        receiving() as webhook,
        engine(tmp_path, fault=["wrong_outcome=0", "stale_read=0"]) as upstream,
        auditor(
            tmp_path, upstream, ledger=old.url, webhook=webhook.url, webhook_secret=SECRET, **KEEP
        ) as proxy,
    ):
        assert proxy.settled("pending")["reason"] == "profile_changed"
        overview = fetch(f"{proxy.admin}/")[1]
        assert all(f"anomaly-{each}" in overview for each in old.ids())
        for run_id in old.runs.keys() - {"pending"}:
            was, run = old.runs[run_id], proxy.run(run_id)
            assert (run["verdict"], run["suspects"]) == (was["verdict"], [])
            assert run["anomalies"] == [each | {"attempt": ""} for each in was["anomalies"]]
            code, page = fetch(f"{proxy.admin}/runs/{run_id}")
            assert (code, "contradicted</text>" in page) == (200, bool(was["anomalies"]))
            found, runs = replayed(download(proxy, run_id))
            assert (found, runs[was["verdict"]]) == (old.ids(run_id), 1)
        assert_exports_whole(old)

        # The engine goes on telling the lies that are on record, then tells a new one.
        for fault in "wrong_outcome", "stale_read":
            fetch(f"{upstream}/runs/execute", {"run_id": fault, "faults": [fault]})
        fetch(f"{proxy.url}/runs/wrong_outcome/result")
        for run_id in "new", "newer":
            fetch(f"{proxy.url}/runs/execute", {"run_id": run_id, "faults": ["wrong_outcome"]})

            def proven(run_id=run_id):
                fetch(f"{proxy.url}/runs/stale_read")
                return (proxy.run(run_id) or {}).get("anomalies")

            eventually(proven)
        new = ids(proxy.run("new")["anomalies"] + proxy.run("newer")["anomalies"])
        assert ids(proxy.anomalies()) == sorted(old.ids() + new)
        eventually(lambda: ids(json.loads(post.body) for post in webhook.accepted) == new)
        assert proxy.metric("auditor_anomalies_total") == 2
        assert not any(each in proxy.log.read_text() for each in old.ids())
        assert replayed(download(proxy, "wrong_outcome"))[0] == old.ids("wrong_outcome")
    assert set(old.ids()) <= set(replayed(command("export", "--ledger", old.url))[0])
