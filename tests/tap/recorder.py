"""An observer that writes down what it is told, and holds the tap to the promised order."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from auditor.tap.connection import Tap
from auditor.tap.tap_state import TapState

FRAMINGS = ("whole", "sse", "records", "websocket", "skip")
_ORDER = re.compile(r"(request (response (body |((frame|sent) )*))?)?end ")


@dataclass
class Seen:
    """One exchange. A target matches if it begins with a framing, such as /sse."""

    method: str
    target: str
    needle: bytes = field(default=b"", compare=False)
    began: float = field(default=0.0, compare=False)
    calls: list = field(default_factory=list)
    times: list = field(default_factory=list, compare=False)
    holds: list = field(default_factory=list, compare=False)
    wants_request_body = True

    def request(self, headers, body):
        self.request_headers = headers
        self.calls.append(("request", body))

    def response(self, code, headers, at):
        self.headers = headers
        self._note(at, "response", code)
        return next(name for name in FRAMINGS if self.target.startswith("/" + name))

    def body(self, data, at):
        self._note(at, "body", data)

    def may_matter(self, data):
        return self.needle in data

    def frame(self, data, event, at):
        self._note(at, "frame", data, *([event] if event else []))

    def sent(self, data, at):
        self._note(at, "sent", data)

    def held(self, until):
        assert self.ending is None
        self.holds.append(until)

    def end(self, how, at, reason=""):
        self._note(at, "end", how, *([reason] if reason else []))

    def _note(self, at, *call):
        self.calls.append(call)
        self.times.append(at)

    @property
    def ending(self):
        return self.calls[-1][1:] if self.calls and self.calls[-1][0] == "end" else None


class Recorder:
    def __init__(self, needle=b""):
        self.needle = needle
        self.exchanges, self.unobserved_for, self.blind_for = [], [], []
        self.missed_for, self.throttled_for = [], []

    def begin(self, method, target, at):
        if not target.startswith(tuple("/" + name for name in FRAMINGS)):
            return None
        self.exchanges.append(Seen(method, target, self.needle, at))
        return self.exchanges[-1]

    def missed(self, method, target, reason, begin, end):
        self.missed_for.append((method, target, reason))

    def throttled(self, request, reply):
        self.throttled_for.append((request.get("authorization"), reply.get("retry-after")))

    def unobserved(self, reason):
        self.unobserved_for.append(reason)

    def blind(self, reason, at):
        self.blind_for.append(reason)

    @property
    def calls(self):
        return [exchange.calls for exchange in self.exchanges]


def play(steps, cut=lambda data: [data], needle=b"", recorder=None):
    """Feed a tap ("client" | "server", bytes | "eof" | "reset") steps, each a second apart."""
    recorder = recorder or Recorder(needle)
    shared = TapState(recorder, minds_quotas=True)
    budget, tap = shared.budget.left, Tap(shared)
    for at, (side, data) in enumerate(steps):
        if data == "eof":
            getattr(tap, f"{side}_eof")(at)
        elif data == "reset":
            tap.close("client" if side == "client" else "break", at)
        else:
            for piece in cut(data):
                getattr(tap, f"{side}_data")(piece, at)
    tap.close("lost", len(steps), "shutdown")

    assert shared.budget.left == budget, "memory was not given back"
    assert len(recorder.unobserved_for) <= 1
    for calls in recorder.calls:
        assert _ORDER.fullmatch("".join(f"{call[0]} " for call in calls)), calls
    return recorder


def pieces_of(size):
    return lambda data: [data[start : start + size] for start in range(0, len(data), size)]


def cut_by(random):
    def cut(data):
        points = sorted({0, len(data), *(random.randrange(len(data)) for _ in range(4))})
        return [data[start:end] for start, end in pairwise(points)]

    return cut
