"""Writes the guesses as a commented profile."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from auditor.har.entries import HarEntry
from auditor.model.statuses import STATUSES, Status
from auditor.profile.document import write_yaml
from auditor.profile.vocabulary import as_name
from auditor.tools.learn import lexicon
from auditor.tools.learn.guesses import Guess
from auditor.tools.learn.route_guess import guess_routes
from auditor.tools.learn.samples import samples_of
from auditor.tools.learn.store_guess import Runs, StoreGuess, find_store, store_section
from auditor.util.text import printable

#: The most routes, and the most statuses, in one draft.
MAX_ITEMS = 100

_HEAD = (
    "A draft from recorded traffic. Check each guess, fill in each TODO, and try it with "
    "`auditor profile test`. It knows only the routes and statuses that the recording has."
)
_UNSEEN = (
    "A recording cannot show what never happens. Once you know, add `final` (the finished statuses "
    "that nothing may change) and `store.attempt` (a value that changes with each retry). Without "
    "them, what an unseen retry or an operator could explain is a suspect and not an anomaly."
)
_EXAMPLE = Guess(
    "poll",
    {"request": "GET /TODO/{run_id}", "role": "snapshot", "status": "body.status"},
    ["TODO: no reply had both a run id and a status. This route is only an example."],
)


class Draft(NamedTuple):
    text: str
    #: Whether any route was found.
    found: bool


def _comment(text: str, indent: str = "") -> Iterator[str]:
    lead = f"{indent}# "
    yield from textwrap.wrap(printable(text), 100, initial_indent=lead, subsequent_indent=lead)


def _yaml(data: dict[str, Any], indent: str) -> list[str]:
    return [indent + line for line in write_yaml(data).splitlines()]


def _meaning(word: str, stored: list[str]) -> Status | None:
    # On the wire, `done` may cover a failure too. A store that says so has other words for that.
    ends_well = lexicon.bare(word) in ("done", "finished") and word in stored
    return "completed" if ends_well else lexicon.meaning(word)


def _statuses(seen: list[str], stored: list[str]) -> Iterator[str]:
    words = list({word.lower(): word for word in (*seen, *stored)}.values())[:MAX_ITEMS]
    yield from _comment(f"Each word means one of: {', '.join(STATUSES)}. Those mean themselves.")
    yield "statuses:"
    for word in words:
        if means := _meaning(word, stored):
            yield _yaml({word: means}, "  ")[0] + "  # guess"
        else:
            line = _yaml({word: "TODO"}, "  # ")[0]
            yield f"{line}  (seen, but not known; inconclusive until you say what it means)"
    prefix = next(filter(None, map(lexicon.enum_prefix, words)), "")
    usual = (prefix + word.upper() for word in (*STATUSES, *lexicon.USUAL)) if prefix else None
    taken = {word.lower() for word in words}
    yield from _comment("guess: not seen, but common.", "  ")
    for word in usual or lexicon.USUAL:
        if word.lower() not in taken:
            yield from _yaml({word: lexicon.meaning(word)}, "  ")


def _routes(guesses: list[Guess]) -> Iterator[str]:
    yield "routes:"
    names: Counter[str] = Counter()
    for guess in guesses:
        names[guess.name] += 1
        name = guess.name + (f"-{names[guess.name]}" if names[guess.name] > 1 else "")
        for note in guess.notes:
            yield from _comment(note, "  ")
        yield from _yaml({name: guess.keys}, "  " if guess.usable else "  # ")


def _store(store: StoreGuess | None, runs: Runs) -> Iterator[str]:
    if store is None:
        yield from _comment("TODO: no request read one run's status. Say where the record is.")
        yield from _yaml({"store": {"http": "GET /TODO/{run_id}", "status": "record.status"}}, "")
        return
    yield from _comment(
        "guess: this read shows what is persisted. If it could be the very thing that lies, read "
        "the store itself, with sql, redis, files or log."
    )
    section = store_section(store, runs)
    left_out = [name for name in store.samples[0].query if f"{name}=" not in repr(section)]
    if names := ", ".join(filter(as_name, left_out)):
        yield from _comment(f"TODO: add these query parameters if the read needs them: {names}.")
    yield from _yaml({"store": section}, "")


def learn(entries: Iterable[HarEntry]) -> Draft:
    samples = samples_of(entries)
    store, runs = find_store(samples)
    guesses = guess_routes(samples, runs, store)[:MAX_ITEMS]
    found = any(guess.usable and "affects_others" not in guess.keys for guess in guesses)
    seen = [word for guess in guesses for word in guess.words]
    sections = (
        _comment(_HEAD),
        _statuses(seen, store.words if store else []),
        _routes(guesses if found else [*guesses, _EXAMPLE]),
        _store(store, runs),
        _comment(_UNSEEN),
    )
    return Draft("\n\n".join("\n".join(lines) for lines in sections) + "\n", found)
