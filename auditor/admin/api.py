"""The routes that programs call."""

import re
from collections.abc import Mapping

import msgspec
from aiohttp import web
from prometheus_client.exposition import choose_encoder

from auditor.admin import posted_claims
from auditor.admin.backend import Backend
from auditor.admin.lookup import find_page, find_run, parse_query
from auditor.admin.problem import Problem
from auditor.ledger.newer import for_replay


def json_reply(
    document: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    body = msgspec.json.encode(document) + b"\n"
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


class Api:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._reader = posted_claims.ClaimReader(backend.profile)

    async def health(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(self, _: web.Request) -> web.Response:
        if self._backend.ready():
            return web.Response(text="ready\n")
        return web.Response(text="not ready\n", status=503)

    async def metrics(self, request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = encode(self._backend.registry)
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def anomalies(self, request: web.Request) -> web.Response:
        page = await find_page(self._backend.ledger.anomalies, parse_query(request.query))
        return json_reply({"anomalies": page.findings, "cursor": page.cursor})

    async def suspects(self, request: web.Request) -> web.Response:
        page = await find_page(self._backend.ledger.suspects, parse_query(request.query))
        return json_reply({"suspects": page.findings, "cursor": page.cursor})

    async def run(self, request: web.Request) -> web.Response:
        found = await find_run(self._backend.ledger, request, "/api/runs/")
        return json_reply(
            {
                "run_id": found.run_id,
                "scopes": found.scopes,
                "verdict": found.verdict,
                "reason": found.worst.reason,
                "anomalies": found.anomalies,
                "suspects": found.suspects,
                "timeline": found.timeline(),
            }
        )

    async def facts(self, request: web.Request) -> web.Response:
        """One run as an export, which `auditor replay` reads."""
        from auditor.report.export_format import export_runs

        # Before the facts are read, so that the export vouches for no silence that they miss.
        described, now = await self._backend.ledger.describe(), self._backend.clock()
        found = await find_run(self._backend.ledger, request, "/api/facts/")
        if not described:
            raise Problem(503, "the ledger does not say which profile it was written with")
        name = re.sub(r"[^\w-]+", "_", found.run_id[:80], flags=re.ASCII)
        return web.Response(
            body=export_runs(*described, map(for_replay, found.runs), now),
            content_type="application/x-ndjson",
            headers={"Content-Disposition": f'attachment; filename="run-{name}.jsonl"'},
        )

    async def post_claims(self, request: web.Request) -> web.Response:
        try:
            body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            raise Problem(413, f"the body may be at most {posted_claims.MAX_BYTES} bytes") from None
        except web.RequestPayloadError:
            raise Problem(400, "the body's framing or compression is broken") from None
        batch = self._reader.read(body, self._backend.clock())
        for facts in batch:
            for fact in facts:
                self._backend.sink.add(fact)
        return json_reply({"accepted": len(batch)}, 202)
