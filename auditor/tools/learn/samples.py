"""Recorded exchanges, reduced to the short fields in which an id or a status could be."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote

from auditor.har.entries import HarEntry
from auditor.http.framing import split
from auditor.http.limits import Lost
from auditor.model.traffic import MAX_BODY
from auditor.profile.exchange import framing_of
from auditor.profile.vocabulary import as_id, as_name
from auditor.tools.learn import lexicon
from auditor.util import jsontext

#: How much is kept: of all exchanges, of those with one kind of path, and of each.
MAX_SAMPLES = 5_000
MAX_OF_A_KIND = 300
MAX_FRAMES = 200
MAX_FIELDS = 300
MAX_ROWS = 20
MAX_DEPTH = 6

_LAST_SEGMENT = r"/([^/?]+)$"
_GRAPHQL_FIELD = r"\{\s*(\w+)"
#: Fields whose value tells one sort of frame from another.
_TELLING = lexicon.STATUS_KEYS | lexicon.KIND_KEYS
#: Request headers that a store read may need, and that hold no secret.
_NEEDED = re.compile(r"^(?!sec-).*-version$|^x-amz-target$|^content-type$")

Path = tuple[str, ...]


def expression(root: str, path: Path) -> str:
    names = (
        name if re.fullmatch(r"[A-Za-z_]\w*", name, re.A) else json.dumps(name) for name in path
    )
    return ".".join((root, *names))


@dataclass
class Document:
    """A JSON value's scalars by path, shallowest first, and its lists of objects."""

    fields: dict[Path, str] = field(default_factory=dict)
    lists: dict[Path, list["Document"]] = field(default_factory=dict)

    @classmethod
    def of(cls, value: Any, *, with_lists: bool = True) -> "Document":
        document = cls()
        waiting: list[tuple[Path, Any]] = [((), value)]
        for path, item in islice(waiting, MAX_FIELDS):
            if isinstance(item, dict) and len(path) < MAX_DEPTH:
                named = islice(item.items(), MAX_FIELDS)
                waiting += (((*path, name), inner) for name, inner in named if as_id(name))
            elif isinstance(item, list) and with_lists:
                rows = (row for row in item[:MAX_ROWS] if isinstance(row, dict))
                document.lists[path] = [cls.of(row, with_lists=False) for row in rows]
            elif path and (text := as_id(item)):
                document.fields[path] = text
        return document


@dataclass
class SampleFrame:
    event: str
    body: Document


@dataclass
class Sample:
    began: float
    method: str
    #: As sent, and decoded.
    raw_segments: list[str]
    segments: list[str]
    ends_in_slash: bool
    query: dict[str, str]
    headers: dict[str, str]
    request: Document
    #: For calls that share one path: the expression that tells them apart, and its value.
    operation: tuple[str, str] | None
    own_read: bool
    code: int
    reply: Document
    #: Ids outside any JSON, by the expression that finds them.
    loose_ids: dict[str, str]
    framing: Literal["sse", "records", "websocket"] | None
    #: Whether the reply does not announce that framing.
    mislabelled: bool
    frames: list[SampleFrame]

    @property
    def action(self) -> str:
        """The name of what is asked for: the operation, or else the path's last word."""
        if self.operation:
            return self.operation[1]
        last = self.segments[-1].rpartition(":")[2] if self.segments else ""
        return "" if lexicon.looks_generated(last) else last

    @property
    def reads(self) -> bool:
        if self.method != "POST":
            return self.method == "GET"
        if re.search(_GRAPHQL_FIELD, graphql := self.request.fields.get(("query",), "")):
            return not graphql.lstrip().startswith("mutation")
        changes = lexicon.verb_in(self.action) or lexicon.has_word(self.action, ("set", "update"))
        # A POST to /runs/7/status with a status in it is a write.
        writes = any(lexicon.meaning(value) for value in self.request.fields.values())
        return self.own_read or (
            lexicon.has_word(self.action, lexicon.READS) and not (changes or writes)
        )

    def asked(self) -> dict[str, str]:
        """The values in the query and the request's body, by the expression that finds each."""
        values = {expression("query", (name,)): value for name, value in self.query.items()}
        is_rpc = ("jsonrpc",) in self.request.fields
        for path, value in self.request.fields.items():
            if not (is_rpc and path == ("id",)):
                values[expression("request", path)] = value
        return values

    def told(self) -> Iterator[Document]:
        yield self.reply
        for rows in self.reply.lists.values():
            yield from rows
        yield from (frame.body for frame in self.frames)


