"""The error that a caller of the admin port is told of."""

from collections.abc import Mapping


class Problem(Exception):
    """A refused request. `details` go into the JSON reply beside the message."""

    def __init__(
        self,
        status: int,
        message: str,
        headers: Mapping[str, str] | None = None,
        **details: str | int,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}
        self.details = details
