"""An append-only file of JSON lines."""

import json

import pytest

from auditor.store import log_file
from auditor.util import jsontext

STEPS = {"where": {"kind": "step"}, "run_id": "row.runId", "id": "row.id", "record": "row.status"}
SPEC = {
    "path": "data/runs.jsonl",
    "where": {"kind": "run"},
    "run_id": "row.id",
    "record": "row",
    "gather": {"steps": STEPS},
}


def run(id, status):
    return json.dumps({"kind": "run", "row": {"id": id, "status": status}}) + "\n"


def step(id, of, status):
    return json.dumps({"kind": "step", "row": {"id": id, "runId": of, "status": status}}) + "\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data/runs.jsonl"


@pytest.fixture
def append(path):
    def append(*lines):
        with path.open("a") as file:
            file.writelines(lines)

    return append


@pytest.fixture
def status(source, path):
    read = source(path, log=SPEC)

    async def status(run_id):
        fetched = await read(run_id)
        return fetched.record["status"] if fetched.record else fetched.reason or fetched.outcome

    return status


async def test_the_last_line_for_an_id_wins(source, path, append):
    append("\ufeff", run(7, "running"), step("b", "7", "running"), "junk\n\n[1]\n")
    append(step("a", 7, "failed"), step("b", "7", "done"), step("7", "other", "skipped"))
    append(run("7", "failed").replace("\n", "\r\n"), step("7", "other", "running"))
    for location in (path, path.parent, path.parents[1], path.as_uri()):
        record = (await source(location, log=SPEC)("7")).record
        assert record == {"id": "7", "status": "failed", "steps": ["done", "failed"]}


async def test_only_a_file_that_exists_can_lack_a_run(status, append):
    assert await status("r") == "missing"
    append(step("s", "r", "running"))
    assert await status("r") == "absent"


async def test_a_line_counts_once_it_is_whole(status, append):
    append(run("r", "running"))
    *start, brace, newline = run("r", "failed")
    for character in start:
        append(character)
        assert await status("r") == "running"
    append(brace)
    assert await status("r") == "failed"
    append(newline, run("r", "completed"))
    assert await status("r") == "completed"


@pytest.mark.parametrize("size", [1, 2, 9])
@pytest.mark.parametrize("rotated", [False, True])
async def test_a_file_that_begins_again(status, path, append, rotated, size):
    append(run("old", "failed"), run("r", "failed"))
    assert await status("r") == "failed"
    path.rename(path.with_suffix(".1")) if rotated else path.write_text("")
    append(*[run("r", "paused")] * size)
    assert [await status("r"), await status("old")] == ["paused", "absent"]


async def test_a_line_too_long_to_read_may_be_any_runs_last(status, append, monkeypatch):
    monkeypatch.setattr(log_file, "MAX_BODY", 100)
    append(run("r", "running"), run("r", "x" * 500), run("later", "failed"))
    assert [await status("r"), await status("later")] == ["too_large", "failed"]


async def test_a_read_parses_only_new_lines_and_the_runs_own(status, append, monkeypatch):
    append(*(run(str(number), "failed") for number in range(1000)))
    assert await status("5") == "failed"
    append(run("new", "running"))
    parsed, loads = [], jsontext.loads
    monkeypatch.setattr(jsontext, "loads", lambda data: parsed.append(data) or loads(data))
    assert await status("500") == "failed"
    assert len(parsed) == 2
