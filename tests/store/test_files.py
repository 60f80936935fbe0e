"""A folder of JSON files."""

import asyncio
import json
import os
import time

import pytest

from auditor.store import files, folder_listing

SPEC = {"path": "runs/{run_id}.json", "gather": {"steps": "steps/{run_id}-*.json"}}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / "store" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return write


@pytest.fixture
def read(source, tmp_path):
    return source(tmp_path / "store", files=SPEC)


@pytest.mark.parametrize("remembered", [folder_listing.MAX_NAMES, 2])
async def test_a_run_with_its_own_steps_in_order(read, write, monkeypatch, remembered):
    monkeypatch.setattr(folder_listing, "MAX_NAMES", remembered)
    write("runs/a.json", '\ufeff{"status": "failed"}\r\n')
    assert (await read("a")).record == {"status": "failed", "steps": []}
    write("runs/a-b.json", {})
    for name in ("a-2.json", "a-1.json", "a-b-1.json", "ab-1.json", "a-3.json.tmp.1"):
        write(f"steps/{name}", {"name": name})
    assert (await read("a")).record["steps"] == [{"name": "a-1.json"}, {"name": "a-2.json"}]
    assert (await read("a-b")).record["steps"] == [{"name": "a-b-1.json"}]
    write("steps/a-3.json", {})
    assert len((await read("a")).record["steps"]) == 3


async def test_only_a_folder_that_exists_can_lack_a_run(read, write):
    assert (await read("a")).reason == "missing"
    write("elsewhere/a.json", {})
    assert (await read("a")).reason == "missing"
    write("runs/b.json", {})
    assert (await read("a")).outcome == "absent"


async def test_a_run_id_cannot_leave_the_folder(read, write, tmp_path):
    outside = write("../outside.json", {"status": "failed"})
    write("runs/a.json", {})
    (tmp_path / "store/runs/link.json").symlink_to(outside)
    for run_id in ("../../outside", f"{tmp_path}/outside", "..", "a\0", "link", "x" * 1000):
        assert (await read(run_id)).reason == "bad_key"


@pytest.mark.parametrize("run_id", ["*", "?", "[a]"])
async def test_a_run_id_is_not_a_pattern(read, write, run_id):
    write("runs/a.json", {})
    write("steps/a-1.json", {"name": "of another"})
    assert (await read(run_id)).outcome == "absent"
    write(f"runs/{run_id}.json", {})
    write(f"steps/{run_id}-1.json", {"name": "own"})
    assert (await read(run_id)).record == {"steps": [{"name": "own"}]}


async def test_a_record_that_is_not_whole_is_unreadable(read, write, tmp_path, monkeypatch):
    write("runs/a.json", {})
    write("steps/a-1.json", '{"na')
    os.mkfifo(tmp_path / "store/runs/pipe.json")
    assert [(await read(run)).reason for run in ("a", "pipe")] == ["malformed"] * 2
    monkeypatch.setattr(files, "MAX_BYTES", 5)
    assert (await read("a")).reason == "too_large"


async def test_a_folder_that_has_not_changed_is_scanned_once(read, write, monkeypatch):
    write("runs/a.json", {})
    write("steps/a-1.json", {})
    scans, scandir, later = [], os.scandir, time.time() + 10
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", lambda path: scans.append(path) or scandir(path))
        patch.setattr(time, "time", lambda: later)
        for _ in range(3):
            assert (await read("a")).record == {"steps": [{}]}
    assert len(scans) == 1


async def test_large_records_take_turns_and_one_that_would_swell_is_not_parsed(read, write):
    write("runs/large.json", {"output": "x" * 2_000_000})
    write("runs/swells.json", "[%s{}]" % ("{}," * 1_000_000))
    found = await asyncio.gather(*map(read, ["large", "swells", "large", "large"]))
    assert [fetched.reason for fetched in found] == ["", "too_large", "", ""]
