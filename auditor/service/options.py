"""The options that several commands share, in groups."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    ByteSize,
    Field,
    SecretStr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from auditor.model.rules import Limits, Sees
from auditor.util.settings import Settings, as_typed
from auditor.util.text import redacted
from auditor.util.units import Address, Duration


def _http_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError(f"{redacted(url)!r} is not an http:// or https:// URL")
    return url.strip()


def _trace_link(url: str) -> str:
    if "{trace_id}" not in url:
        raise ValueError("it needs {trace_id} where the trace's id goes")
    return url


def _service(name: str) -> str:
    if not re.fullmatch(r"[\w.@:%,+~\[\]-]{1,400}", name):
        raise ValueError(f"{name!r} is not a name of up to 400 letters, digits and _.@:%,+~[]-")
    return name


def _size(least: str) -> WrapValidator:
    def check(text: object, parse: ValidatorFunctionWrapHandler) -> object:
        with suppress(ValidationError):
            if (size := parse(text)) >= parse(least):
                return size
        raise ValueError(f"{text!r} is not a size of {least} or more, such as 500MB or 2GiB")

    return WrapValidator(check)


def revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


HttpUrl = Annotated[str, AfterValidator(_http_url)]


class LedgerOptions(Settings):
    ledger: str | None = Field(
        None,
        description="sqlite:///PATH, redis://..., rediss://... or redis+sentinel://... "
        "(default: a SQLite file in the user's state folder)",
    )
    service: Annotated[str, AfterValidator(_service)] | None = Field(
        None,
        description="the name that keeps this engine's runs apart from others in the ledger",
    )


class StoreOptions(Settings):
    store: str | None = Field(
        None, description="the engine's store: an HTTP, SQL or Redis URL, or a path"
    )
    store_headers: SecretStr | None = Field(
        None,
        description="the store's own credentials, as 'Name: value' lines; prefer the variable",
    )
    store_headers_file: Path | None = Field(
        None, description="a file of such lines, read again when it changes"
    )
    store_timeout: Duration = as_typed("5s", "how long one store read may take")
    ca_file: Path | None = Field(None, description="the CA bundle for an https upstream or store")


class KnownOptions(Settings):
    known_issues: Path | None = Field(
        None, description="a YAML file of rules that mark anomalies as known"
    )


class JudgeOptions(StoreOptions, KnownOptions):
    profile: str = Field(description="a built-in profile's name, or a YAML file")
    settle: Duration = as_typed("5s", "how long store and wire may honestly differ")
    command_deadline: Duration = as_typed(
        "60s", "how long a cancel, a trailing store or a slow poller may take"
    )
    horizon: Duration = as_typed("10m", "how long a check is pursued")
    sees: Sees = Field("auto", description="whether every client's calls reach this ledger")
    max_reads: float = Field(200, gt=0, allow_inf_nan=False, description="store reads a second")

    @model_validator(mode="after")
    def _horizon_follows_settle(self) -> Self:
        if self.horizon < self.settle:
            raise ValueError("--horizon must be at least --settle")
        return self

    @property
    def limits(self) -> Limits:
        return Limits(**self.model_dump(include={"settle", "command_deadline", "horizon", "sees"}))


class UpstreamOptions(Settings):
    upstream: HttpUrl = Field(description="the engine's URL, which is also the default store")
    rewrite_host: bool = Field(
        False, description="send the upstream's name as Host (always done for https)"
    )


class WorkerOptions(JudgeOptions, LedgerOptions):
    admin: Address = as_typed("127.0.0.1:9464", "where the API, metrics and page listen")
    read_token: SecretStr | None = Field(None, description="the token for the API and the page")
    write_token: SecretStr | None = Field(None, description="the token for posting claims")
    public_url: HttpUrl | None = Field(None, description="the admin port's address, for links")
    trace_url: Annotated[HttpUrl, AfterValidator(_trace_link)] | None = Field(
        None, description="a writer to a trace, with {trace_id} in it"
    )
    webhook: HttpUrl | None = Field(None, description="where to post each anomaly as a CloudEvent")
    webhook_secret: SecretStr | None = Field(None, description="its signing secret, whsec_...")
    retention: Duration = as_typed("24h", "how long runs without an anomaly are kept")
    anomaly_retention: Duration = as_typed("30d", "how long anomalies are kept")
    ledger_size: Annotated[ByteSize, _size("1MiB")] = as_typed(
        "1GiB", "the most the ledger may hold"
    )
    log_format: Literal["auto", "text", "json"] = Field(
        "auto", description="auto is text on a terminal and JSON elsewhere"
    )


class ProxyOptions(WorkerOptions, UpstreamOptions):
    listen: Address = as_typed("127.0.0.1:8080", "where clients connect")
    paused: bool = Field(False, description="start with auditing off, until SIGUSR2")
    drain: Duration = as_typed("20s", "how long open requests may finish after SIGTERM")
    audit_memory: Annotated[ByteSize, _size("96MiB")] | None = Field(
        None,
        description="`proxy` restarts its audit process above this "
        "(default: 320MiB, or half of the container's limit if that is less)",
    )
