"""The observer that turns a tap's messages into facts."""

import re

from auditor.model.facts import Gap
from auditor.model.traffic import ClientQuotas, Exchange, Headers, Sink
from auditor.profile.compiled import Profile
from auditor.profile.exchange import RouteExchange
from auditor.profile.extractor_state import ExtractorState

#: A tap reports blindness at most once in this many seconds.
_BLIND_FOR = 0.1
_RAW = re.compile(r"[^\x00-\x7f]")
_ORIGIN = re.compile(r"[A-Za-z]+://[^/?]*/?")


class Extractor:
    def __init__(
        self, profile: Profile, sink: Sink, caller_key: bytes, quotas: ClientQuotas | None = None
    ) -> None:
        self._tables = profile.tables
        self._shared = ExtractorState(profile, sink, caller_key, quotas)

    @property
    def matched(self) -> int:
        """How many requests matched a route."""
        return self._shared.matched

    @property
    def last_route(self) -> str:
        """The name of the route that matched last."""
        return self._shared.last_route

    def rekey(self, caller_key: bytes) -> None:
        """Hash callers with another key from now on, as when the ledger's own arrives late."""
        self._shared.rekey(caller_key)

    def begin(self, method: str, target: str, at: float) -> Exchange | None:
        table = self._tables.get(method)
        if table is None:
            return None
        if not target.isascii():
            # Servers decode raw bytes in different ways. Let them spoil the id that they are in.
            target = _RAW.sub("%ff", target)
        match = table.match(target)
        if match is None:
            # A client that takes the relay for a forward proxy sends the whole URL.
            origin = target[:1] != "/" and _ORIGIN.match(target)
            match = table.match("/" + target[origin.end() :]) if origin else None
            if match is None:
                return None
        candidates = table.candidates[match.lastindex]
        return RouteExchange(self._shared, method, candidates, match, at) if candidates else None

    def throttled(self, request: Headers, reply: Headers) -> None:
        shared = self._shared
        if shared.quotas and (credentials := shared.reused(request)):
            shared.quotas.throttled(credentials, reply.get("retry-after"))

    def unobserved(self, reason: str) -> None:
        self._shared.sink.dropped(reason)

    def blind(self, reason: str, at: float) -> None:
        self._shared.sink.add(Gap(run_id="", begin=at, end=at + _BLIND_FOR, reason=reason))
