"""The export format, and that replaying one gives the verdicts of the ledger."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from auditor.judge import compact, judge
from auditor.ledger.base import Fleet, StoredRun
from auditor.model.facts import Claim, Gap, Listener, Mention, Reading, dialect, encode_facts
from auditor.model.rules import Limits, Traits
from auditor.profile import parse_profile
from auditor.report.export_format import export_runs
from tests.replay.generate import identity
from tests.replay.test_verdicts import POLLED
from tests.support.processes import AUDITOR, auditor, engine, eventually, fetch

FORMAT_1 = Path(__file__).with_name("data") / "format-1.jsonl"
WHO = identity()
ORIGIN = dialect(WHO.digest) + "a"


def told(at, status, run="r", role="result", origin=ORIGIN, **more):
    return Claim(run_id=run, begin=at, end=at, role=role, statuses=(status,), origin=origin, **more)


def read(at, status, run="r", origin=ORIGIN):
    """Of a store that other runs have shown to be current."""
    fields = {"outcome": "found", "status": status, "current": at, "origin": origin}
    return Reading(run_id=run, begin=at, end=at, **fields)


def lie(run="r", origin=ORIGIN):
    readings = (read(at, "failed", run, origin) for at in (10.1, 16))
    return [told(10, "completed", run, origin=origin), *readings]


def export(*timelines, who=WHO, taken=100.0, watermark=None, gaps=()):
    runs = []
    for facts in timelines:
        found = judge(facts, gaps, Traits(), who.limits, taken, taken)
        ruling = {"verdict": found.verdict, "reason": found.reason, "anomalies": found.anomalies}
        runs.append(StoredRun(key=facts[0].key, lines=encode_facts(facts), **ruling))
    return export_runs(who, Fleet(watermark=watermark or taken, gaps=list(gaps)), runs, taken)


def test_format_1_still_opens(replay):
    result = replay(FORMAT_1)
    assert result.kinds == [("lied", "wrong_outcome"), ("older", "wrong_outcome")]
    assert result.json["runs"] == {"consistent": 1, "anomaly": 2, "inconclusive": 1}


def test_an_export_of_release_0_1_0_gives_the_anomalies_that_it_gave_then(replay):
    """It holds that release's conformance scenarios, under a built-in profile that has changed."""
    then = json.loads(FORMAT_1.with_name("written-by-0.1.0.json").read_text())
    now = replay(FORMAT_1.with_name("written-by-0.1.0.jsonl")).json
    assert {anomaly["id"]: anomaly["kind"] for anomaly in now["anomalies"]} == then["anomalies"]
    assert now["runs"] == then["runs"]


def test_a_run_replays_under_the_limits_that_it_was_judged_under(tmp_path, replay, file):
    with engine(tmp_path, fault="wrong_outcome") as url:
        with auditor(tmp_path, url, settle="500ms") as proxy:
            fetch(f"{proxy.url}/runs/execute", {"run_id": "r", "workflow": "approval"})
            (live,) = eventually(proxy.anomalies)
        with auditor(tmp_path, url, settle="30s") as proxy:
            export = [*AUDITOR, "export", "--ledger", proxy.ledger]
            path = file(subprocess.run(export, capture_output=True).stdout)
    report = replay(path).json
    assert [anomaly["id"] for anomaly in report["anomalies"]] == [live["id"]]
    assert replay(path, "--settle", "30s").kinds == []


def test_the_ledgers_verdicts_come_out_of_its_export(tmp_path, replay, file):
    with engine(tmp_path, fault="error_mismatch") as url, auditor(tmp_path, url) as proxy:
        secret = {"Authorization": "Bearer hush"}
        bodies = [{"workflow": name} for name in ("failing", "order")]
        ids = [fetch(f"{proxy.url}/runs/execute", b, headers=secret)[1]["run_id"] for b in bodies]
        live = eventually(proxy.anomalies)
        verdicts = [proxy.settled(run_id)["verdict"] for run_id in ids]
        done = subprocess.run([*AUDITOR, "export", "--ledger", proxy.ledger], capture_output=True)
    assert (done.returncode, verdicts) == (0, ["anomaly", "consistent"])
    assert b"hush" not in done.stdout
    result = replay(file(done.stdout))
    assert [a["id"] for a in result.json["anomalies"]] == [a["id"] for a in live]
    assert result.json["runs"] == {"consistent": 1, "anomaly": 1, "inconclusive": 0}


def test_exporting_a_ledger_that_is_not_there_creates_none(tmp_path):
    command = [*AUDITOR, "export", "--ledger", f"sqlite:///{tmp_path}/typo.db"]
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, b"", [])


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
        lambda data: data.rstrip(),
        lambda data: data + b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b'"auditor_export":2,', b"").replace(
            b',"taken"', b',"auditor_export":2,"taken"'
        ),
        gzip.compress,
    ],
)
def test_how_a_file_was_saved_changes_nothing(replay, file, saved):
    clean = replay(file(export(lie())))
    assert clean.kinds == [("r", "wrong_outcome")]
    assert replay(file(saved(export(lie())))) == clean


