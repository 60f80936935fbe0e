"""The A2A SDK's real server and client. The agent's card names the proxy."""

from contextlib import contextmanager

import pytest

from tests.engines.install import installed
from tests.engines.live import assert_quiet, audited, caught, drive, server
from tests.support.processes import free_port

pytestmark = pytest.mark.engines

HONEST = (
    "send completed",
    "send failed",
    "send input-required-continued",
    "stream completed",
    "stream failed",
    "stream input-required-continued",
    "stream resubscribed",
)


@contextmanager
def after(version, folder, *scenarios, binding="JSONRPC"):
    app = installed(f"a2a-{version}")
    listen = f"127.0.0.1:{free_port()}"
    quiet = {"OTEL_INSTRUMENTATION_A2A_SDK_ENABLED": "false"}
    card = "/.well-known/agent-card.json"
    serve = ["python", "server.py"]
    variables = {"PUBLIC_URL": f"http://{listen}", "BINDING": binding}
    with (
        server(app, serve, folder, card, **variables, **quiet) as url,
        audited(folder, url, "a2a", listen=listen) as proxy,
    ):
        drive(app, ["python", "drive.py"], *scenarios, BASE_URL=proxy.url, **quiet)
        yield proxy


def test_0_3_26_leaves_the_stream_of_a_cancelled_task_hanging(tmp_path):
    with after("0.3.26", tmp_path, "stream cancelled") as proxy:
        assert caught(proxy) == [("silent_stream", "running", "cancelled")]


def test_1_4_1_is_clean_on_the_same_call_and_over_rest(tmp_path):
    with after("1.4.1", tmp_path, "stream cancelled", *HONEST, binding="HTTP+JSON") as proxy:
        assert_quiet(proxy, confirmed=len(HONEST) + 1)


@pytest.mark.parametrize(
    ("version", "binding"), [("0.3.26", "JSONRPC"), ("0.3.26", "HTTP+JSON"), ("1.4.1", "JSONRPC")]
)
def test_honest_runs_are_quiet(version, binding, tmp_path):
    unfinished = ("poll completed", "stream client-disconnects", "stream executor-returns-early")
    with after(version, tmp_path, *HONEST, *unfinished, binding=binding) as proxy:
        assert_quiet(proxy, confirmed=len(HONEST))
