"""The last answer to a request that is sent again and again."""

from msgspec.structs import replace

from auditor.model.facts import Claim

#: The longest reply that is kept, in bytes.
MAX_ECHO = 4096


class Echo:
    """A run that has not moved is mostly described in the same bytes, which say the same."""

    __slots__ = ("_body", "_claim", "_code")

    def __init__(self) -> None:
        self._code, self._body = 0, b""
        self._claim: Claim | None = None

    def keep(self, code: int, body: bytes, claim: Claim) -> None:
        if len(body) <= MAX_ECHO:
            self._code, self._body, self._claim = code, body, claim

    def again(self, code: int, body: bytes, begin: float, end: float) -> Claim | None:
        """The claim of a reply that is just like the last."""
        if self._claim is None or body != self._body or code != self._code:
            return None
        # The sink may have counted repeats in the claim that it was given.
        return replace(self._claim, begin=begin, end=end, count=1, last=None)
