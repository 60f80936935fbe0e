"""Profiles, export, replay and learn, each beside `json.loads` of the same input; and the page."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from contextlib import suppress

from auditor.har.entries import read_har
from auditor.har.play import play
from auditor.profile import Extractor, load_profile
from benchmarks import load
from benchmarks.figures import Figure
from tests.replay.generate import write_export, write_har
from tests.support.processes import AUDITOR, ROOT, fetch

# Both generators write one JSON value a line, the HAR's with a comma after it.
_DECODE = """
import json, sys
for line in open(sys.argv[1]):
    try: json.loads(line.rstrip(",\\n"))
    except ValueError: pass
"""


class _Discard:
    def _ignore(self, *_):
        pass

    add = lend = dropped = listener_ended = _ignore


def _quickest(work, rounds):
    def once():
        began = time.process_time()
        work()
        return time.process_time() - began

    return min(once() for _ in range(rounds))


def profiles(rig, effort):
    """each built-in profile on its engine's captures, in process"""
    for folder in sorted((ROOT / "tests" / "captures").glob("*/captures")):
        if entries := [e for har in folder.glob("*.har") for e in read_har(har) if not e.own_read]:
            yield _profile(folder.parent.name, entries, 10 * effort.rounds)


def _profile(name, entries, rounds):
    extractor = Extractor(load_profile(name), _Discard(), b"key")
    texts = [message.data for entry in entries for message in entry.messages or ()]
    for body in (body for entry in entries for body in (entry.request_body, entry.body) if body):
        texts += [line[5:] for line in body.splitlines() if line.startswith(b"data:")] or [body]

    def decode():
        for text in texts:
            with suppress(ValueError):
                json.loads(text)

    works = (lambda: [play(entry, extractor) for entry in entries], decode)
    ours, theirs = (_quickest(work, rounds) / len(entries) * 1e6 for work in works)
    return Figure(f"profile {name}", ours, "µs an exchange", "json.loads", theirs)


def _run(command, out=os.devnull):
    """CPU seconds."""

    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    with open(out, "wb") as file:
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE)
    assert done.returncode in (0, 1), done.stderr
    return used() - before


def _beside_decoding(name, path, *arguments, out=os.devnull):
    ours = _run([*AUDITOR, *arguments], out)
    return Figure(name, ours, "s CPU", "json.loads", _run([sys.executable, "-c", _DECODE, path]))


def replay(rig, effort):
    """replay and learn, on small and large files"""
    export, har = rig.folder() / "facts.jsonl", rig.folder() / "traffic.har"
    for facts in 1000, effort.size(1_000_000):
        write_export(export, facts)
        yield _beside_decoding(f"replay, {facts:,} facts", export, "replay", export)
    for megabytes in 1, effort.size(500):
        write_har(har, megabytes * 10**6)
        settled = "--profile", "reference", "--assume-settled"
        yield _beside_decoding(f"replay, {megabytes} MB HAR", har, "replay", har, *settled)
        yield _beside_decoding(f"learn, {megabytes} MB HAR", har, "profile", "learn", har)


def _milliseconds(url, rounds):
    def once():
        began = time.perf_counter()
        assert fetch(url)[0] == 200, url
        return (time.perf_counter() - began) * 1e3

    return statistics.median(once() for _ in range(4 * rounds))


def admin(rig, effort):
    """the API, the page and export, on a ledger of 100,000 runs of which one in 20 is a lie"""
    with rig.auditor(settle="500ms") as proxy:
        runs = 0
        while runs < effort.size(100_000):
            runs += load.wrk(proxy.port, 1, "POST /runs/execute?lie_every=20", rate=3000)
        proxy.finish(runs, reads=2)
        health = _milliseconds(f"{proxy.admin}/healthz", effort.rounds)
        paths = "/", "/?search=done-77", "/runs/done-20", "/api/anomalies", "/api/runs/done-20"
        for path in *paths, "/metrics":
            took = _milliseconds(proxy.admin + path, effort.rounds)
            yield Figure(f"GET {path}", took, "ms", "/healthz", health)
    export = rig.folder() / "facts.jsonl"
    name = f"export, {round(runs, -3):,} runs"
    yield _beside_decoding(name, export, "export", "--ledger", proxy.ledger, out=export)
