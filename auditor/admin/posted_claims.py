"""Posted claims, for what no proxy sees: the status that an SDK returned or a UI rendered."""

from codecs import BOM_UTF8
from typing import Annotated, Any
from uuid import uuid4

import msgspec
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from auditor.admin.problem import Problem
from auditor.admin.times import parse_time
from auditor.model.facts import MAX_ID, MAX_NAME, Claim, Fact, Listener, scope_of
from auditor.model.statuses import Status
from auditor.profile import Profile
from auditor.profile.vocabulary import as_name

MAX_BYTES = 1024 * 1024
MAX_CLAIMS = 1000
#: How far a poster's clock may run ahead, in seconds. Such a claim is dated on arrival.
MAX_AHEAD = 300
#: The route of every posted claim. `source` is the poster's text, so it cannot be a metric label.
ROUTE = "claims"

_Id = Annotated[str, Field(min_length=1, max_length=MAX_ID)]
_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]


class _Posted(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)

    run_id: _Id
    status: _Name
    source: _Name
    final: bool | None = None
    error_type: str | None = None
    at: Annotated[float, BeforeValidator(parse_time)] | None = None


class _BadField(Exception):
    def __init__(self, field: str, why: str) -> None:
        self.field, self.why = field[:MAX_NAME], why


class ClaimReader:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        # By alias, since a profile may give a part any name, even one that pydantic keeps.
        parts: dict[str, Any] = {
            f"part_{n}": (_Id, Field(alias=name)) for n, name in enumerate(profile.key_parts)
        }
        self._model = create_model("Posted", __base__=_Posted, **parts)

    def read(self, body: bytes, now: float) -> list[list[Fact]]:
        """The facts of each claim in the body. One bad claim refuses them all."""
        try:
            document = msgspec.json.decode(body.removeprefix(BOM_UTF8))
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise Problem(400, "the body is not valid JSON") from None
        if isinstance(document, dict) and "claims" not in document:
            return [self._facts_or_refusal(document, now, None)]
        if isinstance(document, dict):
            if extra := min(document.keys() - {"claims"}, default="")[:MAX_NAME]:
                raise Problem(400, f"{extra}: belongs in each claim of a batch", field=extra)
            document = document["claims"]
        if not isinstance(document, list):
            raise Problem(400, "claims: send one object, or a list of them", field="claims")
        if len(document) > MAX_CLAIMS:
            raise Problem(413, f"claims: at most {MAX_CLAIMS} in one request", field="claims")
        return [self._facts_or_refusal(item, now, index) for index, item in enumerate(document)]

    def _facts_or_refusal(self, item: object, now: float, index: int | None) -> list[Fact]:
        if not isinstance(item, dict):
            raise Problem(400, f"claims[{index}]: must be an object", index=index or 0)
        try:
            return self._facts(item, now)
        except _BadField as bad:
            if index is None:
                raise Problem(400, f"{bad.field}: {bad.why}", field=bad.field) from None
            message = f"claims[{index}].{bad.field}: {bad.why}"
            raise Problem(400, message, field=bad.field, index=index) from None

    def _facts(self, item: dict[str, Any], now: float) -> list[Fact]:
        posted = self._validated(item)
        at = now if posted.at is None else posted.at
        if at > now + MAX_AHEAD:
            raise _BadField("at", "is in the future (a number is seconds, not milliseconds)")
        if posted.error_type and not as_name(posted.error_type):
            raise _BadField("error_type", "must be a name, such as TimeoutError, not a message")
        at = min(at, now)
        scope = scope_of({name: item[name] for name in self._profile.key_parts})
        shared: dict[str, Any] = {"run_id": posted.run_id, "scope": scope, "route": ROUTE}
        shared |= {"begin": at, "end": at}
        claim = Claim(
            **shared,
            role="result" if posted.final else "snapshot",
            statuses=self._statuses(posted.status.strip()),
            native=posted.status.strip(),
            error_type=posted.error_type or "",
            source=posted.source,
        )
        if not posted.final:
            return [claim]
        # A last word is judged as the answer to a blocking call that the server ended.
        claim.call = uuid4().hex
        return [claim, Listener(**shared, id=claim.call, blocking=True, ended_by="server")]

    def _validated(self, item: dict[str, Any]) -> _Posted:
        try:
            return self._model.model_validate(item)
        except ValidationError as error:
            first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            fields = ", ".join([*_Posted.model_fields, *self._profile.key_parts])
            why = f"no such field; a claim has {fields}"
        raise _BadField(str(first["loc"][0]), why)

    def _statuses(self, word: str) -> tuple[Status, ...]:
        if statuses := self._profile.claimed(word):
            return statuses
        raise _BadField("status", f"must be one of {', '.join(self._profile.words)}")
