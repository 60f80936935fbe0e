"""The profile language, as pydantic models. The descriptions reach editors through JSON Schema."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, GetJsonSchemaHandler

from auditor.model.facts import MAX_NAME, InvariantKind, Verb
from auditor.model.statuses import Finished, Status
from auditor.model.store_spec import HeaderName, StoreSpec
from auditor.util.units import Duration

T = TypeVar("T")


class _OrOne:
    @staticmethod
    def __get_pydantic_json_schema__(schema: Any, handler: GetJsonSchemaHandler) -> Any:
        many = handler(schema)
        return {"anyOf": [many["items"], many]}


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _lowered(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


#: One of a fixed set of words, in any letter case.
Choice = Annotated[T, BeforeValidator(_lowered)]
#: A list, or one item standing for a list of one.
Many = Annotated[tuple[T, ...], _OrOne, BeforeValidator(_listed)]
Statuses = Many[Choice[Status]]
Name = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]
Words = dict[Annotated[str, Field(max_length=MAX_NAME)], Statuses | None]
Role = Literal["start", "snapshot", "result", "ack"]
ReplyOutcome = Literal["not_found", "not_suspended", "rejected", "unknown", "expired"]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class StatusRuleSpec(_Model):
    status: str | None = Field(None, description="expression: the engine's word for the status")
    means: Statuses = Field((), description="the status, or set of them, that is implied")
    error_type: str | None = Field(None, description="expression: the name of the error's type")
    attempt: str | None = Field(None, description="expression: as `store.attempt` would give it")


class KeyRuleSpec(_Model):
    run: str | None = Field(None, description="expression: the run id; by default path.run_id")
    key: dict[str, str] = Field({}, description="expressions: the other parts of the run's key")


class ReplySpec(StatusRuleSpec):
    """A special case of a route's reply. The first that fits is used."""

    code: Many[Annotated[int, Field(ge=200, le=599)]] = Field((), description="by default any 2xx")
    when: str | None = Field(None, description="expression: whether this case fits")
    outcome: Choice[ReplyOutcome] | None = Field(None, description="what became of the request")
    role: Choice[Role] | None = Field(None, description="the claim's role, if not the route's")


class FrameSpec(StatusRuleSpec, KeyRuleSpec):
    """One kind of frame on a stream. The first that fits is used."""

    when: str | None = Field(None, description="expression: whether this is such a frame")
    at: str | None = Field(None, description="expression: the engine's own time for the frame")
    outcome: Choice[Literal["not_found", "rejected", "expired"]] | None = Field(
        None, description="the engine refuses or gives up the subscription"
    )


class RouteSpec(StatusRuleSpec, KeyRuleSpec):
    request: Many[str] = Field(description="method and path, such as GET /runs/{run_id}")
    when: str | None = Field(None, description="expression: whether a request is this route's")
    role: Choice[Role] | None = Field(None, description="what the reply's status is to the client")
    rows: str | None = Field(None, description="expression: a list with one `row` for each run")
    replies: tuple[ReplySpec, ...] = ()
    lag: Duration | None = Field(None, description="how far this route may trail the store")
    polls: bool = Field(True, description="false if clients fetch it for other than its status")

    command: Choice[Verb] | None = Field(None, description="what the request asks the engine to do")
    strict: bool = Field(False, description="a resume that is refused unless the run is suspended")
    advisory: bool = Field(False, description="a cancel or suspend that the run may decline")
    affects_others: bool = Field(False, description="it may change runs that it does not name")

    frames: tuple[FrameSpec, ...] = ()
    framing: Choice[Literal["sse", "records", "websocket"]] | None = Field(
        None, description="how frames are separated, in place of what the content type says"
    )
    clean_end: Statuses = Field((), description="what a stream's end implies, if nothing did")
    promises: bool | None = Field(None, description="whether a listener is owed the run's ending")
    subscribe: str | None = Field(None, description="expression: the runs a client's message joins")
    unsubscribe: str | None = Field(None, description="expression: the runs that it leaves")


class InvariantSpec(_Model):
    kind: Choice[InvariantKind] = "step_contradiction"
    statuses: Statuses = Field((), description="the records to check; by default all finished")
    broken: str = Field(description="expression: true when the record breaks the invariant")


class RecordSpec(StoreSpec):
    status: str = Field("record.status", description="expression: the stored status")
    error_type: str | None = Field(None, description="expression: the stored error's type")
    run: str | None = Field(None, description="expression: the record's run id, to be checked")
    attempt: str | None = Field(
        None, description="expression: a value that changes with each retry or new use of the id"
    )
    first_attempt: int | None = Field(None, description="that value before any, if it is a counter")
    statuses: Words = Field({}, description="words that mean something else in the store")
    invariants: dict[Name, InvariantSpec] = Field({}, description="what a record must never show")


class Pair(_Model):
    told: Choice[Status]
    stored: Choice[Status]


class Description(_Model):
    """How to read one workflow engine's traffic and store."""

    model_config = ConfigDict(title="auditor profile")

    name: Name | None = Field(None, description="by default the file's name")
    about: str = Field("", description="one line for `auditor profile list`")
    extends: str | None = Field(None, description="a built-in profile to add to")
    prefix: str = Field(
        "", pattern=r"^(/[!$-.0->@-z~]*)*$", description="a path that the engine is served under"
    )
    statuses: Words = Field({}, description="the engine's words, and the statuses that they mean")
    routes: dict[Name, RouteSpec] = Field(min_length=1)
    ignore: Many[str] = Field((), description="requests that only look like a route's")
    store: RecordSpec
    credentials: Many[HeaderName] = Field((), description="more headers that identify a caller")
    define: dict[str, str] = Field({}, description="functions of one argument, which is @")

    final: Many[Choice[Finished]] = Field(
        (), description="finished statuses that nothing may change within one attempt"
    )
    moves_on: Statuses = Field((), description="statuses that can change with no command seen")
    allowed: tuple[Pair, ...] = Field((), description="told and stored pairs that agree by design")
    cancellable: Statuses = Field((), description="endings that a cancel can still replace")
    deletes_on: Statuses = Field((), description="statuses at which the record may be deleted")
    wrappers: Many[str] = Field((), description="error types that wrap another")


def json_schema() -> dict[str, Any]:
    """The schema for editors. It requires no key, since a file may inherit any with `extends`."""
    schema = Description.model_json_schema()
    for model in (schema, schema["$defs"]["RouteSpec"]):
        del model["required"]
    routes = schema["properties"]["routes"]["patternProperties"]
    for pattern, route in routes.items():
        routes[pattern] = {"anyOf": [route, {"type": "null"}]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
