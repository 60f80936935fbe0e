"""Control reads: a "not found" counts only while the store gives a record that is known to exist.

A router answers 404 for everything during a redeploy, and a store answers it for all the runs of
another tenant. So the control is a record of the same caller, read with the same credential.
"""

from collections.abc import Awaitable, Callable

from auditor.model.facts import RunKey
from auditor.util.bounded_cache import BoundedCache

#: How many records are kept for each caller, since any of them may have been deleted.
_KEPT = 3

#: The credential that reads the store, and the caller whose runs it reads.
Tenant = tuple[str, str]


class Controls:
    def __init__(self) -> None:
        #: When a read that found a record last began, and the latest such records.
        self._known: BoundedCache[Tenant, tuple[float, tuple[RunKey, ...]]] = BoundedCache(20_000)

    def found(self, tenant: Tenant, key: RunKey, begin: float) -> None:
        _, keys = self._known.get(tenant) or (0.0, ())
        if key not in keys:
            keys = (key, *keys[: _KEPT - 1])
        self._known.put(tenant, (begin, keys))

    async def doubt(
        self, tenant: Tenant, begin: float, exists: Callable[[RunKey], Awaitable[bool]]
    ) -> str:
        """Why a "not found" from a read that began then proves nothing; empty if it does."""
        known = self._known.get(tenant)
        if known is None:
            return "other_caller"
        if known[0] > begin:
            return ""
        for key in known[1]:
            if await exists(key):
                return ""
        return "no_control"
