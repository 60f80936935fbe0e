"""The routes that people open."""

import asyncio
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web
from msgspec.structs import replace

from auditor.admin.backend import Backend
from auditor.admin.lookup import Listing, find_page, find_run, parse_query
from auditor.admin.problem import Problem
from auditor.ledger.base import Page, Query
from auditor.model.findings import Anomaly

_ROWS, _FEW_ROWS = 50, 10
#: How many runs of one id are shown at once. The rest are a link away.
_SCOPES = 10


def _html(template: str, values: dict[str, object]) -> tuple[str, str]:
    from auditor.report.page import POLICY, render

    return render(template, **values), f"{POLICY}; frame-ancestors 'none'"


async def _reply(request: web.Request, template: str, **values: object) -> web.Response:
    # Links are relative, so that the page works behind an ingress that adds a path prefix.
    values["root"] = "../" * (request.rel_url.raw_path.count("/") - 1) or "./"
    # On a thread: the relay shares this loop, and the first call loads the templates.
    text, policy = await asyncio.to_thread(_html, template, values)
    headers = {"Content-Security-Policy": policy}
    return web.Response(text=text, content_type="text/html", headers=headers)


async def problem_page(request: web.Request, problem: Problem) -> web.Response:
    status = HTTPStatus(problem.status)
    reply = await _reply(request, "problem", status=status, message=str(problem))
    reply.set_status(status)
    reply.headers.update(problem.headers)
    return reply


class _Lists(NamedTuple):
    new: Page[Anomaly] | None
    known: Page[Anomaly] | None


async def _lists(listing: Listing, query: Query, rows: int) -> _Lists:
    """New findings, and known issues: a few of them, unless they are what was asked for."""

    async def find(known: bool, limit: int) -> Page[Anomaly]:
        return await find_page(listing, replace(query, known=known, limit=limit))

    if query.known:
        return _Lists(None, await find(True, rows))
    both = query.known is None and not query.cursor
    return _Lists(await find(False, rows), await find(True, _FEW_ROWS) if both else None)


class Pages:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def overview(self, request: web.Request) -> web.Response:
        backend = self._backend
        filters = {name: text for name, text in request.query.items() if text and name != "cursor"}
        only = request.query.get("list", "")
        if only not in ("", "suspects"):
            raise Problem(400, "list: must be suspects, or left out")
        query = parse_query(request.query, besides="list")
        # A pasted id often brings a space along.
        query.search = (query.search or "").strip() or None
        run_id = query.run_id or query.search
        rows = query.limit if "limit" in filters else _ROWS
        anomalies = suspects = None
        if only:
            suspects = await _lists(backend.ledger.suspects, query, rows)
        else:
            anomalies = await _lists(backend.ledger.anomalies, query, rows)
            if not query.cursor:
                suspects = await _lists(backend.ledger.suspects, query, min(rows, _FEW_ROWS))
        return await _reply(
            request,
            "overview",
            query=query,
            filters=filters,
            anomalies=anomalies,
            suspects=suspects,
            exact=(await backend.ledger.runs(run_id))[:_SCOPES] if run_id else [],
            totals=await backend.ledger.totals(backend.clock()),
            activity=backend.activity(),
            watching={**backend.watching, "profile": backend.profile.name},
            settle=backend.limits.settle,
        )

    async def run(self, request: web.Request) -> web.Response:
        found = await find_run(self._backend.ledger, request, "/runs/")
        return await _reply(
            request,
            "run",
            run_id=found.run_id,
            scope=request.query.get("scope"),
            scopes=found.scopes,
            verdict=found.verdict,
            runs=found.runs[:_SCOPES],
            trace_url=self._backend.trace_url,
        )
