"""The sidecar's own command and environment, taken from the rendered manifests."""

import http.client
import json
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle
from urllib.parse import urlsplit

import pytest

from tests.deploy.manifests import Pod, helm, kustomize
from tests.support.processes import Auditor, eventually, fetch, free_port, program, running
from tests.support.redis import redis_server

pytestmark = pytest.mark.deploy

PROBES = ("startupProbe", "readinessProbe", "livenessProbe")
QUICK = {"env": {"AUDITOR_SETTLE": "1s"}}
CLIENTS = 4


def refuses(url):
    address = urlsplit(url)
    try:
        socket.create_connection((address.hostname, address.port), 5).close()
    except ConnectionRefusedError:
        return True
    return False


def metric(pod, name, **labels):
    return Auditor(None, pod.url, pod.admin, "", None).metric(name, **labels)


def anomalies(pod):
    token = pod.variables(pod.sidecar)["AUDITOR_READ_TOKEN"]
    headers = {"Authorization": f"Bearer {token}"}
    return fetch(f"{pod.admin}/api/anomalies", headers=headers)[1]["anomalies"]


@pytest.mark.parametrize("render", [helm, kustomize])
def test_it_starts_before_the_engine_and_then_audits(tmp_path, addresses, render):
    pod = Pod(render(), addresses[0], tmp_path)
    assert pod.variables(pod.sidecar)["AUDITOR_UPSTREAM"] == f"http://{addresses[0]}:8000"
    with pod.running(pod.sidecar):
        assert all(pod.passes(pod.sidecar, probe) for probe in PROBES)
        assert refuses(pod.url)
        with pod.running(pod.engine):
            assert eventually(lambda: fetch(f"{pod.url}/runs/execute", {}))[0] == 200
            eventually(lambda: metric(pod, "auditor_checks_total", verdict="consistent"))


def test_it_serves_while_redis_is_down_from_the_start(tmp_path, addresses):
    manifests = helm(redis={"url": f"redis://127.0.0.1:{free_port()}"})
    pod = Pod(manifests, addresses[0], tmp_path)
    del pod.engine["env"]
    with pod.running(pod.sidecar), pod.running(pod.engine):
        assert eventually(lambda: fetch(f"{pod.url}/runs/execute", {}))[0] == 200
        assert metric(pod, "auditor_ledger_up") == 0
        assert all(pod.passes(pod.sidecar, probe) for probe in PROBES)


def test_the_chart_passes_on_faults_known_issues_and_the_token(tmp_path, addresses):
    rule = {"kind": "wrong_outcome", "reason": "bug #12", "expiry": "2999-01-01"}
    values = {"engine": {"faults": ["wrong_outcome"]}, "auditor": QUICK | {"knownIssues": [rule]}}
    pod = Pod(helm(**values), addresses[0], tmp_path)
    with pod.running(pod.sidecar), pod.running(pod.engine):
        eventually(lambda: fetch(f"{pod.url}/runs/execute", {}))
        assert [anomaly["known"] for anomaly in eventually(lambda: anomalies(pod))] == ["bug #12"]
        assert fetch(f"{pod.admin}/api/anomalies")[0] == 401


def test_the_switch_drops_no_connection(tmp_path, addresses):
    pod = Pod(helm(auditor=QUICK, engine={"faults": ["wrong_outcome"]}), addresses[0], tmp_path)
    with pod.running(pod.sidecar) as sidecar, pod.running(pod.engine):
        eventually(lambda: not refuses(pod.url))
        connection = http.client.HTTPConnection(urlsplit(pod.url).netloc, timeout=30)
        connection.connect()
        connection.auto_open = False

        def lie():
            connection.request("POST", "/runs/execute")
            return json.load(connection.getresponse())["run_id"]

        sidecar.send_signal(signal.SIGUSR1)
        eventually(lambda: metric(pod, "auditor_auditing") == 0)
        unseen = lie()
        assert metric(pod, "auditor_claims_total") == 0
        sidecar.send_signal(signal.SIGUSR2)
        caught = eventually(lambda: lie() and anomalies(pod))
        assert unseen not in {anomaly["run_id"] for anomaly in caught}
        connection.close()


