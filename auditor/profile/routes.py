"""Routes, compiled: what to look for in a request, a reply or a frame."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from auditor.http.limits import Lost
from auditor.model.facts import RunKey, scope_of
from auditor.model.statuses import Status
from auditor.profile import schema
from auditor.profile.evaluation import Context, truthy
from auditor.profile.expressions import Compiler, Expression
from auditor.profile.kept import KeptValue
from auditor.profile.mistakes import ProfileFault, at_key, suggest
from auditor.profile.paths import Pattern
from auditor.profile.time_limit import LIST_OVERTIME, TimeLimit
from auditor.profile.vocabulary import ParsedStatus, Vocabulary, as_attempt, as_id

#: The names that an expression may start from, by when they are known.
OF_REQUEST = ("path", "query", "request", "request_headers")
OF_HEAD = (*OF_REQUEST, "code", "headers")
OF_REPLY = (*OF_HEAD, "body", "text")

#: What an id with no status beside it announces.
_ANNOUNCED: tuple[Status, ...] = ("pending", "running")


def _reads(*expressions: Expression | None) -> frozenset[str]:
    return frozenset().union(*(expression.reads for expression in expressions if expression))


def _kept(*expressions: Expression | None) -> list[KeptValue]:
    return list(dict.fromkeys(kept for e in expressions if e for kept in e.kept))


@lru_cache(maxsize=1024)
def _short_scope(parts: tuple[tuple[str, str], ...]) -> str:
    return scope_of(dict(parts))


def _scope(parts: dict[str, str]) -> str:
    is_short = sum(map(len, parts.values())) <= 128
    return _short_scope(tuple(parts.items())) if is_short else scope_of(parts)


@dataclass(frozen=True, slots=True)
class KeyRule:
    """Where a message has its run's key."""

    run: Expression | None
    parts: dict[str, Expression | None]

    @property
    def expressions(self) -> tuple[Expression | None, ...]:
        return self.run, *self.parts.values()

    def key(self, context: Context) -> RunKey | None:
        return self.completed(as_id(self.run.get(context)), context) if self.run else None

    def key_if_cheap(self, context: Context) -> RunKey | None:
        """None also where `key` raises `Lost`."""
        try:
            return self.key(context)
        except Lost:
            return None

    def parts_in(self, context: Context) -> dict[str, str]:
        """Those of the key's other parts that are here."""
        values = ((name, as_id(part and part.get(context))) for name, part in self.parts.items())
        return {name: value for name, value in values if value}

    def completed(self, run_id: str, context: Context) -> RunKey | None:
        """The key of a run whose id is known, if its other parts are here."""
        if not run_id:
            return None
        if not self.parts:
            return run_id, ""
        parts = self.parts_in(context)
        return (run_id, _scope(parts)) if len(parts) == len(self.parts) else None


@dataclass(frozen=True, slots=True)
class Rule:
    """One kind of reply or frame, and what it says."""

    vocabulary: Vocabulary
    status: Expression | None = None
    means: tuple[Status, ...] = ()
    error_type: Expression | None = None
    attempt: Expression | None = None
    when: Expression | None = None
    outcome: schema.ReplyOutcome | None = None
    #: Of replies only. No codes means any 2xx.
    codes: tuple[int, ...] = ()
    role: schema.Role | None = None
    #: Of frames only.
    key_rule: KeyRule = KeyRule(None, {})
    at: Expression | None = None

    @property
    def expressions(self) -> tuple[Expression | None, ...]:
        key = self.key_rule.expressions if self.key_rule.run else ()
        return self.status, self.error_type, self.attempt, self.when, self.at, *key

    def covers(self, code: int) -> bool:
        return code in self.codes if self.codes else 200 <= code < 300

    def fits(self, context: Context) -> bool:
        return self.when is None or truthy(self.when.get(context))

    def word(self, context: Context) -> ParsedStatus | None:
        word = self.vocabulary.word(self.status.get(context)) if self.status else None
        return word or ((self.means, "") if self.means else None)

    def attempt_in(self, context: Context) -> str:
        return as_attempt(self.attempt.get(context)) if self.attempt else ""


