"""`auditor proxy` as an operator meets it."""

import json
import signal
import socket
import subprocess

import pytest

from auditor.model.findings import KINDS
from tests.support.processes import AUDITOR, auditor, engine, eventually, fetch, flags


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    with engine(tmp_path_factory.mktemp("engine"), fault="wrong_outcome=0") as url:
        yield url


def execute(proxy, **body):
    return fetch(f"{proxy.url}/runs/execute", body)[1]["run_id"]


def logged(proxy):
    return [json.loads(line) for line in proxy.log.read_text().splitlines()]


def test_a_lie_is_one_log_line_and_one_step_of_each_metric(tmp_path, upstream):
    with auditor(tmp_path, upstream, settle="300ms") as proxy:
        metrics = fetch(f"{proxy.admin}/metrics")[1]
        assert all(f'auditor_anomalies_total{{kind="{kind}"}} 0.0' in metrics for kind in KINDS)
        run_id = 'a\n"b\x1b'
        execute(proxy, workflow="approval", faults=["wrong_outcome"], run_id=run_id)
        assert proxy.settled(run_id)["verdict"] == "anomaly"
        assert proxy.settled(execute(proxy))["verdict"] == "consistent"
        eventually(lambda: proxy.metric("auditor_checks_total", verdict="consistent") == 1)
        assert proxy.metric("auditor_checks_total", verdict="anomaly") == 1
        assert proxy.metric("auditor_claims_total", role="result", status="completed") == 2
        pair = {"client_status": "completed", "persisted_status": "suspended"}
        assert proxy.metric("auditor_mismatches_total", **pair) == 1
    (line,) = (line for line in logged(proxy) if "kind" in line)
    assert (line["kind"], line["run_id"]) == ("wrong_outcome", run_id)


def test_every_poll_is_counted_and_few_are_stored_or_read(tmp_path, upstream):
    with auditor(tmp_path, upstream, settle="4s") as proxy:
        run_id = execute(proxy)
        for _ in range(300):
            fetch(f"{proxy.url}/runs/{run_id}")
        eventually(lambda: proxy.metric("auditor_checks_total", verdict="consistent") == 301)
        assert len(proxy.run(run_id)["timeline"]) < 30
        assert proxy.metric("auditor_store_reads_total") < 10


def test_reads_past_the_cap_wait_their_turn(tmp_path, upstream):
    with auditor(tmp_path, upstream, max_reads=10) as proxy:
        runs = [execute(proxy) for _ in range(20)]
        assert {proxy.settled(run_id)["verdict"] for run_id in runs} == {"consistent"}
        assert proxy.metric("auditor_dropped_total", reason="read_deferred") > 0


def test_pending_checks_finish_after_a_restart(tmp_path, upstream):
    with auditor(tmp_path, upstream, settle="2s") as proxy:
        run_id = execute(proxy, workflow="failing", faults=["wrong_outcome"])
    with auditor(tmp_path, upstream, settle="2s") as proxy:
        assert [a["kind"] for a in proxy.settled(run_id)["anomalies"]] == ["wrong_outcome"]


def test_the_switch_stops_and_restarts_auditing(tmp_path, upstream):
    with auditor(tmp_path, upstream, paused=True) as proxy:
        unseen = execute(proxy)
        proxy.process.send_signal(signal.SIGUSR2)
        eventually(lambda: proxy.metric("auditor_auditing") == 1)
        assert proxy.settled(execute(proxy))["verdict"] == "consistent"
        assert proxy.run(unseen) is None
        assert proxy.metric("auditor_dropped_total", reason="shed") == 0
        proxy.process.send_signal(signal.SIGUSR1)
        eventually(lambda: proxy.metric("auditor_auditing") == 0)


def test_a_blind_set_up_says_so_once(tmp_path, upstream):
    def said(text):
        return sum(text in line["message"] for line in logged(proxy))

    with auditor(tmp_path, upstream, settle="200ms", store=f"{upstream}/wrong") as proxy:
        for _ in range(5):
            fetch(f"{proxy.url}/healthz")
        eventually(lambda: said("nothing matches"))
        for _ in range(5):
            execute(proxy)
        eventually(lambda: proxy.metric("auditor_store_reads_total") > 10)
        assert proxy.anomalies() == []
    assert (said("nothing matches"), said("store cannot be read")) == (1, 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"settle": "5"}, "--settle: '5' is not a duration"),
        ({"horizon": "1s"}, "--horizon must be at least --settle"),
        ({"upstream": "ftp://user:secret@host"}, "--upstream: 'ftp://host' is not"),
        ({"upstream": None}, "--upstream is required"),
        ({"max_reads": 0}, "--max-reads"),
        ({"profile": "voltagnet"}, "voltagent"),
        ({"ledger": "mysql://host"}, "ledger"),
        ({"listen": "busy"}, "in use"),
        ({"admin": "busy"}, "in use"),
        ({"ledger_size": "lots"}, "--ledger-size: 'lots' is not a size"),
        ({"ledger_size": "1"}, "--ledger-size: '1' is not a size of 1MiB or more"),
        ({"service": "a/b"}, "--service: 'a/b' is not a name"),
        ({"trace_url": "https://tempo.example/trace"}, "--trace-url: it needs {trace_id}"),
        ({"setle": "5s"}, "--setle"),
    ],
)
def test_a_bad_option_is_one_line(tmp_path, upstream, options, cause):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        options = {
            "upstream": upstream,
            "profile": "reference",
            "listen": "127.0.0.1:0",
            "admin": "127.0.0.1:0",
            "ledger": f"sqlite:///{tmp_path}/ledger.db",
        } | {name: address if value == "busy" else value for name, value in options.items()}
        command = [*AUDITOR, "proxy", *flags(**options)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert cause in line
