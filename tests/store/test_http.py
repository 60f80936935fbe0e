"""The HTTP source, against a real server."""

import asyncio
import json
from dataclasses import dataclass, field

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from auditor.store import credentials
from auditor.util.errors import UsageError
from tests.support.processes import free_port

READ = "GET /runs/{run_id}"


@dataclass
class Store:
    url: str = ""
    requests: list = field(default_factory=list)

    async def reply(self, request):
        return web.json_response({"status": "failed"})


@pytest.fixture
async def store():
    store = Store()

    async def handle(request):
        await request.read()
        store.requests.append(request)
        return await store.reply(request)

    async with RawTestServer(handle) as server:
        store.url = f"http://127.0.0.1:{server.port}"
        yield store


def always(**options):
    async def reply(request):
        return web.Response(**options)

    return reply


async def test_a_read_is_marked_and_goes_under_the_urls_path(source, store):
    read = source(store.url.replace("//", "//me:p%40ss@") + "/api/?key=k", http=READ)
    assert (await read("r")).record == {"status": "failed"}
    (request,) = store.requests
    assert request.raw_path == "/api/runs/r?key=k"
    assert request.headers["X-Auditor-Read"] == "1"
    assert request.headers["Authorization"] == "Basic bWU6cEBzcw=="


@pytest.mark.parametrize(
    ("run_id", "segment"),
    [
        ("..", "%2E%2E"),
        ("a/b", "a%2Fb"),
        ("%2F", "%252F"),
        ("a?b#c", "a%3Fb%23c"),
        ("a\r\nX: y", "a%0D%0AX%3A%20y"),
        ("{run_id}é", "%7Brun_id%7D%C3%A9"),
    ],
)
async def test_a_run_id_stays_one_segment(source, store, run_id, segment):
    await source(store.url, http=READ)(run_id)
    assert [request.raw_path for request in store.requests] == [f"/runs/{segment}"]


async def test_a_key_that_cannot_make_a_request_sends_none(source, store):
    read = source(store.url, http={"request": "GET /{ns}", "headers": {"X-Run": "{run_id}"}})
    assert (await read("a\r\nX: y", "ns=n")).reason == "bad_request"
    assert (await read("r")).reason == "bad_key"
    assert store.requests == []


@pytest.mark.parametrize(
    ("reply", "outcome", "reason"),
    [
        ({"status": 404}, "absent", ""),
        ({"status": 401}, "denied", "denied"),
        ({"status": 403}, "denied", "denied"),
        ({"status": 429}, "unreadable", "throttled"),
        ({"status": 500, "text": "{}"}, "unreadable", "http_error"),
        ({"status": 503, "text": "{}"}, "unreadable", "unavailable"),
        ({"status": 302, "headers": {"Location": "/runs/other"}}, "unreadable", "http_error"),
        ({"text": "<html>hush"}, "unreadable", "malformed"),
        ({"text": '{"cost": NaN}', "headers": {"Set-Cookie": "a=b"}}, "found", ""),
    ],
)
async def test_what_a_reply_means(source, store, reply, outcome, reason):
    store.reply, read = always(**reply), source(store.url, http=READ)
    for _ in range(2):
        fetched = await read("r")
        assert (fetched.outcome, fetched.reason) == (outcome, reason)
        assert "hush" not in fetched.detail
    assert [(r.path, r.headers.get("Cookie")) for r in store.requests] == [("/runs/r", None)] * 2


async def test_a_store_that_is_down_or_slow(source, store):
    assert (await source(f"http://127.0.0.1:{free_port()}", http=READ)("r")).reason == "unreachable"
    over = asyncio.Event()

    async def late(request):
        await over.wait()
        return web.Response()

    store.reply = late
    assert (await source(store.url, http=READ, timeout=0.05)("r")).reason == "timeout"
    over.set()


async def test_the_dialect_that_the_store_speaks_is_found_and_kept(source, store):
    async def old_server(request):
        call = json.loads(await request.read())
        if call["method"] != "get":
            return web.json_response({"error": {"code": -32601}})
        known = call["params"]["id"] == 'a"b'
        return web.json_response({"result": {}} if known else {"error": {"code": -32001}})

    store.reply = old_server
    rules = {"absent": {"error.code": -32001}, "unsupported": {"error.code": [-32601]}}
    dialects = [
        {"request": "POST /", "body": {"method": name, "params": {"id": "{run_id}"}}, **rules}
        for name in ("Get", "get")
    ]
    read = source(store.url + "/rpc", http=dialects)
    assert [(await read(run)).outcome for run in ('a"b', "other")] == ["found", "absent"]
    assert [request.path for request in store.requests] == ["/rpc"] * 3
    assert (await source(store.url, http=dialects)("other")).requests == 2


@pytest.mark.parametrize("code", [429, 503])
async def test_a_busy_store_is_heard_and_not_asked_in_another_dialect(source, store, code):
    store.reply = always(status=code, text="{}", headers={"Retry-After": "7"})
    dialect = {"request": READ, "unsupported": {"id": None}}
    assert (await source(store.url, http=[dialect, dialect])("r")).retry_after == "7"
    assert len(store.requests) == 1


