"""What an exchange's request, answer or failure says of each run that it names."""

from collections.abc import Iterator
from typing import Literal

from auditor.model.facts import Command, Ending, Mention, Refusal, RunKey
from auditor.model.traffic import Headers
from auditor.profile.expressions import Context
from auditor.profile.extractor_state import ExtractorState
from auditor.profile.fact_writer import ALL_RUNS, FactWriter
from auditor.profile.routes import Rule
from auditor.profile.vocabulary import ParsedStatus

State = Literal["sent", "accepted", "rejected", "unknown"]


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


class ExchangeFacts(FactWriter):
    #: The reply's HTTP code, once it is known.
    code = 0

    def __init__(self, shared: ExtractorState, method: str, at: float) -> None:
        self.shared = shared
        self.began = at
        self._method = method
        self.context: Context = {}
        #: The runs that the request or the reply's head named.
        self.keys: list[RunKey] = []

    def asked(self) -> None:
        """The request is whole, and its route is known."""
        route = self.route
        if route.command or route.waits:
            self.id = self.shared.new_id(self.began)
        if route.named_by_request:
            self.name_runs()
        if route.waits:
            self.starts = self._method == "POST" and not (route.command or self.keys)

    def _rows(self) -> list[object]:
        rows = self.route.rows.get(self.context) if self.route.rows else None
        return rows if isinstance(rows, list) else []

    def name_runs(self) -> None:
        """Record at once what is known: a blocking resume acts long before its reply."""
        route, context = self.route, self.context
        for context["row"] in self._rows() if route.rows else (None,):
            key = route.key_rule.key(context)
            if key is None:
                continue
            self.keys.append(key)
            if not route.named_by_request:
                self.client_credentials(key)
            if route.command:
                self._command(key, "sent", None, self.began)
            if route.waits:
                self._listener(key, None, self.began)

    def affected(self) -> list[RunKey]:
        """The runs that this exchange may have been about. A plain POST makes a new one."""
        route = self.route
        if route.spec.affects_others:
            return [ALL_RUNS]
        is_about_any = route.command or route.rows or self._method != "POST"
        return self.keys or ([ALL_RUNS] if is_about_any else [])

    def answer(self, at: float, heard: bool = True) -> None:
        route, context, code = self.route, self.context, self.code
        rule = None
        for candidate in route.replies:
            if candidate.covers(code) and candidate.fits(context):
                rule = candidate
                break
        how: Ending = "break"
        for key in self.keys or self._named_in_reply(rule):
            word = rule.word(context) if rule and heard else None
            how = self._conclude(key, rule, word, at)
        if route.waits:
            self.shared.sink.listener_ended(route.name, how, at - self.began)
        if route.command and _state(rule, code) != "rejected":
            self._cover_others(at)

    def _named_in_reply(self, rule: Rule | None) -> Iterator[RunKey]:
        """Each run that the reply is about; the context holds its row meanwhile."""
        route, context = self.route, self.context
        if rule is None or not route.key_rule.run:
            return
        for context["row"] in self._rows() if route.rows else (None,):
            if key := route.key_rule.key(context):
                if route.command:
                    self.keys.append(key)
                yield key
            elif rule.outcome is None and rule.word(context):
                self.shared.sink.dropped("no_run_id")

    def _conclude(
        self, key: RunKey, rule: Rule | None, word: ParsedStatus | None, at: float
    ) -> Ending:
        """Record what the reply said of one run. Returns how that ends a listener."""
        route, context, outcome = self.route, self.context, rule and rule.outcome
        if route.command:
            state = _state(rule, self.code)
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
        if self.route.spec.affects_others or not self.keys:
            self.gap([ALL_RUNS], "unnamed_run", self.began, at)

    def fail(self, how: Ending, at: float, reason: str) -> None:
        """No whole answer was seen."""
        route = self.route
        for key in self.keys:
            if route.command:
                self._command(key, "unknown", None, at)
            if route.waits:
                self._listener(key, how, at)
            self._mention(key, at)
        if route.waits:
            self.shared.sink.listener_ended(route.name, how, at - self.began)
        if how == "lost":
            self.shared.sink.dropped(reason)
            self.gap(self.affected(), reason, self.began, at)
        elif route.command:
            self._cover_others(at)

    def accepted(self, at: float) -> None:
        """The reply is a stream, so a command was accepted."""
        if self.route.command:
            for key in self.keys:
                self._command(key, "accepted", None, at)
            self._cover_others(at)

    def still_waiting(self) -> None:
        if self.route.waits:
            for key in self.keys:
                self._listener(key, None, self.began)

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
