"""Stored records, as readings."""

import pytest

from auditor.model.source import Fetched
from auditor.profile import Interpreter, interpreter, load_profile
from tests.profile.support import reading

OWN_WORDS = """
extends: reference
statuses: {ok: completed, ended: [completed, failed]}
store: {statuses: {ok: running, 3: failed, true: completed}}
"""


@pytest.mark.parametrize(
    ("stored", "status"),
    [("FAILED", "failed"), ("ok", "running"), (3, "failed"), (True, "completed"), ("ended", None)],
)
def test_the_store_may_have_its_own_words(stored, status):
    read = reading(OWN_WORDS, {"status": stored})
    assert (read.outcome, read.status) == ("found", status)


@pytest.mark.parametrize(
    ("record", "reason"),
    [({}, "no_status"), ([], "no_status"), ({"run_id": "b", "status": "failed"}, "wrong_record")],
)
def test_a_reply_that_is_not_this_runs_record_is_unreadable(record, reason):
    read = reading("reference", record)
    assert (read.outcome, read.status, read.reason) == ("unreadable", None, reason)


def test_absent_counts_only_once_that_credential_has_found_a_record(monkeypatch):
    monkeypatch.setattr(interpreter, "MAX_CREDENTIALS", 2)
    reader = Interpreter(load_profile("reference"))

    def outcome(credential, record=None):
        fetched = Fetched("absent") if record is None else Fetched("found", record)
        return reader.reading(("a", ""), fetched, 0, 1, credential).outcome

    assert [outcome("x"), outcome("x", {}), outcome("x")] == ["unreadable"] * 3
    assert outcome("x", {"status": "running"}) == "found"
    assert (outcome("x"), outcome("y")) == ("absent", "unreadable")
    for credential in "yz":
        outcome(credential, {"status": "running"})
    assert (outcome("x"), outcome("z")) == ("unreadable", "absent")


RETRIED = {"status": "failed", "attempts": 2, "error": {"type": "RunFailedError"}}


@pytest.mark.parametrize(
    ("status", "steps", "kinds"),
    [
        ("completed", [{"status": "completed", "verified": True}], []),
        ("COMPLETED", [{"status": "RUNNING"}], ["step_contradiction"]),
        ("completed", [{"status": "completed", "verified": False}], ["step_contradiction"]),
        ("completed", [{"verified": 0}, None, "failed"], []),
        ("completed_early", [], ["step_contradiction"]),
        ("completed_early", [{"status": "skipped"}], []),
        ("completed_early", None, []),
        ("running", [{"status": "failed"}], []),
        ("failed", [RETRIED], ["retry_after_terminal"]),
        ("failed", [RETRIED | {"attempts": 1}], []),
        ("failed", [RETRIED | {"attempts": "many"}], []),
    ],
)
def test_the_reference_invariants(status, steps, kinds):
    broken = reading("reference", {"status": status, "steps": steps}).broken
    assert [invariant.kind for invariant in broken] == kinds
