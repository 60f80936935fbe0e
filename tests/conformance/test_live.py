"""The scenarios through real proxies, on each kind of ledger."""

import shlex
import subprocess
import sys

import pytest

from tests.support.processes import AUDITOR, ROOT
from tests.support.redis import redis_cluster, redis_server

pytestmark = pytest.mark.conformance


def assert_passes(*options):
    command = [sys.executable, "-m", "tests.conformance.run", "--auditor", shlex.join(AUDITOR)]
    done = subprocess.run([*command, *options], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]


@pytest.mark.parametrize("replicas", ["1", "2"])
def test_proxies_on_one_file(replicas):
    assert_passes("--replicas", replicas)


@pytest.mark.parametrize("start", [redis_server, redis_cluster])
def test_three_replicas_on_redis(start, tmp_path):
    with start(tmp_path) as redis:
        assert_passes("--replicas", "3", "--ledger", redis.url)