@contextmanager
def nginx(folder, pods):
    """An ingress that, like most, tries another pod only if a connection is refused."""
    port = free_port()
    servers = "".join(f"server {urlsplit(pod.url).netloc} max_fails=0;" for pod in pods)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {"".join(f"{kind}_temp_path temp;" for kind in kinds)}
            upstream pods {{ {servers} }}
            server {{
                listen 127.0.0.1:{port};
                proxy_http_version 1.1; proxy_buffering off;
                location / {{ proxy_pass http://pods; }}
            }}
        }}""")
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with running(command, folder / "nginx.log"):
        eventually(lambda: fetch(f"http://127.0.0.1:{port}/healthz")[0] == 200)
        yield f"http://127.0.0.1:{port}"


class Load:
    """Clients that execute runs, or start, stream and poll them, at whichever pod answers."""

    def __init__(self, url):
        self.url, self.stop = url, threading.Event()
        self.served, self.failed = [], []

    def client(self):
        for workflow in cycle(["order", "failing", "approval", "flaky"]):
            if self.stop.wait(0.02):
                return
            self._ask("/runs/execute", {"workflow": workflow, "delay": 0.01})
            if run := self._ask("/runs", {"workflow": workflow, "delay": 0.01}):
                path = f"/runs/{run['run_id']}"
                self._ask(f"{path}/events")
                for _ in range(100):
                    polled = self._ask(path)
                    if polled and polled["status"] not in ("pending", "running"):
                        break
                    time.sleep(0.02)

    def keep_on(self):
        """Return after some more requests have been served."""
        target = len(self.served) + 150
        eventually(lambda: len(self.served) >= target, 60)

    def _ask(self, path, body=None):
        began = time.monotonic()
        try:
            code, reply = fetch(self.url + path, body)
        except (OSError, http.client.HTTPException):
            code, reply = 502, None
        (self.failed if code in (502, 504) else self.served).append(began)
        return reply if code < 300 else None


def test_a_rolling_restart_under_load(tmp_path, addresses):
    with ExitStack() as stack:
        redis = stack.enter_context(redis_server(tmp_path))
        manifests = helm(replicas=2, redis={"url": redis.url}, auditor=QUICK)
        pods = [Pod(manifests, address, tmp_path) for address in addresses]
        old = [
            [stack.enter_context(pod.running(container)) for container in (pod.sidecar, pod.engine)]
            for pod in pods
        ]
        eventually(lambda: not any(refuses(pod.url) for pod in pods))
        load = Load(stack.enter_context(nginx(tmp_path, pods)))
        closings = []
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(load.client) for _ in range(CLIENTS)]
            try:
                # The kubelet's order. The ingress is never told, which is the worst case.
                for pod, (sidecar, engine) in zip(pods, old, strict=True):
                    load.keep_on()
                    began = time.monotonic()
                    engine.terminate()
                    eventually(lambda pod=pod: refuses(pod.url))
                    closings.append((began, time.monotonic()))
                    engine.wait(30)
                    load.keep_on()
                    sidecar.terminate()
                    assert sidecar.wait(30) == 0
                    stack.enter_context(pod.running(pod.sidecar))
                    load.keep_on()
                    stack.enter_context(pod.running(pod.engine))
                    eventually(lambda pod=pod: not refuses(pod.url))
                load.keep_on()
            finally:
                load.stop.set()
        for client in clients:
            client.result()

        # Only a request accepted before the port closed may fail: at most one for each client.
        print(f"{len(load.served)} requests served, {len(load.failed)} failed")
        assert len(load.failed) <= CLIENTS * len(pods)
        for began in load.failed:
            assert any(stopped - 1 <= began <= closed for stopped, closed in closings)

        eventually(lambda: metric(pods[0], "auditor_pending_runs") == 0, 60)
        assert anomalies(pods[0]) == []
        assert all(metric(pod, "auditor_checks_total", verdict="consistent") for pod in pods)
