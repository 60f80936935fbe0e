"""A request that is sent again, byte for byte, gives the facts that it would give afresh."""

import json

import pytest

from auditor.profile import Extractor, load_profile
from auditor.tap.connection import Tap, Watch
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

    def lend(self, key, headers):
        self.append((key, headers))

    def dropped(self, reason):
        self.append(reason)


def reply(code, value):
    body = json.dumps(value).encode()
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%b" % (code, len(body), body)


def observe(profile, *, remembering):
    poll, saying = POLLS[profile]
    notes = Notes()
    extractor = Extractor(load_profile(profile), notes, b"first")
    watch = Watch(extractor)
    answers = [(200, "running"), (200, "failed"), (404, ""), (503, ""), (200, "odd")] * 3
    for at, (code, status) in enumerate(answers):
        if at == 7:
            extractor.rekey(b"second")
        if not remembering:
            watch.known.clear()
        watch.shedding = at in (0, 11)
        tap = Tap(watch)
        for data in request("/nowhere"), poll:
            tap.client_data(data, at)
            tap.server_data(reply(code, saying(status)), at + 0.5)
    assert (len(watch.known), watch.requests) == (2, 30)
    return notes, extractor.matched


@pytest.mark.parametrize("profile", POLLS)
def test_the_short_cut_changes_nothing(profile):
    notes, matched = observe(profile, remembering=True)
    assert (notes, matched) == observe(profile, remembering=False)
    assert len(notes) >= matched >= 13
