"""A request that is sent again, byte for byte, gives the facts that it would give afresh."""

import json
import random

import pytest
from msgspec.structs import replace

from auditor.profile import Extractor, load_profile, parse_profile
from auditor.profile.echo import MAX_ECHO
from auditor.tap.connection import Tap, TapState
from auditor.util import jsontext
from tests.tap.messages import request

CALL = json.dumps({"method": "GetTask", "params": {"id": "r"}}).encode()
POLLS = {
    "reference": (request("/runs/r", "Authorization: a"), lambda s: {"status": s}),
    "voltagent": (
        request("/workflows/executions"),
        lambda s: {"data": [{"id": n, "workflowId": "w", "status": s} for n in (s, "r")]},
    ),
    "a2a": (
        request("/", "Authorization: a", method="POST", body=CALL),
        lambda s: {"result": {"status": {"state": s}}},
    ),
}


class Notes(list):
    def add(self, fact):
        self.append(fact)

    def client_credentials(self, key, headers):
        self.append((key, headers))

    def dropped(self, reason):
        self.append(reason)


class CountingNotes(Notes):
    """Changes the facts that it was given, as the live recorder does."""

    def add(self, fact):
        self.append(replace(fact))
        fact.count += 1


def reply(code, value, state="running"):
    body = json.dumps(value).encode()
    head = f"HTTP/1.1 {code} X\r\nX-State: {state}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def observe(profile, *, remembering):
    poll, saying = POLLS[profile]
    notes = Notes()
    extractor = Extractor(load_profile(profile), notes, b"first")
    shared = TapState(extractor)
    answers = [(200, "running"), (200, "failed"), (404, ""), (503, ""), (200, "odd")] * 3
    for at, (code, status) in enumerate(answers):
        if at == 7:
            extractor.rekey(b"second")
        if not remembering:
            shared.known.clear()
        shared.shedding = at in (0, 11)
        tap = Tap(shared)
        for data in request("/nowhere"), poll:
            tap.client_data(data, at)
            tap.server_data(reply(code, saying(status)), at + 0.5)
    assert (len(shared.known), shared.requests) == (2, 30)
    return notes, extractor.matched


@pytest.mark.parametrize("profile", POLLS)
def test_the_short_cut_changes_nothing(profile):
    notes, matched = observe(profile, remembering=True)
    assert (notes, matched) == observe(profile, remembering=False)
    assert len(notes) >= matched >= 13


ECHOES = """
routes:
  plain:
    request: GET /plain/{run_id}
    role: snapshot
    status: body.status
    replies: [{code: 202, when: body.status, means: pending}, {code: 410, status: body.status}]
  named: {request: GET /named, role: snapshot, run: body.id, status: body.status}
  headed:
    request: GET /headed/{run_id}
    role: snapshot
    status: body.status && headers."x-state"
  listed: {request: GET /listed, role: snapshot, rows: body.rows, run: row, status: body.status}
store:
  http: {request: "GET /store/{run_id}", reuse_headers: [authorization]}
  status: record.status
"""


def hear(path, replies, *, remembering=True):
    notes = CountingNotes()
    shared = TapState(Extractor(parse_profile(ECHOES, "echoes"), notes, b"key"))
    tap = Tap(shared)
    for at, data in enumerate(replies):
        if not remembering:
            shared.known.clear()
        tap.client_data(request(path, "Authorization: a"), at)
        tap.server_data(data, at + 0.5)
    return notes


@pytest.mark.parametrize("path", ["/plain/r", "/named", "/headed/r", "/listed"])
def test_a_reply_like_the_last_says_what_it_would_say_afresh(path):
    choose = random.Random(path).choice
    parts = {
        "code": [200, 200, 202, 404, 410],
        "status": ["running", "failed", "odd", None],
        "id": ["r", "s", None],
        "state": ["running", "failed"],
    }
    now, replies = {name: values[0] for name, values in parts.items()}, []
    for _ in range(500):
        changed = choose(list(parts))
        now[changed] = choose(parts[changed])
        body = {"id": now["id"], "status": now["status"], "rows": ["r", "s"]}
        replies += [reply(now["code"], body, now["state"])] * choose([1, 2, 3])
    notes = hear(path, replies)
    assert notes == hear(path, replies, remembering=False)
    assert len(notes) > 500


@pytest.mark.parametrize(("size", "decoded"), [(10, 2), (MAX_ECHO, 20)])
def test_only_a_small_reply_is_kept(monkeypatch, size, decoded):
    bodies, loads = [], jsontext.loads
    monkeypatch.setattr(jsontext, "loads", lambda data: bodies.append(data) or loads(data))
    hear("/plain/r", [reply(200, {"status": "running", "output": "x" * size})] * 20)
    assert len(bodies) == decoded
