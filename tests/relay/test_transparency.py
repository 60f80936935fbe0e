"""The real `auditor proxy` between raw sockets: bytes out equal bytes in, and lies are caught."""

import hashlib
import json
import random
import re
import resource
import sys
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from auditor.model.traffic import MAX_BODY
from tests.relay.raw import Engine, act_out, carry, receive, until_end
from tests.support.processes import auditor, eventually
from tests.tap.cases import CASES, H2C, UNTIL_CLOSE, client, deflating, server
from tests.tap.messages import (
    COMPRESSORS,
    chunked,
    chunks,
    frame,
    head,
    reply,
    request,
    switching,
    upgrade,
)
from tests.tap.recorder import cut_by

MIB = 1 << 20
ROUTES = {b"whole": b"runs/odd", b"sse": b"runs/odd/events", b"websocket": b"stream"}
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


class EveryRunFailed(BaseHTTPRequestHandler):
    def do_GET(self):
        run_id = self.path.rpartition("/")[2]
        record = {"run_id": run_id, "status": "failed", "attempt": 1, "steps": []}
        self.wfile.write(reply(json.dumps(record).encode(), "Connection: close"))


class Stage:
    def __init__(self, proxy, engine):
        self.proxy, self.engine = proxy, engine
        self._cut = cut_by(random.Random(0))

    def connect(self):
        return self.engine.pair(self.proxy.port)

    def act(self, steps, ends=None):
        ends = ends or self.connect()
        act_out(steps, *ends, self._cut)
        return ends

    def lie(self, ends):
        run, body = new_lie()
        self.act([client(request(f"/runs/{run}")), server(reply(body))], ends)
        return run

    def kinds(self, run):
        report = eventually(lambda: (r := self.proxy.run(run)) and r["anomalies"] and r, what=run)
        return [anomaly["kind"] for anomaly in report["anomalies"]]

    def dropped(self, reason):
        return self.proxy.metric("auditor_dropped_total", reason=reason)

    def mib(self, field):
        """Of the relay and of the audit."""
        pids = self.proxy.process.pid, self.proxy.audit.pid
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
        return [int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024 for status in statuses]


def new_lie(**more):
    run = uuid.uuid4().hex
    return run, json.dumps({"run_id": run, "status": "completed", **more}).encode()


@contextmanager
def staged(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), EveryRunFailed) as store, Engine() as engine:
        threading.Thread(target=store.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{store.server_port}"
        with auditor(folder, engine.url, store=url, settle="500ms", drain="100ms") as proxy:
            engine.accept_probe()
            yield Stage(proxy, engine)
        store.shutdown()


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("proxy")) as stage:
        yield stage


@pytest.fixture
def fresh(tmp_path):
    with staged(tmp_path) as stage:
        yield stage


def on_real_routes(steps):
    def moved(line):
        return line[1] + ROUTES[line[2]]

    for side, data in steps:
        if side == "client" and isinstance(data, bytes):
            data = re.sub(rb"\A(\s*\w+ /)(whole|sse|websocket)", moved, data)
        yield side, data


def test_a_lie_after_each_odd_exchange_is_caught(stage):
    lies = {
        name: stage.lie(stage.act(on_real_routes(case.steps)))
        for name, case in CASES.items()
        if case.reusable
    }
    assert {name: stage.kinds(run) for name, run in lies.items()} == {
        name: ["wrong_outcome"] for name in lies
    }


def _ways_to_lie():
    def polled(answer, *after, before=b""):
        return lambda run, body: [
            client(before + request(f"/runs/{run}")),
            server(answer(body)),
            *after,
        ]

    for coding, pack in COMPRESSORS.items():
        yield polled(lambda body, c=coding, pack=pack: reply(pack(body), f"Content-Encoding: {c}"))
    yield polled(lambda body: chunked("Content-Type: *") + chunks(body[:9], body[9:], b""))
    yield polled(lambda body: UNTIL_CLOSE + body, ("server", "eof"))
    yield polled(lambda body: head("HTTP/1.1 100 Continue") + reply(body))
    yield polled(lambda body: reply(body[:-1] + b', "score": NaN}'))
    yield polled(lambda body: reply(body + b" " * (MAX_BODY - len(body))))
    yield polled(lambda body: reply(b"x")[:-1] + reply(body), before=request("/", method="HEAD"))
    yield lambda _, body: [
        client(request("/runs/execute", *H2C, method="POST", body=b"{}")),
        ("client", "eof"),
        server(reply(body)),
    ]
    yield lambda run, body: [
        client(request(f"/runs/{run}/events")),
        server(chunked("Content-Type: text/event-stream"), chunks(b"data: %b\r\n\r\n" % body)),
    ]
    yield lambda run, body: [
        client(upgrade("/stream")),
        server(switching("Sec-WebSocket-Extensions: permessage-deflate")),
        client(frame(json.dumps({"subscribe": run}).encode(), mask=True)),
        server(frame(body, extensions=deflating())),
    ]


def test_a_lie_is_caught_however_it_is_carried(stage):
    runs = []
    for way in _ways_to_lie():
        run, body = new_lie(type="finished")
        stage.act(way(run, body))
        runs.append(run)
    assert [stage.kinds(run) for run in runs] == [["wrong_outcome"]] * len(runs)