class Route:
    """One route of a profile. `spec` is as written; the rest is worked out from it."""

    def __init__(
        self,
        name: str,
        spec: schema.RouteSpec,
        prefix: str,
        key_parts: tuple[str, ...],
        vocabulary: Vocabulary,
        compiler: Compiler,
    ) -> None:
        _check(spec)
        self.name = name
        self.spec = spec
        self.command = spec.command
        self.role = spec.role or ("ack" if spec.command else None)
        self.blocking = spec.role == "result"
        self.waits = self.blocking or bool(spec.frames)
        self.lag = spec.lag or 0.0
        self.polls = spec.polls
        self.promises = spec.promises
        self._vocabulary = vocabulary
        with at_key("request"):
            self.patterns = [Pattern.parse(request, prefix) for request in spec.request]
        parameters = {name for pattern in self.patterns for name in pattern.parameters}
        compiler = replace(compiler, parameters=parameters)
        of_reply = compiler.seeing(*OF_REPLY, *["row"] * bool(spec.rows))
        of_frame = compiler.seeing(*OF_REPLY, "event")

        self.when = compiler.seeing(*OF_REQUEST).optional(spec.when, "when")
        self.rows = compiler.seeing(*OF_REPLY).optional(spec.rows, "rows")
        self.subscribe = of_frame.optional(spec.subscribe, "subscribe")
        self.unsubscribe = of_frame.optional(spec.unsubscribe, "unsubscribe")
        in_path = {
            name: of_reply.compile(f"path.{name}") for name in parameters & {"run_id", *key_parts}
        }
        by_default = KeyRule(in_path.get("run_id"), {name: in_path.get(name) for name in key_parts})
        self.key_rule = _key_rule(spec, by_default, of_reply)
        self.replies = tuple(self._replies(of_reply))
        self.frames = tuple(self._frames(of_frame))
        self._check_named()
        #: The codes that mean `not_found` by themselves.
        self.bare_refusals = {
            code
            for rule in self.replies
            if rule.outcome == "not_found" and rule.when is None
            for code in rule.codes or range(200, 300)
        }
        #: Whether some frames name no run, and so are about the one named last.
        self.remembers = any(rule.key_rule.run is None for rule in self.frames)

        naming = (*self.key_rule.expressions, self.rows)
        naming_reads = _reads(*naming) - {"row"}
        #: Whether the run is known once the request, or else the reply's head, has been seen.
        self.named_by_request = bool(self.key_rule.run) and naming_reads <= set(OF_REQUEST)
        self.named_by_head = bool(self.key_rule.run) and naming_reads <= set(OF_HEAD)
        #: Whether an exchange can be about no run but the one that its path or query names.
        self.confined_to_target = (
            bool(self.key_rule.run)
            and naming_reads <= {"path", "query"}
            and not (self.rows or self.subscribe or spec.affects_others)
            and not any(rule.key_rule.run for rule in self.frames)
        )
        of_replies = [expression for rule in self.replies for expression in rule.expressions]
        of_replies += () if self.named_by_request else naming
        self.decodes_reply = "body" in _reads(*of_replies)
        self.reads_reply = self.decodes_reply or "text" in _reads(*of_replies)
        of_frames = [expression for rule in self.frames for expression in rule.expressions]
        if self.subscribe or self.unsubscribe:
            of_frames += (self.subscribe, self.unsubscribe, *self.key_rule.expressions)
        #: The names that are read at all.
        self.reads = _reads(self.when, *naming, *of_replies, *of_frames)
        #: What must be kept of the request and of the reply's head, for what comes after them.
        kept = _kept(*of_replies, *of_frames)
        self.kept_of_request = [value for value in kept if value.of_request]
        self.kept_of_head = [value for value in kept if not value.of_request]
        self.rows_limit = TimeLimit(LIST_OVERTIME)

    def _rule(self, saying: schema.StatusRuleSpec, when: str | None, compiler: Compiler) -> Rule:
        return Rule(
            self._vocabulary,
            compiler.optional(saying.status, "status"),
            saying.means,
            compiler.optional(saying.error_type, "error_type"),
            compiler.optional(saying.attempt, "attempt"),
            compiler.optional(when, "when"),
        )

    def _replies(self, compiler: Compiler) -> Iterable[Rule]:
        spec = self.spec
        usual = self._rule(spec, None, compiler)
        for index, reply in enumerate(spec.replies):
            with at_key("replies", index):
                rule = self._rule(reply, reply.when, compiler)
                if (rule.status or rule.means) and not (reply.role or self.role):
                    raise ProfileFault("a status needs a role here or on its route")
            yield replace(
                rule,
                error_type=rule.error_type or usual.error_type,
                attempt=rule.attempt or usual.attempt,
                outcome=reply.outcome,
                codes=reply.code,
                role=reply.role or self.role,
            )
        if self.role == "snapshot" and not spec.rows and spec.polls:
            yield Rule(self._vocabulary, outcome="not_found", codes=(404,))
        means = usual.means or (_ANNOUNCED if self.role == "start" else ())
        yield replace(usual, means=means, role=self.role)

    def _frames(self, compiler: Compiler) -> Iterable[Rule]:
        # A run that the request or the head names is the stream's own, and needs no looking up.
        in_frames = bool(self.key_rule.run and not self.key_rule.run.reads <= set(OF_HEAD))
        by_default = KeyRule(self.key_rule.run if in_frames else None, self.key_rule.parts)
        for index, frame in enumerate(self.spec.frames):
            with at_key("frames", index):
                yield replace(
                    self._rule(frame, frame.when, compiler),
                    outcome=frame.outcome,
                    key_rule=_key_rule(frame, by_default, compiler),
                    at=compiler.optional(frame.at, "at"),
                )

    def _check_named(self) -> None:
        namings = [self.key_rule, *(rule.key_rule for rule in self.frames)]
        if not (any(key_rule.run for key_rule in namings) or self.subscribe):
            if self.spec.affects_others:
                return
            raise ProfileFault("no run id: put {run_id} in the path, or add `run: body.id`")
        for part in self.key_rule.parts:
            if not any(key_rule.parts[part] for key_rule in namings):
                raise ProfileFault(
                    f"the store read needs {{{part}}}: put it in the path, "
                    f"or add `key: {{{part}: body.{part}}}`"
                )


