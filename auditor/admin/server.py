"""The admin port's routes, and how a failure becomes a reply."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from auditor.admin import posted_claims
from auditor.admin.access import Guard, Need
from auditor.admin.api import Api, json_reply
from auditor.admin.backend import Backend
from auditor.admin.pages import Pages, problem_page
from auditor.admin.problem import Problem
from auditor.ledger.base import LedgerError
from auditor.util.address import HostPort
from auditor.util.errors import UsageError
from auditor.util.origin import explain

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
#: The longest run id and scope, percent-encoded, are well past aiohttp's own limit.
_MAX_LINE = 64 * 1024
#: Any text, line breaks too.
_ID = r"{id:[\s\S]*}"


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a caller's broken request as a traceback that quotes it, token and all."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError | ConnectionError)


_log = logging.getLogger(__name__)
_log.addFilter(_is_our_fault)


def _guarded(guard: Guard, need: Need, handler: Handler) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            guard.admit(request, need)
            return await handler(request)
        except LedgerError as error:
            problem = Problem(503, f"the ledger is unavailable: {error}", {"Retry-After": "5"})
        except Problem as error:
            problem = error
        if need == "read" and not request.path.startswith("/api/"):
            return await problem_page(request, problem)
        document = {"error": str(problem), **problem.details}
        return json_reply(document, problem.status, problem.headers)

    return handle


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


def _application(backend: Backend, guard: Guard) -> web.Application:
    api, pages = Api(backend), Pages(backend)
    app = web.Application(client_max_size=posted_claims.MAX_BYTES)
    app.on_response_prepare.append(_add_headers)
    app.add_routes(
        [
            web.get("/healthz", _guarded(guard, "health", api.health)),
            web.get("/readyz", _guarded(guard, "health", api.readiness)),
            web.get("/metrics", _guarded(guard, "metrics", api.metrics)),
            web.get("/api/anomalies", _guarded(guard, "read", api.anomalies)),
            web.get("/api/suspects", _guarded(guard, "read", api.suspects)),
            web.get(f"/api/runs/{_ID}", _guarded(guard, "read", api.run)),
            web.get(f"/api/facts/{_ID}", _guarded(guard, "read", api.facts)),
            web.post("/api/claims", _guarded(guard, "write", api.post_claims)),
            web.get("/", _guarded(guard, "read", pages.overview)),
            web.get(f"/runs/{_ID}", _guarded(guard, "read", pages.run)),
        ]
    )
    return app


@asynccontextmanager
async def _running(backend: Backend, guard: Guard) -> AsyncIterator[web.AppRunner]:
    runner = web.AppRunner(
        _application(backend, guard),
        logger=_log,
        access_log=None,
        shutdown_timeout=1,
        max_line_size=_MAX_LINE,
    )
    await runner.setup()
    try:
        yield runner
    finally:
        await runner.cleanup()


@asynccontextmanager
async def serve_admin(address: HostPort, backend: Backend) -> AsyncIterator[HostPort]:
    """Serve the admin port, and yield the address that it is bound to."""
    guard = Guard(backend)
    async with _running(backend, guard) as runner:
        try:
            await web.TCPSite(runner, *address).start()
        except OSError as error:
            raise UsageError(f"--admin: cannot listen on {address}: {explain(error)}") from None
        guard.on_loopback = all(ip_address(bound[0]).is_loopback for bound in runner.addresses)
        yield HostPort(*runner.addresses[0][:2])


@asynccontextmanager
async def serve_handed_over(
    source: socket.socket, backend: Backend, on_loopback: bool
) -> AsyncIterator[None]:
    """Serve the connections that another process accepts, and sends over `source`."""
    loop, adopting = asyncio.get_running_loop(), set[asyncio.Task[None]]()

    async def adopt(descriptor: int) -> None:
        assert runner.server
        with suppress(OSError):  # The caller has given up.
            await loop.connect_accepted_socket(runner.server, socket.socket(fileno=descriptor))

    def take() -> None:
        data, descriptors, _, _ = socket.recv_fds(source, 1, 1)
        if not data:
            loop.remove_reader(source.fileno())
        for descriptor in descriptors:
            adopting.add(task := asyncio.create_task(adopt(descriptor)))
            task.add_done_callback(adopting.discard)

    async with _running(backend, Guard(backend, on_loopback)) as runner:
        loop.add_reader(source.fileno(), take)
        try:
            yield
        finally:
            loop.remove_reader(source.fileno())
