"""From a request's path and query to what the ledger holds. The API and the page share it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from aiohttp import web

from auditor.admin.problem import Problem
from auditor.admin.times import parse_time
from auditor.judge import ordered
from auditor.ledger.base import Ledger, Page, Query, StoredRun
from auditor.model.facts import MAX_NAME, Fact, decode_facts
from auditor.model.findings import KINDS, VERDICTS, Anomaly, Suspect, Verdict
from auditor.model.statuses import STATUSES

MAX_LIMIT = 1000

#: A ledger's `anomalies` or `suspects`.
Listing = Callable[[Query], Awaitable[Page[Anomaly]]]


def _one_of(words: Sequence[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if (word := text.strip().lower()) not in words:
            raise ValueError(f"must be one of {', '.join(words)}")
        return word

    return parse


def _limit(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_LIMIT):
        raise ValueError(f"must be a whole number from 1 to {MAX_LIMIT}")
    return int(text)


_FILTERS: dict[str, Callable[[str], Any]] = {
    "kind": _one_of(KINDS),
    "route": str,
    "client_status": _one_of(STATUSES),
    "persisted_status": _one_of(STATUSES),
    "known": lambda text: _one_of(("true", "false"))(text) == "true",
    "run_id": str,
    "search": str,
    "since": parse_time,
    "cursor": str,
    "limit": _limit,
}


def parse_query(parameters: Mapping[str, str], besides: str | None = None) -> Query:
    """An empty value, as a form sends for a blank field, is no filter."""
    values = {}
    for name, text in parameters.items():
        if name == besides:
            continue
        try:
            if name not in _FILTERS:
                raise ValueError(f"no such parameter; choose from {', '.join(_FILTERS)}")
            if name in values:
                raise ValueError("may be given only once")
            if text:
                values[name] = _FILTERS[name](text)
        except ValueError as error:
            raise Problem(400, f"{name[:MAX_NAME]}: {error}", field=name[:MAX_NAME]) from None
    return Query(**values)


async def find_page(listing: Listing, query: Query) -> Page[Anomaly]:
    try:
        return await listing(query)
    except ValueError:
        raise Problem(400, "cursor: must be that of an earlier page", field="cursor") from None


@dataclass(frozen=True)
class Found:
    """The runs that have one id. Several scopes are shown as one run, with the worst verdict."""

    runs: list[StoredRun]
    #: Every scope that has this id, chosen or not.
    scopes: list[str]

    @property
    def run_id(self) -> str:
        return self.runs[0].key[0]

    @property
    def worst(self) -> StoredRun:
        return min(self.runs, key=lambda run: (VERDICTS.index(run.verdict), not run.suspects))

    @property
    def verdict(self) -> Verdict:
        return self.worst.verdict

    @property
    def anomalies(self) -> list[Anomaly]:
        return [anomaly for run in self.runs for anomaly in run.anomalies]

    @property
    def suspects(self) -> list[Suspect]:
        return [suspect for run in self.runs for suspect in run.suspects]

    def timeline(self) -> list[Fact]:
        return [fact for run in self.runs for fact in ordered(decode_facts(run.lines))]


async def find_run(ledger: Ledger, request: web.Request, prefix: str) -> Found:
    """The id follows `prefix`; or is `?id=`, since clients drop a path segment of `.` or `..`."""
    # Decoded from the raw path, exactly once, so that "%2F" and "%252F" stay apart.
    run_id = unquote(request.rel_url.raw_path.removeprefix(prefix)) or request.query.get("id", "")
    runs = await ledger.runs(run_id)
    scope = request.query.get("scope")
    chosen = [run for run in runs if scope in (None, run.key[1])]
    if not chosen:
        raise Problem(404, "no such run: it was never seen, or retention has removed it")
    return Found(chosen, sorted(run.key[1] for run in runs))
