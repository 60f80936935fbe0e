"""Starting real processes on loopback, and waiting for them."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest

ROOT = Path(__file__).parents[2]
AUDITOR = [sys.executable, "-m", "auditor"]
TOOLS = ROOT / ".cache" / "tools" / "bin"

_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_given_out = set()


def missing(reason):
    """A server that is missing skips the test, and fails it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    path = shutil.which(name, path=f"{TOOLS}:{os.environ['PATH']}:/usr/sbin")
    return path or missing(f"{name} is not installed")


def free_port():
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _given_out:
            _given_out.add(port)
            return port


def eventually(probe, timeout=30.0, what=None):
    """The first truthy result of `probe`. A refused connection counts as not yet."""
    deadline, last = time.monotonic() + timeout, None
    while time.monotonic() < deadline:
        try:
            if last := probe():
                return last
        except OSError as error:
            last = error
        time.sleep(0.05)
    raise AssertionError(f"timed out waiting for {what or probe}; last saw {last!r}")


def fetch(url, body=None, *, method=None, headers=None, timeout=30):
    """(code, body) of one request; the body is decoded if it is JSON."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    headers = ({"Content-Type": "application/json"} if data else {}) | (headers or {})
    request = urllib.request.Request(url, data, headers, method=method)
    try:
        response = _opener.open(request, timeout=timeout)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        raw = response.read()
        is_json = raw and "json" in response.headers.get("Content-Type", "")
        return response.status, json.loads(raw) if is_json else raw.decode()


@contextmanager
def running(command, log, **options):
    """A process whose output goes to the file `log`, ended on the way out."""
    with open(log, "ab") as out:
        process = subprocess.Popen(command, stdout=out, stderr=out, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def flags(**options):
    """flags(max_reads=5, rewrite_host=True) is --max-reads 5 --rewrite-host."""
    words = []
    for name, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            if item is not None and item is not False:
                words += ["--" + name.replace("_", "-"), *([] if item is True else [str(item)])]
    return words


@dataclass
class Auditor:
    process: subprocess.Popen
    url: str | None
    admin: str
    ledger: str
    log: Path

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    @property
    def audit(self):
        """A proxy's audit process, if it has one just now."""
        return next(iter(psutil.Process(self.process.pid).children()), None)

    def catch_up(self):
        """Wait until the audit has read all the traffic so far."""
        now = time.monotonic()

        def caught_up():
            asked = time.monotonic()
            return asked - self.metric("auditor_audit_lag_seconds") > now

        eventually(caught_up, what="the audit to catch up")

    def run(self, run_id):
        code, report = fetch(f"{self.admin}/api/runs/{quote(run_id, safe='')}")
        return report if code == 200 else None

    def settled(self, run_id, timeout=30.0):
        """The run's report, once it is no longer pending."""

        def probe():
            report = self.run(run_id)
            return report and report["verdict"] != "pending" and report

        return eventually(probe, timeout, f"a verdict on {run_id}")

    def anomalies(self):
        found, query = [], ""
        while True:
            page = fetch(f"{self.admin}/api/anomalies?limit=1000{query}")[1]
            found += page["anomalies"]
            if not page["cursor"]:
                return found
            query = "&cursor=" + quote(page["cursor"], safe="")

    def metric(self, name, **labels):
        """The sum of a metric's samples that have these labels."""
        from prometheus_client.parser import text_string_to_metric_families

        families = text_string_to_metric_families(fetch(f"{self.admin}/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )


@contextmanager
def auditor(folder, upstream=None, *, env=None, **options):
    """`auditor proxy` in front of `upstream`, or `auditor worker` without one, once it is ready."""
    defaults = {
        "profile": "reference",
        "admin": f"127.0.0.1:{free_port()}",
        "ledger": f"sqlite:///{folder}/ledger.db",
        "settle": "1s",
        "command_deadline": "3s",
    }
    if upstream:
        defaults |= {"upstream": upstream, "listen": f"127.0.0.1:{free_port()}", "drain": "1s"}
    options = defaults | options
    command = [*AUDITOR, "proxy" if upstream else "worker", *flags(**options)]
    log = Path(folder) / f"auditor-{options['admin'].rpartition(':')[2]}.log"
    with running(command, log, env=os.environ | (env or {})) as process:
        admin = f"http://{options['admin']}"

        def ready():
            assert process.poll() is None, log.read_text()
            return fetch(f"{admin}/readyz")[0] == 200

        eventually(ready, what="the auditor to be ready")
        url = f"http://{options['listen']}" if upstream else None
        yield Auditor(process, url, admin, options["ledger"], log)


@contextmanager
def engine(folder, **options):
    """The URL of `auditor engine`, once it is ready."""
    options = {"listen": f"127.0.0.1:{free_port()}"} | options
    url = f"http://{options['listen']}"
    with running([*AUDITOR, "engine", *flags(**options)], Path(folder) / "engine.log"):
        eventually(lambda: fetch(f"{url}/healthz")[0] == 200, what="the engine to be ready")
        yield url