def _decoded(data: bytes | None) -> Any:
    try:
        return jsontext.loads(data) if data and len(data) <= MAX_BODY else None
    except ValueError:
        return None


def _operation(request: Document, headers: dict[str, str]) -> tuple[str, str] | None:
    fields = request.fields
    graphql = re.search(_GRAPHQL_FIELD, fields.get(("query",), ""))
    candidates = {
        'request_headers."x-amz-target"': headers.get("x-amz-target"),
        "request.method": ("jsonrpc",) in fields and fields.get(("method",)),
        f"capture(request.query, '{_GRAPHQL_FIELD}')": graphql and graphql[1],
        "request.action": lexicon.verb_in(action := fields.get(("action",), "")) and action,
    }
    named = ((where, name) for where, name in candidates.items() if isinstance(name, str))
    return next((pair for pair in named if re.fullmatch(r"[\w./-]{1,100}", pair[1], re.A)), None)


def _loose_ids(entry: HarEntry, reply: Any) -> dict[str, str]:
    found = {}
    if isinstance(reply, str | int):
        found["body"] = as_id(reply)
    elif reply is None and entry.body and len(entry.body) < 200:
        found["text"] = as_name(entry.body.decode(errors="replace").strip())
    for name in ("location", "content-location"):
        if match := re.search(_LAST_SEGMENT, entry.headers.get(name, "")):
            found[f"capture({expression('headers', (name,))}, '{_LAST_SEGMENT}')"] = match[1]
    return found


def _frames(entry: HarEntry, framing: Literal["sse", "records", "websocket"]) -> list[SampleFrame]:
    """One frame for each set of short words, since most of a long stream is alike."""
    if entry.messages is not None or framing == "websocket":
        pairs: Iterable[tuple[bytes, str]] = (
            (message.data, message.event)
            for message in entry.messages or ()
            if not message.from_client
        )
    else:
        pairs = split(framing, entry.body or b"")
    frames: dict[object, SampleFrame] = {}
    try:
        for data, event in pairs:
            body = Document.of(_decoded(data), with_lists=False)
            telling = (
                item
                for item in body.fields.items()
                if lexicon.meaning(item[1]) or lexicon.ends_with(item[0][-1], _TELLING)
            )
            frames.setdefault((event, tuple(body.fields), *telling), SampleFrame(event, body))
            if len(frames) >= MAX_FRAMES:
                break
    except Lost:
        pass
    return list(frames.values())


def sample_of(entry: HarEntry) -> Sample:
    path, _, query = entry.target.partition("?")
    raw_segments = path.removesuffix("/").split("/")[1:]
    request = Document.of(_decoded(entry.request_body), with_lists=False)
    framing = "websocket" if entry.code == 101 else framing_of(entry.headers)
    reply = None if framing else _decoded(entry.body)
    announced = framing
    if reply is None and entry.code != 101 and (entry.body or b"").lstrip(b"\x1e").startswith(b"{"):
        framing = "records"  # several JSON values, whatever the content type says
    return Sample(
        began=entry.begin,
        method=entry.method,
        raw_segments=raw_segments,
        segments=[unquote(segment) for segment in raw_segments],
        ends_in_slash=path.endswith("/"),
        query=dict(parse_qsl(query)),
        headers={k: v for k, v in entry.request_headers.items() if _NEEDED.search(k)},
        request=request,
        operation=_operation(request, entry.request_headers),
        own_read=entry.own_read,
        code=entry.code,
        reply=Document.of(reply),
        loose_ids=_loose_ids(entry, reply),
        framing=framing,
        mislabelled=framing != announced,
        frames=_frames(entry, framing) if framing else [],
    )


def kind_of(entry: HarEntry) -> str:
    """The request with its ids masked, such as `GET /runs/{id}`."""
    segments = entry.target.partition("?")[0].split("/")
    masked = ("{id}" if lexicon.looks_generated(segment) else segment for segment in segments)
    return f"{entry.method} {'/'.join(masked)}"


def is_answered(entry: HarEntry) -> bool:
    methods = ("GET", "POST", "PUT", "PATCH", "DELETE")
    return entry.method in methods and (entry.code == 101 or 200 <= entry.code < 300)


def samples_of(entries: Iterable[HarEntry]) -> list[Sample]:
    """The exchanges that were answered well, in order of time."""
    samples: list[Sample] = []
    kept: Counter[str] = Counter()
    for entry in filter(is_answered, entries):
        if len(samples) < MAX_SAMPLES and kept[kind := kind_of(entry)] < MAX_OF_A_KIND:
            kept[kind] += 1
            samples.append(sample_of(entry))
    return sorted(samples, key=lambda sample: sample.began)
