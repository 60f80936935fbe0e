"""What an exchange's request, answer or failure says of each run that it names."""

from collections.abc import Iterable, Iterator
from typing import Literal

from auditor.http.limits import Lost
from auditor.model.facts import Command, Ending, Mention, Refusal, RunKey
from auditor.model.traffic import Headers
from auditor.profile.evaluation import Context
from auditor.profile.extractor_state import ExtractorState
from auditor.profile.fact_writer import ALL_RUNS, FactWriter
from auditor.profile.memory import EXCHANGE, KeptMemory, key_size
from auditor.profile.routes import Route, Rule
from auditor.profile.rows import TOO_MANY_ROWS, Rows, timed
from auditor.profile.vocabulary import ParsedStatus

State = Literal["sent", "accepted", "rejected", "unknown"]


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
    _is_json = False
    _list: Rows | None = None

    def __init__(self, shared: ExtractorState, method: str, at: float) -> None:
        self.shared = shared
        self.began = at
        self.method = method
        self.memory = KeptMemory(shared.budget)
        self.context: Context = {}
        #: The runs that the request or the reply's head named.
        self.keys: list[RunKey] = []

    def asked(self, route: Route, headers: Headers) -> None:
        """The request is whole, and its route is known."""
        shared = self.shared
        self.route = route
        shared.matched += 1
        shared.last_route = route.name
        self.identify(headers)
        if route.command or route.waits:
            self.id = shared.new_id(self.began)
        if route.named_by_request:
            self._name_runs(self.began)
        if route.waits:
            self.starts = self.method == "POST" and not (route.command or self.keys)

    def keep_of_request(self, path_length: int) -> None:
        """Let go of the request, but for what later expressions need."""
        whole = self.context
        self.context = {"path": whole["path"]}
        size = EXCHANGE + 2 * path_length
        for key in self.keys:
            size += key_size(key)
        if self.credentials:
            size += sum(map(len, self.credentials.values()))
        self.memory.grow(size)
        if self.route.kept_of_request:
            self.memory.keep(self.route.kept_of_request, whole, self.context)

    def replied(self, code: int, headers: Headers, at: float) -> None:
        """The reply's head has come. Only what later expressions need is kept of it."""
        route, context = self.route, self.context
        self.code = context["code"] = code
        if code in route.bare_refusals:
            self._is_json = "json" in (headers.get("content-type") or "").lower()
        if route.kept_of_head:
            self.memory.keep(route.kept_of_head, {"headers": headers}, context)
        if route.named_by_head and not route.named_by_request and code < 300:
            self._name_runs(at)
            context.pop("row", None)
            self.memory.grow(sum(map(key_size, self.keys)))

    def forget(self) -> None:
        self.context.clear()
        self.keys.clear()
        self.credentials = None
        self.memory.release()

    # Its runs

    def _rows(self) -> Iterable[object]:
        """One None for a route without `rows`."""
        if not self.route.rows:
            return (None,)
        self._list = Rows(self.route.rows, self.route.rows_limit, self.shared.sink)
        return self._list.read(self.context)

    def _cover_unread(self, at: float) -> None:
        """An unread row may be a command, or how a client heard an ending. A mention is neither."""
        if self._list and self._list.unread and self.route.role:
            self.gap([ALL_RUNS], TOO_MANY_ROWS, self.began, at)

    def _name_runs(self, at: float) -> None:
        """Record at once what is known: a blocking resume acts long before its reply."""
        route, context = self.route, self.context
        for context["row"] in self._rows():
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
        if self._list:
            self._cover_unread(at)

    def affected(self) -> list[RunKey]:
        """The runs that this exchange may have been about. A plain POST makes a new one."""
        route = self.route
        if route.spec.affects_others or (self._list and self._list.unread):
            return [ALL_RUNS]
        is_about_any = route.command or route.rows or self.method != "POST"
        return self.keys or ([ALL_RUNS] if is_about_any else [])

    # The answer

    def answer(self, at: float, heard: bool = True) -> None:
        route, keys = self.route, self.keys
        rule = self._rule()
        how: Ending = "break"
        named = timed(keys, route.rows_limit) if len(keys) > 1 else keys
        for key in named or self._named_in_reply(rule):
            try:
                word = rule.word(self.context) if rule and heard else None
                how = self._conclude(key, rule, word, at)
            except Lost as lost:
                how = "lost"
                self._unanswered(key, how, at)
                self.shared.sink.dropped(lost.reason)
                self.gap([key], lost.reason, self.began, at)
        if route.waits:
            self.shared.sink.listener_ended(route.name, how, at - self.began)
        if route.command and _state(rule, self.code) == "rejected":
            return
        if self._list:
            self._cover_unread(at)
        if route.command:
            self._cover_others(at)

    def _rule(self) -> Rule | None:
        route, context = self.route, self.context
        try:
            for rule in route.replies:
                if rule.covers(self.code) and rule.fits(context):
                    return rule
        except Lost:
            # Name the run all the same, so that the gap is its own.
            unnamed = not (self.keys or route.rows or route.named_by_request)
            if unnamed and (key := route.key_rule.key_if_cheap(context)):
                self.keys.append(key)
            raise
        return None

    def _named_in_reply(self, rule: Rule | None) -> Iterator[RunKey]:
        """Each run that the reply is about; the context holds its row meanwhile."""
        route, context = self.route, self.context
        if rule is None or not route.key_rule.run or (route.named_by_request and route.rows):
            return
        for context["row"] in self._rows():
            if not route.named_by_request and (key := route.key_rule.key(context)):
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
            # Only its code makes it a refusal, and it looks like a router's error page.
            generic = outcome == "not_found" and rule.when is None and not self._is_json
            stamp = self.stamp(key, self.began, at)
            self.shared.sink.add(Refusal(reason=outcome, generic=generic, **stamp))
        elif rule and rule.role and word:
            error, attempt = self.error_type(rule, context), rule.attempt_in(context)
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
            self._unanswered(key, how, at)
        if route.waits:
            self.shared.sink.listener_ended(route.name, how, at - self.began)
        if how == "lost":
            self.shared.sink.dropped(reason)
            self.gap(self.affected(), reason, self.began, at)
            return
        self._cover_unread(at)
        if route.command:
            self._cover_others(at)

    def _unanswered(self, key: RunKey, how: Ending, at: float) -> None:
        if self.route.command:
            self._command(key, "unknown", None, at)
        if self.route.waits:
            self._listener(key, how, at)
        self._mention(key, at)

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
