"""`auditor demo`, as a newcomer runs it."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from auditor.cli import demo
from auditor.model.findings import KINDS
from auditor.tools.demo import stage
from tests.support.processes import AUDITOR, ROOT, eventually, fetch, running

ROWS = """\
broken completed suspended wrong_outcome
fixed suspended suspended consistent
broken running failed stale_final
fixed failed failed consistent
broken running suspended silent_stream
fixed suspended suspended consistent
broken completed_early completed_early step_contradiction
fixed failed failed consistent
broken completed_early completed_early step_contradiction
fixed completed completed consistent
broken failed failed error_mismatch
fixed failed failed consistent""".splitlines()


@pytest.fixture
def home(tmp_path):
    """An empty folder that is the working, home, state and temporary folder of a command."""
    folder = tmp_path / "home"
    folder.mkdir()
    return folder


def within(home, **variables):
    folders = dict.fromkeys(("HOME", "TMPDIR", "XDG_STATE_HOME"), str(home))
    return {"cwd": home, "env": os.environ | folders | variables}


def assert_tells_the_stories(command, home, **variables):
    done = subprocess.run(command, capture_output=True, text=True, **within(home, **variables))
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    rows = re.findall(r"^ +((?:broken|fixed) .*)", done.stdout, re.MULTILINE)
    assert [" ".join(row.split()) for row in rows] == ROWS
    assert "retry_after_terminal" in done.stdout
    assert list(home.iterdir()) == []


def test_it_tells_five_stories_whatever_the_user_has_set(home):
    variables = {
        "AUDITOR_STORE": str(home / "no-such-store"),
        "AUDITOR_READ_TOKEN": "secret",
        "auditor_horizon": "soon",
        "OTEL_TRACES_EXPORTER": "console",
    }
    assert_tells_the_stories([*AUDITOR, "demo"], home, **variables)


async def test_it_fails_when_a_story_does_not_end_as_it_should(tmp_path, monkeypatch, capsys):
    no_occasion = replace(demo.STORIES[0], faults=("error_mismatch",))
    monkeypatch.setattr(demo, "STORIES", [no_occasion])
    monkeypatch.setattr(stage, "PATIENCE", 1.0)
    monkeypatch.setenv("COLUMNS", "60")
    assert await demo._demo(str(tmp_path), serve=False) == 1
    printed = capsys.readouterr().out
    assert "UNEXPECTED" in printed
    assert printed.isascii(), "a narrow terminal must not cut words short with an ellipsis"


@pytest.mark.slow
def test_serve_stays_up_with_live_traffic_and_lies_of_every_kind(tmp_path, home):
    log = tmp_path / "log"
    with running([*AUDITOR, "demo", "--serve"], log, **within(home)) as process:
        page = eventually(lambda: re.search(r"http://127\S+/", log.read_text()), 60)[0]
        assert "<html" in fetch(page)[1]

        def anomalies():
            return fetch(f"{page}api/anomalies")[1]["anomalies"]

        eventually(lambda: {a["kind"] for a in anomalies()} == set(KINDS), 180)
        process.terminate()
        assert process.wait(30) == 0
    assert "Traceback" not in log.read_text()
    assert list(home.iterdir()) == []


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_it_from_outside_the_checkout(tmp_path, home, source):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    pip = [tmp_path / "venv/bin/pip", "--quiet"]
    package = f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        [package] = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", package], check=True)
    assert_tells_the_stories([tmp_path / "venv/bin/auditor", "demo"], home, PYTHONPATH="")
