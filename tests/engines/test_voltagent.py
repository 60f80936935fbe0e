"""VoltAgent's real server. Its users call it over plain HTTP."""

import json
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

from tests.engines.install import installed
from tests.engines.live import SETTLE, assert_quiet, audited, caught, server
from tests.support.processes import AUDITOR, ROOT, fetch, flags

pytestmark = pytest.mark.engines


def voltagent(version, tmp_path_factory):
    folder = tmp_path_factory.mktemp("voltagent")
    app = installed(f"voltagent-{version}")
    return server(app, ["node", "server.mjs"], folder, "/workflows", DB_FILE=folder / "state.db")


@pytest.fixture(scope="module")
def buggy(tmp_path_factory):
    with voltagent("2.1.16", tmp_path_factory) as url:
        yield url


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    with voltagent("2.1.20", tmp_path_factory) as url:
        yield url


def execute(url, workflow, **given):
    return fetch(f"{url}/workflows/{workflow}/execute", {"input": given})[1]["data"]


def command(url, run, verb, **body):
    path = f"/workflows/expense/executions/{run['executionId']}/{verb}"
    return fetch(url + path, body)[1]["data"]["status"]


@contextmanager
def streamed(url, workflow, **given):
    """A function that reads the run's stream up to an event of some type."""
    body = json.dumps({"input": given}).encode()
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{url}/workflows/{workflow}/stream", body, headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        events = (json.loads(line[5:]) for line in reply if line.startswith(b"data:"))
        yield lambda type: next(event for event in events if event["type"] == type)


def test_2_1_16_says_completed_for_an_expense_that_suspended(buggy, tmp_path):
    with audited(tmp_path, buggy, "voltagent") as proxy:
        run = execute(proxy.url, "expense", amount=750)
        assert caught(proxy) == [("wrong_outcome", "completed", "suspended")]
        assert proxy.anomalies()[0]["run_id"] == run["executionId"]


def test_2_1_20_is_clean_on_the_same_call(fixed, tmp_path):
    with audited(tmp_path, fixed, "voltagent") as proxy:
        run = execute(proxy.url, "expense", amount=750)
        assert_quiet(proxy, confirmed=1)
        assert proxy.settled(run["executionId"])["verdict"] == "consistent"


def test_2_1_20_is_clean_on_streams_sockets_lists_and_resumes(fixed, tmp_path):
    with audited(tmp_path, fixed, "voltagent") as proxy:
        watch = "/ws/observability?entityType=workflow&entityId=expense"
        with connect(proxy.url.replace("http", "ws") + watch, proxy=None, max_queue=None):
            execute(proxy.url, "broken")
            halted = execute(proxy.url, "expense", amount=750)
            command(proxy.url, halted, "resume", resumeData={"approved": True})
            with streamed(proxy.url, "expense", amount=100) as until:
                until("workflow-result")
            with streamed(proxy.url, "expense", amount=750) as until:
                halted = until("workflow-suspended")
                command(proxy.url, halted, "resume", resumeData={"approved": True})
                until("workflow-result")
            fetch(f"{proxy.url}/workflows/executions?workflowId=expense&limit=3")
            assert_quiet(proxy, confirmed=4)


def test_2_1_20_says_cancelled_for_a_streamed_run_that_stays_suspended(fixed, tmp_path):
    with (
        audited(tmp_path, fixed, "voltagent") as proxy,
        streamed(proxy.url, "expense", amount=750) as until,
    ):
        assert command(proxy.url, until("workflow-suspended"), "cancel", reason="no") == "cancelled"
        assert caught(proxy) == [("wrong_outcome", "cancelled", "suspended")]


@pytest.mark.parametrize(("build", "code"), [("buggy", 1), ("fixed", 0)])
def test_check_fails_on_2_1_16_and_passes_on_2_1_20(request, build, code):
    client = (
        "import os; from tests.engines.test_voltagent import execute;"
        "execute(os.environ['AUDITOR_URL'], 'expense', amount=750)"
    )
    url = request.getfixturevalue(build)
    options = flags(upstream=url, profile="voltagent", settle=f"{SETTLE}s")
    check = [*AUDITOR, "check", *options, "--", sys.executable, "-c", client]
    done = subprocess.run(check, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    assert ("wrong_outcome" in done.stdout) == bool(code)
