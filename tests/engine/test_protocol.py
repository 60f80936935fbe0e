"""The reference engine on its own, with no auditor."""

import asyncio
import json
from contextlib import asynccontextmanager
from urllib.parse import quote

import aiohttp
import pytest
from yarl import URL

from auditor.tools.engine import handlers, serve_engine
from auditor.tools.engine.faults import FAULTS
from auditor.util.address import HostPort


class Caller:
    def __init__(self, http):
        self.http = http

    async def __call__(self, method, path, body=None, **options):
        async with self.http.request(method, URL(path, encoded=True), json=body, **options) as r:
            return r.status, await r.json()

    async def get(self, path, **options):
        return (await self("GET", path, **options))[1]

    async def execute(self, **plan):
        return (await self("POST", "/runs/execute", {"run_id": "r"} | plan))[1]

    async def start(self, **plan):
        return await self("POST", "/runs", {"run_id": "r"} | plan)

    async def events(self):
        async with self.http.get("/runs/r/events") as reply:
            assert reply.content_type == "text/event-stream"
            return [json.loads(e[5:]) for e in (await reply.text()).split("\n\n") if e]

    async def steps(self):
        steps = (await self.get("/store/runs/r"))["steps"]
        return [(step["status"], step["attempts"]) for step in steps]


@asynccontextmanager
async def engine(**options):
    async with (
        serve_engine(HostPort("127.0.0.1", 0), **options) as address,
        aiohttp.ClientSession(f"http://{address}") as http,
    ):
        yield Caller(http)


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(handlers, "GRACE", 0.05)


@pytest.fixture
async def call():
    async with engine(rates=dict.fromkeys(FAULTS, 0)) as caller:
        yield caller


DONE, FAILED, UNTRIED = ("completed", 1), ("failed", 1), ("pending", 0)


@pytest.mark.parametrize(
    ("workflow", "status", "error", "steps"),
    [
        ("order", "completed", None, [DONE, DONE]),
        ("flaky", "completed", None, [DONE, ("completed", 2)]),
        ("failing", "failed", "PaymentError", [DONE, FAILED, UNTRIED]),
        ("approval", "suspended", None, [DONE, ("pending", 1), UNTRIED]),
        ("early_exit", "completed_early", None, [DONE, ("skipped", 0)]),
        ("unverified", "failed", "VerificationError", [FAILED, UNTRIED]),
        ("parent", "completed", None, [DONE, DONE]),
        ("failing_parent", "failed", "RunFailedError", [FAILED, UNTRIED]),
    ],
)
async def test_every_route_tells_what_is_stored(call, workflow, status, error, steps):
    told = await call.execute(workflow=workflow)
    for reply in (told, await call.get("/runs/r/result"), await call.get("/store/runs/r")):
        assert (reply["status"], reply.get("error", {}).get("type")) == (status, error)
    assert await call.get("/runs/r") == {"run_id": "r", "status": status}
    assert {"run_id": "r", "status": status} in (await call.get("/runs"))["runs"]
    assert await call.steps() == steps
    assert await call.get("/faults") == {}


async def test_an_empty_body_runs_the_default_workflow(call):
    code, reply = await call("POST", "/runs/execute")
    assert (code, reply["status"]) == (200, "completed")


@pytest.mark.parametrize(("workflow", "verb"), [("approval", "resume"), ("recovering", "retry")])
async def test_a_resting_run_is_taken_up_once(call, workflow, verb):
    await call.execute(workflow=workflow)
    assert await call("POST", f"/runs/r/{verb}") == (202, {"run_id": "r", "status": "running"})
    assert await call.get("/runs/r/result") == {"run_id": "r", "status": "completed"}
    assert await call.steps() == [DONE] * 3
    assert (await call("POST", f"/runs/r/{verb}"))[0] == 409


async def test_commands_interrupt_a_step(call):
    assert await call.start(workflow="endless") == (202, {"run_id": "r", "status": "pending"})
    for verb, status in [("suspend", "suspended"), ("resume", "running"), ("cancel", "cancelled")]:
        assert (await call("POST", f"/runs/r/{verb}"))[1]["status"] == status
        assert (await call.get("/store/runs/r"))["status"] == status
    assert (await call("POST", "/runs/r/cancel"))[0] == 409


async def test_a_halt_is_one_frame_with_its_marker_list_and_resume_hint(call):
    await call.start(workflow="approval", delay=0.02)
    *before, halt = await call.events()
    assert {frame["type"] for frame in before} <= {"progress"}
    assert halt == {
        "run_id": "r",
        "type": "awaiting_input",
        "terminal": True,
        "list": ["approved"],
        "resume": {"method": "POST", "path": "/runs/r/resume"},
    }


async def test_a_quiet_stream_has_heartbeats(call, monkeypatch):
    monkeypatch.setattr(handlers, "HEARTBEAT", 0.01)
    await call.start(workflow="endless")
    async with call.http.get("/runs/r/events") as reply:
        events = [await reply.content.readuntil(b"\n\n") for _ in range(2)]
    assert [json.loads(event[5:])["type"] for event in events] == ["progress", "heartbeat"]


async def test_one_socket_follows_many_runs_from_before_they_exist(call):
    async with call.http.ws_connect("/stream") as socket:
        for workflow in ("order", "failing"):
            await socket.send_json({"subscribe": workflow})
            await call.start(workflow=workflow, run_id=workflow)
        endings = {}
        while len(endings) < 2:
            if (frame := await socket.receive_json())["type"] == "finished":
                endings[frame["run_id"]] = frame["status"]
        assert endings == {"order": "completed", "failing": "failed"}
        await socket.send_str("hello")
        assert (await socket.receive()).data == aiohttp.WSCloseCode.INVALID_TEXT