def _key_rule(spec: schema.KeyRuleSpec, by_default: KeyRule, compiler: Compiler) -> KeyRule:
    parts = dict(by_default.parts)
    for name, source in spec.key.items():
        if name not in parts:
            advice = suggest(name, parts) if parts else "remove it, or use it in `store`"
            raise ProfileFault(f"the store read has no {{{name}}}; {advice}", "key", name)
        parts[name] = compiler.compile(source, "key", name)
    return KeyRule(compiler.optional(spec.run, "run") or by_default.run, parts)


def _check(spec: schema.RouteSpec) -> None:
    """Refuse keys that would silently do nothing."""
    says = any(saying.status or saying.means for saying in (spec, *spec.replies))
    if not spec.request:
        raise ProfileFault("give a method and a path, such as GET /runs/{run_id}", "request")
    if (spec.status or spec.means) and not (spec.role or spec.command):
        raise ProfileFault(
            "a status needs a role: start, snapshot (a poll or list) or result (a blocking call)",
            "role",
        )
    if spec.role in ("snapshot", "result") and not says:
        raise ProfileFault(f"a {spec.role} needs a status, such as body.status", "status")
    needs = {
        "strict": (spec.command == "resume", "`command: resume`"),
        "advisory": (spec.command in ("cancel", "suspend"), "`command: cancel` or `suspend`"),
        "rows": (not spec.frames, "a route without `frames`"),
        "promises": (spec.frames or spec.role == "result", "`frames` or `role: result`"),
    } | dict.fromkeys(
        ("framing", "clean_end", "subscribe", "unsubscribe"), (spec.frames, "`frames`")
    )
    for key, (present, needed) in needs.items():
        if getattr(spec, key) and not present:
            raise ProfileFault(f"this goes only with {needed}", key)
