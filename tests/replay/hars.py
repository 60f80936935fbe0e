"""HAR entries of the reference protocol, and a way to run `auditor replay` on them."""

import json
from datetime import UTC, datetime
from urllib.parse import quote

T0 = 1_800_000_000.0


def _pairs(headers):
    return [{"name": name, "value": value} for name, value in headers.items()]


def entry(at, request, reply=None, *, code=200, took=0.01, headers=None, mime=None, **extra):
    """`at` and `took` are in seconds. A reply that is not text is sent as JSON."""
    method, path = request.split()
    text = reply if isinstance(reply, str) else "" if reply is None else json.dumps(reply)
    mime = mime or "application/json"
    return {
        "startedDateTime": datetime.fromtimestamp(T0 + at, UTC).isoformat(),
        "time": took * 1000,
        "request": {
            "method": method,
            "url": f"http://engine.test{path}",
            "headers": _pairs(headers or {}),
        },
        "response": {
            "status": code,
            "headers": _pairs({"Content-Type": mime}),
            "content": {"size": len(text.encode()), "mimeType": mime, "text": text},
        },
        **extra,
    }


def execute(at, run, status, **options):
    return entry(at, "POST /runs/execute", {"run_id": run, "status": status}, **options)


def start(at, run, **options):
    return entry(at, "POST /runs", {"run_id": run, "status": "running"}, code=202, **options)


def poll(at, run, status, **options):
    return entry(
        at, f"GET /runs/{quote(run, safe='')}", {"run_id": run, "status": status}, **options
    )


def command(at, run, verb):
    return entry(at, f"POST /runs/{quote(run, safe='')}/{verb}", {"run_id": run}, code=202)


def stored(at, run, status, **options):
    """The auditor's own read. No status is a 404."""
    record = {"run_id": run, "status": status, "attempt": 1, "steps": []}
    return entry(
        at,
        f"GET /store/runs/{quote(run, safe='')}",
        record if status else {"error": "unknown"},
        code=200 if status else 404,
        headers={"X-Auditor-Read": "1"},
        **options,
    )


def frame(run, status):
    kind = {"type": "progress"} if status == "running" else {"type": "finished", "status": status}
    return json.dumps({"run_id": run, **kind})


def events(at, run, *statuses, **options):
    body = "".join(f"data: {frame(run, status)}\n\n" for status in statuses)
    return entry(at, f"GET /runs/{run}/events", body, mime="text/event-stream", **options)


def har(*entries):
    log = {"version": "1.2", "creator": {"name": "test"}, "pages": [], "entries": list(entries)}
    return json.dumps({"log": log}, indent=1)
