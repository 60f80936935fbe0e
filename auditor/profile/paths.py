"""Finding the routes for a request, with one regular expression for each method."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import parse_qsl, unquote

from auditor.profile.mistakes import ProfileFault

T = TypeVar("T")

_REQUEST = re.compile(r"\s*([A-Za-z]+)\s+(/[!-~]*)\s*")
_SEGMENT = re.compile(r"([^{}]*)(?:\{([A-Za-z_]\w*)(\*?)\}([^{}]*))?")


@dataclass(frozen=True)
class Pattern:
    """A method and a path, such as `GET /runs/{run_id}`. A last slash is optional."""

    method: str
    regex: str
    parameters: tuple[str, ...]
    #: For each segment, how much it can match. The lowest is tried first.
    looseness: tuple[int, ...]

    @classmethod
    def parse(cls, request: str, prefix: str = "") -> "Pattern":
        match = _REQUEST.fullmatch(request)
        if not match:
            raise ProfileFault(f"{request!r} is not a method and a path, like GET /runs/{{run_id}}")
        if "?" in request:
            raise ProfileFault("leave the query out, and test it with `when: query.NAME == 'x'`")
        regex, parameters, looseness = "", [], []
        for segment in (prefix.rstrip("/") + match[2]).rstrip("/").split("/")[1:]:
            parts = _SEGMENT.fullmatch(segment)
            if not parts:
                raise ProfileFault(f"{segment!r}: write at most one {{name}} between two slashes")
            before, name, many, after = parts.groups("")
            hole = ("([^?]+?)" if many else "([^/?]+)") if name else ""
            regex += f"/{re.escape(before)}{hole}{re.escape(after)}"
            parameters += [name] if name else []
            looseness.append(3 if many else 0 if not name else 1 if before or after else 2)
        if looseness.count(3) > 1 or len(set(parameters)) < len(parameters):
            raise ProfileFault(f"{request!r}: name each parameter once, and star at most one")
        return cls(match[1].upper(), regex, tuple(parameters), tuple(looseness))


#: Something that a path leads to, and the regular expression's group for each parameter.
Candidate = tuple[T, tuple[tuple[str, int], ...]]


class Table(Generic[T]):
    """One method's patterns. The most literal path wins; equal paths keep their order.

    A pattern that leads to None is there to keep its requests from a looser one.
    """

    def __init__(self, entries: Iterable[tuple[Pattern, T | None]]) -> None:
        shapes: dict[str, list[tuple[Pattern, T | None]]] = {}
        for pattern, item in sorted(entries, key=lambda entry: (*entry[0].looseness, 4)):
            shapes.setdefault(pattern.regex, []).append((pattern, item))
        #: By the match's `lastindex`: each alternative ends with an empty group of its own.
        self.candidates: dict[int | None, list[Candidate[T]]] = {}
        last = 0
        for shape in shapes.values():
            first, last = last + 1, last + 1 + len(shape[0][0].parameters)
            self.candidates[last] = [
                (item, tuple(zip(pattern.parameters, range(first, last), strict=True)))
                for pattern, item in shape
                if item is not None
            ]
        self.match = re.compile("|".join(rf"{shape}/?(?:\?|\Z)()" for shape in shapes)).match


def path_of(match: re.Match[str], groups: tuple[tuple[str, int], ...]) -> dict[str, str]:
    """The parameters in a target's path, decoded."""
    path = {}
    for name, group in groups:
        text = match[group]
        path[name] = unquote(text, errors="surrogateescape") if "%" in text else text
    return path


def query_of(match: re.Match[str]) -> dict[str, str]:
    query = match.string[match.end() :]
    return dict(parse_qsl(query, keep_blank_values=True, errors="surrogateescape"))
