"""The engine's JSON, SSE and WebSocket routes."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from itertools import islice
from typing import Annotated

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.typedefs import Handler

from auditor.model.facts import MAX_ID
from auditor.model.statuses import AT_REST
from auditor.tools.engine import telling
from auditor.tools.engine.executor import Conflict, Executor, RunFeed
from auditor.tools.engine.faults import Fault, draw
from auditor.tools.engine.run import EngineRun
from auditor.tools.engine.run_store import Record, RunStore, Unavailable
from auditor.tools.engine.workflows import DEFAULT, WORKFLOWS
from auditor.util.address import HostPort
from auditor.util.errors import UsageError

MAX_RUNS = 100_000
MAX_REQUEST = 64 * 1024
#: Seconds between heartbeats on a quiet SSE stream.
HEARTBEAT = 5.0
#: Seconds that active runs get to come to rest when the engine stops.
GRACE = 2.0

RunId = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID)]


class Start(msgspec.Struct):
    workflow: str = DEFAULT
    delay: Annotated[float, msgspec.Meta(ge=0, le=3600)] = 0.0
    run_id: RunId | None = None
    faults: list[Fault] | None = None


class Subscribe(msgspec.Struct):
    subscribe: RunId


class ListQuery(msgspec.Struct):
    limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 20


def _json(body: object, code: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(body), status=code, content_type="application/json"
    )


def _error(code: int, type: str, message: object) -> web.Response:
    return _json({"error": {"type": type, "message": str(message)}}, code)


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return _error(400, "BadRequest", error)
    except Conflict as error:
        return _error(409, "Conflict", error)
    except Unavailable as error:
        return _error(503, "Unavailable", error)
    except web.HTTPClientError as error:
        return _error(error.status, error.reason.replace(" ", ""), error.text)


class EngineApi:
    def __init__(self, executor: Executor, rates: Mapping[Fault, float], tokens: Collection[str]):
        self._executor = executor
        self._rates = rates
        self._tokens = tokens

    def routes(self) -> list[web.RouteDef]:
        run = "/runs/{run_id:[^/]+}"
        return [
            web.get("/healthz", self.health),
            web.get("/faults", self.faults),
            web.post("/runs", self.start),
            web.post("/runs/execute", self.execute),
            web.get("/runs", self.list_runs),
            web.get(run, self.poll),
            web.get(run + "/result", self.result),
            web.get(run + "/events", self.events, allow_head=False),
            web.post(run + "/{verb:resume|retry|cancel|suspend}", self.command),
            web.get("/stream", self.stream),
            web.get("/store" + run, self.stored),
        ]

    async def health(self, request: web.Request) -> web.Response:
        return _json({"ok": True})

    async def faults(self, request: web.Request) -> web.Response:
        tenant = self._tenant(request)
        runs = (run for run in self._executor.runs.values() if run.tenant == tenant)
        return _json({run.id: run.committed for run in runs if run.committed})

    async def start(self, request: web.Request) -> web.Response:
        run = await self._start(request)
        return _json({"run_id": run.id, "status": run.status}, 202)

    async def execute(self, request: web.Request) -> web.Response:
        return await self._wait(await self._start(request))

    async def list_runs(self, request: web.Request) -> web.Response:
        newest = self._executor.store.newest(self._tenant(request))
        query = msgspec.convert(dict(request.query), ListQuery, strict=False)
        rows = [{"run_id": row.run_id, "status": row.status} for row in islice(newest, query.limit)]
        return _json({"runs": rows})

    async def poll(self, request: web.Request) -> web.Response:
        run = await self._find(request)
        if isinstance(run, Record):
            return _json({"run_id": run.run_id, "status": run.status})
        if run.commits("false_refusal"):
            raise web.HTTPNotFound(text="no such run")
        return _json(telling.snapshot(run))

    async def result(self, request: web.Request) -> web.Response:
        return await self._wait(await self._run(request))

    async def command(self, request: web.Request) -> web.Response:
        run = await self._run(request)
        getattr(self._executor, request.match_info["verb"])(run)
        return _json({"run_id": run.id, "status": run.status}, 202)

    async def stored(self, request: web.Request) -> web.Response:
        run = await self._find(request)
        return _json(run if isinstance(run, Record) else self._executor.read(run))

    async def events(self, request: web.Request) -> web.StreamResponse:
        run = await self._run(request)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with RunFeed(self._executor, run.tenant) as feed, suppress(ConnectionError, Unavailable):
            feed.follow(run.id)
            await response.prepare(request)
            async for frames in _until_told(run, feed):
                lines = (b"data: %b\n\n" % msgspec.json.encode(frame) for frame in frames)
                await response.write(b"".join(lines))
        return response

    async def stream(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(max_msg_size=MAX_REQUEST, timeout=GRACE)
        with RunFeed(self._executor, self._tenant(request)) as feed:
            await socket.prepare(request)
            sender = asyncio.create_task(_send_changes(feed, socket))
            try:
                async for message in socket:
                    if message.type is not WSMsgType.ERROR:
                        feed.follow(msgspec.json.decode(message.data, type=Subscribe).subscribe)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                await socket.close(code=WSCloseCode.INVALID_TEXT, message=b'send {"subscribe": id}')
            finally:
                sender.cancel()
        return socket

    def _tenant(self, request: web.Request) -> str:
        if not self._tokens:
            return ""
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or token not in self._tokens:
            raise web.HTTPUnauthorized(text="send Authorization: Bearer TOKEN")
        return token

    async def _find(self, request: web.Request) -> EngineRun | Record:
        """The run, or only its record if it is another replica's."""
        tenant, run_id = self._tenant(request), request.match_info["run_id"]
        run = self._executor.runs.get(run_id)
        if run and run.tenant == tenant:
            return run
        if record := await self._executor.store.load_foreign(tenant, run_id):
            return record
        raise web.HTTPNotFound(text="no such run")

    async def _run(self, request: web.Request) -> EngineRun:
        run = await self._find(request)
        if isinstance(run, Record):
            raise Unavailable("this replica does not hold the run")
        return run

    async def _start(self, request: web.Request) -> EngineRun:
        tenant = self._tenant(request)
        asked = msgspec.json.decode((await request.read()).strip() or b"{}", type=Start)
        if asked.workflow not in WORKFLOWS:
            raise web.HTTPBadRequest(text=f"no such workflow; choose from {', '.join(WORKFLOWS)}")
        faults = draw(self._rates) if asked.faults is None else asked.faults
        if barred := [fault for fault in faults if fault not in self._rates]:
            raise web.HTTPBadRequest(text=f"the engine was not given --fault {barred[0]}")
        executor, run_id = self._executor, asked.run_id
        earlier = await executor.store.load_foreign(tenant, run_id) if run_id else None
        run = executor.start(tenant, asked.workflow, asked.delay, run_id, faults, earlier)
        # Once a client has the id, no replica may answer 404 for it.
        await executor.store.flush()
        return run

    async def _wait(self, run: EngineRun) -> web.Response:
        if run.commits("stale_final"):
            return _json({"run_id": run.id, "status": "running"})
        with RunFeed(self._executor, run.tenant) as feed:
            feed.follow(run.id)
            return _json(telling.result(run, await feed.until(AT_REST)))


