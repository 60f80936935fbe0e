"""A client of the reference protocol, which remembers what it was told."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from auditor.model.statuses import AT_REST

POLL_INTERVAL = 0.1
_IMPLIED = {"progress": "running", "awaiting_input": "suspended"}

Message = dict[str, Any]


class Client:
    """One user's connections. All of their runs share one WebSocket."""

    def __init__(self, http: aiohttp.ClientSession, socket: aiohttp.ClientWebSocketResponse):
        self.http = http
        self._socket = socket
        self._frames: dict[str, asyncio.Queue[Message]] = {}

    async def subscribe(self, run_id: str) -> asyncio.Queue[Message]:
        if run_id not in self._frames:
            self._frames[run_id] = asyncio.Queue()
            await self._socket.send_json({"subscribe": run_id})
        return self._frames[run_id]

    async def sort_frames(self) -> None:
        async for message in self._socket:
            frame = message.json()
            self._frames[frame["run_id"]].put_nowait(frame)


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Client]:
    async with aiohttp.ClientSession(url) as http, http.ws_connect("/stream") as socket:
        client = Client(http, socket)
        sorter = asyncio.create_task(client.sort_frames())
        try:
            yield client
        finally:
            sorter.cancel()


class Job:
    """One run, as its client knows it. `plan` is the body of the request that starts it."""

    def __init__(self, client: Client, workflow: str, **plan: object) -> None:
        self.client = client
        self.id = f"{workflow}-{secrets.token_hex(6)}"
        self.plan = {"run_id": self.id, "workflow": workflow, **plan}
        self.status = ""
        self.error_type = ""

    @property
    def at_rest(self) -> bool:
        return self.status in AT_REST

    async def start(self) -> None:
        await self._call("POST", "/runs", self.plan)

    async def execute(self) -> None:
        await self._call("POST", "/runs/execute", self.plan)

    async def command(self, verb: str) -> bool:
        """Whether the engine accepted it."""
        return await self._call("POST", f"/runs/{self.id}/{verb}")

    async def poll(self) -> bool:
        """Whether the engine knows the run."""
        return await self._call("GET", f"/runs/{self.id}")

    async def wait_by_polling(self) -> None:
        while await self.poll() and not self.at_rest:
            await asyncio.sleep(POLL_INTERVAL)

    async def wait_for_result(self) -> None:
        await self._call("GET", f"/runs/{self.id}/result")

    async def wait_on_events(self, *, leave_early: bool = False) -> None:
        """Read the SSE stream until the engine closes it, or leave after one frame."""
        async with self.client.http.get(f"/runs/{self.id}/events", raise_for_status=True) as reply:
            async for line in reply.content:
                if line.startswith(b"data:"):
                    self._hear(json.loads(line.removeprefix(b"data:")))
                    if leave_early:
                        reply.close()
                        return

    async def wait_on_socket(self) -> None:
        frames = await self.client.subscribe(self.id)
        while True:
            self._hear(await frames.get())
            if self.at_rest:
                return

    async def _call(self, method: str, path: str, body: object = None) -> bool:
        async with self.client.http.request(method, path, json=body) as reply:
            message = await reply.json()
            if reply.status in (404, 409):
                return False
            reply.raise_for_status()
            self._hear(message)
            return True

    def _hear(self, message: Message) -> None:
        if status := message.get("status") or _IMPLIED.get(message["type"]):
            self.status = status
            self.error_type = message.get("error", {}).get("type", "")
