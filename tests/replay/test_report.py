"""The four formats, the exit codes, and run ids that are not to be trusted."""

import io
import json
import os
import pty
import subprocess
from contextlib import suppress
from xml.etree import ElementTree

import pytest

from auditor.ledger.base import StoredRun
from auditor.report.summary import Report, write_report
from auditor.signals.known import KnownIssues
from tests.ledger.samples import anomaly, line, suspect
from tests.replay.hars import execute, har, poll, stored
from tests.support.processes import AUDITOR

ODD = '<img src=x>&"]]>[bold]:fire:\x1b[2J\x00\r\n\ufffe\u202eé'
MIXED = [
    execute(0, ODD, "completed"),
    stored(0.1, ODD, "failed"),
    execute(0, "true", "completed"),
    stored(0.1, "true", "completed"),
    execute(0, "unread", "completed"),
]


def test_json(replay_har):
    result = replay_har(*MIXED)
    assert result.json["runs"] == {"consistent": 1, "anomaly": 1, "inconclusive": 1}
    (anomaly,) = result.json["anomalies"]
    assert (anomaly["run_id"], anomaly["route"], anomaly["trace_id"]) == (ODD, "execute", None)
    assert (anomaly["client_status"], anomaly["persisted_status"]) == ("completed", "failed")
    assert anomaly["evidence"][0]["fact"] == "claim"


def test_table(replay_har):
    result = replay_har(*MIXED, flags=["--format", "table"])
    assert result.code == 1
    assert all(line.isprintable() for line in result.out.split("\n"))
    for text in ("[bold]:fire:\\x1b[2J", "stored failed", "no_reading", "--store", "2 of 3 runs"):
        assert text in result.out