async def _until_told(run: EngineRun, feed: RunFeed) -> AsyncIterator[list[telling.Message]]:
    """The frames of one run's SSE stream, which ends once it has told of a status at rest."""
    if run.commits("stale_final"):
        yield [telling.progress(run.record())]
        return
    while True:
        try:
            async with asyncio.timeout(HEARTBEAT):
                frames = telling.frames(*await feed.next())
        except TimeoutError:
            frames = [{"run_id": run.id, "type": "heartbeat"}]
        yield frames
        if frames[0]["type"] in ("finished", "awaiting_input"):
            return


async def _send_changes(feed: RunFeed, socket: web.WebSocketResponse) -> None:
    with suppress(ConnectionError):
        try:
            while True:
                for frame in telling.frames(*await feed.next()):
                    await socket.send_frame(msgspec.json.encode(frame), WSMsgType.TEXT)
        except Unavailable:
            await socket.close(code=WSCloseCode.GOING_AWAY)


@asynccontextmanager
async def serve_engine(
    address: HostPort,
    rates: Mapping[Fault, float] | None = None,
    tokens: Collection[str] = (),
    max_runs: int = MAX_RUNS,
    store: RunStore | None = None,
) -> AsyncIterator[HostPort]:
    """Serve an engine in this process, and yield the address that it is bound to."""
    executor = Executor(store or RunStore(), max_runs)
    app = web.Application(middlewares=[_errors_as_json], client_max_size=MAX_REQUEST)
    app.add_routes(EngineApi(executor, rates or {}, tokens).routes())
    app.on_shutdown.append(lambda _: executor.stop(GRACE))
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *address, backlog=1024).start()
        except OSError as error:
            raise UsageError(f"cannot listen on {address}: {error.strerror}") from None
        yield HostPort(address.host, runner.addresses[0][1])
    finally:
        await runner.cleanup()
