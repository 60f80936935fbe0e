"""From a request's path and query to what the ledger holds. The API and the page share it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import unquote

from aiohttp import web
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from auditor.admin.problem import Problem
from auditor.admin.times import parse_time
from auditor.judge import ordered
from auditor.ledger.base import Ledger, Page, Query, StoredRun
from auditor.model.facts import MAX_NAME, Fact, decode_facts
from auditor.model.findings import VERDICTS, Anomaly, Kind, Suspect, Verdict
from auditor.model.statuses import Status
from auditor.util.validation import first_problem

MAX_LIMIT = 1000

#: A ledger's `anomalies` or `suspects`.
Listing = Callable[[Query], Awaitable[Page[Anomaly]]]


_ANY_CASE = BeforeValidator(lambda text: text.strip().lower())


class _Parameters(BaseModel, extra="forbid"):
    """The fields of a `Query`, as callers write them."""

    kind: Annotated[Kind, _ANY_CASE] | None = None
    route: str | None = None
    client_status: Annotated[Status, _ANY_CASE] | None = None
    persisted_status: Annotated[Status, _ANY_CASE] | None = None
    known: Annotated[bool, _ANY_CASE] | None = None
    run_id: str | None = None
    search: str | None = None
    since: Annotated[float, BeforeValidator(parse_time)] | None = None
    cursor: str | None = None
    limit: int | None = Field(None, ge=1, le=MAX_LIMIT)


def _refused(name: str, problem: str) -> Problem:
    return Problem(400, f"{name[:MAX_NAME]}: {problem}", field=name[:MAX_NAME])


def parse_query(parameters: Mapping[str, str], besides: str | None = None) -> Query:
    """An empty value, as a form sends for a blank field, is no filter."""
    values = {}
    for name, text in parameters.items():
        if name in values:
            raise _refused(name, "may be given only once")
        if name != besides and (text or name not in _Parameters.model_fields):
            values[name] = text
    try:
        return Query(**_Parameters.model_validate(values).model_dump(exclude_unset=True))
    except ValidationError as error:
        raise _refused(*first_problem(error, _Parameters)) from None


async def find_page(listing: Listing, query: Query) -> Page[Anomaly]:
    try:
        return await listing(query)
    except ValueError:
        raise _refused("cursor", "must be that of an earlier page") from None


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
