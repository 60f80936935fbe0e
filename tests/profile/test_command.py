"""`auditor profile`, and the page and schema that describe the language."""

import json

import pytest

from auditor.profile import builtin_names, load_profile, parse_profile, schema
from auditor.util.errors import UsageError
from tests.docs.pages import blocks
from tests.profile.support import Har, command
from tests.support.processes import ROOT

PAGE = (ROOT / "docs" / "profiles.md").read_text()


def test_list_names_every_built_in_profile():
    lines = command("profile", "list")[1].splitlines()
    assert [line.split()[0] for line in lines] == builtin_names()


def test_show_prints_a_profile_that_stands_alone(tmp_path):
    assert command("profile", "show", "VoltAgent") == (0, load_profile("voltagent").text)
    (tmp_path / "mine.yaml").write_text("extends: reference\nprefix: /x\n")
    shown = parse_profile(command("profile", "show", tmp_path / "mine.yaml")[1], "shown")
    assert (shown.name, shown.store.http[0].target) == ("mine", "/x/store/runs/{run_id}")


@pytest.mark.parametrize("arguments", ["show", "test reference", "learn", "list more"])
def test_missing_arguments_are_named(arguments):
    with pytest.raises(UsageError, match="usage: auditor profile"):
        command("profile", *arguments.split())


def test_test_shows_routes_facts_and_what_was_missed(tmp_path):
    har = Har().add("POST /runs/execute?token=secret", {"run_id": "a\x1b[2J", "status": "napping"})
    har.add("GET /store/runs/a", {"status": "failed"})
    har.add("GET /runs/a", {"state": "failed"})
    har.add("POST /runs", {"id": "a", "status": "running"})
    har.add("GET /v2/jobs/12345", {"job": {"phase": "Done"}}).add("GET /about", {"version": 2})
    code, out = command("profile", "test", "reference", har.saved(tmp_path / "a.har"))
    assert code == 0
    assert out.splitlines() == [
        "POST /runs/execute 200  ->  route execute",
        "    a\\x1b[2J: told unmapped status napping",
        "    a\\x1b[2J: wait ended by the server",
        "GET /store/runs/a 200  ->  store read",
        "    a: stored failed",
        "GET /runs/a 200  ->  route poll",
        "    a: asked, and told nothing",
        "    no status was read, but body.state is failed",
        "POST /runs 200  ->  route start",
        "    not audited: a status, but no run id or key: check `run` and `key`",
        "    no status was read, but body.status is running",
        "GET /v2/jobs/12345 200  ->  no route",
        "GET /about 200  ->  no route",
        "",
        "Unmapped statuses; add them under `statuses`:",
        "  napping  on route execute  (1x)",
        "",
        "Unmatched requests that seem to carry a status:",
        "  GET /v2/jobs/{id}  at body.job.phase  (1x)",
        "",
        "Exchanges: 6. Matched a route: 3. Read the store: 1.",
    ]
    assert command("profile", "test", "prefect", tmp_path / "a.har")[0] == 3


def test_the_committed_schema_is_current():
    """To mend: auditor profile schema > docs/profile.schema.json"""
    committed = (ROOT / "docs" / "profile.schema.json").read_text()
    assert json.loads(command("profile", "schema")[1]) == json.loads(committed)


@pytest.mark.parametrize("example", blocks("profiles.md", "yaml"), ids=len)
def test_each_example_on_the_page_loads(example):
    assert parse_profile(example, "example").routes


@pytest.mark.parametrize(
    "model",
    [
        schema.Description,
        schema.RouteSpec,
        schema.ReplySpec,
        schema.FrameSpec,
        schema.RecordSpec,
        schema.InvariantSpec,
    ],
)
def test_the_page_has_every_key(model):
    assert [key for key in model.model_fields if f"`{key}`" not in PAGE] == []
