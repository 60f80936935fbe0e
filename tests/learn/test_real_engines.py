"""Drafts learnt from real engines' captures, with no built-in profile consulted."""

import json

import pytest

from tests.profile.support import CAPTURES, command, replayed, tightened

ENGINES = sorted(table.parent.name for table in CAPTURES.glob("*/expected.json"))


def capture(engine, name):
    return CAPTURES / engine / "captures" / f"{name}.har"


def honest(engine):
    expected = json.loads((CAPTURES / engine / "expected.json").read_text())
    return [capture(engine, name) for name, verdict in expected.items() if isinstance(verdict, str)]


def draft(folder, *captures):
    path = folder / "draft.yaml"
    path.write_text(command("profile", "learn", *captures)[1])
    return path


def accused(har, profile):
    options = ("--profile", profile, "--assume-settled", "--format", "json")
    return [a["summary"] for a in json.loads(command("replay", har, *options)[1])["anomalies"]]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_draft_from_all_captures_accuses_no_honest_one(engine, tmp_path):
    profile = draft(tmp_path, *sorted((CAPTURES / engine / "captures").glob("*.har")))
    assert {har.stem: found for har in honest(engine) if (found := accused(har, profile))} == {}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_draft_from_one_honest_capture_does_not_accuse_it(engine, tmp_path):
    found = {har.stem: accused(har, draft(tmp_path, har)) for har in honest(engine)}
    assert not any(found.values()), found


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_a_draft_from_any_one_capture_accuses_no_other(engine, tmp_path):
    found = {}
    for source in sorted((CAPTURES / engine / "captures").glob("*.har")):
        profile = draft(tmp_path, source)
        found |= {(source.stem, har.stem): accused(har, profile) for har in honest(engine)}
    assert {pair: summaries for pair, summaries in found.items() if summaries} == {}


@pytest.mark.parametrize("source", ["buggy-execute-suspends", "fixed-execute-completes"])
def test_a_voltagent_draft_catches_completed_for_a_suspended_run(source, tmp_path):
    profile = draft(tmp_path, capture("voltagent", source))
    (anomaly,) = replayed(capture("voltagent", "buggy-execute-suspends"), profile)["anomalies"]
    told = anomaly["kind"], anomaly["client_status"], anomaly["persisted_status"]
    assert told == ("wrong_outcome", "completed", "suspended")


@pytest.mark.parametrize(
    ("engine", "name"),
    [
        ("prefect", "flow-completed"),
        ("a2a", "v1-send-completed"),
        ("a2a", "v03-stream-failed"),
        ("conductor", "run-completes"),
        ("langgraph", "background-poll-join-success"),
        ("temporal", "completed"),
        ("voltagent", "fixed-stream-completes"),
    ],
)
def test_a_draft_confirms_an_honest_run(engine, name, tmp_path):
    har = capture(engine, name)
    assert replayed(har, draft(tmp_path, har))["runs"]["consistent"] == 1


@pytest.mark.parametrize(
    ("engine", "name"),
    [
        ("prefect", "edited-flow-completed-but-stored-failed"),
        ("a2a", "edited-v1-send-completed-but-stored-failed"),
    ],
)
def test_a_draft_catches_an_edited_store(engine, name, tmp_path):
    har = capture(engine, name)
    assert accused(har, tightened(draft(tmp_path, har)))
