"""Follows one exchange from its request to its end: which route it is, and what to decode."""

import re
from collections.abc import Sequence
from typing import Literal

from auditor.http.limits import Lost
from auditor.model.facts import Ending, RunKey
from auditor.model.traffic import Framing, Headers
from auditor.profile.evaluation import truthy
from auditor.profile.exchange_facts import ExchangeFacts
from auditor.profile.extractor_state import ExtractorState
from auditor.profile.fact_writer import ALL_RUNS
from auditor.profile.frame_reader import FrameReader
from auditor.profile.paths import Candidate, path_of, query_of
from auditor.profile.routes import Route
from auditor.profile.stream import Stream
from auditor.util import jsontext

#: A lost exchange keeps at most this many keys. More are taken to be all runs.
_FEW = 8
_RECORDS = re.compile(r"ndjson|jsonl|json-?lines|json-seq|stream\+json|json-stream")


def framing_of(headers: Headers) -> Literal["sse", "records"] | None:
    """The kind of stream that a reply's content type announces."""
    media = (headers.get("content-type") or "").lower()
    return "sse" if "event-stream" in media else "records" if _RECORDS.search(media) else None


def _why(error: ValueError) -> str:
    return "too_large" if isinstance(error, jsontext.OutOfMemory) else "undecodable"


class RouteExchange:
    #: `asking` until a route is chosen, `waiting` for its answer, then `over`.
    _phase: Literal["asking", "waiting", "over"] = "asking"
    _frames: FrameReader | None = None
    #: The runs that a lost command may still change until it is answered, and why it was lost.
    _unseen: tuple[list[RunKey], str] | None = None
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
        self._candidates = candidates
        self._match: re.Match[str] | None = match
        for route, _ in candidates:
            if "request" in route.reads:
                self.wants_request_body = True

    # The request

    def request(self, headers: Headers, body: bytes) -> None:
        facts, match = self._facts, self._match
        assert match
        self._match = None
        try:
            route = self._choose(match, headers, body)
        except Lost as lost:
            self._lose_request(match, lost.reason, facts.began)
            return
        if route is None or (route.role == "snapshot" and headers.get("x-auditor-read")):
            self._finish()
            return
        self._phase = "waiting"
        try:
            facts.asked(route, headers)
            facts.keep_of_request(match.end())
        except Lost as lost:
            self._lose_early(lost.reason, facts.began)

    def _choose(self, match: re.Match[str], headers: Headers, body: bytes) -> Route | None:
        context = self._facts.context
        context["request_headers"] = headers
        if body and self.wants_request_body:
            try:
                context["request"] = jsontext.loads(body)
            except ValueError as error:
                raise Lost(_why(error)) from None
        for route, groups in self._candidates:
            self._read_target(match, route, groups)
            if route.when is None or truthy(route.when.get(context)):
                return route
        return None

    def _read_target(
        self, match: re.Match[str], route: Route, groups: tuple[tuple[str, int], ...]
    ) -> None:
        context = self._facts.context
        context["path"] = path_of(match, groups)
        if "query" in route.reads:
            context["query"] = query_of(match)

    def _lose_request(self, match: re.Match[str], reason: str, at: float) -> None:
        """The request cannot be read, so it may have been any of the routes with its path."""
        facts = self._facts
        facts.shared.sink.dropped(reason)
        affected: dict[RunKey, None] = {}
        for route, groups in self._candidates:
            facts.route = route
            self._read_target(match, route, groups)
            key = route.key_rule.key_if_cheap(facts.context)
            facts.keys = [key] if key else []
            affected |= dict.fromkeys(facts.affected())
        facts.gap(list(affected), reason, facts.began, at)
        # An engine does not act on a request that is not JSON.
        if reason != "undecodable" and any(route.command for route, _ in self._candidates):
            self._unseen = list(affected), reason
        self._finish()

    def _lose_early(self, reason: str, at: float) -> None:
        if self._facts.route.command:
            keys = list(self._facts.affected())
            self._unseen = keys if len(keys) <= _FEW else [ALL_RUNS], reason
        self._fail("lost", at, reason)

    def _cover_unseen(self, at: float) -> None:
        if self._unseen:
            self._facts.gap(*self._unseen, self._facts.began, at)
            self._unseen = None

    # The reply

    def response(self, code: int, headers: Headers, at: float) -> Framing:
        if self._phase != "waiting":
            self._cover_unseen(at)
            return "skip"
        try:
            return self._read_head(code, headers, at)
        except Lost as lost:
            self._fail("lost", at, lost.reason)
            return "skip"

    def _read_head(self, code: int, headers: Headers, at: float) -> Framing:
        facts = self._facts
        route = facts.route
        facts.replied(code, headers, at)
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
        facts = self._facts
        if "text" in facts.route.reads:
            facts.context["text"] = data.decode("utf-8-sig", "surrogateescape").strip()
        heard = True
        if facts.route.decodes_reply:
            try:
                facts.context["body"] = jsontext.loads(data)
            except ValueError as error:
                # An error page is no loss, nor is an empty reply; neither implies a status.
                if _why(error) == "too_large" or (facts.code < 300 and data.strip()):
                    self._fail("lost", at, _why(error))
                    return
                heard = False
        self._answer(at, heard)

    # Streams

    def _open_stream(self, at: float) -> None:
        facts = self._facts
        own = facts.keys[0] if facts.keys else None
        stream = Stream(facts, facts.context, own, creates=facts.method == "POST")
        self._phase = "over"
        self._frames = FrameReader(stream, facts.route, facts.context)
        facts.accepted(at)

    def may_matter(self, data: bytes) -> bool:
        return self._frames is not None and self._frames.stream.prefilter.catches(data)

    def frame(self, data: bytes, event: str, at: float) -> None:
        try:
            if self._frames:
                self._frames.frame(data, event, at)
        except Lost as lost:
            self.end("lost", at, lost.reason)

    def sent(self, data: bytes, at: float) -> None:
        try:
            if self._frames:
                self._frames.sent(data, at)
        except Lost as lost:
            self.end("lost", at, lost.reason)

    def held(self, until: float) -> None:
        self._facts.held_until = until
        if self._frames:
            self._frames.stream.held()
        elif self._phase == "waiting":
            self._facts.still_waiting()

    # The end

    def end(self, how: Ending, at: float, reason: str = "") -> None:
        if self._frames:
            self._frames.stream.end(how, at, reason)
            self._frames = None
            self._finish()
        elif self._phase == "over":
            self._cover_unseen(at)
        elif self._match:
            match, self._match = self._match, None
            if how == "lost":
                self._lose_request(match, reason, at)
            self._phase = "over"
        elif how == "server" and self._facts.code and not self._facts.route.reads_reply:
            self._answer(at)
        else:
            self._fail("break" if how == "server" else how, at, reason)

    def _answer(self, at: float, heard: bool = True) -> None:
        try:
            self._facts.answer(at, heard)
        except Lost as lost:
            self._facts.fail("lost", at, lost.reason)
        self._finish()

    def _fail(self, how: Ending, at: float, reason: str) -> None:
        self._facts.fail(how, at, reason)
        self._finish()

    def _finish(self) -> None:
        """Let go of everything now: a connection may hold its last exchange while it is idle."""
        self._phase = "over"
        self._facts.forget()
