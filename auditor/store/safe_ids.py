"""Clients choose run ids, so one that is put inside a longer text must not change its meaning.

The text may be SQL, GraphQL or a search filter, and each escapes in its own way. So nothing is
escaped: a value goes in only if none of its characters is special in such a language.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from urllib.parse import parse_qsl, unquote

from auditor.model.source import Fetched
from auditor.model.store_spec import HttpRead
from auditor.model.template import pieces, strings_in

_QUOTED = re.compile(r"[A-Za-z0-9_.:@/+=-]+")
_WORD = re.compile(r"[A-Za-z0-9_]+([.-][A-Za-z0-9_]+)*")
#: Without quotes, a query would take a word for a column: `WHERE id = id` finds any run.
_NUMBER = re.compile(r"[0-9]+")

UNSAFE = Fetched(
    "unreadable",
    reason="unsafe_id",
    detail="the run's id could change the meaning of the text that it goes into",
    requests=0,
)


def _is_quoted(before: str) -> bool:
    quote = ""
    for character in re.sub(r"\\.", "", before):
        if character in "'\"" and quote in ("", character):
            quote = "" if quote else character
    return bool(quote)


@cache
def _rules(template: str, unquoted: re.Pattern[str] | None) -> list[tuple[str, re.Pattern[str]]]:
    """What each placeholder's value must match. One that is the whole text may be anything."""
    parts, before, rules = pieces(template), "", []
    for text, name in parts:
        before += text
        rule = _QUOTED if _is_quoted(before) else unquoted
        if name and rule and (before or len(parts) > 1):
            rules.append((name, rule))
    return rules


@cache
def _target_rules(target: str) -> list[tuple[str, re.Pattern[str]]]:
    """Encoding keeps a value inside its segment or parameter, which the server then decodes."""
    path, _, query = target.partition("?")
    rules = [rule for part in path.split("/") for rule in _rules(_decoded(part), None)]
    for _, value in parse_qsl(_without_braces(query)):
        rules += _text_rules(value)
    return rules


def _without_braces(encoded: str) -> str:
    """An encoded brace is no placeholder."""
    return re.sub(r"(?i)%7[bd]", "~", encoded)


def _decoded(encoded: str) -> str:
    return unquote(_without_braces(encoded))


def _text_rules(template: str) -> list[tuple[str, re.Pattern[str]]]:
    return _rules(template, _NUMBER if " " in template or "\n" in template else _WORD)


def _all_rules(read: HttpRead) -> Iterator[tuple[str, re.Pattern[str]]]:
    yield from _target_rules(read.target)
    for value in read.headers.values():
        yield from _rules(value, _WORD)
    for text in strings_in(read.body):
        yield from _text_rules(text)


def is_safe(read: HttpRead, values: Mapping[str, str]) -> bool:
    return all(rule.fullmatch(values[name]) for name, rule in _all_rules(read) if name in values)