@pytest.mark.parametrize("run_id", ["a/b c", "{x}%2F?#", "é\n<b>", "execute"])
async def test_a_run_id_is_opaque_text(call, run_id):
    await call.execute(run_id=run_id)
    for path in ("/runs/{}", "/runs/{}/result", "/store/runs/{}"):
        assert (await call.get(path.format(quote(run_id, safe=""))))["run_id"] == run_id


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{", 400),
        (b'{"run_id": "\xff"}', 400),
        (b'{"workflow": "none"}', 400),
        (b'{"delay": -1}', 400),
        (b'{"faults": ["wrong_outcome"]}', 400),
        (b'{"input": ' + b"[" * 50_000, 400),
        (b" " * 100_000, 413),
        (b'{"run_id": "r"}', 409),
    ],
    ids=lambda value: repr(value)[:30],
)
async def test_a_bad_start_is_refused(body, code):
    async with engine() as call:
        await call.execute()
        status, reply = await call("POST", "/runs", data=body)
        assert (status, set(reply["error"])) == (code, {"type", "message"})


async def test_a_tenant_sees_only_its_own_runs():
    owner, other = ({"headers": {"Authorization": f"Bearer {token}"}} for token in "ab")
    async with engine(tokens={"a", "b"}) as call:
        await call("POST", "/runs/execute", {"run_id": "r", "workflow": "approval"}, **owner)
        for path in ("/runs/r", "/runs/r/result", "/runs/r/events", "/store/runs/r"):
            assert (await call("GET", path))[0] == 401
            assert (await call("GET", path, **other))[0] == 404
        assert (await call("POST", "/runs/r/cancel", **other))[0] == 404
        assert await call.get("/runs", **other) == {"runs": []}
        assert (await call.get("/store/runs/r", **owner))["status"] == "suspended"
        assert (await call("GET", "/healthz"))[0] == 200
        async with call.http.ws_connect("/stream", **other) as socket:
            await call("POST", "/runs/execute", {"run_id": "own"}, **other)
            for run_id in ("r", "own"):
                await socket.send_json({"subscribe": run_id})
            assert (await socket.receive_json())["run_id"] == "own"


async def test_a_full_store_forgets_only_runs_at_rest():
    async with engine(max_runs=2) as call:
        await call.start(run_id="active", workflow="endless")
        await call.execute(run_id="done")
        assert (await call.start(workflow="endless"))[0] == 202
        assert (await call("GET", "/store/runs/done"))[0] == 404
        assert [row["run_id"] for row in (await call.get("/runs"))["runs"]] == ["r", "active"]
        assert (await call.start(run_id="more"))[0] == 503


async def test_the_runs_listed_as_faulty_are_exactly_those_that_lied():
    async with engine(rates={"wrong_outcome": 0.5}) as call:
        replies = [await call.execute(run_id=str(number)) for number in range(100)]
        lied = {r["run_id"]: ["wrong_outcome"] for r in replies if r["status"] != "completed"}
        assert await call.get("/faults") == lied
        assert 0 < len(lied) < 100


async def test_a_fault_that_finds_no_occasion_is_not_listed(call):
    await call.execute(faults=["error_mismatch", "ignored_command", "retry_after_terminal"])
    assert await call.get("/faults") == {}


async def test_a_rewritten_outcome_is_not_streamed_as_a_second_ending(call):
    await call.execute(faults=["outcome_rewritten"])
    async with call.http.ws_connect("/stream") as socket:
        await socket.send_json({"subscribe": "r"})
        assert (await socket.receive_json())["status"] == "completed"
        stored = [(await call.get("/store/runs/r"))["status"] for _ in range(2)]
        assert stored == ["completed", "timed_out"]
        await call.execute(run_id="next")
        await socket.send_json({"subscribe": "next"})
        assert (await socket.receive_json())["run_id"] == "next"


async def test_stopping_answers_a_call_that_would_wait_forever():
    async with aiohttp.ClientSession() as http:
        async with serve_engine(HostPort("127.0.0.1", 0)) as address:
            socket = await http.ws_connect(f"http://{address}/stream")
            await socket.send_json({"subscribe": "r"})
            plan = {"run_id": "r", "workflow": "endless"}
            waiting = asyncio.ensure_future(http.post(f"http://{address}/runs/execute", json=plan))
            await socket.receive()
        assert (await waiting).status == 503
        async for _ in socket:
            pass
        assert socket.close_code == aiohttp.WSCloseCode.GOING_AWAY


async def test_the_attempt_rises_with_each_retry_and_each_new_use_of_an_id():
    async with engine(max_runs=1) as call:

        async def attempt(run_id="r"):
            return (await call.get(f"/store/runs/{run_id}"))["attempt"]

        await call.execute(workflow="recovering")
        assert await attempt() == 1
        await call("POST", "/runs/r/retry")
        await call.get("/runs/r/result")
        assert await attempt() == 2
        assert await attempt((await call.execute(run_id=None))["run_id"]) == 1
        await call.execute(workflow="approval")
        assert await attempt() == 3
        await call("POST", "/runs/r/resume")
        assert await attempt() == 3


async def test_a_rewritten_outcome_keeps_its_attempt(call):
    await call.execute(faults=["outcome_rewritten"])
    records = [await call.get("/store/runs/r") for _ in range(2)]
    assert [(r["status"], r["attempt"]) for r in records] == [("completed", 1), ("timed_out", 1)]
