"""Saying what is wrong with a profile, and where."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class ProfileFault(Exception):
    """A mistake at a key, such as `routes.poll.status`. The loader adds the file's name."""

    def __init__(self, message: str, *key: str | int) -> None:
        self.message = message
        self.key = key

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.key)
        place = "".join(steps).removeprefix(".")
        return f"{place}: {self.message}" if place else self.message


@contextmanager
def at_key(*key: str | int) -> Iterator[None]:
    """Place the faults raised inside under this key."""
    try:
        yield
    except ProfileFault as fault:
        raise ProfileFault(fault.message, *key, *fault.key) from None


def suggest(word: object, choices: Iterable[str]) -> str:
    options = list(choices)
    close = get_close_matches(str(word).lower(), options, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(options)}"
