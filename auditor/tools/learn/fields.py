"""Which of a document's fields is a run's status, and which object it belongs to."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from auditor.tools.learn import lexicon
from auditor.tools.learn.samples import Document, Path

_WORD = re.compile(r"[A-Za-z][\w.:-]{0,63}(?: [A-Za-z]+){0,2}|\d\d?", re.ASCII)
_NEVER = lexicon.KIND_KEYS | {"name", "message", "level", "mode", "action", "reason", "text"}


def _is_status_key(path: Path) -> bool:
    if lexicon.ends_with(path[-1], lexicon.STATUS_KEYS):
        return True
    words = lexicon.words_in(" ".join(path[-2:]))
    return (
        len(words) > 1 and words[-1] in lexicon.INSIDE_A_STATUS and words[-2] in lexicon.STATUS_KEYS
    )


def is_elsewhere(path: Path) -> bool:
    # A union such as `runOrError` is named first for what it holds when all is well.
    words = (takewhile("or".__ne__, lexicon.words_in(name)) for name in path)
    return not all(map(lexicon.ELSEWHERE.isdisjoint, words))


def is_id_key(name: str) -> bool:
    return lexicon.ends_with(name, lexicon.ID_KEYS | lexicon.RUN_LIKE)


def status_paths(document: Document) -> Iterator[Path]:
    """The fields that look like a status, by their name or by their value."""
    for path, value in document.fields.items():
        if not _WORD.fullmatch(value) or is_elsewhere(path):
            continue
        if _is_status_key(path) or (
            lexicon.meaning(value) and not lexicon.ends_with(path[-1], _NEVER)
        ):
            yield path


def owner_of(path: Path) -> Path:
    """The object that a status is of: for `job.state.type`, the `job`."""
    owner = path[:-1]
    return owner[:-1] if owner and lexicon.ends_with(owner[-1], lexicon.STATUS_KEYS) else owner


def distance(status: Path, other: Path) -> int:
    """How many objects lie between a status's owner and another field."""
    owner, place = owner_of(status), other[:-1]
    shared = next(
        (i for i, (a, b) in enumerate(zip(owner, place, strict=False)) if a != b),
        min(len(owner), len(place)),
    )
    return len(owner) + len(place) - 2 * shared


def beside(status: Path, documents: Sequence[Document]) -> set[str]:
    """What else a status's owner holds, ids and messages apart."""
    owner = owner_of(status)
    paths = (path for document in documents for path in (*document.fields, *document.lists))
    names = {path[len(owner)] for path in paths if path[: len(owner)] == owner != path}
    return {name for name in names if not is_id_key(name)} - {status[len(owner)], "message"}


def words_at(path: Path, documents: Sequence[Document]) -> list[str]:
    values = (document.fields.get(path, "") for document in documents)
    return list(dict.fromkeys(filter(_WORD.fullmatch, values)))


def only_of_calls(words: Sequence[str]) -> bool:
    return all(word.lower() in lexicon.OF_A_CALL for word in words)


def best_status(
    documents: Sequence[Document],
    run_fields: Callable[[Document], list[Path]],
    allowed: Callable[[Document, Path], bool],
) -> Path | None:
    """The likeliest status among documents of one kind: known words, beside the run's id."""
    beside: dict[Path, bool] = {}
    for document in documents:
        ids = run_fields(document)
        for path in status_paths(document):
            if allowed(document, path):
                beside[path] = beside.get(path) or any(distance(path, at) == 0 for at in ids)

    def score(path: Path) -> float:
        words = words_at(path, documents)
        known = sum(bool(lexicon.meaning(word)) for word in words) / len(words)
        names = lexicon.words_in(" ".join(path))
        return (
            known * (1 if only_of_calls(words) else 4)
            + 3 * beside[path]
            + 2 * _is_status_key(path)
            - ("name" in names[-1:])
            - len(names) / 10
        )

    return max(beside, key=score, default=None)
