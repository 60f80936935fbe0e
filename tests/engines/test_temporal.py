"""Temporal's real development server and worker, called over its HTTP API."""

import pytest

from tests.engines.install import installed
from tests.engines.live import assert_quiet, audited, drive, in_background, server
from tests.support.processes import free_port

pytestmark = pytest.mark.engines

FINISHING = (
    "task-failure-long-poll-expires",
    "completed",
    "failed",
    "signalled-completed",
    "cancelled",
    "cancel-caught-completed",
    "terminated",
    "timed-out",
    "continued-as-new",
    "failed-then-retried",
    "reused-workflow-id",
    "replayed-start-of-failed-run",
    "cancel-after-completed",
    "list-after-completed",
)


def test_honest_runs_are_quiet(tmp_path):
    app = installed("temporal")
    ports = {"GRPC_PORT": free_port(), "METRICS_PORT": free_port()}
    with (
        server(app, ["sh", "serve.sh"], tmp_path, "/api/v1/namespaces/default", **ports) as url,
        in_background(app, ["python", "worker.py"], tmp_path / "worker.log", **ports),
        audited(tmp_path, url, "temporal") as proxy,
    ):
        drive(app, ["python", "drive.py"], *FINISHING, "duplicate-start", BASE_URL=proxy.url)
        assert_quiet(proxy, confirmed=len(FINISHING))
