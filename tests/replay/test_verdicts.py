"""What a recording proves, with --assume-settled, --store and several files."""

import json

import pytest

from auditor.replay import history
from tests.replay.hars import command, entry, events, execute, har, poll, start, stored

#: An engine whose status route is also its store read, and which keeps files too.
POLLED = """
routes:
  execute: {request: POST /runs/execute, role: result, run: body.run_id, status: body.status}
  poll: {request: "GET /runs/{run_id}", role: snapshot, status: body.status}
  cancel: {request: "POST /runs/{run_id}/cancel", command: cancel}
store:
  http: GET /runs/{run_id}
  files: "{run_id}.json"
  status: record.status
"""


@pytest.fixture
def polled(replay, file):
    def run(*entries, flags=("--assume-settled",)):
        return replay(file(har(*entries)), "--profile", file(POLLED, "polled.yaml"), *flags)

    return run


def test_one_reading_proves_a_lie_only_if_it_is_assumed_to_last(replay_har):
    entries = execute(0, "r", "completed"), stored(0.1, "r", "failed")
    unsure = replay_har(*entries, settled=False)
    assert (unsure.code, unsure.reasons) == (3, {"no_reading": 1})
    assert "--assume-settled" in unsure.json["inconclusive"]["no_reading"]["advice"]
    assert replay_har(*entries).kinds == [("r", "wrong_outcome")]


def test_a_proof_that_the_last_entry_completes_counts(replay_har):
    entries = execute(0, "r", "completed"), stored(0.1, "r", "failed"), stored(6, "r", "failed")
    assert replay_har(*entries, settled=False).kinds == [("r", "wrong_outcome")]
    assert replay_har(*entries, settled=False, flags=["--settle", "10s"]).code == 3


@pytest.mark.parametrize(
    "later",
    [
        [execute(1, "r", "completed")],
        [execute(0, "r", "completed", took=2)],
        [execute(1, "r", "hibernating")],
        [command(1, "r", "cancel")],
        [execute(1, "r", "completed"), poll(2, "r", "running")],
        [command(0, "r", "cancel"), events(0, "r", "running", took=2)],
        [entry(1, "GET /runs/r", {}, code=404)],
    ],
)
def test_a_reading_that_later_traffic_outdates_is_not_extended(replay_har, later):
    assert replay_har(start(0, "r"), stored(0.5, "r", "running"), *later).kinds == []


def test_a_clients_poll_is_a_reading_where_it_is_the_store_read(polled):
    assert polled(execute(0, "r", "completed"), poll(0.1, "r", "failed")).code == 1
    assert polled(execute(0, "r", "completed"), poll(1, "r", "failed")).reasons == {"suspect": 1}
    assert polled(poll(0, "r", "running"), execute(1, "r", "completed")).code == 3
    assert polled(execute(0, "r", "completed"), poll(1, "r", "completed")).code == 0


def test_another_tenants_404_is_not_the_stores_word(polled):
    mine, theirs = {"Authorization": "a"}, {"Authorization": "b"}
    result = polled(
        execute(0, "r", "completed", headers=mine),
        poll(0.5, "own", "completed", headers=theirs),
        entry(1, "GET /runs/r", {}, code=404, headers=theirs),
    )
    assert (result.kinds, result.reasons) == ([], {"no_reading": 1})


def test_a_run_that_was_never_read_is_not_called_consistent(replay_har):
    assert replay_har(poll(0, "r", "running")).reasons == {"no_reading": 1}


def test_reads_alone_make_no_run(replay_har):
    assert sum(replay_har(stored(0, "r", "failed")).json["runs"].values()) == 0


def test_the_store_as_it_is_now(polled, file, tmp_path):
    file(json.dumps({"status": "completed"}), "true.json")
    file(json.dumps({"status": "failed"}), "false.json")
    # Recorded long ago. The run that is absent is read before any that is found.
    told = [execute(-1e8, run, "completed") for run in ("absent", "true", "false")]
    later = polled(*told, flags=["--store", tmp_path])
    assert (later.code, later.kinds, later.reasons) == (0, [], {"suspect": 2})
    settled = polled(*told, flags=["--store", tmp_path, "--assume-settled"])
    assert settled.kinds == [("absent", "not_persisted"), ("false", "wrong_outcome")]
    assert settled.json["runs"]["consistent"] == 1


def test_a_store_that_cannot_be_read_says_why(polled, tmp_path):
    result = polled(execute(0, "r", "completed"), flags=["--store", tmp_path / "typo"])
    assert (result.code, result.reasons) == (3, {"store_unreadable": 1})
    assert "there is no folder" in result.json["notes"][0]
    assert "no `redis` store" in polled(flags=["--store", "redis://127.0.0.1:1"]).err


def test_files_are_one_history_with_the_time_between_them_unobserved(replay, file):
    def both(first, second):
        return replay(file(har(*second)), file(har(*first)), "--profile", "reference")

    told = execute(0, "r", "failed")
    later = stored(100, "r", "completed"), stored(110, "r", "completed")
    assert both([told], later).kinds == [("r", "wrong_outcome")]  # in its first attempt
    closed = start(0, "r"), events(1, "r", "running")
    later = *later, stored(170, "r", "completed")
    assert [suspect["doubt"] for suspect in both(closed, later).json["suspects"]] == ["gap"]
    assert both([*closed, poll(101, "other", "running")], later).kinds == [("r", "stale_final")]


def test_the_same_traffic_twice_changes_nothing(replay, file):
    trace = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
    reply = {"run_id": "r", "status": "failed"}
    calls = [entry(at, "GET /runs/r/result", reply, headers=trace) for at in (0, 1)]
    text = har(*calls, stored(1.1, "r", "failed"))
    once = replay(file(text), "--profile", "reference")
    assert once.code == 0
    assert replay(file(text), file(text), "--profile", "reference") == once


def test_a_recording_saved_twice_is_judged_as_its_longer_copy(replay, file):
    entries = start(0, "r"), events(1, "r", "running"), stored(2, "r", "failed")
    short, long = file(har(*entries)), file(har(*entries, stored(70, "r", "failed")))
    alone = replay(long, "--profile", "reference")
    assert alone.kinds == [("r", "stale_final")]
    assert replay(short, long, "--profile", "reference") == alone
    assert replay(long, short, "--profile", "reference") == alone


def test_a_long_timeline_keeps_its_first_lie_or_says_that_it_lost_it(replay_har, monkeypatch):
    polls = [poll(7 + n / 100, "r", ("failed", "running")[n % 2]) for n in range(601)]
    entries = execute(0, "r", "completed"), stored(6, "r", "failed"), *polls
    assert ("r", "wrong_outcome") in replay_har(*entries).kinds
    monkeypatch.setattr(history, "MAX_FACTS", 100)
    result = replay_har(*entries, stored(13.1, "r", "failed"))
    assert ("r", "wrong_outcome") not in result.kinds
    assert not result.json["runs"]["consistent"]
