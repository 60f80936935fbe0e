"""What the admin port needs from the process that it serves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from prometheus_client import CollectorRegistry

from auditor.ledger.base import Ledger
from auditor.model.rules import Limits
from auditor.model.traffic import Sink
from auditor.profile import Profile


@dataclass(frozen=True, kw_only=True)
class Activity:
    """This process's counts since it started."""

    requests: int = 0
    #: The requests that matched a route of the profile.
    matched: int = 0
    claims: int = 0
    #: By verdict.
    checks: Mapping[str, int] = field(default_factory=dict)
    #: By reason.
    drops: Mapping[str, int] = field(default_factory=dict)
    #: By outcome.
    store_reads: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Backend:
    ledger: Ledger
    profile: Profile
    #: Takes posted claims.
    sink: Sink
    clock: Callable[[], float]
    limits: Limits
    registry: CollectorRegistry
    ready: Callable[[], bool]
    activity: Callable[[], Activity]
    #: What the page says is being watched, such as {"upstream": ...}. It holds no credential.
    watching: Mapping[str, str]
    read_token: str | None = field(default=None, repr=False)
    write_token: str | None = field(default=None, repr=False)
    #: A link to a trace, with `{trace_id}` in it.
    trace_url: str | None = None
    #: The address by which people reach this port. Its host name is served on loopback too.
    public_url: str | None = None
