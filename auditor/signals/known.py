"""Known issues: rules that mark a reported bug's anomalies and suspects, so new ones stand out."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, date, datetime
from pathlib import Path

import yaml

from auditor.model.findings import KINDS, Anomaly
from auditor.model.statuses import STATUSES
from auditor.util.errors import UsageError

MAX_BYTES = 256 * 1024

_log = logging.getLogger(__name__)
_DAY = 86400
#: What `told` and `stored` say for an anomaly that has no such status, as metric labels do.
_NONE = "none"


@dataclass(frozen=True, kw_only=True)
class _Rule:
    """A field that is None matches anything."""

    kind: str
    route: str | None = None
    told: str | None = None
    stored: str | None = None
    reason: str
    expiry: float

    def matches(self, anomaly: Anomaly, now: float) -> bool:
        return (
            self.kind == anomaly.kind
            and self.route in (None, anomaly.route.lower())
            and self.told in (None, anomaly.client_status or _NONE)
            and self.stored in (None, anomaly.persisted_status or _NONE)
            and now < self.expiry
        )


_FIELDS = [field.name for field in fields(_Rule)]
_REQUIRED = ("kind", "reason", "expiry")


def _one_of(words: Sequence[str], text: str) -> str:
    if text.lower() not in words:
        raise ValueError(f"{text!r} is not one of {', '.join(words)}")
    return text.lower()


def _expiry(text: str) -> float:
    """A date lasts to the end of its day. The zone is UTC unless one is given."""
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(f"{text!r} is not a date such as {date.today()}") from None
    whole_day = len(text) <= len("YYYY-MM-DD")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + (_DAY if whole_day else 0)


def _value(name: str, node: yaml.Node) -> str | float:
    text = node.value.strip() if isinstance(node, yaml.ScalarNode) else ""
    if not text:
        raise ValueError("needs one value (quote one that starts with # or [)")
    match name:
        case "kind":
            return _one_of(KINDS, text)
        case "told" | "stored":
            return _NONE if node.tag.endswith(":null") else _one_of((*STATUSES, _NONE), text)
        case "route":
            return text.lower()
        case "expiry":
            return _expiry(text)
    return " ".join(text.split())


def _fault(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _rule(node: yaml.Node) -> _Rule:
    if not isinstance(node, yaml.MappingNode):
        raise _fault(node, f"a rule has the fields {', '.join(_FIELDS)}")
    values = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(key, "a field's name is one word")
        name = key.value.lower()
        if name not in _FIELDS:
            raise _fault(key, f"no field {key.value!r}; choose from {', '.join(_FIELDS)}")
        if name in values:
            raise _fault(key, f"{name} is given twice; each rule starts with a dash")
        try:
            values[name] = _value(name, value)
        except ValueError as error:
            raise _fault(key, f"{name}: {error}") from None
    if missing := [name for name in _REQUIRED if name not in values]:
        raise _fault(node, f"the rule needs {' and '.join(missing)}")
    return _Rule(**values)  # type: ignore[arg-type]


def _parse(data: bytes) -> list[_Rule]:
    # Nodes keep line numbers, repeated keys and each value as typed, which loading would lose.
    rules: list[_Rule] = []
    for document in yaml.compose_all(data, yaml.SafeLoader):
        if isinstance(document, yaml.SequenceNode):
            rules += map(_rule, document.value)
        elif not document.tag.endswith(":null"):
            raise _fault(document, "expected a list of rules, each starting with '- kind: ...'")
    return rules


class KnownIssues:
    """The rules in a YAML file. Raises `UsageError` if the file is bad at the start."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._data = b""
        self._rules: list[_Rule] = []
        self._complaint = ""
        self._load()

    def reason(self, anomaly: Anomaly, now: float) -> str | None:
        """The reason given by the first rule that matches and has not expired."""
        return next((rule.reason for rule in self._rules if rule.matches(anomaly, now)), None)

    def idle(self, routes: Collection[str], now: float) -> Iterator[str]:
        """Why some rules can match nothing, given the names of all routes."""
        names = {None, *map(str.lower, routes)}
        for number, rule in enumerate(self._rules, 1):
            if now >= rule.expiry:
                yield f"rule {number} has expired"
            elif rule.route not in names:
                yield f"rule {number} names the route {rule.route!r}, which the profile lacks"

    def reload(self) -> None:
        """Read the file again, which blocks. If it is bad, the old rules stay."""
        before = self._rules
        try:
            self._load()
        except UsageError as error:
            if str(error) != self._complaint:
                _log.error("%s; the previous rules still apply", error)
            self._complaint = str(error)
            return
        self._complaint = ""
        if self._rules != before:
            _log.info("Known issues reloaded", extra={"fields": {"rules": len(self._rules)}})

    def _load(self) -> None:
        where = f"--known-issues {self._path}"
        try:
            with self._path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                raise UsageError(f"{where}: larger than {MAX_BYTES // 1024} KiB")
            if data != self._data:
                self._rules, self._data = _parse(data), data
        except OSError as error:
            raise UsageError(f"{where}: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise UsageError(f"{where}{line}: {error.problem}") from None
        except yaml.reader.ReaderError as error:
            raise UsageError(f"{where}: not UTF-8 text at position {error.position}") from None
        except RecursionError:
            raise UsageError(f"{where}: nested too deeply") from None
