"""Conversations, and what an observer must be told of each."""

import gzip
import zlib
from dataclasses import dataclass

from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Opcode

from tests.tap.messages import (
    COMPRESSORS,
    chunked,
    chunks,
    close_frame,
    frame,
    head,
    reply,
    request,
    switching,
    upgrade,
)


@dataclass
class Case:
    steps: list
    calls: list
    unobserved: str | None = None
    blind: bool = False
    #: Whether the connection can carry another observed exchange.
    reusable: bool = False


def client(*data):
    return "client", b"".join(data)


def server(*data):
    return "server", b"".join(data)


def told(*calls, asked=b"", code=200, end=("server",)):
    return [("request", asked), ("response", code), *calls, ("end", *end)]


def whole(body, **details):
    return told(("body", body), **details)


def frames(*data):
    return [("frame", *item) if isinstance(item, tuple) else ("frame", item) for item in data]


def then_another(asked, answered, *calls):
    """An odd exchange must not hide the plain one that follows it."""
    steps = [client(asked), server(answered), client(GET), server(OK)]
    return Case(steps, [*calls, whole(b"{}")], reusable=True)


def stream(target, body, *expected, headers=()):
    answer = chunked(*headers) + chunks(body[:7], body[7:], b"")
    return then_another(request(target), answer, told(*frames(*expected)))


def websocket(steps, *calls, end, extensions=None, **more):
    accepted = switching(*([f"Sec-WebSocket-Extensions: {extensions}"] if extensions else []))
    opening = [client(upgrade("/websocket")), server(accepted)]
    return Case(opening + steps, [told(*calls, code=101, end=end)], **more)


def deflating(forgets=False):
    return [PerMessageDeflate(forgets, forgets, 15, 15)]


def compressed_socket(forgets):
    ours, theirs = deflating(forgets), deflating(forgets)
    steps = [
        client(frame(b"subscribe", mask=True, extensions=ours)),
        server(frame(TEXT, extensions=theirs), frame(b"plain"), frame(TEXT, extensions=theirs)),
        server(frame(b"ab", fin=False, extensions=theirs)),
        server(frame(b"cd", Opcode.CONT, extensions=theirs), close_frame()),
    ]
    extensions = "permessage-deflate" + "; server_no_context_takeover" * forgets
    calls = [("sent", b"subscribe"), *frames(TEXT, b"plain", TEXT, b"abcd")]
    return websocket(steps, *calls, end=("server",), extensions=extensions)


GET, OK = request("/whole"), reply(b"{}")
TEXT = b'{"status": "completed", "padding": "%b"}' % (b"ab" * 80)
EVENTS = b"data: one\n\ndata: two\n\n"
H2C = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk")
POST_IN_CHUNKS = request("/whole", "Transfer-Encoding: chunked", method="POST")
UNTIL_CLOSE = head("HTTP/1.1 200 OK")
MALFORMED = ("lost", "malformed")

