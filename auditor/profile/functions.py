"""Functions added to JMESPath. Each gives null for input that it cannot read.

One that runs out of time or memory raises `Lost`, since null would be a wrong answer.
"""

import base64
import gzip
import io
import sys
import zlib
from collections.abc import Callable
from typing import Any

from jmespath.functions import Functions, signature

from auditor.http.limits import Lost
from auditor.model.traffic import MAX_BODY
from auditor.profile.patterns import capture
from auditor.profile.time_limit import TimeLimit
from auditor.util import jsontext

#: The most values that one devalue text may expand to.
MAX_DEVALUED = 100_000
#: Expanding one of its values may take as long as reading this many bytes.
_BYTES_FOR_VALUE = 50
#: Those whose cost can be far above the size of the message, alone or by feeding each other.
TIMED = frozenset({"capture", "json", "base64", "gzip", "zstd", "devalue"})

_ANY: Any = {"types": []}
_TEXT: Any = {"types": ["string"]}


def _bytes(value: object) -> bytes | None:
    if isinstance(value, str):
        return value.encode(errors="replace")
    return value if isinstance(value, bytes) else None


def _inflate(opener: Callable[[io.BytesIO], Any], data: object, *errors: Any) -> bytes | None:
    if not isinstance(data, bytes):
        return None
    try:
        with opener(io.BytesIO(data)) as file:
            plain: bytes = file.read(MAX_BODY + 1)
    except (OSError, EOFError, *errors):
        return None
    return plain if len(plain) <= MAX_BODY else None


def _json(value: object) -> Any:
    try:
        return jsontext.loads(_bytes(value) or b"")
    except jsontext.OutOfMemory:
        raise Lost("too_large") from None
    except ValueError:
        return None


def _unflatten(flat: list[Any], limit: TimeLimit) -> Any:
    """devalue writes a flat list whose containers hold indexes into it; -1 is undefined."""
    budget = iter(range(MAX_DEVALUED))
    limit.step(_BYTES_FOR_VALUE * len(flat))

    def value_at(index: object, parents: tuple[int, ...]) -> Any:
        if (count := next(budget, None)) is None:
            raise ValueError("too many values")
        if count % 256 == 255:
            limit.left()
        if type(index) is not int or not 0 <= index < len(flat) or index in parents:
            return None
        item, parents = flat[index], (*parents, index)
        if isinstance(item, dict):
            return {name: value_at(inner, parents) for name, inner in item.items()}
        if not isinstance(item, list):
            return item
        if item and isinstance(item[0], str):
            return {"tag": item[0], "value": value_at(item[1], parents) if item[1:] else None}
        return [value_at(inner, parents) for inner in item]

    return value_at(0, ())


class ProfileFunctions(Functions):
    """The functions of one expression, which must be evaluated `with limit` if any is timed."""

    def __init__(self) -> None:
        self.limit = TimeLimit()

    def capture(self, text: object, pattern: str) -> str | None:
        return capture(text, pattern, self.limit) if isinstance(text, str) else None

    def _step(self, value: object) -> None:
        # Bytes may have been inflated, so their size earns no time.
        self.limit.step(len(value) if isinstance(value, str) else 0)

    @signature(_ANY)
    def _func_lower(self, text: object) -> str | None:
        return text.lower() if isinstance(text, str) else None

    @signature(_ANY, _TEXT)
    def _func_capture(self, text: object, pattern: str) -> str | None:
        return self.capture(text, pattern)

    @signature(_ANY, _TEXT)
    def _func_after(self, value: object, prefix: str) -> str | bytes | None:
        if isinstance(value, str) and value.startswith(prefix):
            return value.removeprefix(prefix)
        if isinstance(value, bytes) and value.startswith(prefix.encode()):
            return value.removeprefix(prefix.encode())
        return None

    @signature(_ANY)
    def _func_json(self, text: object) -> Any:
        self._step(text)
        return _json(text)

    @signature(_ANY)
    def _func_base64(self, text: object) -> bytes | None:
        self._step(text)
        try:
            return base64.urlsafe_b64decode(text + "==") if isinstance(text, str) else None
        except ValueError:
            return None

    @signature(_ANY)
    def _func_gzip(self, data: object) -> bytes | None:
        self._step(data)
        return _inflate(gzip.open, data, zlib.error)

    @signature(_ANY)
    def _func_zstd(self, data: object) -> bytes | None:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        self._step(data)
        return _inflate(zstd.open, data, zstd.ZstdError)

    @signature(_ANY)
    def _func_devalue(self, text: object) -> Any:
        self._step(text)
        flat = _json(text)
        try:
            return _unflatten(flat, self.limit) if isinstance(flat, list) else None
        except (ValueError, RecursionError):
            return None
