"""Copies one connection to the feed.

When the feed is full or the audit restarts, the copy ends. It starts again with the next exchange,
under a new number, so a tap always begins at the start of a request.
"""

from math import inf

from auditor.model.byte_records import (
    CLIENT_DATA,
    CLIENT_SKIPPED,
    CLOSED,
    HELD,
    SERVER_DATA,
    SERVER_EOF,
    SERVER_SKIPPED,
)
from auditor.model.traffic import MAX_BODY
from auditor.relay.feed import LARGE, Feed
from auditor.relay.turns import Turns

#: One report of missed bytes stands for this many seconds.
_MISSED_FOR = 1.0
_NOT_COPIED = -1


class Mirror:
    __slots__ = ("_epoch", "_feed", "_held_until", "_missed_until", "_number", "_reason", "turns")

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self.turns = Turns()
        #: The feed's epoch in which the copy began.
        self._epoch = _NOT_COPIED
        self._number = 0
        self._reason = "restart"
        self._held_until = self._missed_until = 0.0

    def client_data(self, data: bytes, at: float) -> None:
        turns, size = self.turns, len(data)
        if self._epoch != self._feed.epoch and turns.idle:
            self._begin(at)
        turns.client_data(data)
        if size > LARGE and turns.request_body(size) > MAX_BODY:
            self._copy(CLIENT_SKIPPED, at, size)
        else:
            self._copy(CLIENT_DATA, at, data, size)

    def server_data(self, data: bytes, at: float) -> None:
        turns, size = self.turns, len(data)
        if self._epoch != self._feed.epoch and turns.idle:
            self._begin(at)
        turns.server_data(data)
        if size > LARGE and turns.reply_body(size) > MAX_BODY:
            self._copy(SERVER_SKIPPED, at, size)
        else:
            self._copy(SERVER_DATA, at, data, size)

    def held(self, seconds: float, at: float) -> None:
        self._held_until = at + seconds
        if self._epoch == self._feed.epoch:
            self._copy(HELD, at, seconds)

    def ended(self, kind: int, at: float) -> None:
        if self._epoch != self._feed.epoch and self.turns.idle:
            if kind != SERVER_EOF or not self._feed.has_room:
                return
            self._begin(at)  # The client may still send a request, which will go unanswered.
        self._copy(kind, at, None)

    def closed(self, at: float) -> None:
        """Both sides are gone."""
        if self._epoch == self._feed.epoch:
            self._copy(CLOSED, at, None)
        self._epoch, self._missed_until = _NOT_COPIED, inf

    def lose(self, reason: str, at: float) -> None:
        if self._epoch == self._feed.epoch:
            self._feed.lost(self._number, at, reason)
            self._epoch, self._reason = _NOT_COPIED, reason

    def _begin(self, at: float) -> None:
        feed = self._feed
        self._missed_until, self._reason = 0.0, "restart"
        if feed.has_room:
            self._epoch, self._number = feed.epoch, next(feed.numbers)
            if at < self._held_until:
                self._copy(HELD, at, self._held_until - at)
        else:
            self._reason = "shed" if feed.attached else "restart"
            feed.dropped[self._reason] += 1

    def _copy(self, kind: int, at: float, value: object, size: int = 0) -> None:
        feed = self._feed
        if self._epoch == feed.epoch:
            if feed.add((kind, self._number, at, value), size):
                return
            self.lose("shed", at)
            # The tap counts an exchange that it has begun, and cannot know of a later one.
            feed.dropped["shed"] += kind == CLIENT_DATA and self.turns.sent == size
        if at >= self._missed_until:
            self._missed_until = at + _MISSED_FOR
            feed.missed(self.turns.request_line, at, self._missed_until, self._reason)