def test_an_ending_that_a_slow_reader_holds_up_is_not_a_silence(fresh):
    def listen(run, text):
        progress = b'data: {"run_id": "%b", "type": "progress"}\n\n' % run
        ending = b'data: {"run_id": "%b", "type": "finished", "status": "failed"}\n\n' % run
        opening = head("HTTP/1.1 200 OK", "Content-Type: text/event-stream") + progress
        ends = fresh.act([client(request(f"/runs/{run.decode()}/events")), server(opening)])
        return *ends, (b": " + text + b"\n\n") * (len(text) // 2) + ending

    reader, writer, rest = listen(b"slow", b"x" * 5000)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(writer.sendall, rest)
        # This one's ending is never sent. Once that is proven, the other has had as long.
        listen(b"silent", b"")
        kinds = fresh.kinds("silent")
        report = fresh.proxy.run("slow")
        receive(reader, len(rest))
    assert kinds == ["silent_stream"]
    assert report["verdict"] != "consistent"
    assert report["anomalies"] == report["suspects"] == []

    def checked():
        return fresh.proxy.run("slow")["verdict"] == "consistent"

    eventually(checked, what="the ending to be checked")


def test_ends_resets_and_other_protocols_pass_and_are_counted(stage):
    for case in CASES.values():
        if not case.reusable:
            stage.act(on_real_routes(case.steps))
    for reason, count in Counter(case.unobserved for case in CASES.values()).items():
        if reason:
            eventually(lambda r=reason, n=count: stage.dropped(r) >= n, what=reason)
    assert stage.dropped("error") == 0


def _hostile_bodies():
    for coding, pack in COMPRESSORS.items():
        yield "/runs/odd", reply(pack(bytes(256 * MIB)), f"Content-Encoding: {coding}")
    yield "/runs/odd", reply(b"[" * 100_000 + b"]" * 100_000)
    yield "/runs/odd", reply(b'{"a":' * 100_000 + b"1" + b"}" * 100_000)
    yield "/runs/odd", chunked() + chunks(b'"' + b"x" * 12 * MIB, b"")
    yield "/runs/odd/events", chunked() + chunks(b"data: " + b"x" * 12 * MIB, b"")


@linux
@pytest.mark.slow
def test_bombs_deep_json_and_endless_lines_pass_under_a_memory_cap(fresh):
    ends = fresh.connect()
    assert fresh.kinds(fresh.lie(ends)) == ["wrong_outcome"]
    before, cap = fresh.mib("VmHWM"), int(fresh.mib("VmData")[1] + 96) * MIB
    resource.prlimit(fresh.proxy.audit.pid, resource.RLIMIT_DATA, (cap, cap))

    for target, answer in _hostile_bodies():
        fresh.act([client(request(target)), server(answer)], ends)
        fresh.proxy.catch_up()
    endless = b"X-Endless: " + b"x" * 10 * MIB
    fresh.act([client(b"GET /runs/odd HTTP/1.1\r\n", endless)])
    fresh.proxy.catch_up()
    fresh.act([client(request("/runs/odd")), server(b"HTTP/1.1 200 OK\r\n", endless)])
    fresh.proxy.catch_up()

    assert fresh.kinds(fresh.lie(ends)) == ["wrong_outcome"]
    assert fresh.dropped("too_large") >= 8
    assert (fresh.dropped("undecodable"), fresh.dropped("error")) == (2, 0)
    assert sum(fresh.mib("VmHWM")) - sum(before) < 96


@linux
@pytest.mark.slow
@pytest.mark.parametrize("framing", ["Content-Length: 1073741824", "Connection: close"])
def test_a_gibibyte_to_a_slow_reader_grows_the_proxy_by_under_40_mib(fresh, framing):
    reader, writer = fresh.act(
        [client(request("/runs/big")), server(head("HTTP/1.1 200 OK", framing))]
    )
    before, block = fresh.mib("VmRSS"), random.Random(0).randbytes(MIB - 4)

    def write():
        digest = hashlib.sha1()
        for number in range(1024):
            writer.sendall(data := number.to_bytes(4) + block)
            digest.update(data)
        writer.close()
        return digest.digest()

    with ThreadPoolExecutor(1) as pool:
        written, digest = pool.submit(write), hashlib.sha1()
        time.sleep(1)
        for _ in range(1024):
            digest.update(receive(reader, MIB))
            time.sleep(0.004)
        assert digest.digest() == written.result()
    assert until_end(reader) == (b"", "eof")
    assert sum(fresh.mib("VmHWM")) - sum(before) < 40


@linux
@pytest.mark.slow
def test_the_proxy_serves_again_after_running_out_of_descriptors(fresh):
    pid, port = fresh.proxy.process.pid, fresh.proxy.port
    established = fresh.connect()
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    assert limits[0] == limits[1]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    waiting = fresh.engine.dial(port)
    carry(*established, request("/other"))
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    waiting.close()
    late = fresh.engine.dial(port)
    late.sendall(b"late")
    assert eventually(lambda: fresh.engine.accept().recv(4)) == b"late"
