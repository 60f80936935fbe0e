import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.processes import AUDITOR, engine, eventually, flags

FAULTS = ["wrong_outcome", "stale_final", "outcome_rewritten", "ignored_command"]
HONEST = ["/runs/execute", {"workflow": "order"}]
LIE = ["/runs/execute", {"workflow": "approval", "faults": ["wrong_outcome"]}]


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    with engine(tmp_path_factory.mktemp("engine"), fault=[f"{name}=0" for name in FAULTS]) as url:
        yield url


def client(*requests, code=0):
    script = Path(__file__).with_name("client.py")
    return [sys.executable, script, str(code), *map(json.dumps, requests)]


def check_line(upstream, command, **options):
    options = {"profile": "reference", "settle": "500ms", "format": "json"} | options
    return [*AUDITOR, "check", *flags(upstream=upstream, **options), "--", *command]


def check(upstream, command, env=None, **options):
    line, env = check_line(upstream, command, **options), os.environ | (env or {})
    return subprocess.run(line, capture_output=True, text=True, env=env, timeout=120)


def kinds(result):
    return [anomaly["kind"] for anomaly in json.loads(result.stdout)["anomalies"]]


def test_an_honest_run_passes_without_a_wait_and_leaves_nothing_behind(upstream, tmp_path):
    env = {"TMPDIR": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}
    result = check(upstream, client(HONEST), env, settle="9m", format="table")
    assert result.returncode == 0, result
    assert "client saw" in result.stdout and "No anomalies" in result.stdout
    assert not list(tmp_path.iterdir())


def test_a_lie_fails_and_the_commands_output_stays_off_the_report(upstream):
    result = check(upstream, client(HONEST, LIE))
    assert (result.returncode, kinds(result)) == (1, ["wrong_outcome"])
    assert json.loads(result.stdout)["runs"] == {"consistent": 1, "anomaly": 1, "inconclusive": 0}
    assert "client saw" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "workflow", "then"),
    [
        ("stale_final", "order", None),
        ("outcome_rewritten", "failing", None),
        ("ignored_command", "endless", "cancel"),
    ],
)
def test_it_waits_for_what_is_proven_only_after_the_command_ends(upstream, kind, workflow, then):
    start = {"workflow": workflow, "run_id": kind, "faults": [kind], "delay": 0.1}
    requests = [["/runs", start], [f"/runs/{kind}/{then}", {}]] if then else [[HONEST[0], start]]
    result = check(upstream, client(*requests), command_deadline="3s")
    assert (result.returncode, kinds(result)) == (1, [kind]), result


@pytest.mark.parametrize(("fail_on", "code"), [(None, 0), ("suspect", 1)])
def test_a_suspect_fails_only_on_request_and_is_not_logged(upstream, fail_on, code):
    left_waiting = [HONEST[0], {"faults": ["stale_final"], "delay": 0.05}]
    result = check(upstream, client(left_waiting), sees="part", fail_on=fail_on)
    assert (result.returncode, kinds(result)) == (code, []), result
    [suspect] = json.loads(result.stdout)["suspects"]
    assert (suspect["kind"], suspect["doubt"]) == ("stale_final", "partial_view")
    assert suspect["id"] not in result.stderr


@pytest.mark.slow
def test_a_run_that_goes_on_for_ever_is_not_waited_for(upstream):
    requests = ["/runs", {"workflow": "endless", "run_id": "e"}], ["/runs/e"]
    assert check(upstream, client(*requests)).returncode == 0


@pytest.mark.slow
def test_the_command_can_post_claims(upstream):
    run = [HONEST[0], {"run_id": "posted"}]
    claim = ["/api/claims", {"run_id": "posted", "status": "failed", "source": "ui"}]
    assert kinds(check(upstream, client(run, claim))) == ["wrong_outcome"]


@pytest.mark.slow
def test_a_failed_command_gives_its_own_code_unless_there_is_an_anomaly(upstream):
    result = check(upstream, client(HONEST, code=7), format="table")
    assert result.returncode == 7
    assert "exit code 7" in result.stdout
    assert check(upstream, client(LIE, code=7)).returncode == 1
    assert check(upstream, ["sh", "-c", "kill -KILL $$"]).returncode == 128 + signal.SIGKILL


@pytest.mark.slow
def test_auditing_nothing_fails_and_says_why(upstream):
    silent = check(upstream, client(), format="table")
    assert (silent.returncode, "AUDITOR_URL" in silent.stdout) == (3, True)
    unmatched = check(upstream, client(["/healthz"]), format="table")
    assert (unmatched.returncode, "profile test" in unmatched.stdout) == (3, True)
    unread = check(upstream, client(LIE), format="table", store=f"{upstream}/elsewhere")
    assert (unread.returncode, "--store" in unread.stdout) == (3, True)


@pytest.mark.slow
def test_bad_input_is_one_line(upstream, tmp_path):
    touch = ["touch", tmp_path / "ran"]
    for result, cause in [
        (check(upstream, []), "COMMAND"),
        (check(upstream, ["no-such-program"]), "no-such-program"),
        (check(upstream, touch, profile="no-such-profile"), "no-such-profile"),
    ]:
        assert result.returncode == 2
        [line] = result.stderr.splitlines()
        assert cause in line
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_known_issue_does_not_fail(upstream, tmp_path):
    (tmp_path / "known.yaml").write_text(
        "- {kind: wrong_outcome, reason: reported upstream, expiry: 2999-01-01}"
    )
    result = check(upstream, client(LIE), known_issues=tmp_path / "known.yaml", format="table")
    assert result.returncode == 0, result
    assert "reported upstream" in result.stdout


@pytest.mark.slow
def test_a_kept_ledger_does_not_carry_verdicts_into_the_next_check(upstream, tmp_path):
    ledger = f"sqlite:///{tmp_path}/kept.db"
    codes = [check(upstream, client(*r), ledger=ledger).returncode for r in ([LIE], [HONEST], [])]
    assert codes == [1, 0, 3]


@pytest.mark.slow
def test_the_other_formats(upstream):
    junit = ElementTree.fromstring(check(upstream, client(LIE), format="junit").stdout)
    assert junit.get("failures") == "1"
    html = check(upstream, client(LIE), format="html").stdout
    assert html.startswith("<!doctype html>") and "contradicted" in html


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_command_and_a_report_still_follows(upstream, tmp_path, number):
    script = "trap 'touch got; exit 0' TERM INT; touch up; while :; do sleep 0.1; done"
    with subprocess.Popen(
        check_line(upstream, ["sh", "-c", script]),
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        start_new_session=True,
        # A shell starts its background jobs, perhaps these tests, with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        eventually((tmp_path / "up").exists)
        process.send_signal(number)
        report = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, report["anomalies"]) == (128 + number, [])
    assert (tmp_path / "got").exists()
