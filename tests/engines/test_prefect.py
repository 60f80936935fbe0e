"""Prefect's real server, flow engine and client."""

import pytest

from tests.engines.install import installed
from tests.engines.live import assert_quiet, audited, drive, server

pytestmark = pytest.mark.engines

FINISHING = (
    "events-websocket-backfill",
    "events-websocket-retry",
    "flow-completed",
    "flow-failed",
    "flow-retried-completed",
    "flow-paused-resumed",
    "set-state-after-cancelling",
    "set-state-forced",
    "filter-three-runs",
)
UNFINISHED = (
    "deployment-deleted",
    "automation-reschedules-crashed-run",
    "suspended-resumed",
    "set-state-aborted",
    "set-state-leaves-terminal",
    "resume-not-paused",
)


def test_honest_runs_are_quiet(tmp_path):
    app = installed("prefect")
    client = ["sh", "-c", '. ./env.sh && exec python drive.py "$0"']
    with (
        server(app, ["sh", "serve.sh"], tmp_path, "/api/health", PREFECT_HOME=tmp_path) as url,
        audited(tmp_path, url, "prefect") as proxy,
    ):
        variables = {"PREFECT_API_URL": f"{proxy.url}/api", "PREFECT_HOME": tmp_path}
        drive(app, client, *FINISHING, *UNFINISHED, **variables)
        assert_quiet(proxy, confirmed=len(FINISHING))
