"""An A2A agent whose outcome is chosen by the message text. Works on a2a-sdk 0.3 and 1.x.

It serves only the binding that BINDING names: JSONRPC or HTTP+JSON.
"""

import asyncio
import os
from importlib.metadata import version

import uvicorn
from a2a import types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater

OLD = version("a2a-sdk").startswith("0.")
BINDING = os.environ.get("BINDING", "JSONRPC")
PORT = int(os.environ["PORT"])
URL = os.environ.get("PUBLIC_URL", f"http://127.0.0.1:{PORT}") + "/"

if OLD:
    from a2a.utils import new_agent_text_message as reply
    from a2a.utils import new_task

    def part(text):
        return types.Part(root=types.TextPart(text=text))
else:
    from a2a.helpers import new_task_from_user_message as new_task
    from a2a.helpers import new_text_message as reply
    from a2a.helpers import new_text_part as part


class Agent(AgentExecutor):
    async def execute(self, context, event_queue):
        mode = context.get_user_input()
        if mode == "chat":
            await event_queue.enqueue_event(reply("hello"))
            return
        if context.current_task is None:
            await event_queue.enqueue_event(new_task(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        await asyncio.sleep(3 if mode == "slow" else 0.1)
        if mode == "raise":
            raise ValueError("the ledger is closed")
        if mode == "fail":
            await task.failed(task.new_agent_message([part("the ledger is closed")]))
        elif mode == "ask":
            question = task.new_agent_message([part("approve?")])
            await task.requires_input(question, **({"final": True} if OLD else {}))
        elif mode != "abandon":
            await task.add_artifact([part("done")])
            await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


common = {
    "name": "job",
    "description": "Ends the way it is told to.",
    "version": "1",
    "capabilities": types.AgentCapabilities(streaming=True),
    "default_input_modes": ["text/plain"],
    "default_output_modes": ["text/plain"],
    "skills": [types.AgentSkill(id="job", name="job", description="Runs one job.", tags=["demo"])],
}
if OLD:
    from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication

    card = types.AgentCard(url=URL, preferred_transport=BINDING, **common)
    application = A2AStarletteApplication if BINDING == "JSONRPC" else A2ARESTFastAPIApplication
    app = application(card, DefaultRequestHandler(Agent(), InMemoryTaskStore())).build()
else:
    from a2a.server.routes import (
        create_agent_card_routes,
        create_jsonrpc_routes,
        create_rest_routes,
    )
    from starlette.applications import Starlette

    interfaces = [
        types.AgentInterface(url=URL, protocol_binding=BINDING, protocol_version=v)
        for v in ("1.0", "0.3")
    ]
    card = types.AgentCard(supported_interfaces=interfaces, **common)
    handler = DefaultRequestHandler(Agent(), InMemoryTaskStore(), card)
    if BINDING == "JSONRPC":
        routes = create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)
    else:
        routes = create_rest_routes(handler, enable_v0_3_compat=True)
    app = Starlette(routes=[*create_agent_card_routes(card), *routes])

if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="warning")
