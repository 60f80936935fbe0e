"""The entries of a HAR file, in one shape whichever tool wrote them."""

import base64
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct, field

from auditor.har.inputs import Input, open_input
from auditor.har.jsonstream import JsonStream
from auditor.model.traffic import MAX_BODY
from auditor.util.errors import UsageError

#: Later than any time in seconds, and earlier than any recent one in milliseconds.
END_OF_TIME = 1e11
_TEXT, _BINARY, _CLOSE = 1, 2, 8
#: The most bytes that compression is taken to add to a short body.
_CODING_OVERHEAD = 64


class Message(Struct, gc=False):
    """A WebSocket message or an SSE event that was recorded with its own time."""

    at: float
    data: bytes
    event: str = ""
    from_client: bool = False


class HarEntry(Struct, kw_only=True, gc=False):
    begin: float
    end: float
    method: str
    target: str
    request_headers: dict[str, str]
    #: None when there was one, but it was not recorded. The same goes for `body`.
    request_body: bytes | None
    #: 0 when no reply came.
    code: int
    headers: dict[str, str]
    body: bytes | None
    #: The recorder saw more than `body` holds.
    partial: bool
    messages: list[Message] | None
    #: How it ended, where the recorder says so: by an error or a WebSocket close frame.
    ending: Literal["server", "break", "client"] | None
    #: False when the recorder kept no duration, so that nobody knows when the reply came.
    timed: bool

    @property
    def own_read(self) -> bool:
        """One of the auditor's store reads, which is not client traffic."""
        return self.request_headers.get("x-auditor-read") == "1"


class _Header(Struct, gc=False):
    name: str
    value: str | int | None = ""


class _Content(Struct, rename="camel", gc=False):
    text: str | None = None
    encoding: str | None = None
    size: float | None = None
    compression: float | None = None
    mime_type: str | None = None
    file: str | None = field(default=None, name="_file")


class _Request(Struct, rename="camel", gc=False):
    method: str
    url: str
    headers: list[_Header] = []
    post_data: _Content | None = None


class _Response(Struct, rename="camel", gc=False):
    status: int | None = 0
    body_size: float | None = None
    headers: list[_Header] = []
    content: _Content = field(default_factory=_Content)
    error: Any = field(default=None, name="_error")
    failure: Any = field(default=None, name="_failureText")


class _Message(Struct, rename="camel", gc=False):
    time: float = -1
    data: str | None = None
    type: str = "receive"
    opcode: int = _TEXT
    event_name: str = ""


class _Entry(Struct, rename="camel", gc=False):
    started_date_time: str
    request: _Request
    response: _Response | None = None
    time: float | None = None
    socket: list[_Message] | None = field(default=None, name="_webSocketMessages")
    events: list[_Message] | None = field(default=None, name="_eventSourceMessages")
    cache: Any = None
    cached: Any = field(default=None, name="_fromCache")
    aborted: Any = field(default=None, name="_wasAborted")


def _headers(pairs: list[_Header], content: _Content | None) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for pair in pairs:
        values.setdefault(pair.name.lower(), []).append(
            "" if pair.value is None else str(pair.value)
        )
    headers = {name: ", ".join(repeats) for name, repeats in values.items()}
    if content and content.mime_type:
        headers.setdefault("content-type", content.mime_type)
    return headers


def _attachment(name: str, folder: Path | None) -> bytes | None:
    """A HAR may come from anyone, so it can name only files in or under its own folder."""
    if folder is None:
        return None
    try:
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()) or not path.is_file():
            return None
        with path.open("rb") as file:
            return file.read(MAX_BODY + 1)
    except (OSError, ValueError, RuntimeError):
        return None


def _body(content: _Content | None, headers: dict[str, str], folder: Path | None) -> bytes | None:
    """Recorders store bodies decompressed, whatever Content-Encoding says."""
    if content and content.text:
        if content.encoding == "base64":
            return base64.b64decode(content.text)
        return content.text.encode(errors="replace")
    if content and content.file:
        return _attachment(content.file, folder)
    length = headers.get("content-length")
    if length is not None:
        empty = length == "0"
    elif "transfer-encoding" in headers:
        empty = False
    elif content is None:
        empty = True
    else:
        empty = content.size == 0 or (content.text == "" and (content.size or 0) <= 0)
    return b"" if empty else None


def _is_partial(reply: _Response, headers: dict[str, str], body: bytes | None) -> bool:
    content = reply.content
    if not body:
        return False
    if content.file and len(body) > MAX_BODY:
        return True
    size = content.size or 0
    missing = size - len(body)
    if missing <= 0 or headers.get("content-encoding", "identity") == "identity":
        return missing > 0
    # mitmproxy gives the compressed size, which for a short body is the larger one.
    if 0 < (reply.body_size or 0) < size:
        return True
    if (content.compression or 0) < 0:
        return missing + (content.compression or 0) > 0
    return missing > _CODING_OVERHEAD or not body.endswith(b"\n")


