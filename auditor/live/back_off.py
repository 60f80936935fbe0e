"""The pause in reads after a 429 or a 503."""

from datetime import UTC
from email.utils import parsedate_to_datetime
from math import inf

#: In seconds: the longest pause, whatever a server asks for, and the longest of our own choosing.
LONGEST_ASKED, _LONGEST_OWN = 300.0, 60.0


def seconds_asked(retry_after: str | None, wall_time: float) -> float:
    """What a `Retry-After` asks for, as seconds or as a date. 0 if it is missing or malformed."""
    text = (retry_after or "").strip()
    try:
        if text.replace(".", "", 1).isdecimal():
            seconds = float(text)
        else:
            date = parsedate_to_datetime(text)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - wall_time
    except (ValueError, OverflowError):
        return 0.0
    return min(max(seconds, 0.0), LONGEST_ASKED)


class BackOff:
    """Each pause that soon follows another is twice as long."""

    __slots__ = ("_first", "_length", "until")

    def __init__(self, first: float) -> None:
        self._first = self._length = first
        self.until = -inf

    def refused(self, now: float, asked: float) -> None:
        if now >= self.until:
            again = now - self.until < max(4 * self._length, 10.0)
            self._length = min(2 * self._length, _LONGEST_OWN) if again else self._first
            self.until = now + self._length
        self.until = max(self.until, now + asked)
