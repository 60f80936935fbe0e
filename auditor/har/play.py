"""Plays a recorded exchange into an observer, as a tap would have done."""

from auditor.har.entries import HarEntry, Message
from auditor.http.framing import split
from auditor.http.limits import Lost
from auditor.model.facts import Ending
from auditor.model.traffic import MAX_BODY, Exchange, Framing, Observer

#: The reason for a stream whose frames were not recorded. Nobody knows when it ended, either.
NO_STREAM = "stream_not_recorded"
NO_BODY = "body_not_recorded"
NO_TIMING = "time_not_recorded"


def play(entry: HarEntry, observer: Observer) -> bool:
    """Returns whether any route could match. Frames with no time of their own come at the end."""
    exchange = observer.begin(entry.method, entry.target, entry.begin)
    if exchange is None:
        return False
    if entry.request_body is None and exchange.wants_request_body:
        exchange.end("lost", entry.end, NO_BODY)
        observer.blind(NO_BODY, entry.end)
        return True
    exchange.request(entry.request_headers, entry.request_body or b"")
    how, reason = _reply(entry, exchange) if entry.code else (entry.ending or "client", "")
    exchange.end(how, entry.end, reason)
    return True


def _reply(entry: HarEntry, exchange: Exchange) -> tuple[Ending, str]:
    if not entry.timed:
        return "lost", NO_TIMING
    head_at = min(m.at for m in entry.messages) if entry.messages else entry.end
    framing = exchange.response(entry.code, entry.headers, head_at)
    if framing == "skip":
        return entry.ending or "server", ""
    if framing != "whole":
        try:
            return _stream(entry, exchange, framing)
        except Lost as lost:
            return "lost", lost.reason
    # After an error, nobody knows how much of the body reached the client.
    if entry.body is None or entry.ending:
        return "lost", NO_BODY
    if len(entry.body) > MAX_BODY:
        return "lost", "too_large"
    exchange.body(entry.body, entry.end)
    return "server", ""


def _stream(entry: HarEntry, exchange: Exchange, framing: Framing) -> tuple[Ending, str]:
    if entry.messages is not None:
        messages = iter(entry.messages)
    elif entry.body and (framing == "sse" or framing == "records"):
        messages = (Message(entry.end, data, event) for data, event in split(framing, entry.body))
    else:
        return "lost", NO_STREAM
    for message in messages:
        if len(message.data) > MAX_BODY:
            return "lost", "too_large"
        if message.from_client:
            exchange.sent(message.data, message.at)
        elif message.event or exchange.may_matter(message.data):
            exchange.frame(message.data, message.event, message.at)
    if entry.partial and entry.messages is None:
        return "lost", NO_STREAM
    # Messages alone do not say who ended the stream, or that it had ended when it was saved.
    # Taking it that the client left accuses no one.
    ended = bool(entry.body) and framing != "websocket"
    return entry.ending or ("server" if ended else "client"), ""