def _is_cached(raw: _Entry, reply: _Response, headers: dict[str, str], body: bytes | None) -> bool:
    """Whether the body came from a cache. HAR 1.2 marks that with a `bodySize` of 0."""
    if raw.request.method.upper() != "GET" or reply.status == 101 or (reply.body_size or 0) > 0:
        return False
    if isinstance(raw.cache, dict) and raw.cache.get("beforeRequest"):
        return True
    # A recorder may not have counted the bytes of a stream that was still open.
    is_stream = "event-stream" in headers.get("content-type", "").lower()
    has_body = bool(body) or (reply.content.size or 0) > 0
    return reply.body_size == 0 and has_body and not is_stream


def _message(raw: _Message, begin: float) -> Message:
    # Playwright counts in milliseconds, the others in seconds.
    at = raw.time / 1000 if raw.time > END_OF_TIME else raw.time
    text = raw.data or ""
    data = base64.b64decode(text) if raw.opcode == _BINARY else text.encode(errors="replace")
    event = "" if raw.event_name == "message" else raw.event_name
    return Message(max(at, begin), data, event, raw.type == "send")


def _recorded_messages(raw: _Entry, code: int, body: bytes | None) -> list[_Message] | None:
    if code != 101:
        # Chrome's sanitised export keeps the events and drops their data.
        return raw.events if raw.events and all(e.data is not None for e in raw.events) else None
    if raw.socket is None and body and len(body) <= MAX_BODY:
        return msgspec.json.Decoder(_Message).decode_lines(body)  # Playwright's attachment
    return raw.socket


def _ending(raw: _Entry, reply: _Response) -> Literal["server", "break", "client"] | None:
    error = str(reply.error or reply.failure or "").lower()
    if raw.aborted or "err_aborted" in error or "binding_aborted" in error or "client" in error:
        return "client"
    if error:
        return "break"
    closer = next((m for m in raw.socket or () if m.opcode == _CLOSE), None)
    if closer is None:
        return None
    return "client" if closer.type == "send" else "server"


def _entry(raw: _Entry, folder: Path | None) -> HarEntry | None:
    url = urlsplit(raw.request.url)
    if raw.cached or url.scheme not in ("http", "https", "ws", "wss", ""):
        return None  # no server was asked
    started = datetime.fromisoformat(raw.started_date_time)
    begin = started.replace(tzinfo=started.tzinfo or UTC).timestamp()
    reply = raw.response or _Response()
    code = max(reply.status or 0, 0)
    request_headers = _headers(raw.request.headers, raw.request.post_data)
    headers = _headers(reply.headers, reply.content)
    method = raw.request.method.upper()
    bodiless = method == "HEAD" or code in (204, 304)
    body = b"" if bodiless else _body(reply.content, headers, folder)
    if code and _is_cached(raw, reply, headers, body):
        # The client did ask, perhaps the engine too, and heard nothing new.
        code, body = 304, b""
    recorded = _recorded_messages(raw, code, body)
    messages = [_message(m, begin) for m in recorded or () if m.opcode in (_TEXT, _BINARY)]
    times = [m.time for m in recorded] if recorded else [-1 if raw.time is None else raw.time]
    end = max([begin + max(raw.time or 0, 0) / 1000, *(m.at for m in messages)])
    if not 0 <= begin <= end < END_OF_TIME:
        raise ValueError("its times are out of range")
    return HarEntry(
        begin=begin,
        end=end,
        method=method,
        target=(url.path or "/") + (f"?{url.query}" if url.query else ""),
        request_headers=request_headers,
        request_body=_body(raw.request.post_data, request_headers, folder),
        code=code,
        headers=headers,
        body=body,
        partial=_is_partial(reply, headers, body),
        messages=messages if recorded is not None else None,
        ending=_ending(raw, reply),
        timed=min(times) >= 0,
    )


def is_har(source: Input) -> bool:
    return '"log"' in source.head


def _raw_entries(stream: JsonStream, source: Input) -> Iterator[Any]:
    found = False
    while stream.peek() == "{":  # several documents may follow each other, as from `cat`
        for key in stream.members():
            if key != "log":
                stream.value()
                continue
            for name in stream.members():
                if name == "entries":
                    found = True
                    yield from stream.items()
                else:
                    stream.value()
        if not found:
            break
    if not found:
        raise UsageError(f"{source.name} is not a HAR file in UTF-8: it has no log.entries")
    if stream.peek():
        raise stream.damaged("there is more after the end of the HAR")


def entries_of(source: Input) -> Iterator[HarEntry]:
    """In the file's order, which need not be that of time."""
    stream = JsonStream(source)

    def convert(raw: Any) -> HarEntry | None:
        try:
            return _entry(msgspec.convert(raw, _Entry, strict=False), source.folder)
        except (ValueError, OverflowError, msgspec.MsgspecError) as error:
            raise stream.damaged(f"not a valid HAR entry: {error}") from None

    # Unlike a loop, this does not hold a large entry while the next one is read.
    return filter(None, map(convert, _raw_entries(stream, source)))


def read_har(path: str | Path) -> Iterator[HarEntry]:
    """The entries of a file, or of standard input for `-`. Damage is a `UsageError`."""
    with open_input(path) as source:
        yield from entries_of(source)
