"""What all the exchanges of one extractor share."""

import hashlib
from itertools import count

from auditor.http.limits import Budget
from auditor.model.traffic import ClientQuotas, Headers, Sink
from auditor.profile.compiled import Profile
from auditor.util.bounded_cache import BoundedCache

#: The bytes that all open exchanges and streams may keep. It fits 10,000 streams with 1 KiB tokens.
MAX_KEPT = 48 * 1024 * 1024


class ExtractorState:
    def __init__(
        self, profile: Profile, sink: Sink, caller_key: bytes, quotas: ClientQuotas | None
    ) -> None:
        self.sink, self.quotas = sink, quotas
        self.credentials = profile.credentials
        self.reused_headers = profile.store.reused_headers
        self.budget = Budget(MAX_KEPT)
        self.matched = 0
        self.last_route = ""
        self._serial = count()
        self.rekey(caller_key)

    def rekey(self, caller_key: bytes) -> None:
        self._key = hashlib.blake2b(caller_key).digest()
        #: By Python's own hash of the credentials, so that they are not kept.
        self._callers: BoundedCache[int, str] = BoundedCache(512)

    def caller(self, *credentials: str | None) -> str:
        if not any(credentials):
            return ""
        caller = self._callers.get(hash(credentials))
        if caller is None:
            text = ascii(credentials).encode()
            caller = hashlib.blake2b(text, key=self._key, digest_size=8).hexdigest()
            self._callers.put(hash(credentials), caller)
        return caller

    def reused(self, request: Headers) -> dict[str, str]:
        """The headers of a request that a store read would send too."""
        return {name: value for name in self.reused_headers if (value := request.get(name))}

    def new_id(self, at: float) -> str:
        """An id that the same traffic gives again in a replay.

        It need only be unique within a run. To share one, two replicas would have to see that
        run in the same quarter microsecond, and with the same serial number.
        """
        return f"{(int(at * 2**22) & 0xFF_FFFF_FFFF) << 16 | next(self._serial) & 0xFFFF:x}"
