"""Memory, start-up and long runs."""

import resource
import statistics
import subprocess
import time
from contextlib import ExitStack

from benchmarks import load
from benchmarks.figures import Figure
from tests.support.processes import AUDITOR
from tests.tap.messages import request

#: Two costs count as the same within this ratio, which is about the noise between rounds.
_SAME = 1.1


def memory(rig, effort):
    """idle, and with 10,000 open streams and 100,000 runs that have started (--settle 5m)"""
    # Each stream takes two of the proxy's descriptors.
    room = resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 2 - 200
    streams, runs = min(effort.size(10_000), room), effort.size(100_000)
    with rig.auditor(settle="5m") as auditor, ExitStack() as sockets:
        time.sleep(1)
        before = auditor.cpu()
        time.sleep(effort.rounds)
        yield Figure("CPU, idle", (auditor.cpu() - before) / effort.rounds * 100, "% of a core")
        yield Figure("memory, idle", auditor.peak_mib(), "MiB", at_most=100)
        for _ in range(streams):
            sock = sockets.enter_context(load.connect(auditor.port))
            sock.sendall(load.events_request(load.Shape(bursts=1, size=1, pause=600)))
            assert sock.recv(4096)
        started = 0
        while started < runs:
            started += load.wrk(auditor.port, effort.seconds, "POST /runs", rate=1200)
        auditor.catch_up()
        name, invalid = f"memory, {streams:,} streams, {runs:,} runs", auditor.fault(claims=runs)
        yield Figure(name, auditor.peak_mib(), "MiB", at_most=250, invalid=invalid)


def _poll(port, total, each):
    with load.connect(port) as sock:
        for run in range(total // each):
            data = request(f"/runs/live-{each}-{run}")
            for _ in range(each):
                load.ask(sock, data)
    return total


def _hear(port, total, each):
    shape = load.Shape(bursts=each // 100, size=100, pause=0.003, every=1)
    return sum(load.listen(port, "SSE", shape, 1) for _ in range(total // each))


def long(rig, effort):
    """one run with 100,000 polls or status frames, beside runs with 100"""
    total = effort.size(100_000)

    def cost(client, each):
        with rig.auditor() as auditor:
            seconds = auditor.cpu_each(lambda port: client(port, total, each))
            return seconds * 1e6, auditor.fault(
                claims=total if client is _poll else 2 * total // each
            )

    for noun, client in ("poll", _poll), ("frame", _hear):
        (ours, fault), (short, other_fault) = cost(client, total), cost(client, 100)
        name, invalid = f"{noun} of a run with {total:,}", fault or other_fault
        yield Figure(name, ours, "µs CPU", "with 100", short, at_most=_SAME, invalid=invalid)


def startup(rig, effort):
    """from launch to ready, and auditor --help"""
    ready, helped = [], []
    for _ in range(effort.rounds):
        began = time.perf_counter()
        with rig.auditor():
            ready.append(time.perf_counter() - began)
        began = time.perf_counter()
        subprocess.run([*AUDITOR, "--help"], check=True, capture_output=True)
        helped.append(time.perf_counter() - began)
    yield Figure("ready", statistics.median(ready), "s", at_most=1.5)
    yield Figure("auditor --help", statistics.median(helped), "s", at_most=0.3)
