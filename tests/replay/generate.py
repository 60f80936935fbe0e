"""Large inputs for tests and benchmarks. One run in a hundred holds a lie.

python -m tests.replay.generate export PATH FACTS
python -m tests.replay.generate har PATH BYTES
"""

import json
import sys
from hashlib import md5

from auditor.ledger.base import Fleet, Identity
from auditor.model.facts import FORMAT, Claim, Listener, Reading, dialect, encode_facts
from auditor.model.rules import Limits
from auditor.profile import load_profile
from auditor.report.export_format import header_lines
from tests.replay import hars
from tests.replay.hars import T0

LIE_EVERY = 100
_BROWSER = {f"X-Header-{n}": "a value of a usual length, more or less" for n in range(10)}


def identity(**changes):
    fields = {"profile": "reference", "digest": load_profile("reference").digest}
    fields |= {"replica": "a", "format": FORMAT, "profile_text": "", "limits": Limits()}
    return Identity(**fields | changes)


def _run_id(number):
    return md5(str(number).encode()).hexdigest()


def write_export(path, facts, lie_every=LIE_EVERY):
    """Runs of four facts each. Returns how many."""
    runs, who = facts // 4, identity()
    end = T0 + runs / 100 + 60
    with open(path, "wb") as out:
        out.write(header_lines(who, Fleet(watermark=end, gaps=[]), end))
        for number in range(runs):
            at = T0 + number / 100
            run = {"run_id": _run_id(number), "origin": dialect(who.digest) + who.replica}
            call = {"begin": at, "end": at + 0.01, "route": "execute", **run}
            status = "completed" if number % lie_every else "failed"
            timeline = [
                Claim(role="result", statuses=("completed",), call="1", **call),
                Listener(id="1", ended_by="server", blocking=True, **call),
            ]
            for later in (at + 0.02, at + 10):
                timeline.append(
                    Reading(
                        begin=later, end=later, outcome="found", status=status, current=later, **run
                    )
                )
            out.write(encode_facts(timeline))
    return runs


def write_har(path, size):
    """Runs of a start, a poll, a stream and a read, with a browser's headers. Returns how many."""
    runs = 0
    with open(path, "w") as out:
        written = out.write('{"log": {"version": "1.2", "entries": [\n')
        while written < size:
            at, run = runs / 100, _run_id(runs)
            entries = (
                hars.start(at, run, headers=_BROWSER),
                hars.poll(at + 0.02, run, "running", headers=_BROWSER),
                hars.events(at + 0.04, run, *["running"] * 10, "completed", headers=_BROWSER),
                hars.stored(at + 0.06, run, "completed" if runs % LIE_EVERY else "failed"),
            )
            written += out.write((",\n" if runs else "") + ",\n".join(map(json.dumps, entries)))
            runs += 1
        out.write("\n]}}\n")
    return runs


if __name__ == "__main__":
    kind, path, amount = sys.argv[1:]
    print({"export": write_export, "har": write_har}[kind](path, int(amount)), "runs")
