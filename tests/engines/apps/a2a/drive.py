"""Usage: BASE_URL=http://127.0.0.1:PORT python drive.py send|stream|poll OUTCOME

OUTCOME is a key of MODES. Speaks the protocol version of the installed a2a-sdk, to the address
in the agent's card.
"""

import asyncio
import os
import sys
import uuid
from importlib.metadata import version

import httpx
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory

OLD = version("a2a-sdk").startswith("0.")
URL = os.environ["BASE_URL"]
MODES = {
    "completed": "ok",
    "failed": "fail",
    "executor-raises": "raise",
    "executor-returns-early": "abandon",
    "input-required-continued": "ask",
    "cancelled": "slow",
    "resubscribed": "slow",
    "client-disconnects": "slow",
    "message-only": "chat",
}


def message(text, task_id=None):
    fields = {"message_id": str(uuid.uuid4()), "task_id": task_id}
    if OLD:
        return types.Message(role="user", parts=[types.TextPart(text=text)], **fields)
    body = types.Message(role="ROLE_USER", parts=[types.Part(text=text)], **fields)
    return types.SendMessageRequest(message=body)


def task_id_of(event):
    if OLD:
        return event[0].id if isinstance(event, tuple) else None
    return event.task.id or event.status_update.task_id


async def main(how, outcome):
    async with httpx.AsyncClient(timeout=10) as http:
        card = await A2ACardResolver(http, URL).get_agent_card()
        bindings = "supported_transports" if OLD else "supported_protocol_bindings"
        config = ClientConfig(
            httpx_client=http,
            streaming=how == "stream",
            polling=how == "poll",
            **{bindings: ["JSONRPC", "HTTP+JSON"]},
        )
        client = ClientFactory(config).create(card)
        ids = []

        async def drain(events):
            try:
                async for event in events:
                    if found := task_id_of(event):
                        ids.append(found)
            except Exception as exc:
                print("client raised:", repr(exc))

        async def read():
            query = types.TaskQueryParams if OLD else types.GetTaskRequest
            state = (await client.get_task(query(id=ids[0]))).status.state
            print("stored:", state.value if OLD else types.TaskState.Name(state))

        call = asyncio.create_task(drain(client.send_message(message(MODES[outcome]))))
        if MODES[outcome] == "slow":
            await asyncio.sleep(1)
            if outcome == "cancelled":
                await client.cancel_task(
                    (types.TaskIdParams if OLD else types.CancelTaskRequest)(id=ids[0])
                )
            elif outcome == "client-disconnects":
                call.cancel()
                await asyncio.sleep(2.5)
            elif OLD:
                await drain(client.resubscribe(types.TaskIdParams(id=ids[0])))
            else:
                await drain(client.subscribe(types.SubscribeToTaskRequest(id=ids[0])))
        await asyncio.wait([call])
        if ids:
            await read()
        if outcome == "input-required-continued":
            await drain(client.send_message(message("yes", ids[0])))
        await asyncio.sleep(0.5)
        if not ids and not OLD and outcome == "executor-raises":
            ids.append((await client.list_tasks(types.ListTasksRequest(page_size=1))).tasks[0].id)
        if ids:
            await read()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
