"""Memory does not grow with the input."""

import json
import subprocess
import sys
from math import ceil

import pytest

from auditor.ledger.base import Fleet
from auditor.model.facts import Claim, encode_facts
from auditor.report.export_format import header_lines
from tests.replay import hars
from tests.replay.generate import LIE_EVERY, identity, write_export, write_har
from tests.support.processes import AUDITOR

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# A process's peak starts from that of its parent, so the parent must be a small one.
PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def runs_within_300_mib(path, *flags):
    with path.with_name("report").open("w+") as out:
        replay = [*AUDITOR, "replay", path, "--format=json", *flags]
        done = subprocess.run(
            [sys.executable, "-c", PEAK_KIB, *replay], stdout=out, stderr=subprocess.PIPE
        )
        path.unlink()
        assert int(done.stderr.split()[-1]) < 300 * 1024
        out.seek(0)
        return json.loads(out.readline().rstrip(",\n") + "}")["runs"]


@pytest.mark.parametrize("lie_every", [LIE_EVERY, 1])
def test_a_million_facts(tmp_path, lie_every):
    runs = write_export(tmp_path / "export", 1_000_000, lie_every)
    lies = ceil(runs / lie_every)
    expected = {"consistent": runs - lies, "anomaly": lies, "inconclusive": 0}
    assert runs_within_300_mib(tmp_path / "export") == expected


@pytest.mark.parametrize("routes", [1, 1_000_000], ids=["repeats", "distinct"])
def test_a_million_facts_of_one_run(tmp_path, routes):
    with (tmp_path / "export").open("wb") as out:
        out.write(header_lines(identity(), Fleet(watermark=2e6, gaps=[]), 2e6))
        for at in range(1_000_000):
            poll = Claim(run_id="r", begin=at, end=at, role="snapshot", statuses=("running",))
            poll.route = str(at % routes)
            out.write(encode_facts([poll]))
    assert sum(runs_within_300_mib(tmp_path / "export").values()) == 1


def test_a_har_of_entries_near_the_limit(tmp_path):
    with (tmp_path / "har").open("w") as out:
        out.write('{"log": {"entries": [')
        for at in range(4):
            before, after = json.dumps(hars.entry(at, "GET /runs/r", "@")).split("@")
            out.writelines(["," * bool(at), before, *["x" * 10**6] * 60, after])
        out.write("]}}")
    assert runs_within_300_mib(tmp_path / "har", "--profile", "reference")["inconclusive"] == 1


def test_a_har_of_500_mb(tmp_path):
    runs = write_har(tmp_path / "har", 500_000_000)
    lies = ceil(runs / LIE_EVERY)
    found = runs_within_300_mib(tmp_path / "har", "--profile", "reference", "--assume-settled")
    assert found == {"consistent": runs - lies, "anomaly": lies, "inconclusive": 0}
