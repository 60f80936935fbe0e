"""The SQL source, on SQLite and on a real PostgreSQL."""

import asyncio
import sqlite3
from contextlib import closing

import psycopg
import pytest

from auditor.store import idle_timer
from tests.support.postgres import postgres_server
from tests.support.processes import eventually, free_port

SCHEMA = """
    CREATE TABLE runs (id text, ns text, status text, error {json}, cost numeric);
    CREATE TABLE steps (run_id text, name text);
    INSERT INTO runs VALUES ('r', 'a', 'failed', '{{"type": "Boom"}}', 1.5);
    INSERT INTO runs VALUES ('r', 'b', 'ok', NULL, 0);
    INSERT INTO steps VALUES ('r', 'one'), ('r', 'two');
"""
READ = "SELECT status FROM runs WHERE id = {run_id}"


@pytest.fixture(scope="module")
def postgresql():
    with postgres_server(SCHEMA.format(json="jsonb")) as url:
        yield url


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "my runs#.db")) as connection:
        connection.executescript(SCHEMA.format(json="text"))
    return f"sqlite:///{tmp_path}/my runs#.db"


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.getfixturevalue(request.param)


async def test_a_record_with_its_rows(source, database):
    spec = {
        "query": "SELECT status, error, cost, '5%:a' AS mark FROM runs "
        "WHERE id = {run_id} AND ns = {ns}",
        "gather": {"steps": "SELECT name FROM steps WHERE run_id = {run_id} ORDER BY name;"},
    }
    read = source(database, sql=spec)
    assert (await read("r", "ns=a")).record == {
        "status": "failed",
        "error": {"type": "Boom"},
        "cost": 1.5,
        "mark": "5%:a",
        "steps": [{"name": "one"}, {"name": "two"}],
    }
    assert (await read("r", "ns=c")).outcome == "absent"
    assert (await read("r")).reason == "bad_key"


@pytest.mark.parametrize(
    "run_id", ["' OR '1'='1", "r'; DROP TABLE runs; --", "%", ":run_id", "r\0"]
)
async def test_a_run_id_is_only_ever_a_value(source, database, run_id):
    read = source(database, sql=READ)
    assert (await read(run_id)).outcome in ("absent", "unreadable")
    assert (await read("r")).outcome == "found"


async def test_the_database_refuses_a_write(source, database):
    fetched = await source(database, sql="DELETE FROM runs WHERE id = {run_id} RETURNING id")("r")
    assert (fetched.outcome, fetched.detail) == ("unreadable", "the query does more than read")
    assert (await source(database, sql=READ)("r")).outcome == "found"


async def test_a_missing_table_is_unreadable(source, database):
    fetched = await source(database, sql=READ.replace("runs", "typo"))("r")
    assert (fetched.outcome, fetched.reason) == ("unreadable", "missing")


async def test_an_endless_query_is_stopped_and_frees_its_connection(source, database):
    endless = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n WHERE {run_id} = 'endless') "
        "SELECT count(*) AS status FROM n"
    )
    read = source(database, sql=endless, timeout=0.1)
    assert [(await read("endless")).reason for _ in range(4)] == ["timeout"] * 4
    for _ in range(200):
        if (fetched := await read("r")).reason != "timeout":
            break
    assert fetched.record == {"status": 1}


async def test_sqlite_never_creates_a_file(source, sqlite, tmp_path):
    assert (await source(f"sqlite:///{tmp_path}/typo.db", sql=READ)("r")).reason == "unreachable"
    for statement in ("ATTACH {run_id} AS other", "VACUUM INTO {run_id}"):
        assert (await source(sqlite, sql=statement)(f"{tmp_path}/new")).outcome == "unreadable"
    assert [path.name for path in tmp_path.iterdir()] == ["my runs#.db"]


async def test_sqlite_sees_what_a_live_engine_has_in_its_write_ahead_log(source, sqlite, tmp_path):
    with closing(sqlite3.connect(tmp_path / "my runs#.db", isolation_level=None)) as engine:
        engine.executescript("PRAGMA journal_mode = WAL; UPDATE runs SET status = 'new'")
        assert (await source(sqlite, sql=READ)("r")).record == {"status": "new"}
    assert (await source(sqlite, sql=READ)("r")).record == {"status": "new"}
    assert [path.name for path in tmp_path.iterdir()] == ["my runs#.db"]


async def test_postgresql_casts_and_errors(source, postgresql):
    uuid = "01a2d73e-3c19-7330-a49d-ebb2387fd100"
    read = source(postgresql.replace("postgresql:", "postgres:"), sql="SELECT {run_id}::uuid AS id")
    assert (await read(uuid)).record == {"id": uuid}
    typed = source(postgresql, sql=f"SELECT 1 AS one WHERE '{uuid}'::uuid = {{run_id}}")
    assert (await typed(uuid)).outcome == "found"
    refused = await read("private text")
    assert refused.reason == "query_failed"
    assert "private" not in refused.detail
    assert (await source(postgresql.replace("hush", "wrong"), sql=READ)("r")).outcome == "denied"
    down = f"postgresql://me@127.0.0.1:{free_port()}/db"
    assert (await source(down, sql=READ)("r")).reason == "unreachable"


async def test_postgresql_is_reached_again_after_it_drops_the_connection(source, postgresql):
    read = source(postgresql, sql="SELECT pg_backend_pid() AS pid WHERE {run_id} = 'r'")
    pid = (await read("r")).record["pid"]
    with psycopg.connect(postgresql) as admin:
        admin.execute("SELECT pg_terminate_backend(%s, 10000)", (pid,))
    assert [(await read("r")).outcome for _ in range(2)] == ["unreadable", "found"]


async def test_a_record_that_is_too_large_costs_only_its_own_read(source, database):
    length = "CAST({run_id} AS integer)"
    text = f"zeroblob({length})" if database.startswith("sqlite") else f"repeat('x', {length})"
    read = source(database, sql=f"SELECT {text} AS output -- a comment")
    found = await asyncio.gather(*map(read, ["9000000", "2000000", "2000000", "1"]))
    assert [fetched.reason for fetched in found] == ["too_large", "", "", ""]


async def test_postgresql_json_that_would_swell_is_not_parsed(source, postgresql):
    query = """SELECT '"done"'::jsonb AS status, ARRAY['[1]'::json] AS list,
        ('[' || repeat('{{}},', {run_id}::int) || '1]')::json AS steps"""
    read = source(postgresql, sql=query)
    assert (await read("1")).record == {"status": "done", "list": [[1]], "steps": [{}, 1]}
    assert (await read("1000000")).reason == "too_large"


async def test_postgresql_gets_its_connections_back(source, postgresql, monkeypatch):
    monkeypatch.setattr(idle_timer, "IDLE_SECONDS", 0)
    read = source(postgresql, sql="SELECT pg_backend_pid() AS pid WHERE {run_id} = 'r'")
    pid = (await read("r")).record["pid"]
    with psycopg.connect(postgresql, autocommit=True) as admin:
        query = "SELECT 1 FROM pg_stat_activity WHERE pid = %s"
        await asyncio.to_thread(eventually, lambda: not admin.execute(query, (pid,)).fetchall())
    assert (await read("r")).record["pid"] != pid
