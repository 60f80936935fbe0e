"""Where a profile's record is. One profile may describe several kinds of store.

    http: GET /store/runs/{run_id}
    sql: SELECT status FROM runs WHERE id = {run_id}
    redis: run:{run_id}
    files: runs/{run_id}.json
    log: {where: {kind: run}, run_id: row.id, record: row}

Each gives one JSON-like record. `gather` adds named lists, such as steps, to that record.
"""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    JsonValue,
    model_validator,
)

from auditor.model.template import names_in, pieces

HEADER_NAME = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"

Scalar = str | bool | int | float | None
#: Holds when each dotted path has the value, or one of the values, given for it.
Where = dict[str, Scalar | list[Scalar]]


def dig(data: Any, path: str) -> Any:
    """The value at a dotted path, or None. The empty path is the whole."""
    for name in path.split(".") if path else ():
        data = data.get(name) if isinstance(data, dict) else None
    return data


def holds(where: Where, data: Any) -> bool:
    return all(
        dig(data, path) in (wanted if isinstance(wanted, list) else (wanted,))
        for path, wanted in where.items()
    )


def prefixed(prefix: str, target: str) -> str:
    """A request for `/` goes to the prefix as written, where a server's one endpoint would be."""
    if prefix and target.partition("?")[0] == "/":
        return prefix + target[1:]
    return prefix.rstrip("/") + target


def _template(text: str) -> str:
    pieces(text)
    return text


def _request(text: str) -> str:
    match = re.fullmatch(r"\s*([A-Za-z]+)\s+(/[!-~]*)\s*", text)
    if not match:
        raise ValueError(f"{text!r} is not a method and a path, such as GET /runs/{{run_id}}")
    return _template(f"{match[1].upper()} {match[2]}")


def _query(text: str) -> str:
    if re.search(r"'\{\w+\}'", text):
        raise ValueError("a placeholder is a bound parameter, so write it without quotes")
    if ";" in re.sub(r"'[^']*'", "", text).rstrip("; \n"):
        raise ValueError("it must be one statement")
    return _template(text)


def _no_secrets(headers: dict[str, str]) -> dict[str, str]:
    for name in headers:
        if re.search(r"authorization|cookie|token|secret|password|(api|access)[-_]?key", name):
            raise ValueError(f"exports carry the profile, so put {name} in AUDITOR_STORE_HEADERS")
    return headers


def _relative(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or not path.name:
        raise ValueError(f"{text!r} is not a path inside the store's folder")
    return _template(str(path))


def _tame(path: str) -> str:
    if "*" in path:
        raise ValueError(f"{path!r}: only a pattern under gather may hold *, in its last part")
    return path


def _pattern(path: str) -> str:
    _tame(path.rpartition("/")[0])
    return path


Template = Annotated[str, AfterValidator(_template)]
HeaderName = Annotated[str, Field(pattern=f"^{HEADER_NAME}$"), AfterValidator(str.lower)]
Query = Annotated[str, AfterValidator(_query)]
RelativePath = Annotated[str, AfterValidator(_relative), AfterValidator(_tame)]
Pattern = Annotated[str, AfterValidator(_relative), AfterValidator(_pattern)]


class _ReadModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class _Read(_ReadModel):
    """A source with templates, whose main one may stand for the whole in YAML."""

    main: ClassVar[str]

    @property
    def placeholders(self) -> frozenset[str]:
        raise NotImplementedError

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {cls.main: data} if isinstance(data, str) else data

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return {"anyOf": [{"type": "string"}, handler(schema)]}

    @model_validator(mode="after")
    def _names_the_run(self) -> Self:
        if "run_id" not in self.placeholders:
            raise ValueError("it must hold {run_id}, or every run would read the same record")
        return self


class HttpRead(_Read):
    main = "request"

    request: Annotated[str, AfterValidator(_request)] = Field(
        description="the method, path and query, such as GET /runs/{run_id}"
    )
    headers: Annotated[dict[HeaderName, Template], AfterValidator(_no_secrets)] = {}
    body: JsonValue = Field(None, description="a JSON body, whose strings are templates")
    reuse_headers: tuple[HeaderName, ...] = Field(
        (), description="the client's own request headers to send, for a store scoped to a tenant"
    )
    absent: Where | None = Field(
        None, description="a JSON reply that means no such run, as a 404 or 410 does"
    )
    unsupported: Where | None = Field(
        None, description="a JSON reply that means the next request in the list should be tried"
    )

    @property
    def method(self) -> str:
        return self.request.partition(" ")[0]

    @property
    def target(self) -> str:
        return self.request.partition(" ")[2]

    @property
    def placeholders(self) -> frozenset[str]:
        return frozenset(names_in([self.request, self.headers, self.body]))

    def under(self, prefix: str) -> Self:
        return self.model_copy(update={"request": f"{self.method} {prefixed(prefix, self.target)}"})


class SqlRead(_Read):
    main = "query"

    query: Query = Field(description="its first row is the record")
    gather: dict[str, Query] = Field({}, description="more queries, whose rows are added as lists")

    @property
    def placeholders(self) -> frozenset[str]:
        return frozenset(names_in([self.query, self.gather]))


class RedisRead(_Read):
    main = "key"

    key: Template = Field(description="the key of a string, a hash or a JSON value")

    @property
    def placeholders(self) -> frozenset[str]:
        return frozenset(names_in(self.key))


class FilesRead(_Read):
    main = "path"

    path: RelativePath = Field(description="the run's JSON file, inside the store's folder")
    gather: dict[str, Pattern] = Field(
        {}, description="patterns with *, whose files are added as lists, in order of name"
    )

    @property
    def placeholders(self) -> frozenset[str]:
        return frozenset(names_in([self.path, self.gather]))


class LogLines(_ReadModel):
    where: Where = Field({}, description="which lines to take")
    run_id: str = Field(description="the dotted path of the run id in a line")
    record: str = Field("", description="the dotted path of the record; by default the line")


class LogRows(LogLines):
    id: str = Field(description="the dotted path of the row's own id, whose last line wins")


class LogRead(LogLines):
    """An append-only file of JSON lines, in which the last line for a run wins."""

    path: RelativePath | None = Field(None, description="the file, when --store names a folder")
    gather: dict[str, LogRows] = Field({}, description="other lines, added as lists")


def _listed(data: Any) -> Any:
    return [data] if isinstance(data, str | dict) else data


class StoreSpec(_ReadModel):
    http: Annotated[
        tuple[HttpRead, ...],
        BeforeValidator(_listed, json_schema_input_type=HttpRead | list[HttpRead]),
    ] = Field((), description="a request, or several for an engine with several dialects")
    sql: SqlRead | None = None
    redis: RedisRead | None = None
    files: FilesRead | None = None
    log: LogRead | None = None

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not self.kinds:
            raise ValueError("say where the record is, with http, sql, redis, files or log")
        return self

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(kind for kind in StoreSpec.model_fields if getattr(self, kind))

    @property
    def reused_headers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for read in self.http for name in read.reuse_headers))

    @property
    def placeholders(self) -> frozenset[str]:
        """The parts of the run key that some source needs, `run_id` among them."""
        reads = (*self.http, self.sql, self.redis, self.files)
        return frozenset({"run_id"}).union(*(read.placeholders for read in reads if read))

    def under(self, prefix: str) -> Self:
        """The same store, for an engine that is served under a path prefix."""
        return self.model_copy(update={"http": tuple(read.under(prefix) for read in self.http)})
