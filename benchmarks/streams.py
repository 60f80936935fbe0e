"""Workloads of SSE and WebSocket frames, of which one in 100 has a status."""

from dataclasses import replace

from benchmarks import load
from benchmarks.figures import Figure
from benchmarks.rig import medians


def _frames_per_cpu_second(rig, effort, manner, protocol, shape, streams, limit, peer_shape):
    with rig.auditor() as auditor, rig.peer("mitmproxy") as peer:

        def measure(server):
            its = shape if server is auditor else peer_shape
            return 1 / server.cpu_each(lambda port: load.listen(port, protocol, its, streams))

        ours, theirs = medians([auditor, peer], measure, effort.rounds)
        # Each stream gives two claims, running and then completed, as a repeat is not news.
        total = streams * effort.rounds
        auditor.finish(total, reads=1)
        invalid = auditor.fault(claims=2 * total, checked=total)
    name, unit = f"{protocol} frames, {manner}", "per CPU s"
    return Figure(name, ours, unit, "mitmproxy", theirs, at_least=limit, invalid=invalid)


def bursts(rig, effort):
    """10 streams, each with 100 frames at once every 10 ms"""
    shape = load.Shape(bursts=100 * effort.seconds, size=100, pause=0.01)
    # mitmproxy cannot keep up, so it gets fewer of the same bursts.
    shorter = replace(shape, bursts=shape.bursts // 5)
    for protocol, limit in ("SSE", 15), ("WebSocket", 5):
        yield _frames_per_cpu_second(rig, effort, "bursts", protocol, shape, 10, limit, shorter)


def paced(rig, effort):
    """50 streams of 50 frames a second"""
    # Few long rounds, or the cost of opening a stream would pass for that of its frames.
    effort = replace(effort, rounds=(effort.rounds + 1) // 2)
    shape = load.Shape(bursts=effort.size(250) * effort.seconds, size=1, pause=0.02)
    for protocol in "SSE", "WebSocket":
        yield _frames_per_cpu_second(rig, effort, "paced", protocol, shape, 50, 3.5, shape)
