"""The scenarios through real proxies, on each kind of ledger."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import AUDITOR
from tests.support.redis import redis_cluster, redis_server

pytestmark = pytest.mark.conformance
HERE = Path(__file__).parent
suites = pytest.mark.parametrize(
    "suite", ["scenarios.py", "more_scenarios.py", "edge_scenarios.py"]
)


def assert_passes(suite, *options):
    command = [sys.executable, HERE / "run.py", "--auditor", shlex.join(AUDITOR), "--replay"]
    done = subprocess.run(
        [*command, "--scenarios", HERE / suite, *options], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@suites
def test_one_proxy(suite):
    assert_passes(suite)


def test_two_proxies_on_one_file():
    assert_passes("scenarios.py", "--replicas", "2")


@suites
@pytest.mark.parametrize("start", [redis_server, redis_cluster])
def test_three_replicas_on_redis(suite, start, tmp_path):
    with start(tmp_path) as redis:
        assert_passes(suite, "--replicas", "3", "--ledger", redis.url)