def test_junit(replay_har):
    suite = ElementTree.fromstring(replay_har(*MIXED, flags=["--format", "junit"]).out)[0]
    counts = [suite.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["3", "1", "0", "1"]
    assert len(suite.findall("testcase")) == 3
    assert suite.find("testcase/failure").get("type") == "wrong_outcome"
    assert suite.find("testcase").get("name").startswith('<img src=x>&"]]>')


def test_junit_fails_when_nothing_was_audited(replay_har):
    result = replay_har(flags=["--format", "junit"])
    assert result.code == 3
    assert ElementTree.fromstring(result.out).find("*/testcase/error") is not None


def test_html(replay_har):
    page = replay_har(*MIXED, flags=["--format", "html"]).out
    assert "wrong_outcome" in page
    assert "&lt;img src=x&gt;" in page
    assert "<img src=x>" not in page


@pytest.mark.parametrize("format", ["json", "table", "junit", "html"])
def test_a_known_issue_is_shown_and_does_not_fail(replay_har, file, format):
    rules = file("- {kind: wrong_outcome, reason: fixed upstream, expiry: 2999-01-01}\n")
    result = replay_har(*MIXED, flags=["--known-issues", rules, "--format", format])
    assert result.code == 0
    assert "fixed upstream" in result.out
    if format == "json":
        assert (len(result.json["anomalies"]), len(result.json["known"])) == (0, 1)


def suspected(run_id, anomalies=(), verdict="inconclusive"):
    return StoredRun(
        key=(run_id, ""),
        lines=line(run_id),
        verdict=verdict,
        reason="",
        anomalies=list(anomalies),
        suspects=[suspect(run_id, kind="stale_read", unproven=f"A retry of {ODD} would do it.")],
    )


def written(runs, **options):
    """The exit code, and the report in each format."""
    report, texts = Report(**options), {}
    for run in runs:
        report.add(run)
    for format in "json", "table", "junit", "html":
        write_report(report, format, out := io.StringIO())
        texts[format] = out.getvalue()
    suite = ElementTree.fromstring(texts["junit"])[0]
    for name, tag in {"tests": "testcase", "failures": "failure", "skipped": "skipped"}.items():
        assert int(suite.get(name)) == len(list(suite.iter(tag))), name
    assert (int(suite.get("failures")) > 0, suite.get("errors")) == (report.exit_code == 1, "0")
    return report.exit_code, texts


@pytest.mark.parametrize("verdict", ["inconclusive", "pending"])
@pytest.mark.parametrize(("fail_on", "expected"), [("anomaly", 0), ("suspect", 1)])
def test_a_suspect_was_audited_and_fails_only_on_request(verdict, fail_on, expected):
    code, texts = written([suspected(ODD, verdict=verdict)], fail_on=fail_on)
    assert code == expected
    for text in texts.values():
        assert "would do it" in text and "othing could be audited" not in text
    document = json.loads(texts["json"])
    assert document["runs"] == {"consistent": 0, "anomaly": 0, "inconclusive": 1}
    assert "--fail-on" in document["inconclusive"]["suspect"]["advice"]
    assert (document["anomalies"], document["suspects"][0]["run_id"]) == ([], ODD)
    assert "Audited 1 of 1 run. No anomalies. 1 suspect" in texts["table"]
    assert all(line.isprintable() for line in texts["table"].split("\n"))
    assert "<img src=x>" not in texts["html"] and "but there are suspects" in texts["html"]


@pytest.mark.parametrize(("flags", "code"), [([], 0), (["--fail-on", "suspect"], 1)])
def test_replay_takes_fail_on(replay_har, flags, code):
    woke_unseen = [poll(0, "r", "suspended"), *(stored(at, "r", "failed") for at in (3, 9, 70))]
    result = replay_har(*woke_unseen, flags=flags)
    assert (result.code, result.kinds, result.reasons) == (code, [], {"suspect": 1})
    assert [suspect["kind"] for suspect in result.json["suspects"]] == ["wrong_outcome"]


def test_one_run_may_have_anomalies_of_several_attempts_and_a_suspect():
    proven = [anomaly("r", id=n, attempt=n) for n in "12"]
    code, texts = written([suspected("r", proven, "anomaly")])
    document = json.loads(texts["json"])
    assert (code, len(document["anomalies"]), len(document["suspects"])) == (1, 2, 1)
    assert "2 anomalies. 1 suspect" in texts["table"]
    cases = ElementTree.fromstring(texts["junit"]).iter("testcase")
    assert [(case.get("classname"), case.get("name")) for case in cases] == [
        ("auditor.wrong_outcome", "r, attempt 1"),
        ("auditor.wrong_outcome", "r, attempt 2"),
        ("auditor.suspect.stale_read", "r"),
    ]
    assert texts["html"].count('<svg class="timeline"') == 1


def test_a_known_suspect_fails_nothing(file):
    rules = KnownIssues(file("- {kind: stale_read, reason: fixed upstream, expiry: 2999-01-01}"))
    code, texts = written([suspected("r")], known=rules, fail_on="suspect")
    assert code == 0 and all("fixed upstream" in text for text in texts.values())
    document = json.loads(texts["json"])
    assert [len(document[name]) for name in ("suspects", "known_suspects", "known")] == [0, 1, 0]


@pytest.mark.parametrize(("format", "shown"), [("table", b"\\xe9"), ("html", "é".encode())])
def test_an_ascii_locale(file, format, shown):
    command = [*AUDITOR, "replay", file(har(*MIXED)), "--profile=reference", "--assume-settled"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*command, "--format", format], env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")
    assert shown in done.stdout


def test_a_terminal_gets_a_progress_bar_apart_from_the_report(file):
    ours, theirs = pty.openpty()
    path = file(har(*MIXED), "shown.har")
    command = [*AUDITOR, "replay", path.name, "--profile", "reference", "--format", "json"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, cwd=path.parent, stdout=subprocess.PIPE, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how a terminal ends
            while data := os.read(ours, 4096):
                shown += data
        os.close(ours)
        assert process.stdout.read().startswith(b'{"runs"')
    assert b"shown.har" in shown