def test_its_own_limits_apply_unless_others_are_given(replay, file):
    path = file(export(lie(), who=identity(limits=Limits(settle=30))))
    assert replay(path).code == 3
    assert replay(path, "--settle", "5s").code == 1


def test_a_custom_profile_travels_with_it(replay, file):
    profile = parse_profile(POLLED, "mine.yaml")
    who = identity(profile="mine", digest=profile.digest, profile_text=profile.text)
    assert replay(file(export(lie(origin=dialect(profile.digest)), who=who))).code == 1


def test_it_cannot_name_a_file_as_its_profile(replay, file):
    path = file(export(lie(), who=identity(profile=str(file(POLLED, "mine.yaml")))))
    assert "not built in" in replay(path).err
    assert replay(path, "--profile", "reference").code == 1


def test_the_clock_runs_only_as_far_as_the_proxy_saw(replay, file):
    call = {"id": "1", "ended_by": "server", "starts": True, "origin": ORIGIN}
    facts = [
        Listener(run_id="r", begin=9, end=10, **call),
        read(10.1, "failed"),
        read(71, "failed"),
    ]
    assert replay(file(export(facts))).kinds == [("r", "stale_final")]
    assert replay(file(export(facts, watermark=12))).code == 3
    gap = Gap(run_id="", begin=11, end=12, reason="shed")
    assert replay(file(export(facts, gaps=[gap]))).reasons == {"suspect": 1}
    assert replay(file(export(facts)), "--sees", "part").reasons == {"suspect": 1}
    # Nor does a later export of some other run show that this client never heard.
    other = export([told(11, "running", "other")], taken=200)
    assert replay(file(export(facts[:2], taken=12)), file(other)).kinds == []


def test_an_open_stream_is_not_assumed_to_stay_silent(replay, file):
    facts = [Listener(run_id="r", begin=9, end=9, id="1", origin=ORIGIN), read(10, "failed")]
    assert replay(file(export(facts, taken=10.1)), "--assume-settled").kinds == []


def test_runs_of_another_profile_keep_the_ledgers_verdict(replay, file):
    old = dialect("other") + "b"
    waiting = [told(99, "completed", "waiting", origin=old)]
    mixed = [told(10, "completed", "mixed", origin=old), *lie("mixed")[1:]]
    data = export(lie("caught", old), waiting) + encode_facts(mixed)
    result = replay(file(data))
    assert result.kinds == [("caught", "wrong_outcome")]
    assert result.reasons["profile_changed"] >= 1


def test_an_anomaly_outlives_a_timeline_that_was_shortened(replay, file):
    (anomaly,) = judge(lie(), [], Traits(), Limits(), 100, 100).anomalies
    busy = [
        Mention(run_id="r", begin=20 + n / 99, end=20 + n / 99, polls=bool(n % 2), origin=ORIGIN)
        for n in range(1100)
    ]
    lines = encode_facts(compact([*lie(), *busy], Limits(), [anomaly]))
    run = StoredRun(key=("r", ""), lines=lines, verdict="anomaly", reason="", anomalies=[anomaly])
    data = export_runs(WHO, Fleet(watermark=100, gaps=[]), [run], 100)
    assert replay(file(data)).kinds == [("r", "wrong_outcome")]


def test_overlapping_exports_count_nothing_twice(replay, file):
    calls = [told(at, "failed", trace_id="t") for at in (10, 11)]
    collapsed = replace(calls[0], count=2, last=(11, 11))
    earlier = file(export([*calls, read(10.1, "failed")], taken=50))
    later = file(export([collapsed, read(10.1, "failed")], lie("new")))
    assert replay(later).kinds == [("new", "wrong_outcome")]
    assert replay(later, earlier) == replay(earlier, later) == replay(later)


def test_a_torn_last_line_is_reported_and_the_rest_judged(replay, file):
    data = export(lie(), [told(10, "completed", "last"), read(11, "completed", "last")])
    result = replay(file(data[:-30], "torn.jsonl"))
    assert (result.code, result.kinds) == (1, [("r", "wrong_outcome")])
    assert "torn.jsonl, line 6" in result.json["notes"][0]


@pytest.mark.parametrize(
    ("line", "text", "problem"),
    [
        (3, b'{"fact": "rea', "line 3: not a line of an export"),
        (4, b'{"fact": "rumour"}', "line 4: not a line of an export"),
        (2, b'{"fact": "mention", "run_id": "r", "begin": 0, "end": 1e300}', "out of range"),
        (2, b"[" * 10**5, "line 2"),
        (2, b'{"x": "' + b"x" * (5 << 20), "line 2: the line is longer"),
        (1, b"", "line 2: the export's header line is missing"),
        (1, json.dumps({"auditor_export": 3}).encode(), "upgrade"),
    ],
    ids=range(7),
)
def test_other_damage_names_file_and_line(replay, file, line, text, problem):
    lines = export(lie()).split(b"\n")
    lines[line - 1] = text
    result = replay(file(b"\n".join(lines), "bad.jsonl"))
    assert (result.code, result.out) == (2, "")
    assert "bad.jsonl" in result.err
    assert problem in result.err
