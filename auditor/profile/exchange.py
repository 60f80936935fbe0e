"""One exchange that a route may match, from its request to its end."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from auditor.model.facts import Command, Ending, Mention, Refusal, RunKey
from auditor.model.traffic import Framing, Headers
from auditor.profile.expressions import Context, truthy
from auditor.profile.extractor_state import ExtractorState
from auditor.profile.fact_writer import ALL_RUNS, FactWriter
from auditor.profile.paths import Candidate, path_of, query_of
from auditor.profile.routes import Route, Rule
from auditor.profile.stream import Stream
from auditor.profile.vocabulary import ParsedStatus
from auditor.util import jsontext

State = Literal["sent", "accepted", "rejected", "unknown"]

_RECORDS = re.compile(r"ndjson|jsonl|json-?lines|json-seq|stream\+json|json-stream")


def framing_of(headers: Headers) -> Literal["sse", "records"] | None:
    """The kind of stream that a reply's content type announces."""
    media = (headers.get("content-type") or "").lower()
    return "sse" if "event-stream" in media else "records" if _RECORDS.search(media) else None


def _is_generic(rule: Rule, headers: Headers) -> bool:
    """Whether only its code makes a reply a refusal, and it looks like a router's error page."""
    media = (headers.get("content-type") or "").lower()
    return rule.when is None and "json" not in media


def _state(rule: Rule | None, code: int) -> State:
    """What became of a command. A 5xx, a redirect or a timeout may hide an acceptance."""
    if rule is None:
        return "rejected" if 400 <= code < 500 and code not in (408, 499) else "unknown"
    if rule.outcome in (None, "expired"):
        return "accepted"
    return "unknown" if rule.outcome == "unknown" else "rejected"


