"""Follows one exchange from its request to its end: which route it is, and what to decode."""

import re
from collections.abc import Sequence
from typing import Literal

from auditor.model.facts import Ending, RunKey
from auditor.model.traffic import Framing, Headers
from auditor.profile.exchange_facts import ExchangeFacts
from auditor.profile.expressions import truthy
from auditor.profile.extractor_state import ExtractorState
from auditor.profile.paths import Candidate, path_of, query_of
from auditor.profile.routes import Route
from auditor.profile.stream import Stream
from auditor.util import jsontext

_RECORDS = re.compile(r"ndjson|jsonl|json-?lines|json-seq|stream\+json|json-stream")


def framing_of(headers: Headers) -> Literal["sse", "records"] | None:
    """The kind of stream that a reply's content type announces."""
    media = (headers.get("content-type") or "").lower()
    return "sse" if "event-stream" in media else "records" if _RECORDS.search(media) else None


class RouteExchange:
    #: `asking` until a route is chosen, `waiting` for its answer, then `over`.
    _phase: Literal["asking", "waiting", "over"] = "asking"
    _stream: Stream | None = None
    wants_request_body = False

    def __init__(
        self,
        shared: ExtractorState,
        method: str,
        candidates: Sequence[Candidate[Route]],
        match: re.Match[str],
        at: float,
    ) -> None:
        self._facts = ExchangeFacts(shared, method, at)
        self._method = method
        self._candidates = candidates
        self._match = match
        for route, _ in candidates:
            if "request" in route.reads:
                self.wants_request_body = True

    # The request

    def request(self, headers: Headers, body: bytes) -> None:
        context = self._facts.context
        context["request_headers"] = headers
        if body and self.wants_request_body:
            try:
                context["request"] = jsontext.loads(body)
            except ValueError:
                self._lose_request("undecodable", self._facts.began)
                return
        self._phase = "over"
        for route, groups in self._candidates:
            self._read_target(route, groups)
            if route.when is None or truthy(route.when.get(context)):
                break
        else:
            return
        if route.role == "snapshot" and headers.get("x-auditor-read"):
            return
        self._phase = "waiting"
        self._facts.route = route
        self._facts.shared.matched += 1
        self._facts.shared.last_route = route.name
        self._facts.identify(headers)
        self._facts.asked()
        if route.waits:
            self._keep_only(route.read_later)

    def _read_target(self, route: Route, groups: tuple[tuple[str, int], ...]) -> None:
        self._facts.context["path"] = path_of(self._match, groups)
        if "query" in route.reads:
            self._facts.context["query"] = query_of(self._match)

    def _keep_only(self, names: frozenset[str]) -> None:
        """Heads and bodies can be large, and a listener can stay open for hours."""
        context = self._facts.context
        self._facts.context = {name: context[name] for name in names if name in context}

    def _lose_request(self, reason: str, at: float) -> None:
        """The request cannot be read, so it may have been any of the routes with its path."""
        self._phase = "over"
        self._facts.shared.sink.dropped(reason)
        affected: dict[RunKey, None] = {}
        for route, groups in self._candidates:
            self._facts.route = route
            self._read_target(route, groups)
            key = route.key_rule.key(self._facts.context)
            self._facts.keys = [key] if key else []
            affected |= dict.fromkeys(self._facts.affected())
        self._facts.gap(list(affected), reason, self._facts.began, at)

    # The reply

    def response(self, code: int, headers: Headers, at: float) -> Framing:
        if self._phase != "waiting":
            return "skip"
        route, context = self._facts.route, self._facts.context
        self._facts.code = context["code"] = code
        context["headers"] = headers
        if route.named_by_head and not route.named_by_request and code < 300:
            self._facts.name_runs()
        if route.frames and (framing := self._framing(code, headers)):
            self._open_stream(at)
            return framing
        if 200 <= code < 300:
            if route.reads_reply or route.blocking:
                return "whole" if route.reads_reply else "skip"
        elif route.reads_reply and any(code in rule.codes for rule in route.replies):
            return "whole"
        self._answer(at)
        return "skip"

    def _framing(self, code: int, headers: Headers) -> Framing | None:
        stated = self._facts.route.spec.framing
        if code == 101:
            return "websocket"
        if not 200 <= code < 300 or code == 204 or stated == "websocket":
            return None
        is_json = "json" in (headers.get("content-type") or "").lower()
        return stated or framing_of(headers) or (None if is_json else "sse")

    def body(self, data: bytes, at: float) -> None:
        if self._phase != "waiting":
            return
        route = self._facts.route
        if "text" in route.reads:
            self._facts.context["text"] = data.decode("utf-8-sig", "surrogateescape").strip()
        if route.decodes_reply:
            try:
                self._facts.context["body"] = jsontext.loads(data)
            except ValueError:
                # An error page is no loss, nor is an empty reply; neither implies a status.
                if self._facts.code < 300 and data.strip():
                    self._fail("lost", at, "undecodable")
                else:
                    self._answer(at, heard=False)
                return
        self._answer(at)

    # Streams

    def _open_stream(self, at: float) -> None:
        self._phase = "over"
        self._facts.accepted(at)
        self._keep_only(self._facts.route.read_by_frames)
        own = self._facts.keys[0] if self._facts.keys else None
        self._stream = Stream(self._facts, self._facts.context, own, creates=self._method == "POST")

    def may_matter(self, data: bytes) -> bool:
        return self._stream is not None and self._stream.prefilter.catches(data)

    def frame(self, data: bytes, event: str, at: float) -> None:
        if self._stream:
            self._stream.frame(data, event, at)

    def sent(self, data: bytes, at: float) -> None:
        if self._stream:
            self._stream.sent(data, at)

    def held(self, until: float) -> None:
        self._facts.held_until = until
        if self._stream:
            self._stream.held()
        elif self._phase == "waiting":
            self._facts.still_waiting()

    # The end

    def end(self, how: Ending, at: float, reason: str = "") -> None:
        if self._stream:
            self._stream.end(how, at, reason)
            self._stream = None
        elif self._phase == "asking":
            if how == "lost":
                self._lose_request(reason, at)
        elif self._phase == "waiting":
            if how == "server" and self._facts.code and not self._facts.route.reads_reply:
                self._answer(at)
            else:
                self._fail("break" if how == "server" else how, at, reason)

    def _answer(self, at: float, heard: bool = True) -> None:
        self._phase = "over"
        self._facts.answer(at, heard)

    def _fail(self, how: Ending, at: float, reason: str) -> None:
        self._phase = "over"
        self._facts.fail(how, at, reason)
