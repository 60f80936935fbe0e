"""Content codings, undone piece by piece and never past a limit."""

import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Protocol

import brotli

from auditor.http.limits import Budget, Buffer, Lost, Share
from auditor.model.traffic import MAX_BODY

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAX_LAYERS = 2
# A decoder copies its input's remainder at the end of each member, so input comes in slices.
_SLICE = 16 * 1024
_DECODER_STATE = 8 * 1024
# Starting a decoder takes about as long as inflating this many bytes.
_MEMBER_COST = 2 * 1024
_DEFLATE_WINDOW = 1 << 15
_DEFLATE_TAIL = b"\x00\x00\xff\xff"


class _Decoder(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Brotli:
    unused_data = b""

    def __init__(self) -> None:
        self._decoder = brotli.Decompressor()

    @property
    def eof(self) -> bool:
        return bool(self._decoder.is_finished())

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        # Brotli overshoots a limit up to twofold, so it is asked for a little at a time.
        output = bytearray()
        while len(output) < max_length and (
            piece := self._decoder.process(data, output_buffer_limit=_SLICE)
        ):
            output += piece
            data = b""
        return bytes(output)


def _deflate(first: int) -> _Decoder:
    # Servers send "deflate" both with its zlib header and without.
    return zlib.decompressobj(zlib.MAX_WBITS if first & 0x0F == zlib.DEFLATED else -zlib.MAX_WBITS)


def _zstd(_: int) -> _Decoder:
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 24})


#: For each coding: its decoder, given the first byte, and the most history that it keeps.
_CODINGS: dict[str, tuple[Callable[[int], _Decoder], int]] = {
    "gzip": (lambda _: zlib.decompressobj(16 + zlib.MAX_WBITS), _DEFLATE_WINDOW),
    "deflate": (_deflate, _DEFLATE_WINDOW),
    "br": (lambda _: _Brotli(), 1 << 24),
    "zstd": (_zstd, 1 << 24),
}


class Inflater:
    """Undoes one coding, and then the `inner` one. One piece may inflate to `MAX_BODY`."""

    def __init__(self, coding: str, budget: Budget, inner: "Inflater | None" = None) -> None:
        if coding not in _CODINGS:
            raise Lost("unknown_coding")
        self._open, self._window = _CODINGS[coding]
        self._budget, self._inner = budget, inner
        self._decoder: _Decoder | None = None
        self._history = Share(budget)

    @property
    def unfinished(self) -> bool:
        return self._decoder is not None or (self._inner is not None and self._inner.unfinished)

    def restart(self) -> None:
        self._decoder = None
        self._history.release()

    def feed(self, data: bytes, at: float) -> bytes:
        self._budget.earn(len(data), at)
        return self._inflate(data)

    def _inflate(self, data: bytes) -> bytes:
        pieces, room = [], MAX_BODY
        for start in range(0, len(data), _SLICE):
            rest = data[start : start + _SLICE]
            while rest:
                piece, rest = self._decode(rest, min(room, self._budget.inflatable))
                pieces.append(piece)
                room -= len(piece)
        output = b"".join(pieces)
        return self._inner._inflate(output) if self._inner else output

    def _decode(self, data: bytes, limit: int) -> tuple[bytes, bytes]:
        """The output, and the input that belongs to the next member."""
        if self._decoder is None:
            self._history.grow(_DECODER_STATE)
            self._decoder = self._open(data[0])
        decoder = self._decoder
        try:
            piece = decoder.decompress(data, limit + 1)
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise Lost("malformed") from None
        self._budget.inflatable -= len(piece)
        if len(piece) > limit:
            raise Lost("too_large")
        if decoder.eof:
            if decoder.unused_data:
                if self._budget.inflatable < _MEMBER_COST:
                    raise Lost("too_large")
                self._budget.inflatable -= _MEMBER_COST
            self.restart()
            return piece, decoder.unused_data
        self._history.grow(min(len(piece), _DECODER_STATE + self._window - self._history.size))
        return piece, b""


class MessageInflater(Inflater):
    """Undoes permessage-deflate (RFC 7692), one whole message at a time.

    A block marked as final ends zlib's stream, but not the sender's: later blocks may still refer
    to what came before. zlib does not give its window back, so a copy is kept for the next decoder.
    """

    def __init__(self, forgets: bool, budget: Budget) -> None:
        """`forgets` is true if no message may refer to an earlier one."""
        super().__init__("deflate", budget)
        self._forgets, self._recent, self._copy = forgets, bytearray(), Share(budget)
        self._open = partial(_resumed, self._recent)

    def message(self, payload: bytes, at: float) -> bytes:
        message = self.feed(payload, at)
        # Some senders stop at a final block, without the empty block that the tail completes.
        if payload and self.unfinished:
            message += self.feed(_DEFLATE_TAIL, at)
        if self._forgets:
            self.restart()
            self._recent.clear()
            self._copy.release()
        return message

    def _decode(self, data: bytes, limit: int) -> tuple[bytes, bytes]:
        piece, rest = super()._decode(data, limit)
        self._recent += piece[-_DEFLATE_WINDOW:]
        del self._recent[:-_DEFLATE_WINDOW]
        self._copy.grow(len(self._recent) - self._copy.size)
        return piece, rest


def _resumed(recent: bytearray, _: int) -> _Decoder:
    return zlib.decompressobj(-zlib.MAX_WBITS, zdict=bytes(recent))


def inflater_for(content_encoding: str | None, budget: Budget) -> Inflater | None:
    if not content_encoding:
        return None
    names = [name.strip().removeprefix("x-") for name in content_encoding.lower().split(",")]
    names = [name for name in names if name not in ("", "identity")]
    if len(names) > _MAX_LAYERS:
        raise Lost("unknown_coding")
    inflater = None
    for name in names:
        inflater = Inflater(name, budget, inflater)
    return inflater


class WholeBody:
    """Gathers a body, decompressed."""

    __slots__ = ("_budget", "_buffer", "_inflater")

    def __init__(self, content_encoding: str | None, budget: Budget) -> None:
        self._inflater = inflater_for(content_encoding, budget)
        self._budget = budget
        self._buffer: Buffer | None = None

    def feed(self, data: bytes, last: bool, at: float) -> bytes | None:
        """The body, once its last piece is in."""
        if self._inflater:
            data = self._inflater.feed(data, at)
            if last and self._inflater.unfinished:
                raise Lost("malformed")
        if self._buffer is None:
            if last and len(data) <= MAX_BODY:
                return data
            self._buffer = Buffer(self._budget)
        self._buffer.add(data)
        return self._buffer.take() if last else None
