"""What every store source offers."""

from collections.abc import Mapping
from typing import Any, Protocol

import msgspec

from auditor.model.facts import Outcome, RunKey


class Fetched(msgspec.Struct, gc=False):
    """One answer from the store, before the profile has interpreted it."""

    outcome: Outcome
    #: The record as JSON-like data, when `found`.
    record: Any = None
    #: Why it was unreadable: a word from a small fixed set, fit for a metric label.
    reason: str = ""
    #: The same for a person. It holds no credential and nothing from a body.
    detail: str = ""
    #: The `Retry-After` of a store that is `throttled` (429) or `unavailable` (503), if any.
    retry_after: str | None = None
    #: What it cost: the bytes that were read, and the requests that were sent.
    size: int = 0
    requests: int = 1


class Source(Protocol):
    #: Whether only this process can read it, as with a file in the pod.
    local: bool
    #: More reads than this would only queue inside the source.
    most_at_once: int

    async def fetch(self, key: RunKey, borrowed: Mapping[str, str]) -> Fetched:
        """Read one run, with the client's headers if the profile reuses any. Never raises."""

    async def close(self) -> None: ...
