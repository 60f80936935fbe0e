"""Writes the facts of one exchange, stamped with who asked and under which trace."""

import re
from typing import Any

from auditor.http.limits import Lost
from auditor.model.facts import Claim, Ending, Gap, Listener, Role, RunKey
from auditor.model.traffic import Headers
from auditor.profile.evaluation import Context
from auditor.profile.extractor_state import ExtractorState
from auditor.profile.memory import KeptMemory
from auditor.profile.routes import Route, Rule
from auditor.profile.vocabulary import ParsedStatus, as_name

ALL_RUNS: RunKey = ("", "")

_TRACEPARENT = re.compile(
    r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:-|\Z)"
)


class FactWriter:
    shared: ExtractorState
    route: Route
    memory: KeptMemory
    #: When the request began.
    began: float
    #: The id of the exchange's command or listener, if it has one.
    id = ""
    #: Whether this is a blocking call or a stream that makes the run which it waits for.
    starts = False
    #: Until this time, a slow reader may be holding up what the engine has sent.
    held_until = 0.0

    _caller = _trace_id = _span_id = ""
    _sampled = False
    credentials: dict[str, str] | None = None

    def identify(self, headers: Headers) -> None:
        shared = self.shared
        self._caller = shared.caller(*map(headers.get, shared.credentials))
        if (parent := headers.get("traceparent")) and (match := _TRACEPARENT.match(parent)):
            self._trace_id, self._span_id, flags = match.groups()
            self._sampled = bool(int(flags, 16) & 1)
        if shared.reused_headers:
            self.credentials = shared.reused(headers)
            if shared.quotas and self.credentials:
                shared.quotas.called(self.credentials)

    def client_credentials(self, key: RunKey) -> None:
        """Only for a caller whom the engine has shown the run.

        A stranger's stream can open with a 200 and be refused in its first frame. Read with
        that caller's headers, the run would seem not to exist.
        """
        if self.credentials is not None:
            self.shared.sink.client_credentials(key, self.credentials)

    def error_type(self, rule: Rule, context: Context) -> str:
        """Empty if it cannot be worked out: the status is worth having without it."""
        try:
            return as_name(rule.error_type.get(context)) if rule.error_type else ""
        except Lost as lost:
            self.shared.sink.dropped(lost.reason)
            return ""

    def stamp(self, key: RunKey, begin: float, end: float) -> dict[str, Any]:
        """The fields of any fact. Claims and listeners, being most, spell them out for speed."""
        return {
            "run_id": key[0],
            "scope": key[1],
            "begin": begin,
            "end": end,
            "route": self.route.name,
            "caller": self._caller,
            "trace_id": self._trace_id,
            "span_id": self._span_id,
            "sampled": self._sampled,
        }

    def claim(
        self,
        key: RunKey,
        role: Role,
        word: ParsedStatus,
        begin: float,
        end: float,
        call: str,
        starts: bool,
        error_type: str = "",
        attempt: str = "",
        seq: int = 0,
        dated: bool = False,
        guessed: bool = False,
    ) -> None:
        route, sink = self.route, self.shared.sink
        self.client_credentials(key)
        if not word[0]:
            sink.dropped("unmapped_status")
        claim = Claim(
            run_id=key[0],
            scope=key[1],
            begin=begin,
            end=end,
            route=route.name,
            caller=self._caller,
            trace_id=self._trace_id,
            span_id=self._span_id,
            sampled=self._sampled,
            role=role,
            statuses=word[0],
            native=word[1],
            error_type=error_type,
            call=call,
            seq=seq,
            lag=route.lag,
            dated=dated or end < self.held_until,
            polls=route.polls,
            row=route.rows is not None,
            attempt=attempt,
            starts=starts or role == "start",
            guessed=guessed,
        )
        sink.add(claim)

    def listener(
        self,
        key: RunKey,
        id: str,
        promises: bool,
        starts: bool,
        begin: float,
        end: float,
        how: Ending | None,
    ) -> None:
        self.shared.sink.add(
            Listener(
                run_id=key[0],
                scope=key[1],
                begin=begin,
                end=end,
                route=self.route.name,
                caller=self._caller,
                trace_id=self._trace_id,
                span_id=self._span_id,
                sampled=self._sampled,
                id=id,
                ended_by=how,
                blocking=self.route.blocking,
                promises=promises,
                starts=starts,
                held_until=self.held_until,
            )
        )

    def gap(self, keys: list[RunKey], reason: str, begin: float, end: float) -> None:
        for key in keys:
            self.shared.sink.add(Gap(reason=reason, **self.stamp(key, begin, end)))
