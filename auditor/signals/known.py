"""Known issues: rules that mark a reported bug's anomalies and suspects, so new ones stand out."""

import logging
from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ValidationError

from auditor.model.findings import Anomaly, Kind
from auditor.model.statuses import Status
from auditor.util.errors import UsageError
from auditor.util.text import printable
from auditor.util.validation import first_problem

MAX_BYTES = 256 * 1024

_log = logging.getLogger(__name__)
_DAY = 86400
#: What `told` and `stored` say for an anomaly that has no such status, as metric labels do.
_NONE = "none"
_SYNTAX = "use plain spaces, not tabs or no-break spaces, and quote a value that holds a colon"


def _expiry(text: str) -> float:
    """A date lasts to the end of its day. The zone is UTC unless one is given."""
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(f"{text!r} is not a date such as {date.today()}") from None
    whole_day = len(text) <= len("YYYY-MM-DD")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + (_DAY if whole_day else 0)


def _status(text: str) -> str:
    return _NONE if text.lower() in ("null", "~") else text.lower()


_Status = Annotated[Literal[Status, "none"], BeforeValidator(_status)]


class _Rule(BaseModel, extra="forbid", frozen=True):
    """A field that is None matches anything."""

    kind: Annotated[Kind, BeforeValidator(str.lower)]
    route: Annotated[str, BeforeValidator(str.lower)] | None = None
    told: _Status | None = None
    stored: _Status | None = None
    reason: str
    expiry: Annotated[float, BeforeValidator(_expiry)]

    def matches(self, anomaly: Anomaly, now: float) -> bool:
        return (
            self.kind == anomaly.kind
            and self.route in (None, anomaly.route.lower())
            and self.told in (None, anomaly.client_status or _NONE)
            and self.stored in (None, anomaly.persisted_status or _NONE)
            and now < self.expiry
        )


def _fault(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _rule(node: yaml.Node) -> _Rule:
    if not isinstance(node, yaml.MappingNode):
        raise _fault(node, f"a rule has the fields {', '.join(_Rule.model_fields)}")
    keys, values = {}, {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(key, "a field's name is one word")
        name = key.value.lower()
        if name in keys:
            raise _fault(key, f"{printable(name)} is given twice; each rule starts with a dash")
        if not isinstance(value, yaml.ScalarNode) or not value.value.strip():
            advice = "needs one value (quote one that starts with # or [)"
            raise _fault(key, f"{printable(name)}: {advice}")
        keys[name], values[name] = key, " ".join(value.value.split())
    try:
        return _Rule.model_validate(values)
    except ValidationError as error:
        name, problem = first_problem(error, _Rule)
        raise _fault(keys.get(name, node), f"{printable(name)}: {problem}") from None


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
            advice = f"; {_SYNTAX}" if isinstance(error, yaml.scanner.ScannerError) else ""
            raise UsageError(f"{where}{line}: {error.problem}{advice}") from None
        except yaml.reader.ReaderError as error:
            raise UsageError(f"{where}: not UTF-8 text at position {error.position}") from None
        except RecursionError:
            raise UsageError(f"{where}: nested too deeply") from None
