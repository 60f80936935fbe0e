"""LangGraph's real development server and SDK."""

from contextlib import contextmanager

import pytest

from tests.engines.install import installed
from tests.engines.live import assert_quiet, audited, caught, drive, server

pytestmark = pytest.mark.engines

HONEST = (
    "branch-works-beside-interrupt",
    "thread-stream-factory-raises",
    "bulk-cancelled",
    "wait-success",
    "wait-error",
    "wait-node-timeout",
    "wait-interrupt-resume",
    "wait-static-breakpoint",
    "wait-slow-keepalive",
    "stream-success",
    "stream-error",
    "stream-interrupt-resume",
    "stream-messages-mode-interrupt",
    "background-poll-join-success",
    "background-poll-join-error",
    "join-stream-after-error",
    "thread-stream-lifecycle",
    "protocol-sse-error",
    "protocol-ws-success",
    "protocol-ws-error",
    "protocol-ws-interrupt",
    "protocol-ws-cancelled",
)


@contextmanager
def after(folder, *scenarios, **variables):
    app = installed("langgraph")
    with (
        server(app, ["sh", "serve.sh"], folder, "/ok", STATE_DIR=folder, **variables) as url,
        audited(folder, url, "langgraph") as proxy,
    ):
        client = ["python", "drive.py"]
        drive(app, client, *scenarios, BASE_URL=proxy.url, LANGSMITH_TRACING="false")
        yield proxy


def test_a_job_that_timed_out_looks_like_a_success(tmp_path):
    with after(tmp_path, "wait-run-timeout", "stream-run-timeout", BG_JOB_TIMEOUT_SECS=2) as proxy:
        assert caught(proxy) == [("wrong_outcome", "completed", "timed_out")] * 2


def test_a_cancelled_run_and_a_failed_one_joined_late_look_like_successes(tmp_path):
    with after(tmp_path, "stream-cancelled", "join-failed-run-after-later-success") as proxy:
        assert caught(proxy) == [
            ("wrong_outcome", "completed", "cancelled"),
            ("wrong_outcome", "completed", "failed"),
        ]


def test_honest_runs_are_quiet(tmp_path):
    with after(tmp_path, *HONEST, "wait-stateless-error", "stateless-joined") as proxy:
        assert_quiet(proxy, confirmed=len(HONEST))