SQL = "SELECT status FROM runs WHERE id = '{run_id}'"


@pytest.mark.parametrize(
    ("where", "safe", "unsafe"),
    [
        ({"body": {"q": [SQL]}}, ["inv_1-a--b", "a@b.c/d:e="], ["x' OR '1", "x\\", "x\u02bc", "%"]),
        ({"body": '{{ run(id: "{run_id}") {{ status }} }}'}, ["a:b"], ['a") {x} #', "a\n"]),
        ({"body": SQL.replace("'", "")}, ["17"], ["id", "1 OR 1=1", "1--", "2-1"]),
        ({"body": "kind = 'it\"s' AND id = {run_id}"}, ["17"], ["id"]),
        ({"body": {"name": "runs/{run_id}"}}, ["a-1.b"], ["..", "a/b", "*"]),
        ({"body": {"id": "{run_id}"}}, ["x' OR '1", "é *"], []),
        ({"headers": {"X-Find": "tenant=a;id={run_id}"}}, ["a-1"], ["a;tenant=b", "a,b"]),
        ({"request": "GET /runs?query=Id%3D%27{run_id}%27"}, ["a:1"], ["x' OR '1"]),
        ({"request": "GET /Runs('{run_id}')"}, ["a-1"], ["a')"]),
        ({"request": "GET /{run_id}:get?id={run_id}&q=%7B"}, ["x' OR '1"], []),
    ],
)
async def test_an_id_cannot_change_the_meaning_of_a_longer_text(source, store, where, safe, unsafe):
    read = source(store.url, http={"request": "POST /", **where})
    assert [(await read(run_id)).reason for run_id in unsafe] == ["unsafe_id"] * len(unsafe)
    assert store.requests == []
    assert [(await read(run_id)).outcome for run_id in safe] == ["found"] * len(safe)


async def test_nor_can_another_part_of_the_key(source, store):
    body = SQL + " AND flow = '{flow}'"
    read = source(store.url, http={"request": "POST /", "body": body})
    assert (await read("r", "flow=a%27")).reason == "unsafe_id"


async def test_many_large_replies_at_once_are_all_read_within_the_budget(source, store):
    store.reply = always(body=b'{"output": "%b"}' % (b"x" * 4_000_000))
    read = source(store.url, http=READ)

    async def size_of(run_id):
        fetched = await read(run_id)
        return fetched.outcome, fetched.size

    assert set(await asyncio.gather(*map(size_of, map(str, range(32))))) == {("found", 4_000_014)}


async def test_json_that_would_swell_in_memory_is_not_parsed(source, store):
    store.reply = always(body=b"[%b{}]" % (b"{}," * 1_000_000))
    assert (await source(store.url, http=READ)("r")).reason == "too_large"


async def test_only_the_headers_that_the_profile_names_are_reused(source, store):
    spec = {"request": READ, "reuse_headers": ["Authorization"]}
    read = source(store.url, http=spec, headers="Authorization: own\nX-Console: c")
    await read("r", borrowed={"authorization": "tenant", "cookie": "hush"})
    await read("r")
    sent = [
        [r.headers.get(n) for n in ("Authorization", "X-Console", "Cookie")] for r in store.requests
    ]
    assert sent == [["tenant", "c", None], ["own", "c", None]]


async def test_a_file_of_credentials_is_read_again(source, store, tmp_path, monkeypatch, caplog):
    path = tmp_path / "headers"
    path.write_bytes(b"\xef\xbb\xbf# a comment\r\n\r\nX-Key: one \r\n")
    read = source(store.url, http=READ, headers_file=path)
    monkeypatch.setattr(credentials, "_CHECK_EVERY", 0)
    await read("r")
    for text in ("X-Key: two", "", "hush", "hush"):
        path.write_text(text)
        await read("r")
    assert [request.headers["X-Key"] for request in store.requests] == ["one"] + ["two"] * 4
    assert len(caplog.records) == 2
    assert "hush" not in caplog.text


async def test_a_refusal_is_tried_again_at_once_with_a_new_credential(source, store, tmp_path):
    async def guarded(request):
        return web.json_response({}, status=200 if request.headers["X-Key"] == "new" else 401)

    store.reply, path = guarded, tmp_path / "headers"
    path.write_text("X-Key: old")
    read = source(store.url, http=READ, headers_file=path)
    assert (await read("r")).outcome == "denied"
    path.write_text("X-Key: new")
    assert (await read("r")).outcome == "found"


async def test_bad_credentials_are_named_and_never_shown(source, tmp_path):
    with pytest.raises(
        UsageError, match=r"^AUDITOR_STORE_HEADERS, line 1: expected 'Name: value'$"
    ):
        source("http://127.0.0.1", http=READ, headers="Bearer hush")
    with pytest.raises(UsageError, match="cannot read"):
        source("http://127.0.0.1", http=READ, headers_file=tmp_path / "gone")
