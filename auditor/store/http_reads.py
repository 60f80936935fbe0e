"""A profile's HTTP read: as a request to send, in a recording, and what its reply means."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

import msgspec

from auditor.model.facts import MAX_ID, RunKey, scope_of
from auditor.model.source import Fetched
from auditor.model.store_spec import HttpRead, holds
from auditor.model.template import capture, fill, fill_json, names_in
from auditor.store.record_size import RecordSize, TooLarge
from auditor.util import jsontext

UNSUPPORTED = "unsupported"
_BUSY = {429: "throttled", 503: "unavailable"}

# JSON can spell half of a surrogate pair, which no ledger can store.
_USABLE = re.compile(rf"[^\ud800-\udfff]{{1,{MAX_ID}}}")


def _escaped(value: str) -> str:
    # A server would take a segment of dots for a step up the path.
    return quote(value, safe="") if value.strip(".") else value.replace(".", "%2E")


def request_of(read: HttpRead, values: Mapping[str, str]) -> tuple[str, dict[str, str], bytes]:
    """The target, headers and body for one run."""
    target = fill(read.target, values, _escaped)
    headers = {name: fill(value, values) for name, value in read.headers.items()}
    if read.body is None:
        return target, headers, b""
    body = msgspec.json.encode(fill_json(read.body, values))
    return target, {"content-type": "application/json", **headers}, body


def answer(read: HttpRead, code: int, body: bytes) -> Fetched:
    if code in (401, 403):
        return Fetched("denied", reason="denied", detail=f"the store answered {code}")
    if code in _BUSY:
        return Fetched("unreadable", reason=_BUSY[code], detail=f"the store answered {code}")
    size = RecordSize()
    try:
        size.add(len(body))
        record, is_json = size.loads(body), True
    except TooLarge:
        return size.refusal
    except ValueError:
        record, is_json = None, False
    if read.unsupported and holds(read.unsupported, record):
        return Fetched("unreadable", reason=UNSUPPORTED, detail="the store does not know this read")
    if code in (404, 410) or (read.absent and holds(read.absent, record)):
        return Fetched("absent")
    if not 200 <= code < 300:
        return Fetched("unreadable", reason="http_error", detail=f"the store answered {code}")
    if not is_json:
        return Fetched("unreadable", reason="malformed", detail="the store's reply is not JSON")
    return Fetched("found", record)


@cache
def _parsed(target: str) -> tuple[list[str], list[tuple[str, str]]]:
    path, _, query = target.partition("?")
    return [unquote(part) for part in path.split("/")], parse_qsl(query, keep_blank_values=True)


def _capture_target(template: str, target: str, own: bool, values: dict[str, str]) -> bool:
    wanted, parameters = _parsed(template)
    path, _, query = target.partition("?")
    segments = path.split("/")
    if own:  # it was sent to --store, whose URL may have a path of its own
        wanted = wanted[1:] if any(wanted) else []
        segments = segments[max(len(segments) - len(wanted), 0) :]
    if len(segments) != len(wanted):
        return False
    if not all(capture(w, unquote(s), values) for w, s in zip(wanted, segments, strict=True)):
        return False
    given = dict(parse_qsl(query, keep_blank_values=True)) if parameters else {}
    return all(capture(value, given.get(name), values) for name, value in parameters)


def _capture_json(template: Any, data: Any, values: dict[str, str]) -> bool:
    """Only strings are compared, so that a JSON-RPC call id, written as a number, may differ."""
    if isinstance(template, str):
        return capture(template, data, values)
    if isinstance(template, dict):
        return isinstance(data, dict) and all(
            _capture_json(item, data.get(name), values) for name, item in template.items()
        )
    if isinstance(template, list):
        return (
            isinstance(data, list)
            and len(data) >= len(template)
            and all(_capture_json(t, d, values) for t, d in zip(template, data, strict=False))
        )
    return True


def _capture_body(template: Any, body: bytes, values: dict[str, str]) -> bool:
    try:
        return template is None or _capture_json(template, jsontext.loads(body), values)
    except ValueError:
        return False


def recognise(
    reads: Iterable[HttpRead], method: str, target: str, headers: Mapping[str, str], body: bytes
) -> tuple[HttpRead, RunKey] | None:
    """The read that a recorded request is, if any, and the run that it asks for."""
    own = headers.get("x-auditor-read") == "1"
    for read in reads:
        values: dict[str, str] = {}
        if (
            method == read.method
            and _capture_target(read.target, target, own, values)
            and _capture_body(read.body, body, values)
            and all(
                capture(value, headers.get(name), values)
                for name, value in read.headers.items()
                if any(names_in(value))
            )
            and all(_USABLE.fullmatch(value) for value in values.values())
        ):
            run_id = values.pop("run_id")
            return read, (run_id, scope_of(values))
    return None
