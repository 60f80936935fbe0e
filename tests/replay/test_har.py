"""Reading HAR files as each producer writes them."""

import base64
import gzip
import io
import json
import subprocess
from datetime import datetime, timedelta, timezone
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.har import jsonstream
from auditor.har.entries import read_har
from auditor.har.inputs import Input
from auditor.util.errors import UsageError
from tests.replay.hars import T0, entry, events, execute, frame, har, poll, start, stored
from tests.support.processes import AUDITOR

LIE = [execute(0, "r", "completed"), stored(0.1, "r", "failed")]
CAUGHT = [("r", "wrong_outcome")]
SETTLED = ("--profile", "reference", "--assume-settled")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\n\n" + text.replace("\n", "\n\n"),
        lambda text: json.dumps(json.loads(text), sort_keys=True),
        lambda text: gzip.compress(text.encode()),
        lambda text: text + text,
    ],
)
def test_how_a_file_was_saved_changes_nothing(replay, file, saved):
    text = har(execute(0, "r", "completed", headers={"Authorization": "Bearer hush"}), LIE[1])
    clean = replay(file(text), *SETTLED)
    assert (clean.code, clean.kinds) == (1, CAUGHT)
    assert "hush" not in clean.out
    assert replay(file(saved(text)), *SETTLED) == clean


