"""A mitmproxy add-on that extracts the id and the status of each reply and frame."""

import json

seen = {}


def extract(data):
    message = json.loads(data)
    if status := message.get("status") or (message.get("type") == "progress" and "running"):
        seen[message["run_id"]] = status


def responseheaders(flow):
    partial = b""

    def events(data):
        nonlocal partial
        *complete, partial = (partial + data).split(b"\n\n")
        for event in complete:
            extract(event.removeprefix(b"data: "))
        return data

    if flow.response.headers.get("content-type") == "text/event-stream":
        flow.response.stream = events


def response(flow):
    if flow.response.content:
        extract(flow.response.content)


def websocket_message(flow):
    extract(flow.websocket.messages.pop().content)
