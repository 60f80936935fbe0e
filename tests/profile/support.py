"""Driving an extractor by hand, and commands in process."""

import contextlib
import io
import json
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from pathlib import Path

import yaml

from auditor.cli.parsing import parse
from auditor.model.source import Fetched
from auditor.model.statuses import FINISHED
from auditor.profile import Extractor, Interpreter, load_profile, parse_profile

CAPTURES = Path(__file__).parents[1] / "captures"
NOW = 1_800_000_000.0


def command(name, *arguments):
    """(exit code, standard output) of `auditor NAME ARGUMENTS`."""
    module = import_module(f"auditor.cli.{name}")
    with contextlib.redirect_stdout(io.StringIO()) as out:
        code = module.run(parse(module.Options, f"auditor {name}", [str(a) for a in arguments]))
    return code, out.getvalue()


def replayed(har, profile):
    store = har.with_suffix(".store")
    options = ["--assume-settled", "--format", "json", *(["--store", store] * store.exists())]
    return json.loads(command("replay", har, "--profile", profile, *options)[1])


def tightened(path):
    """A copy of a profile, for an engine that never retries a run or changes an ending."""
    profile = yaml.safe_load(path.read_text()) | {"final": sorted(FINISHED)}
    profile["store"] |= {"attempt": "`1`", "first_attempt": 1}
    copy = path.with_stem("tightened")
    copy.write_text(yaml.safe_dump(profile, sort_keys=False))
    return copy


@cache
def profile_of(name_or_text):
    is_text = ":" in name_or_text
    return parse_profile(name_or_text, "test.yaml") if is_text else load_profile(name_or_text)


def encoded(value):
    return value if isinstance(value, bytes) else json.dumps(value).encode()


def reading(profile, record, run_id="a"):
    return Interpreter(profile_of(profile)).reading((run_id, ""), Fetched("found", record), 0, 1)


class Wire:
    """An extractor, and the sink that it feeds. Time moves one second with each call."""

    def __init__(self, profile="reference", caller_key=b"key"):
        self.facts, self.drops, self.lent, self.endings = [], [], [], []
        self.add, self.dropped = self.facts.append, self.drops.append
        self.extractor = Extractor(profile_of(profile), self, caller_key)
        self.now, self._taken = NOW, 0

    def client_credentials(self, key, headers):
        self.lent.append((key, headers))

    def listener_ended(self, route, how, seconds):
        self.endings.append((route, how))

    def tick(self):
        self.now += 1
        return self.now

    def ask(self, request, body=b"", headers=None):
        exchange = self.extractor.begin(*request.split(" "), self.tick())
        if exchange:
            exchange.request(headers or {}, encoded(body) if exchange.wants_request_body else b"")
        return exchange

    def answer(self, exchange, reply=b"", code=200, headers=None):
        at = self.tick()
        if exchange.response(code, headers or {"content-type": "application/json"}, at) == "whole":
            exchange.body(encoded(reply), at)
        exchange.end("server", at)

    def call(self, request, reply=b"", code=200, *, body=b"", headers=None, reply_headers=None):
        if exchange := self.ask(request, body, headers):
            self.answer(exchange, reply, code, reply_headers)
        return self.taken()

    def open(self, request, body=b"", *, code=200, headers=None):
        exchange = self.ask(request, body)
        headers = {"content-type": "text/event-stream"} | (headers or {})
        assert exchange.response(code, headers, self.tick()) in ("sse", "records", "websocket")
        return exchange

    def frame(self, exchange, data, event=""):
        data = encoded(data)
        if exchange.may_matter(b"event: %b\ndata: %b" % (event.encode(), data) if event else data):
            exchange.frame(data, event, self.tick())
        return self.taken()

    def send(self, exchange, data):
        exchange.sent(encoded(data), self.tick())
        return self.taken()

    def end(self, exchange, how="server", reason=""):
        exchange.end(how, self.tick(), reason)
        return self.taken()

    def taken(self):
        """The facts since the last call, in brief. `facts` keeps them all."""
        start, self._taken = self._taken, len(self.facts)
        return [brief(fact) for fact in self.facts[start:]]


def brief(fact):
    run = (fact.run_id or "*") + (f"?{fact.scope}" if fact.scope else "")
    match type(fact).__name__:
        case "Claim":
            return f"{run} {fact.role} {'|'.join(fact.statuses) or '?'}"
        case "Command":
            return f"{run} {fact.verb} {fact.state}"
        case "Listener":
            return f"{run} {'listens' if fact.promises else 'overhears'} {fact.ended_by or 'open'}"
        case "Mention":
            return f"{run} {'asked' if fact.polls else 'mentioned'}"
        case "Refusal":
            return f"{run} {fact.reason}"
    return f"{run} gap {fact.reason}"


class Har:
    """A recording, one exchange a second."""

    def __init__(self):
        self.entries = []

    def add(self, request, reply=None, code=200, *, body=None, headers=None, media=None, socket=()):
        method, target = request.split(" ")
        at = NOW + len(self.entries)
        text = reply if isinstance(reply, str) else "" if reply is None else json.dumps(reply)
        entry = {
            "startedDateTime": datetime.fromtimestamp(at, UTC).isoformat(),
            "time": 20,
            "request": {"method": method, "url": f"http://engine.test{target}", "headers": []},
            "response": {
                "status": code,
                "headers": [{"name": k, "value": v} for k, v in (headers or {}).items()],
                "content": {"mimeType": media or "application/json", "text": text},
            },
        }
        if body is not None:
            entry["request"]["postData"] = {"text": json.dumps(body)}
        if socket:
            messages = ({"type": "receive", "time": at, "data": json.dumps(m)} for m in socket)
            entry["_webSocketMessages"] = list(messages)
        self.entries.append(entry)
        return self

    def sse(self, request, *events):
        """Each event is its data, or (name, data)."""
        pairs = (event if isinstance(event, tuple) else ("", event) for event in events)
        lines = (f"event: {n}\n" * bool(n) + f"data: {json.dumps(d)}\n\n" for n, d in pairs)
        return self.add(request, "".join(lines), media="text/event-stream")

    def saved(self, path):
        path.write_text(json.dumps({"log": {"entries": self.entries}}))
        return path
