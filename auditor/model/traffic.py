"""How traffic reaches a profile: a tap or a HAR reader calls an `Observer`, which feeds a `Sink`.

Nothing here does I/O or reads a clock. For one exchange the calls come in this order:

    begin, request, response, then body or any number of frame and sent, then exactly one end

`request` and `response` are left out when the connection ends first. When a server answers
before the request is complete, `request` comes just before `response`, with no body. `held` may
come at any time before `end`.
"""

from typing import Literal, Protocol

from auditor.model.facts import Ending, Fact, RunKey

#: The most that is kept of one body or frame, in bytes after decompression.
MAX_BODY = 8 * 1024 * 1024

#: How to deliver a reply: not at all, whole, or as SSE events, JSON records or WebSocket messages.
Framing = Literal["skip", "whole", "sse", "records", "websocket"]


class Headers(Protocol):
    """Headers by lower-case name, repeated ones joined by ", ". A plain dict will do."""

    def get(self, name: str, /) -> str | None: ...


class Exchange(Protocol):
    """One request that a route may match, and its reply."""

    #: Whether `request` needs the body. If not, the tap does not keep it.
    wants_request_body: bool

    def request(self, headers: Headers, body: bytes) -> None:
        """The request is complete."""

    def response(self, code: int, headers: Headers, at: float) -> Framing:
        """The head of the final reply (or of a 101) has arrived."""

    def body(self, data: bytes, at: float) -> None:
        """The whole reply, decompressed. It is empty for a reply with no body."""

    def may_matter(self, data: bytes) -> bool:
        """False only if no frame wholly inside these decompressed bytes can give a fact.

        The bytes may hold many frames with their framing, so that a tap can drop a burst of
        them without splitting it. The answer may change after each call to `frame` or `sent`.
        """

    def frame(self, data: bytes, event: str, at: float) -> None:
        """One frame from the server. `event` is an SSE event's name, else empty."""

    def sent(self, data: bytes, at: float) -> None:
        """One WebSocket message from the client."""

    def held(self, until: float) -> None:
        """The client reads slowly, so until this time the engine's bytes may be seen late."""

    def end(self, how: Ending, at: float, reason: str = "") -> None:
        """The exchange is over.

        `server`: the reply was complete, or the server closed a WebSocket with a close frame.
        `break`: the server's side broke off. `client`: the client left first. `lost`: it can
        no longer be observed, and `reason` says why (`too_large`, `malformed`, `shed`).
        """


class Observer(Protocol):
    def begin(self, method: str, target: str, at: float) -> Exchange | None:
        """A request began. `target` is as sent, with its query. None: no route can match."""

    def throttled(self, request: Headers, reply: Headers) -> None:
        """The engine answered 429, to a request on any route or on none."""

    def unobserved(self, reason: str) -> None:
        """A connection cannot be followed, or no longer. Called once for each."""

    def blind(self, reason: str, at: float) -> None:
        """Bytes that the engine may understand passed unobserved, so any run may be affected."""

    def missed(self, method: str, target: str, reason: str, begin: float, end: float) -> None:
        """Bytes of an exchange with this request line passed unobserved in this interval."""


class ClientQuotas(Protocol):
    """Follows the clients whose credentials the store is read with, since reads spend a quota."""

    def called(self, credentials: dict[str, str]) -> None:
        """A client made a call on one of the profile's routes."""

    def throttled(self, credentials: dict[str, str], retry_after: str | None) -> None:
        """A client was answered 429, perhaps with this `Retry-After`."""


class Sink(Protocol):
    def add(self, fact: Fact) -> None:
        """Take a fact, which the sink then owns and may change."""

    def client_credentials(self, key: RunKey, headers: dict[str, str]) -> None:
        """A client that was told of this run sent these headers, which its store read needs."""

    def dropped(self, reason: str) -> None:
        """Something went unaudited. `reason` is from a small fixed set."""

    def listener_ended(self, route: str, how: Ending, seconds: float) -> None:
        """A stream or blocking call ended, whether or not it ever named a run."""
