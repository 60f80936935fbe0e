"""An aiohttp reverse proxy that extracts each id and status. Arguments: PORT ENGINE_PORT."""

import json
import sys

import aiohttp
import uvloop
from aiohttp import web

PORT, ENGINE = map(int, sys.argv[1:])
seen = {}


async def application():
    session = aiohttp.ClientSession(
        f"http://127.0.0.1:{ENGINE}", skip_auto_headers=["Accept-Encoding"]
    )

    async def relay(request):
        data = await request.read() or None
        asking = session.request(
            request.method, request.rel_url, headers=request.headers, data=data
        )
        async with asking as reply:
            body = await reply.read()
        document = json.loads(body)
        for run in document.get("runs", [document]):
            seen[run["run_id"]] = run["status"]
        return web.Response(status=reply.status, body=body, content_type=reply.content_type)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", relay)
    return app


web.run_app(
    application(), host="127.0.0.1", port=PORT, access_log=None, loop=uvloop.new_event_loop()
)
