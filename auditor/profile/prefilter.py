"""Telling from a frame's bytes, without decoding it, that no rule can apply.

A rule such as `body.type == 'finished'` can hold only if the bytes contain `"finished"`, and a
status at `body.state` can exist only if they contain `"state"`. JSON may spell a letter as an
escape, so bytes that escape any letter of a needle are always decoded.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from auditor.profile.routes import Route, Rule
from auditor.profile.syntax import Node, dotted, is_text
from auditor.profile.vocabulary import ParsedStatus

_PLAIN = re.compile(r"[\w .:/-]+", re.ASCII)

#: Bytes of which at least one must be present; None if nothing can be said.
Required = frozenset[bytes] | None


def _spelt(text: str, quote: str = '"') -> Required:
    if _PLAIN.fullmatch(text):
        return frozenset({f"{quote}{text}{quote}".encode()})
    longest = max(_PLAIN.findall(text), key=len, default="")
    return frozenset({longest.encode()}) if longest else None


def _either(options: Iterable[Required]) -> Required:
    every = list(options)
    return None if None in every else frozenset().union(*filter(None, every))


def _present(node: Node) -> Required:
    """What must be in a frame for this expression not to be null."""
    if node["type"] == "or_expression":
        return _either(map(_present, node["children"]))
    path = dotted(node)
    return _spelt(path[-1]) if path and path[0] == "body" and path[1:] else None


def _true(node: Node) -> Required:
    """What must be in a frame for this expression to be true."""
    match node["type"], node["children"]:
        case "or_expression", sides:
            return _either(map(_true, sides))
        case "and_expression", [left, right]:
            # The last test is usually the narrowest.
            return _true(right) or _true(left)
        case "comparator", [left, right] if node["value"] == "eq" and right["type"] == "literal":
            root = (dotted(left) or ("",))[0]
            if is_text(right) and root in ("body", "event"):
                return _spelt(right["value"], '"' if root == "body" else "")
            return None if right["value"] is None else _present(left)
    return _present(node)


class FramePrefilter:
    """Catches every frame that matters, given that `repeated` needs no saying again."""

    def __init__(self, rules: Iterable[Rule], repeated: ParsedStatus | None) -> None:
        #: Each needle, and the longer spellings of it that are only a repeat.
        required: dict[bytes, tuple[bytes, ...]] = {}
        self._catches_all = False
        for rule in rules:
            # The same status with another attempt is news, which only decoding can tell.
            known = None if rule.attempt else repeated
            if not (rule.status or rule.outcome) and (rule.means, "") == known:
                continue
            by_test = _true(rule.when.tree) if rule.when else None
            only_status = rule.status and not (rule.means or rule.outcome)
            by_status = _present(rule.status.tree) if rule.status and only_status else None
            self._catches_all |= not (by_test or by_status)
            for needle in by_test or ():
                required[needle] = ()
            for needle in () if by_test else by_status or ():
                if required.get(needle) != ():
                    required[needle] = _repeats(needle, known)
        self._needles = tuple(required.items())
        letters = sorted(set(b"".join(required)) - set(b'"'))
        codes = b"|".join(b"%02x" % letter for letter in letters)
        slash = b"|/" if ord("/") in letters else b""
        self._escaped = re.compile(rb"\\(?:u00(?i:%b)%b)" % (codes, slash)).search

    def catches(self, data: bytes) -> bool:
        for needle, repeats in self._needles:
            if data.find(needle) >= 0 and (
                not repeats or data.count(needle) != sum(map(data.count, repeats))
            ):
                return True
        return self._catches_all or self._escaped(data) is not None


def _repeats(key: bytes, repeated: ParsedStatus | None) -> tuple[bytes, ...]:
    if repeated is None or not key.endswith(b'"') or not _PLAIN.fullmatch(repeated[1]):
        return ()
    return tuple(b'%b%b"%b"' % (key, colon, repeated[1].encode()) for colon in (b":", b": "))


@lru_cache(maxsize=1024)
def prefilter_for(route: Route, repeated: ParsedStatus | None) -> FramePrefilter:
    return FramePrefilter(route.frames, repeated)