class RouteExchange(FactWriter):
    #: `asking` until a route is chosen, `waiting` for its answer, then `over`.
    _phase: Literal["asking", "waiting", "over"] = "asking"
    _code = 0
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
        self.shared = shared
        self.began = at
        self._method = method
        self._candidates = candidates
        self._match = match
        self._context: Context = {}
        #: The runs that the request or the reply's head named.
        self._keys: list[RunKey] = []
        for route, _ in candidates:
            if "request" in route.reads:
                self.wants_request_body = True

    # The request

    def request(self, headers: Headers, body: bytes) -> None:
        context = self._context
        context["request_headers"] = headers
        if body and self.wants_request_body:
            try:
                context["request"] = jsontext.loads(body)
            except ValueError:
                self._lose_request("undecodable", self.began)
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
        self.route = route
        self.shared.matched += 1
        self.shared.last_route = route.name
        self.identify(headers)
        if route.command or route.waits:
            self.id = self.shared.new_id(self.began)
        if route.named_by_request:
            self._name_runs()
        if route.waits:
            self.starts = self._method == "POST" and not (route.command or self._keys)
            self._keep_only(route.read_later)

    def _read_target(self, route: Route, groups: tuple[tuple[str, int], ...]) -> None:
        self._context["path"] = path_of(self._match, groups)
        if "query" in route.reads:
            self._context["query"] = query_of(self._match)

    def _keep_only(self, names: frozenset[str]) -> None:
        """Heads and bodies can be large, and a listener can stay open for hours."""
        context = self._context
        self._context = {name: context[name] for name in names if name in context}

    def _rows(self) -> list[object]:
        rows = self.route.rows.get(self._context) if self.route.rows else None
        return rows if isinstance(rows, list) else []

    def _name_runs(self) -> None:
        """Record at once what is known: a blocking resume acts long before its reply."""
        route, context = self.route, self._context
        for context["row"] in self._rows() if route.rows else (None,):
            key = route.key_rule.key(context)
            if key is None:
                continue
            self._keys.append(key)
            if not route.named_by_request:
                self.client_credentials(key)
            if route.command:
                self._command(key, "sent", None, self.began)
            if route.waits:
                self._listener(key, None, self.began)

    def _lose_request(self, reason: str, at: float) -> None:
        """The request cannot be read, so it may have been any of the routes with its path."""
        self._phase = "over"
        self.shared.sink.dropped(reason)
        affected: dict[RunKey, None] = {}
        for route, groups in self._candidates:
            self.route = route
            self._read_target(route, groups)
            key = route.key_rule.key(self._context)
            self._keys = [key] if key else []
            affected |= dict.fromkeys(self._affected())
        self.gap(list(affected), reason, self.began, at)

    def _affected(self) -> list[RunKey]:
        """The runs that this exchange may have been about. A plain POST makes a new one."""
        route = self.route
        if route.spec.affects_others:
            return [ALL_RUNS]
        is_about_any = route.command or route.rows or self._method != "POST"
        return self._keys or ([ALL_RUNS] if is_about_any else [])

    # The reply

    def response(self, code: int, headers: Headers, at: float) -> Framing:
        if self._phase != "waiting":
            return "skip"
        route, context = self.route, self._context
        self._code = context["code"] = code
        context["headers"] = headers
        if route.named_by_head and not route.named_by_request and code < 300:
            self._name_runs()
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
        stated = self.route.spec.framing
        if code == 101:
            return "websocket"
        if not 200 <= code < 300 or code == 204 or stated == "websocket":
            return None
        is_json = "json" in (headers.get("content-type") or "").lower()
        return stated or framing_of(headers) or (None if is_json else "sse")

    def body(self, data: bytes, at: float) -> None:
        if self._phase != "waiting":
            return
        route = self.route
        if "text" in route.reads:
            self._context["text"] = data.decode("utf-8-sig", "surrogateescape").strip()
        if route.decodes_reply:
            try:
                self._context["body"] = jsontext.loads(data)
            except ValueError:
                # An error page is no loss, nor is an empty reply; neither implies a status.
                if self._code < 300 and data.strip():
                    self._fail("lost", at, "undecodable")
                else:
                    self._answer(at, heard=False)
                return
        self._answer(at)

    def _answer(self, at: float, heard: bool = True) -> None:
        self._phase = "over"
        route, context, code = self.route, self._context, self._code
        rule = None
        for candidate in route.replies:
            if candidate.covers(code) and candidate.fits(context):
                rule = candidate
                break
        how: Ending = "break"
        for key in self._keys or self._named_in_reply(rule):
            word = rule.word(context) if rule and heard else None
            how = self._conclude(key, rule, word, at)
        if route.waits:
            self.shared.sink.listener_ended(route.name, how, at - self.began)
        if route.command and _state(rule, code) != "rejected":
            self._cover_others(at)

    def _named_in_reply(self, rule: Rule | None) -> Iterator[RunKey]:
        """Each run that the reply is about; the context holds its row meanwhile."""
        route, context = self.route, self._context
        if rule is None or not route.key_rule.run:
            return
        for context["row"] in self._rows() if route.rows else (None,):
            if key := route.key_rule.key(context):
                if route.command:
                    self._keys.append(key)
                yield key
            elif rule.outcome is None and rule.word(context):
                self.shared.sink.dropped("no_run_id")

    def _conclude(
        self, key: RunKey, rule: Rule | None, word: ParsedStatus | None, at: float
    ) -> Ending:
        """Record what the reply said of one run. Returns how that ends a listener."""
        route, context, outcome = self.route, self._context, rule and rule.outcome
        if route.command:
            state = _state(rule, self._code)
            if state == "accepted":
                self.client_credentials(key)
            self._command(key, state, word, at)
        if outcome in ("not_found", "not_suspended", "rejected"):
            self.starts = False
        if rule and (outcome == "not_found" or outcome == "not_suspended"):
            generic = outcome == "not_found" and _is_generic(rule, context["headers"])
            stamp = self.stamp(key, self.began, at)
            self.shared.sink.add(Refusal(reason=outcome, generic=generic, **stamp))
        elif rule and rule.role and word:
            error, attempt = rule.error_in(context), rule.attempt_in(context)
            self.claim(key, rule.role, word, self.began, at, self.id, self.starts, error, attempt)
        else:
            self._mention(key, at)
        how: Ending = "timeout" if outcome == "expired" else "server" if word else "break"
        if route.waits:
            self._listener(key, how, at)
        return how

    def _cover_others(self, at: float) -> None:
        """A command that may have changed runs that we cannot name excuses them all."""
        if self.route.spec.affects_others or not self._keys:
            self.gap([ALL_RUNS], "unnamed_run", self.began, at)

    # Streams

    def _open_stream(self, at: float) -> None:
        self._phase = "over"
        if self.route.command:
            for key in self._keys:
                self._command(key, "accepted", None, at)
            self._cover_others(at)
        self._keep_only(self.route.read_by_frames)
        own = self._keys[0] if self._keys else None
        self._stream = Stream(self, self._context, own, creates=self._method == "POST")

    def may_matter(self, data: bytes) -> bool:
        return self._stream is not None and self._stream.prefilter.catches(data)

    def frame(self, data: bytes, event: str, at: float) -> None:
        if self._stream:
            self._stream.frame(data, event, at)

    def sent(self, data: bytes, at: float) -> None:
        if self._stream:
            self._stream.sent(data, at)

    def held(self, until: float) -> None:
        self.held_until = until
        if self._stream:
            self._stream.held()
        elif self._phase == "waiting" and self.route.waits:
            for key in self._keys:
                self._listener(key, None, self.began)

    # The end

    def end(self, how: Ending, at: float, reason: str = "") -> None:
        if self._stream:
            self._stream.end(how, at, reason)
            self._stream = None
        elif self._phase == "asking":
            if how == "lost":
                self._lose_request(reason, at)
        elif self._phase == "waiting":
            if how == "server" and self._code and not self.route.reads_reply:
                self._answer(at)
            else:
                self._fail("break" if how == "server" else how, at, reason)

    def _fail(self, how: Ending, at: float, reason: str) -> None:
        """No whole answer was seen."""
        self._phase = "over"
        route = self.route
        for key in self._keys:
            if route.command:
                self._command(key, "unknown", None, at)
            if route.waits:
                self._listener(key, how, at)
            self._mention(key, at)
        if route.waits:
            self.shared.sink.listener_ended(route.name, how, at - self.began)
        if how == "lost":
            self.shared.sink.dropped(reason)
            self.gap(self._affected(), reason, self.began, at)
        elif route.command:
            self._cover_others(at)

    # Facts

    def _command(self, key: RunKey, state: State, word: ParsedStatus | None, at: float) -> None:
        spec = self.route.spec
        assert spec.command
        command = Command(
            id=self.id,
            verb=spec.command,
            state=state,
            statuses=word[0] if word and spec.command == "set" else (),
            strict=spec.strict,
            advisory=spec.advisory,
            **self.stamp(key, self.began, at),
        )
        self.shared.sink.add(command)

    def _listener(self, key: RunKey, how: Ending | None, at: float) -> None:
        promises = self.route.promises is not False
        self.listener(key, self.id, promises, self.starts, self.began, at, how)

    def _mention(self, key: RunKey, at: float) -> None:
        """Note a run of which nothing was said, unless a command or listener already does."""
        route = self.route
        if not self.id and route.role != "start":
            polls = route.role == "snapshot" and route.polls
            self.shared.sink.add(Mention(polls=polls, **self.stamp(key, self.began, at)))