CASES = {
    "keep-alive": then_another(GET, reply(TEXT), whole(TEXT)),
    "unmatched": then_another(request("/other", method="POST", body=GET), reply(OK)),
    "unmatched chunks": then_another(request("/other"), chunked() + chunks(OK, b"0\r\n\r\n", b"")),
    "skipped": then_another(request("/skip"), reply(OK), told()),
    "pipelined": Case(
        [client(GET, request("/other"), GET), server(reply(b"1"), reply(b"2"), reply(b"3"))],
        [whole(b"1"), whole(b"3")],
        reusable=True,
    ),
    "request body": then_another(
        request("/whole", method="POST", body=TEXT), OK, whole(b"{}", asked=TEXT)
    ),
    "chunked request": then_another(
        POST_IN_CHUNKS + chunks(b"ab", b"c", b""), OK, whole(b"{}", asked=b"abc")
    ),
    "compressed request": then_another(
        request("/whole", "Content-Encoding: gzip", method="POST", body=gzip.compress(TEXT)),
        OK,
        whole(b"{}", asked=TEXT),
    ),
    "chunk extensions and trailers": then_another(
        GET, chunked() + b"00A;x=y\r\n0123456789\r\n0;z\r\nSum: 1\r\n\r\n", whole(b"0123456789")
    ),
    "chunked overrides a length": then_another(
        GET, chunked("Content-Length: 1") + chunks(b"abc", b""), whole(b"abc")
    ),
    "a length said twice": then_another(GET, reply(b"abc", "content-length:3"), whole(b"abc")),
    "bare line feeds": then_another(
        b"\r\nGET /whole HTTP/1.1\nHost: a\n\n",
        b"HTTP/1.1 200\nContent-Length: 1\n\nx",
        whole(b"x"),
    ),
    "unusual method": then_another(request("/whole", method="FROB"), OK, whole(b"{}")),
    "HEAD": then_another(request("/whole", method="HEAD"), reply(TEXT)[: -len(TEXT)], whole(b"")),
    "unmatched HEAD": then_another(request("/other", method="HEAD"), chunked()),
    "HEAD whose length fits the next reply": Case(
        [client(request("/other", method="HEAD"), GET), server(reply(OK))], [whole(b"{}")]
    ),
    "304 whose length fits the next reply": Case(
        [client(request("/other"), GET), server(reply(OK, code=304))], [whole(b"{}")]
    ),
    "204": then_another(GET, head("HTTP/1.1 204 No Content"), whole(b"", code=204)),
    "304 with a length": then_another(GET, reply(b"x", code=304)[:-1], whole(b"", code=304)),
    "103": then_another(GET, head("HTTP/1.1 103 Early Hints", "Link: </a>") + OK, whole(b"{}")),
    "100 continue": Case(
        [
            client(request("/whole", "Expect: 100-continue", method="POST", body=b"abc")[:-3]),
            server(head("HTTP/1.1 100 Continue")),
            client(b"abc"),
            server(OK),
        ],
        [whole(b"{}", asked=b"abc")],
        reusable=True,
    ),
    "answered early": Case(
        [
            client(POST_IN_CHUNKS, chunks(b"ab")),
            server(reply(b"no", code=413)),
            client(chunks(b"c", b""), GET),
            server(OK),
        ],
        [whole(b"no", code=413), whole(b"{}")],
        reusable=True,
    ),
    "h2c declined": then_another(
        request("/whole", *H2C, method="POST", body=TEXT), OK, whole(b"{}", asked=TEXT)
    ),
    "websocket declined": then_another(upgrade("/other"), reply(b"", code=400)),
    "answered before the head is complete": Case(
        [client(GET[:20]), server(reply(b"", code=400)), client(GET[20:], GET), server(OK)],
        [],
        "malformed",
        blind=True,
    ),
    "408 unasked": Case([server(reply(b"", code=408)), ("server", "eof")], []),
    **{
        coding: then_another(GET, reply(pack(TEXT), f"Content-Encoding: {coding}"), whole(TEXT))
        for coding, pack in COMPRESSORS.items()
    },
    **{
        f"{coding} stream": stream(
            "/sse", pack(EVENTS), b"one", b"two", headers=[f"Content-Encoding: {coding}"]
        )
        for coding, pack in COMPRESSORS.items()
    },
    **{
        f"{coding} in two members": then_another(
            GET,
            reply(COMPRESSORS[coding](TEXT) * 2, f"Content-Encoding: {coding}"),
            whole(TEXT * 2),
        )
        for coding in ("gzip", "zstd")
    },
    **{
        f"{coding} cut short": then_another(
            GET, reply(pack(TEXT)[:-3], f"Content-Encoding: {coding}"), told(end=MALFORMED)
        )
        for coding, pack in COMPRESSORS.items()
    },
    "bare deflate": then_another(
        GET, reply(zlib.compress(TEXT, wbits=-15), "Content-Encoding: Deflate"), whole(TEXT)
    ),
    "two codings": then_another(
        GET,
        reply(COMPRESSORS["br"](gzip.compress(TEXT)), "Content-Encoding: x-gzip, identity, br"),
        whole(TEXT),
    ),
    "empty though encoded": then_another(GET, reply(b"", "Content-Encoding: gzip"), whole(b"")),
    "not gzip": then_another(GET, reply(TEXT, "Content-Encoding: gzip"), told(end=MALFORMED)),
    "unknown coding": then_another(
        GET, reply(TEXT, "Content-Encoding: lzma"), told(end=("lost", "unknown_coding"))
    ),
    "ended by close": Case(
        [client(GET), server(UNTIL_CLOSE, TEXT), ("server", "eof")], [whole(TEXT)]
    ),
    "ended by reset": Case(
        [client(GET), server(UNTIL_CLOSE, TEXT), ("server", "reset")], [told(end=("break",))]
    ),
    "body cut short": Case(
        [client(GET, GET), server(OK[:-1]), ("server", "eof")],
        [told(end=("break",)), [("request", b""), ("end", "break")]],
    ),
    "asked of a server that has closed": Case(
        [("server", "eof"), client(GET)], [[("request", b""), ("end", "break")]]
    ),
    "half-close before the reply": Case(
        [client(GET), ("client", "eof"), server(reply(TEXT))], [whole(TEXT, end=("client",))]
    ),
    "half-close before the stream": Case(
        [client(request("/sse")), ("client", "eof"), server(chunked(), chunks(EVENTS, b""))],
        [told(*frames(b"one", b"two"), end=("client",))],
    ),
    "client leaves a stream that the server then ends": Case(
        [client(request("/sse")), server(chunked()), ("client", "eof"), server(chunks(b""))],
        [told(end=("client",))],
    ),
    "client resets": Case(
        [client(GET), ("client", "reset")], [[("request", b""), ("end", "client")]]
    ),
    "stream breaks": Case(
        [
            client(request("/sse")),
            server(chunked(), chunks(EVENTS + b"data: x")),
            ("server", "eof"),
        ],
        [told(*frames(b"one", b"two"), end=("break",))],
    ),
    "stream open at shutdown": Case(
        [client(request("/sse")), server(chunked())], [told(end=("lost", "shutdown"))]
    ),
    "SSE": stream(
        "/sse",
        b"\xef\xbb\xbfdata:a\n\n: ping\n\n\nid: 1\nevent: done\ndata: b\ndata\ndata:  c\n\n"
        b"retry: 5\n\nevent: end\n\n",
        b"a",
        (b"b\n\n c", "done"),
        (b"", "end"),
    ),
    "SSE line ends": stream(
        "/sse", b"data: a\r\ndata: b\r\n\r\ndata: c\r\rdata: d\n\r\n", b"a\nb", b"c", b"d"
    ),
    "SSE unterminated": stream("/sse", b"data: a\n\ndata: b", b"a"),
    "SSE with no last blank line": stream("/sse", b"data: a\r\rdata: b\r\n", b"a"),
    "records": stream(
        "/records", b'{"a":1}\r\n\n[2]\x1e\x1e[3]\n4', b'{"a":1}', b"[2]", b"[3]", b"4"
    ),
    "websocket": websocket(
        [
            client(frame(TEXT, mask=True), frame(b"", Opcode.PING, mask=True)),
            server(frame(b"a"), frame(TEXT, Opcode.BINARY), frame(b"b", fin=False)),
            server(frame(b"?", Opcode.PING), frame(b"c", Opcode.CONT), close_frame(), frame(b"x")),
            client(close_frame(mask=True)),
        ],
        ("sent", TEXT),
        *frames(b"a", TEXT, b"bc"),
        end=("server",),
    ),
    "websocket frame with the 101": Case(
        [client(upgrade("/websocket")), server(switching(), frame(b"a")), ("server", "eof")],
        [told(*frames(b"a"), code=101, end=("break",))],
    ),
    "websocket closed by the client": websocket(
        [client(close_frame(mask=True)), server(close_frame())], end=("client",)
    ),
    "websocket left by the client": websocket([("client", "eof")], end=("client",)),
    "websocket deflate": compressed_socket(forgets=False),
    "websocket deflate without context": compressed_socket(forgets=True),
    "websocket message inside a message": websocket(
        [server(frame(b"a", fin=False), frame(b"b"))],
        end=MALFORMED,
        unobserved="malformed",
        blind=True,
    ),
    "websocket stray continuation": websocket(
        [server(frame(b"a", Opcode.CONT))], end=MALFORMED, unobserved="malformed", blind=True
    ),
    "websocket unmatched": Case(
        [client(upgrade("/other")), server(switching(), frame(b"a"))], [], "upgrade"
    ),
    "CONNECT": Case(
        [client(request("a:443", method="CONNECT")), server(UNTIL_CLOSE, OK)], [], "upgrade"
    ),
    "h2c accepted": Case(
        [client(request("/whole", *H2C)), server(switching(protocol="h2c"), bytes(9))],
        [[("request", b""), ("end", "lost", "http2")]],
        "http2",
        blind=True,
    ),
    "HTTP/2": Case([client(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", bytes(9))], [], "http2", True),
    "TLS": Case([client(b"\x16\x03\x01\x02\x00\x01")], [], "tls", blind=True),
    "garbage": Case([client(bytes(range(256))), server(b"what?")], [], "not_http"),
    "garbage in words": Case([client(b"hello there"), ("client", "reset")], [], "not_http"),
    "server speaks first": Case([server(b"SSH-2.0-OpenSSH\r\n")], [], "not_http"),
    "bad chunk size": Case(
        [client(request("/sse")), server(chunked(), chunks(EVENTS), b"xyz\r\n")],
        [told(*frames(b"one", b"two"), end=MALFORMED)],
        "malformed",
        blind=True,
    ),
    "lengths that differ": Case(
        [client(GET), server(reply(b"abc", "Content-Length: 2"))],
        [[("request", b""), ("end", *MALFORMED)]],
        "malformed",
        blind=True,
    ),
    "negative length": Case(
        [client(request("/whole", "Content-Length: -1"))], [], "malformed", blind=True
    ),
}
