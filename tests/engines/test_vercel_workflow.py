"""Vercel Workflow's real packages, in a production build that keeps its state in files."""

import json
from contextlib import contextmanager

import pytest

from tests.engines.install import installed
from tests.engines.live import assert_quiet, audited, caught, drive, server
from tests.support.processes import free_port

pytestmark = pytest.mark.engines

READ_A_CHILD_THAT_ENDED_BADLY = ("catchesBadChild", "awaitsBadChild", "awaitsCancelledChild")
ORDINARY = ("awaitsGoodChild", "recovers", "exhaustsRetries", "sleepyChild cancel")


@contextmanager
def after(version, folder, *workflows):
    """The proxy and the runs' ids. The engine's own queue deliveries cross the proxy too."""
    app = installed(f"vercel-workflow-{version}")
    listen, data = f"127.0.0.1:{free_port()}", folder / "data"
    data.mkdir()
    variables = {
        "HOST": "127.0.0.1",
        "WORKFLOW_LOCAL_BASE_URL": f"http://{listen}",
        "WORKFLOW_LOCAL_DATA_DIR": data,
    }
    with (
        server(app, ["node", ".output/server/index.mjs"], folder, "/", 404, **variables) as url,
        audited(folder, url, "vercel-workflow", listen=listen, store=data) as proxy,
    ):
        results = drive(app, ["node", "client.mjs"], *workflows, APP_URL=proxy.url)
        yield proxy, [json.loads(result)["runId"] for result in results]


def test_beta_53_retries_reading_a_child_that_ended_and_changes_its_error(tmp_path):
    with after("beta.53", tmp_path, *READ_A_CHILD_THAT_ENDED_BADLY, *ORDINARY) as (proxy, runs):
        caught(proxy)
        assert {(a["run_id"], a["kind"]) for a in proxy.anomalies()} == {
            (run_id, kind)
            for run_id in runs[: len(READ_A_CHILD_THAT_ENDED_BADLY)]
            for kind in ("retry_after_terminal", "error_mismatch")
        }


def test_5_1_0_is_clean_on_the_same_workflows(tmp_path):
    with after("5.1.0", tmp_path, *READ_A_CHILD_THAT_ENDED_BADLY, *ORDINARY) as (proxy, runs):
        assert_quiet(proxy, confirmed=len(runs))
        assert {proxy.settled(run_id)["verdict"] for run_id in runs} == {"consistent"}
