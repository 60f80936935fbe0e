"""The patterns of `capture`. They are written as for `re`, and run by `regex`, which can stop."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from auditor.http.limits import Lost
from auditor.profile.mistakes import ProfileFault
from auditor.profile.time_limit import TOO_SLOW, TimeLimit

if TYPE_CHECKING:
    import regex

#: `regex` seldom looks at its clock, so it can overrun by a microsecond for each character.
#: These are the most characters searched: at all, and once slow input has spent the savings.
MAX_TEXT = 1024 * 1024
_SHORT_TEXT = 2048
#: The most parts in a pattern once `regex` has written out its repeats.
MAX_UNROLLED = 20_000

_TOKEN = re.compile(
    r"\\N\{[^}]*\}|\\.|\[\^?+\]?+(?:\\.|[^\]\\])*+\]|\{(?!\})(?P<least>\d*+),?\d*+\}|.", re.DOTALL
)
_IN_SET = re.compile(r"(\\.)|\[", re.DOTALL)


def _same_meaning(token: str) -> str:
    """To `regex`, `a{e}` is a fuzzy match and `[[:alpha:]]` a class. To `re` they are text."""
    if token[0] == "[":
        return "[" + _IN_SET.sub(lambda found: found[1] or r"\[", token[1:])
    return r"\{" if token == "{" else token


def _unrolled(pattern: str) -> int:
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            groups.append(0)
            continue
        if token["least"] or token[0] == "+":
            last *= int(token["least"] or 1)
        else:
            last = groups.pop() if token[0] == ")" and groups[1:] else 1
        groups[-1] += last
    return sum(groups)


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    import regex

    try:
        re.compile(pattern)
        if _unrolled(pattern) > MAX_UNROLLED:
            raise OverflowError(f"it repeats to more than {MAX_UNROLLED:,} parts; use + or *")
        same = _TOKEN.sub(lambda token: _same_meaning(token[0]), pattern)
        return regex.compile(same, regex.VERSION0)
    except (re.error, regex.error, OverflowError, ValueError) as error:
        raise ProfileFault(f"capture has a bad pattern: {error}") from None


def capture(text: str, pattern: str, limit: TimeLimit) -> str | None:
    if len(text) > (_SHORT_TEXT if limit.spent else MAX_TEXT):
        raise Lost(TOO_SLOW)
    compiled, seconds = compile_pattern(pattern), limit.step(len(text))
    while True:
        try:
            match = compiled.search(text, concurrent=False, timeout=seconds)
        except TimeoutError:
            # Its timeout may count the time in which this process was not running.
            seconds = limit.left()
        else:
            return match[1 if compiled.groups else 0] if match else None
