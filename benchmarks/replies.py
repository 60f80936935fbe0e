"""Workloads of requests and replies. A reply is 300 bytes of JSON unless said otherwise."""

import statistics
from contextlib import ExitStack
from functools import partial

from benchmarks import load
from benchmarks.figures import Figure
from benchmarks.rig import SETTLE, medians
from tests.tap.messages import request

EXECUTE = "POST /runs/execute"
_RATE = 500
#: Requests a second that leave a core idle. With none idle, the audit gets no CPU.
_BUSY = 10_000
_TRACED = "traceparent: 00-SERIALSERIAL-SERIAL-01"


def _cpu_per_request(rig, effort, name, line, limits, *, audited=True, **options):
    """`limits` has the most that the auditor may cost, as a multiple of each peer."""
    answered = {}

    def work(port):
        count = load.wrk(port, effort.seconds, line, **options)
        answered[port] = answered.get(port, 0) + count
        return count

    with rig.auditor() as auditor, ExitStack() as stack:
        servers = [auditor, *(stack.enter_context(rig.peer(peer)) for peer in limits)]
        ours, *theirs = medians(servers, lambda server: server.cpu_each(work) * 1e6, effort.rounds)
        invalid = auditor.fault(claims=answered[auditor.port] * audited)
    for (peer, limit), cost in zip(limits.items(), theirs, strict=True):
        yield Figure(name, ours, "µs CPU", peer, cost, at_most=limit, invalid=invalid)


def unmatched(rig, effort):
    """requests that no profile matches"""
    peers = {"nginx+Lua": 1.0, "HAProxy": None}
    yield from _cpu_per_request(
        rig, effort, "unmatched request", "GET /other", peers, audited=False, rate=_BUSY
    )


def polls(rig, effort):
    """repeated polls of 100 live runs, each with a trace of its own"""
    peers = {"nginx+Lua": 1.5, "aiohttp": None}
    options = {"runs": 100, "header": _TRACED, "rate": _BUSY}
    yield from _cpu_per_request(rig, effort, "audited poll", "GET /runs/live-%d", peers, **options)


def large(rig, effort):
    """1 MB replies, 1,000-row lists and compressed replies, each at a steady rate"""
    measure = partial(_cpu_per_request, rig, effort, limits={"aiohttp": None})
    yield from measure("1 MB reply", "GET /runs/live-large", rate=100)
    yield from measure("1,000-row list", "GET /runs", rate=100)
    yield from measure("gzip reply", "GET /runs/live-1", rate=3000, header="Accept-Encoding: gzip")


def _audit_at(rig, rate, seconds):
    """Runs a second, runs per CPU second until the last verdict, and why it does not count."""
    with rig.auditor() as auditor:
        before = auditor.cpu()
        count = load.wrk(auditor.port, seconds, EXECUTE, rate=rate)
        auditor.finish(count, reads=2)
        used = auditor.cpu() - before
        invalid = auditor.fault(claims=count, checked=count, reads=2 * count)
    return count / seconds, count / used, invalid


def runs(rig, effort):
    """a new finished run in each request, at the highest rate that is sustained"""
    # Long enough for second reads to compete with new runs.
    seconds = 1 if effort.quick else 3 * SETTLE
    work = partial(load.wrk, seconds=effort.seconds, line=EXECUTE)
    with rig.peer("mitmproxy") as peer:

        def trial(rate):
            """The peer is measured on both sides of it, so that drift hits both alike."""
            costs = [peer.cpu_each(work) for _ in range(effort.rounds)]
            ours = _audit_at(rig, rate, seconds)
            costs += [peer.cpu_each(work) for _ in range(effort.rounds)]
            return *ours, statistics.median(costs)

        best = trial(1000)
        for offered in () if effort.quick else (2000, 3000, 4500, 7000, 10_000):
            higher = trial(offered)
            if higher[2] or higher[0] < 1.1 * best[0]:
                break
            best = higher
    rate, ours, invalid, cost = best
    yield Figure("new runs", ours, "per CPU s", "mitmproxy", 1 / cost, at_least=4, invalid=invalid)
    yield Figure("new runs, sustained", rate, "a second", invalid=invalid)


def bulk(rig, effort):
    """100 MB bodies"""
    with rig.auditor() as auditor, rig.peer("HAProxy") as peer:
        ours, theirs = medians(
            [auditor, peer],
            lambda server: load.download_rate(server.port, effort.seconds / 2) / 1e6,
            effort.rounds,
        )
        invalid = auditor.fault()
    yield Figure("100 MB bodies", ours, "MB/s", "HAProxy", theirs, at_least=0.9, invalid=invalid)


def _percentile(values, percent):
    return statistics.quantiles(values, n=100)[percent - 1]


def _typical(values, percent):
    """The median of each second's percentile, which a stall of the whole machine leaves alone."""
    seconds = (values[start : start + _RATE] for start in range(0, len(values), _RATE))
    return statistics.median(_percentile(second, percent) for second in seconds)


def latency(rig, effort):
    """added latency at 500 new runs a second, and the load that they put on the store"""
    # The auditor is timed only once second reads compete with new runs.
    warming, count = (0, _RATE) if effort.quick else (2 * SETTLE * _RATE, 3 * SETTLE * _RATE)
    total = warming + count
    data = request("/runs/execute?timed=1", method="POST", body=b"{}")
    timed = partial(load.latencies, data=data, rate=_RATE, count=count)
    # One after another, or the auditor's later reads would disturb the others.
    direct = timed(rig.engine.port)
    with rig.peer("nginx+Lua") as peer:
        theirs = timed(peer.port)
    rig.store_stats()
    with rig.auditor() as auditor:
        ours = timed(auditor.port, count=total)[warming:]
        auditor.finish(total + 1, reads=2)
        figure = partial(Figure, invalid=auditor.fault(claims=total, checked=total))
    store = rig.store_stats()
    for percent, limit in (50, 1.25), (99, 3):
        added = [(_typical(v, percent) - _typical(direct, percent)) * 1e6 for v in (ours, theirs)]
        name = f"added latency, p{percent}"
        yield figure(name, added[0], "µs", "nginx+Lua", added[1], at_most=limit)
    yield figure("store reads", store["reads"] / (total + 1), "a run", at_most=2)
    yield figure("first read, p99", _percentile(store["delays"], 99) * 1e3, "ms", at_most=50)
