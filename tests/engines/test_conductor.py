"""Conductor's real JavaScript SDK, against a stand-in for its server."""

import json

import pytest

from tests.engines.install import installed
from tests.engines.live import assert_quiet, audited, caught, drive, server

pytestmark = pytest.mark.engines

HONEST = (
    "run-completes",
    "run-fails",
    "run-times-out",
    "streaming-off-polls-until-failed",
    "task-error-event-then-completes",
    "stream-drops-reconnects-completes",
    "late-subscriber-stream-stays-open-failed",
    "stream-closes-early-client-waits-failed",
    "approval-then-completes",
    "pause-resume-cancel-terminated",
    "workflow-fails-retried-completes",
)


@pytest.fixture
def proxy(tmp_path):
    app = installed("conductor")
    with (
        server(app, ["node", "server.mjs"], tmp_path, "/", code=404) as url,
        audited(tmp_path, url, "conductor") as proxy,
    ):
        yield proxy


def sdk_returns(proxy, *scenarios):
    client = ["node", "client.mjs"]
    url = f"{proxy.url}/api"
    lines = drive(installed("conductor"), client, *scenarios, CONDUCTOR_SERVER_URL=url)
    return [json.loads(line)["status"] for line in lines]


def test_the_sdk_returns_running_for_a_run_that_fails(proxy):
    assert sdk_returns(proxy, "stream-closes-early-run-returns-running") == ["RUNNING"]
    assert caught(proxy) == [("stale_final", "running", "failed")]


def test_the_sdk_returns_completed_when_its_one_status_read_fails(proxy):
    scenario = "stream-closes-early-status-500-run-returns-completed"
    assert sdk_returns(proxy, scenario) == ["COMPLETED"]
    assert [(kind, stored) for kind, _, stored in caught(proxy)] == [("stale_final", "failed")]


def test_honest_runs_are_quiet(proxy):
    sdk_returns(proxy, *HONEST, "workflow-execute-wait-expires-running")
    assert_quiet(proxy, confirmed=len(HONEST))
