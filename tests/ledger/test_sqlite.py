"""The SQLite ledger's file: where it goes, what it refuses, and how it stays within bounds."""

import asyncio
import os
import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

import pytest

from auditor.ledger import open_ledger, probe_ledger
from auditor.ledger.base import LedgerError, Query, Retention
from auditor.ledger.sqlite import reads
from auditor.model.facts import decode_facts
from auditor.util.errors import UsageError
from tests.ledger.samples import FAR, anomaly, claim, covers, entry, identity, judged, suspect


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ledger.db"


def execute(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


async def fill(url):
    ledger = await open_ledger(url, "orders")
    await ledger.join(identity("a"), 60)
    await judged(ledger, [f"r{n}" for n in range(1000)])
    await ledger.close()


async def test_the_default_file_is_private_and_in_the_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    ledger = await open_ledger(None, "orders")
    await ledger.join(identity("a"), 60)
    folder = tmp_path / "state" / "auditor"
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in [folder, *folder.iterdir()]}
    await ledger.close()
    assert modes.pop("auditor") == 0o700
    assert modes == {"ledger.db": 0o600, "ledger.db-wal": 0o600, "ledger.db-shm": 0o600}


async def test_an_error_about_the_default_file_says_how_to_choose_another(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    with pytest.raises(UsageError, match="--ledger"):
        await open_ledger(None, "orders")


@pytest.mark.parametrize("name", ["a.db", "new/folder/a.db", "odd ?#%41 雪.db", "~/home.db"])
async def test_three_slashes_give_a_relative_path(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    await (await open_ledger(f"SQLite:///{name}", "orders")).close()
    assert (tmp_path / name.removeprefix("~/")).stat().st_size


@pytest.mark.parametrize(
    "bad", ["", "a.db", "sqlite://a.db", "sqlite:///", "sqlite:///:memory:", "pg://u:hunter2@h/d"]
)
async def test_a_bad_url_is_refused(bad):
    with pytest.raises(UsageError, match="sqlite:///PATH") as caught:
        await open_ledger(bad, "orders")
    assert "hunter2" not in str(caught.value)


async def test_a_bad_path_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="is not a file"):
        await open_ledger(f"sqlite:///{tmp_path}", "orders")
    with pytest.raises(UsageError, match="Not a directory"):
        await open_ledger(f"sqlite:///{tmp_path}/file/ledger.db", "orders")
    with pytest.raises(UsageError, match="is not a folder"):
        await probe_ledger(f"sqlite:///{tmp_path}/file/new/ledger.db", "orders")


def scramble_middle(path):
    with open(path, "r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\xab" * 20_000)


DAMAGE = {
    "text": (lambda path: path.write_text("my notes\n" * 99), "corrupt"),
    "one byte": (lambda path: path.write_text("\n"), "corrupt"),
    "cut short": (lambda path: os.truncate(path, 50_000), "corrupt"),
    "scrambled": (scramble_middle, "corrupt"),
    "newer": (lambda path: execute(path, "PRAGMA user_version = 3"), "format 3"),
    "foreign": (lambda path: (path.unlink(), execute(path, "CREATE TABLE t (x)")), "not a ledger"),
}


@pytest.mark.parametrize("damage", DAMAGE)
async def test_a_file_that_is_not_a_sound_ledger_is_refused_and_left_alone(url, path, damage):
    spoil, message = DAMAGE[damage]
    await fill(url)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(UsageError, match=message) as caught:
        await open_ledger(url, "orders")
    assert str(path) in str(caught.value)
    with pytest.raises(UsageError, match=message):
        await probe_ledger(url, "orders")
    assert path.read_bytes() == before


async def test_damage_found_later_ends_all_writing(url, path):
    await fill(url)
    ledger = await open_ledger(url, "orders")
    await ledger.join(identity("b"), 60)
    scramble_middle(path)
    before = path.read_bytes()
    with pytest.raises(LedgerError, match="corrupt"):
        [run async for run in ledger.scan()]
    with pytest.raises(LedgerError) as caught:
        await ledger.append([entry("new")], [], 1)
    await ledger.close()
    assert caught.value.reason == "corrupt"
    assert path.read_bytes() == before


async def test_a_file_overwritten_while_in_use_is_noticed_and_left_alone(ledger, url, path):
    await judged(ledger, ["r"])
    path.write_bytes(b"something else" * 999)
    with pytest.raises(LedgerError, match="corrupt"):
        await ledger.append([entry("new")], [], 2)
    await ledger.close()
    with pytest.raises(UsageError, match="corrupt"):
        await open_ledger(url, "orders")
    assert path.read_bytes() == b"something else" * 999


async def test_a_reader_creates_and_changes_nothing(url, path):
    with pytest.raises(UsageError, match="No such file"):
        await open_ledger(url, None, create=False)
    assert await probe_ledger(f"{url}/deeper", "orders") is None
    assert list(path.parent.iterdir()) == []
    path.touch()
    with pytest.raises(UsageError, match="is empty"):
        await open_ledger(url, None, create=False)
    assert path.stat().st_size == 0
    await fill(url)
    before = path.read_bytes()
    reader = await open_ledger(url, None, create=False)
    assert (await reader.describe())[0] == identity("a")
    assert len([run async for run in reader.scan()]) == 1000
    await reader.close()
    assert path.read_bytes() == before


@pytest.fixture
def format_1(path):
    execute(path, Path(__file__).with_name("format-1.sql").read_text())


def schema_of(path):
    with closing(sqlite3.connect(path)) as db:
        names = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        return db.execute("PRAGMA user_version").fetchone(), names


async def test_a_reader_leaves_format_1_alone_and_follows_its_migration(format_1, url, path):
    before = path.read_bytes()
    reader = await open_ledger(url, None, create=False)
    runs = [run async for run in reader.scan()]
    assert [len(run.anomalies) for run in runs if run.verdict == "anomaly"] == [1]
    assert (len(runs), (await reader.suspects(Query())).findings) == (3, [])
    assert not any((await reader.totals(1)).suspects.values())
    assert path.read_bytes() == before
    writer = await open_ledger(url, None)
    await writer.join(identity("b"), 60)
    await judged(writer, ["new"], suspects=[suspect("new")])
    assert (await reader.suspects(Query())).findings == [suspect("new")]
    await reader.close()
    await writer.close()


async def test_several_may_migrate_the_file_at_once(format_1, replica, path, tmp_path):
    await asyncio.gather(*(replica(name) for name in "abcdef"))
    await (await open_ledger(f"sqlite:///{tmp_path}/new.db", "orders")).close()
    assert schema_of(path) == schema_of(tmp_path / "new.db")


async def test_a_lock_only_puts_the_migration_off(format_1, url, path):
    execute(path, "PRAGMA journal_mode = WAL")
    with closing(sqlite3.connect(path)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        ledger = await open_ledger(url, None)
        assert await ledger.runs("bad")
    assert schema_of(path)[0] == (1,)
    await ledger.join(identity("b"), 60)
    assert schema_of(path)[0] == (2,)
    await ledger.close()


async def test_format_1_still_opens(format_1, url):
    ledger = await open_ledger(url, None)
    assert (await ledger.describe())[0].replica == "pod-a"
    assert (await ledger.join(identity("b"), 60)).caller_key == bytes(range(32))
    at = 1_700_000_001.0
    assert covers(await ledger.append([], [], at + 9), at, at + 1)
    assert (await ledger.anomalies(Query())).findings == [anomaly("bad", at)]
    assert await ledger.take_events(at, FAR, 9) == [(anomaly("bad", at), 0)]
    runs = (await ledger.totals(at)).runs
    assert runs == {"anomaly": 1, "pending": 1, "inconclusive": 0, "consistent": 1}
    (lease,) = await ledger.lease(at + 5, FAR, 9)
    assert decode_facts(lease.lines) == [claim("waiting", at + 5, "workflow=refund")]
    await ledger.close()


async def test_several_may_create_the_file_at_once(replica):
    ledgers = await asyncio.gather(*(replica(name) for name in "abcdef"))
    assert len({ledger.joined.caller_key for ledger in ledgers}) == 1


async def test_a_lock_delays_writing_but_neither_opening_nor_reading(ledger, url, path, service):
    await judged(ledger, ["r"])
    with closing(sqlite3.connect(path)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        await (await open_ledger(url, service)).close()
        assert await ledger.runs("r")
        with pytest.raises(LedgerError) as caught:
            await ledger.append([entry("later")], [], 2)
    assert caught.value.reason == "locked"
    await ledger.append([entry("later")], [], 2)
    assert await ledger.runs("later")


async def test_a_slow_read_does_not_hold_up_appends(ledger, monkeypatch):
    loop, appended = asyncio.get_running_loop(), asyncio.Event()

    def slow(db, *_):
        db.execute("SELECT count(*) FROM runs").fetchone()
        return asyncio.run_coroutine_threadsafe(appended.wait(), loop).result(10)

    monkeypatch.setattr(reads, "findings", slow)
    read = asyncio.create_task(ledger.anomalies(Query()))
    await asyncio.sleep(0.01)
    await ledger.append([entry("r")], [], 1)
    appended.set()
    assert await read is True


@pytest.mark.parametrize("step", [3600, -3600])
async def test_a_step_of_the_wall_clock_does_not_part_two_replicas(replica, monkeypatch, step):
    first, wall = await replica("first"), time.time
    monkeypatch.setattr(time, "time", lambda: wall() + step)
    second = await replica("second")
    assert 0 <= second.joined.now - first.joined.now < 30
    fleet = await second.append([], [], FAR)
    assert (fleet.gaps, fleet.watermark <= first.joined.now) == ([], True)


@pytest.mark.parametrize(("step", "moved"), [(3600, 3600), (-3600, 0)])
async def test_alone_a_replica_follows_the_wall_clock_but_never_back(
    replica, monkeypatch, step, moved
):
    first, wall = await replica("first"), time.time
    await first.leave(first.joined.now)
    monkeypatch.setattr(time, "time", lambda: wall() + step)
    second = await replica("second")
    assert -0.1 <= second.joined.now - first.joined.now - moved < 30


async def test_the_files_stay_within_the_size_limit_and_shrink_to_it(replica, path):
    idle, busy = await replica("a", service="idle"), await replica("a", service="busy")
    retention = Retention(size=1 << 20)
    await judged(idle, [f"{n:0200}" for n in range(3000)])
    assert path.stat().st_size > retention.size
    for step in range(2, 40):
        await judged(busy, [f"{step}-{n:0100}" for n in range(100)], at=step)
        await busy.prune(step, retention)
    assert sum(file.stat().st_size for file in path.parent.iterdir()) <= retention.size * 1.1
    assert (await idle.totals(1)).runs["consistent"] == 0
    assert (await busy.totals(1)).runs["consistent"] > 500
