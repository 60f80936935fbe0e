"""The observer that turns a tap's messages into facts."""

import re

from auditor.model.facts import Gap, RunKey
from auditor.model.traffic import ClientQuotas, Exchange, Headers, Sink
from auditor.profile.compiled import Profile
from auditor.profile.exchange import RouteExchange
from auditor.profile.extractor_state import ExtractorState
from auditor.profile.fact_writer import ALL_RUNS
from auditor.profile.paths import Candidate, path_of, query_of
from auditor.profile.routes import Route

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
        found = self._find(method, target)
        return RouteExchange(self._shared, method, *found, at) if found else None

    def _find(
        self, method: str, target: str
    ) -> tuple[list[Candidate[Route]], re.Match[str]] | None:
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
        return (candidates, match) if candidates else None

    def throttled(self, request: Headers, reply: Headers) -> None:
        shared = self._shared
        if shared.quotas and (credentials := shared.reused(request)):
            shared.quotas.throttled(credentials, reply.get("retry-after"))

    def unobserved(self, reason: str) -> None:
        self._shared.sink.dropped(reason)

    def blind(self, reason: str, at: float) -> None:
        self._shared.sink.add(Gap(run_id="", begin=at, end=at + _BLIND_FOR, reason=reason))

    def missed(self, method: str, target: str, reason: str, begin: float, end: float) -> None:
        found = self._find(method, target)
        if found is None:
            return
        candidates, match = found
        keys: dict[RunKey, None] = {}
        for route, groups in candidates:
            context = {"path": path_of(match, groups), "query": query_of(match)}
            key = route.key_rule.key_if_cheap(context) if route.confined_to_target else None
            keys[key or ALL_RUNS] = None
        for run_id, scope in [ALL_RUNS] if ALL_RUNS in keys else keys:
            gap = Gap(run_id=run_id, scope=scope, begin=begin, end=end, reason=reason)
            self._shared.sink.add(gap)
