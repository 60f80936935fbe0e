"""Text with `{run_id}` and the run key's other parts in it. `{{` and `}}` are plain braces."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from string import Formatter
from typing import Any

from auditor.model.facts import RunKey, parts_of
from auditor.model.source import Fetched


class MissingPart(Exception):
    """The run's key lacks a part that the template needs."""

    @property
    def fetched(self) -> Fetched:
        return Fetched("unreadable", reason="bad_key", detail=f"the run's key has no {self}")


def values_of(key: RunKey) -> dict[str, str]:
    run_id, scope = key
    return {**parts_of(scope), "run_id": run_id} if scope else {"run_id": run_id}


@cache
def pieces(template: str) -> tuple[tuple[str, str | None], ...]:
    """Each stretch of plain text, with the name of the placeholder that follows it."""
    advice = "write {name} for a part of the run key, and {{ or }} for a brace"
    try:
        parsed = list(Formatter().parse(template))
    except ValueError:
        raise ValueError(f"{template!r} has an unmatched brace: {advice}") from None
    for _, name, spec, conversion in parsed:
        if name is not None and (spec or conversion or not name.isidentifier()):
            raise ValueError(f"{template!r} has a bad placeholder: {advice}")
    return tuple((text, name) for text, name, _, _ in parsed)


def strings_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from strings_in(item)


def names_in(data: Any) -> Iterator[str]:
    """The placeholders in a template, or in all the strings of JSON-like data."""
    return (name for text in strings_in(data) for _, name in pieces(text) if name)


def fill(template: str, values: Mapping[str, str], escape: Callable[[str], str] = str) -> str:
    try:
        return "".join(
            [text + escape(values[name]) if name else text for text, name in pieces(template)]
        )
    except KeyError as error:
        raise MissingPart(error.args[0]) from None


def fill_json(data: Any, values: Mapping[str, str]) -> Any:
    if isinstance(data, str):
        return fill(data, values)
    if isinstance(data, dict):
        return {name: fill_json(item, values) for name, item in data.items()}
    if isinstance(data, list):
        return [fill_json(item, values) for item in data]
    return data


@cache
def _pattern(template: str) -> re.Pattern[str]:
    parts = (re.escape(text) + ("(.+)" if name else "") for text, name in pieces(template))
    return re.compile("".join(parts), re.DOTALL)


def capture(template: str, text: Any, values: dict[str, str]) -> bool:
    """Whether `text` is the template filled in; if so, what fills it is added to `values`."""
    match = _pattern(template).fullmatch(text) if isinstance(text, str) else None
    return match is not None and all(
        values.setdefault(name, value) == value
        for name, value in zip(names_in(template), match.groups(), strict=True)
    )