def test_gzip_on_standard_input():
    command = [*AUDITOR, "replay", "-", *SETTLED, "--format", "json"]
    done = subprocess.run(command, input=gzip.compress(har(*LIE).encode()), capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")
    assert json.loads(done.stdout)["runs"]["anomaly"] == 1


def test_the_order_of_entries_changes_nothing(replay_har):
    entries = [start(0, "lost"), stored(0.1, "lost", None), stored(7, "other", "running")]
    results = [replay_har(*order) for order in permutations(entries)]
    assert results[0].kinds == [("lost", "not_persisted")]
    assert all(result == results[0] for result in results)


def test_a_store_that_has_no_run_at_all_accuses_none(replay_har):
    result = replay_har(start(0, "r"), stored(6, "r", None))
    assert (result.code, result.reasons) == (3, {"store_unreadable": 1})


def test_base64_body_that_was_stored_decoded_despite_its_header(replay_har):
    lie = execute(0, "r", "completed")
    content = lie["response"]["content"]
    content |= {"text": base64.b64encode(content["text"].encode()).decode(), "encoding": "base64"}
    lie["response"]["headers"].append({"name": "content-encoding", "value": "gzip"})
    assert replay_har(lie, LIE[1]).kinds == CAUGHT


def test_a_local_time_offset(file):
    local = datetime.fromtimestamp(T0, timezone(timedelta(hours=-7))).isoformat()
    (read,) = read_har(file(har(LIE[0] | {"startedDateTime": local})))
    assert (read.begin, read.end) == (T0, pytest.approx(T0 + 0.01, abs=1e-6))


@pytest.mark.parametrize(
    "content",
    [{"size": 40}, {"size": 40, "text": ""}, {"comment": "Response bodies are not included."}],
)
def test_a_missing_body_is_a_gap(replay_har, content):
    told = poll(0.5, "r", "failed")
    told["response"]["content"] = content
    closed, rested = events(0, "r", "running"), stored(0.1, "r", "failed")
    assert replay_har(closed, rested).kinds == [("r", "stale_final")]
    result = replay_har(closed, rested, told)
    assert (result.kinds, result.reasons) == ([], {"suspect": 1})
    assert [suspect["doubt"] for suspect in result.json["suspects"]] == ["gap"]
    assert result.json["dropped"] == {"body_not_recorded": 1}


@pytest.mark.parametrize(
    "change",
    [
        {"_error": "net::ERR_ABORTED"},
        {"_error": "net::ERR_INCOMPLETE_CHUNKED_ENCODING"},
        {"_failureText": "net::ERR_CONNECTION_RESET"},
        {"content": {"size": 0, "text": ""}},
        {"content": {"size": 2_000_000, "text": f"data: {frame('r', 'running')}\n\n"}},
        {"status": 0},
    ],
)
def test_a_stream_not_known_to_have_ended_cleanly_accuses_no_one(replay_har, change):
    stream = events(0, "r", "running")
    stream["response"] |= change
    assert replay_har(stream, stored(1, "r", "failed")).kinds == []


def test_frames_take_the_whole_interval_of_their_stream(replay_har):
    result = replay_har(events(0, "r", "running", "completed", took=3), stored(4, "r", "failed"))
    claim = result.json["anomalies"][0]["evidence"][0]
    assert (claim["begin"], claim["end"]) == (T0, T0 + 3)


def socket_messages(scale):
    def message(kind, at, data, opcode=1):
        return {"type": kind, "time": (T0 + at) * scale, "opcode": opcode, "data": data}

    binary = base64.b64encode(frame("r", "completed").encode()).decode()
    return [message("send", 1, '{"subscribe": "r"}'), message("receive", 2, binary, opcode=2)]


@pytest.mark.parametrize("scale", [1, 1000], ids=["chrome", "playwright"])
def test_websocket_messages_keep_their_times(replay_har, scale):
    socket = entry(0, "GET /stream", code=101, _webSocketMessages=socket_messages(scale))
    (anomaly,) = replay_har(socket, stored(2.1, "r", "failed")).json["anomalies"]
    assert (anomaly["kind"], anomaly["evidence"][0]["begin"]) == ("wrong_outcome", T0 + 2)


def test_websocket_messages_in_an_attachment(replay_har, file):
    file("".join(json.dumps(m) + "\n" for m in socket_messages(1000)), "socket.jsonl")
    socket = entry(0, "GET /stream", code=101)
    socket["response"]["content"] = {"size": -1, "_file": "socket.jsonl"}
    assert replay_har(socket, stored(2.1, "r", "failed")).kinds == CAUGHT


UNNAMED = """
extends: reference
routes:
  stream: {unsubscribe: null, frames: [{status: body.last}, {run: body.id, status: body.status}]}
"""


@pytest.mark.parametrize(
    ("joins", "last", "anomalies", "suspects"),
    [
        (["a"], None, ["silent_stream"], []),
        (["a"], ("receive", {"last": "completed"}), ["wrong_outcome"], []),
        (["a"], ("receive", {"status": "failed"}), [], ["gap"]),
        (["a", "b"], ("receive", {"last": "failed"}), [], ["gap", "unnamed_frame"]),
        (["a"], ("send", {"stop": "operation-1"}), [], ["gap"]),
    ],
)
def test_a_subscriber_is_owed_only_what_can_be_told_apart(
    replay, file, joins, last, anomalies, suspects
):
    said = [("send", {"subscribe": joins}), *filter(None, [last])]
    messages = [
        {"type": kind, "time": T0 + 1 + 9 * number, "data": json.dumps(data)}
        for number, (kind, data) in enumerate(said)
    ]
    socket = entry(0, "GET /stream", code=101, took=60, _webSocketMessages=messages)
    reads = [
        stored(at, run, "failed" if run == "a" and at > 10 else "running")
        for at in (2, 10.1, 20, 30)
        for run in joins
    ]
    profile = file(UNNAMED, "unnamed.yaml")
    report = replay(file(har(socket, *reads)), "--profile", profile, "--assume-settled").json
    assert [anomaly["kind"] for anomaly in report["anomalies"]] == anomalies
    assert sorted(suspect["doubt"] for suspect in report["suspects"]) == suspects


@pytest.mark.parametrize(("mime", "found"), [("text/html", "suspects"), (None, "anomalies")])
def test_a_404_that_a_router_could_have_sent_is_only_a_suspect(replay_har, mime, found):
    refused = entry(10, "GET /runs/r", "{}", code=404, mime=mime)
    reads = [stored(at, "r", "running") for at in (0.1, 10.1)]
    report = replay_har(start(0, "r"), refused, *reads).json
    kinds = {name: [each["kind"] for each in report[name]] for name in ("anomalies", "suspects")}
    assert kinds == {"anomalies": [], "suspects": [], found: ["false_refusal"]}


def test_event_source_messages(replay_har):
    event = {"time": T0 + 2, "eventName": "message", "eventId": "", "data": frame("r", "completed")}
    stream = events(0, "r", took=3, _eventSourceMessages=[event])
    (anomaly,) = replay_har(stream, stored(2.1, "r", "failed")).json["anomalies"]
    assert anomaly["evidence"][0]["begin"] == T0 + 2
    del event["data"]  # as a sanitised export has it
    assert replay_har(stream, stored(2.1, "r", "failed")).json["dropped"] == {
        "stream_not_recorded": 1
    }


def test_an_attachment_is_read_only_from_the_hars_own_folder(tmp_path):
    folder = tmp_path / "inner"
    folder.mkdir()
    (folder / "near.json").write_text("near")
    (tmp_path / "far.json").write_text("far")
    (folder / "link.json").symlink_to(tmp_path / "far.json")
    names = ["near.json", "../far.json", str(tmp_path / "far.json"), "link.json", "gone", "a\0"]
    entries = [entry(0, "GET /runs/r") for _ in names]
    for one, name in zip(entries, names, strict=True):
        one["response"]["content"] = {"size": 4, "_file": name}
    (folder / "x.har").write_text(har(*entries))
    assert [read.body for read in read_har(folder / "x.har")] == [b"near"] + [None] * 5


def test_a_reply_from_the_browsers_cache_is_not_the_engines_word(replay_har):
    assert replay_har(poll(0, "r", "completed", _fromCache="disk"), LIE[1]).code == 3


BEFORE = {"beforeRequest": {"lastAccess": "2027-01-15T07:59:00Z", "eTag": "", "hitCount": 1}}


@pytest.mark.parametrize(
    ("code", "size", "cache", "claims"),
    [
        (200, 0, {}, False),
        (200, 0, BEFORE, False),
        (200, -1, BEFORE, False),
        (304, 0, {}, False),
        (200, 40, BEFORE, True),  # the cache's copy was out of date
        (200, -1, {"beforeRequest": None, "afterRequest": BEFORE["beforeRequest"]}, True),
    ],
)
def test_a_cache_hit_marked_as_the_spec_says_is_no_claim(replay_har, code, size, cache, claims):
    told = poll(0, "r", "completed", code=code, cache=cache)
    told["response"]["bodySize"] = size
    assert replay_har(told, LIE[1]).kinds == CAUGHT * claims


@pytest.mark.parametrize("told", [execute(0, "r", "completed"), events(0, "r", "completed")])
def test_a_post_or_a_stream_whose_bytes_were_not_counted_is_no_cache_hit(replay_har, told):
    assert (
        replay_har(told | {"response": told["response"] | {"bodySize": 0}}, LIE[1]).kinds == CAUGHT
    )


@pytest.mark.parametrize(
    ("coding", "more", "compression", "on_wire", "whole"),
    [
        ("gzip", 18, -18, None, True),
        ("gzip", 500, -500, None, True),
        ("gzip", 18, None, None, True),
        ("gzip", 60, -18, None, False),
        ("gzip", 18, None, 30, False),
        ("gzip", 2_000_000, None, None, False),
        ("identity", 18, None, None, False),
    ],
)
def test_a_size_that_counts_compressed_bytes_does_not_cut_a_stream(
    replay_har, coding, more, compression, on_wire, whole
):
    stream = events(0, "r", "running")
    reply = stream["response"]
    size = reply["content"]["size"] + more
    reply["content"] |= {"size": size, "compression": compression}
    reply["bodySize"] = on_wire or size
    reply["headers"].append({"name": "Content-Encoding", "value": coding})
    dropped = replay_har(stream, stored(1, "r", "running")).json["dropped"]
    assert dropped == ({} if whole else {"stream_not_recorded": 1})


@pytest.mark.parametrize(("end", "heard"), [("", False), ("\n", False), ("\n\n", True)])
def test_an_unfinished_last_event_was_not_heard(replay_har, end, heard):
    text = f"data: {frame('r', 'completed')}{end}"
    stream = entry(0, "GET /runs/r/events", text, mime="text/event-stream")
    assert (CAUGHT[0] in replay_har(stream, LIE[1]).kinds) is heard


def test_an_entry_without_a_duration_proves_nothing(replay_har):
    result = replay_har(LIE[0] | {"time": -1}, LIE[1])
    assert (result.code, result.json["dropped"]) == (3, {"time_not_recorded": 1})


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (
            lambda text: text.replace('"status": 200', '"status": oops', 1),
            "line 18: not valid JSON",
        ),
        (lambda text: text[: text.index('"status"')], "line 18: not valid JSON: the file is cut"),
        (lambda text: text.replace('"url"', '"uri"', 1), "line 9: not a valid HAR entry"),
        (lambda text: text.replace("2027-", "soon", 1), "line 9: not a valid HAR entry"),
        (lambda text: text.replace('"pages": []', '"pages": ' + "[" * 10**5), "nested too deeply"),
        (lambda text: text + "more", "more after the end"),
        (lambda text: gzip.compress(text.encode())[:-20], "damaged gzip"),
        (lambda text: text.encode("utf-16"), "UTF-8"),
        (lambda text: '{"log": {}}', "no log.entries"),
        (lambda text: "", "is empty"),
    ],
)
def test_damage_is_one_line_that_names_the_place(replay, file, damage, problem):
    result = replay(file(damage(har(*LIE)), "bad.har"), *SETTLED)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert "bad.har" in result.err
    assert problem in result.err


def test_a_har_needs_a_profile_and_a_file_must_exist(replay, file, tmp_path):
    assert "needs --profile" in replay(file(har(*LIE))).err
    assert "cannot read" in replay(tmp_path / "gone").err
    assert "cannot read" in replay(tmp_path).err


def stream_of(text):
    return jsonstream.JsonStream(Input("x", None, "", io.StringIO(text)))


def test_an_entry_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(jsonstream, "MAX_VALUE", 1 << 20)
    with pytest.raises(UsageError, match="larger than 1 MiB"):
        list(stream_of(json.dumps(["x" * (3 << 20)])).items())


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(JSON, max_size=5), st.integers(1, 40), st.sampled_from([None, 2]))
def test_values_come_out_the_same_wherever_the_reads_end(values, chunk, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonstream, "_CHUNK", chunk)
        assert list(stream_of(json.dumps(values, indent=indent)).items()) == values
