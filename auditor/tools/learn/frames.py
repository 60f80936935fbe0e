"""Guessing which of a stream's frames speak for the run, and what they say."""

from collections.abc import Iterator, Sequence
from typing import Any

from auditor.profile.vocabulary import as_name, as_time
from auditor.tools.learn import fields, lexicon
from auditor.tools.learn.guesses import Guess, Seen
from auditor.tools.learn.samples import Document, Path, Sample, SampleFrame, expression
from auditor.tools.learn.store_guess import Runs

#: The expression that holds a frame's kind, and the kind; both empty if it has none.
Kind = tuple[str, str]


def _kind(frame: SampleFrame) -> Kind:
    if as_name(frame.event):
        return "event", frame.event
    for path, value in frame.body.fields.items():
        if len(path) == 1 and lexicon.ends_with(path[0], lexicon.KIND_KEYS) and as_name(value):
            return expression("body", path), value
    return "", ""


def _step_fields(runs: Runs, documents: Sequence[Document], status: Path) -> list[Path]:
    """Fields near a status that show a frame to be about a step: one for each sort of frame."""
    owner = fields.owner_of(status)

    def marks_a_step(path: Path) -> bool:
        name = path[-1] if path != status else ""
        is_step = runs.is_step(name) and not lexicon.has_word(name, ("message", "attempt"))
        return path[:-1] in (owner, owner[:-1]) and (is_step or lexicon.has_word(name, ["parent"]))

    found: list[Path] = []
    for document in documents:
        marks = [p for p, v in document.fields.items() if marks_a_step(p) and v not in runs.ids]
        if set(found).isdisjoint(marks):
            found += marks[:1]
    return found


def _time_path(documents: Sequence[Document]) -> Path | None:
    stamps = (
        path
        for path, value in documents[-1].fields.items()
        if lexicon.TIME_KEYS.issuperset(lexicon.words_in(path[-1])) and as_time(value)
    )
    return next(stamps, None)


class _Rules:
    """The rules for one route's frames."""

    def __init__(self, runs: Runs, sample: Sample, template: str) -> None:
        self._runs, self._sample, self._template = runs, sample, template
        self.words: list[str] = []

    def of_kind(self, kind: Kind, documents: list[Document]) -> Iterator[dict[str, Any]]:
        runs, name = self._runs, kind[1]
        if runs.is_step(name) and not lexicon.has_word(name, ["update"]):
            return
        tests = [f"{kind[0]} == '{name}'"] if name else []
        status = self._status(documents)
        if status is None and (means := _implied(name)):
            yield from self._rule(tests, documents, None, means)
        # Frames of one kind may have their status in different places.
        while status:
            alike = [document for document in documents if status in document.fields]
            yield from self._status_rule(name, tests, alike, status)
            documents = [document for document in documents if status not in document.fields]
            status = self._status(documents, named=status[-1])

    def _seen(self, documents: list[Document]) -> Seen:
        return Seen(self._runs, self._sample, documents)

    def _status(self, documents: list[Document], named: str | None = None) -> Path | None:
        def may_own(document: Document, path: Path) -> bool:
            # At the top of a frame, `id` is usually the event's own.
            is_of_run = self._runs.may_own(document, path) or not fields.owner_of(path)
            return is_of_run and named in (None, path[-1])

        return fields.best_status(documents, self._seen(documents).ids, may_own)

    def _status_rule(
        self, name: str, tests: list[str], documents: list[Document], status: Path
    ) -> Iterator[dict[str, Any]]:
        is_of_run = lexicon.has_word(name, lexicon.RUN_LIKE) and not self._runs.is_step(name)
        of_steps = [] if is_of_run else _step_fields(self._runs, documents, status)
        documents = [d for d in documents if d.fields.keys().isdisjoint(of_steps)]
        words = fields.words_at(status, documents)
        if words and (is_of_run or not fields.only_of_calls(words)):
            self.words += words
            not_steps = (f"!({expression('body', path)})" for path in of_steps)
            yield from self._rule([*tests, *not_steps], documents, status, None)

    def _rule(
        self, tests: list[str], documents: list[Document], status: Path | None, means: str | None
    ) -> Iterator[dict[str, Any]]:
        seen = self._seen(documents)
        run, at = seen.run_path(status), _time_path(documents)
        key = seen.key(run, self._template)
        if key is None or not (run or self._runs.in_request(self._sample) is not None):
            return
        rule = {
            "when": " && ".join(tests),
            "run": run and expression("body", run),
            "key": key,
            "status": status and expression("body", status),
            "means": means,
            "at": at and expression("body", at),
        }
        yield {name: value for name, value in rule.items() if value}


def _implied(kind: str) -> str | None:
    """`run.failed` says what it means. `done`, `error` and `run.completed` may not."""
    *subject, last = lexicon.words_in(kind) or ("",)
    if not subject or not lexicon.RUN_LIKE.issuperset(subject[-1:]):
        return None
    is_clear = last in ("succeeded", "failed", "cancelled", "canceled", "suspended", "started")
    return lexicon.meaning(last) if is_clear else None


def _merged(rules: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Rules that differ only in their test become one."""
    alike: dict[str, list[dict[str, Any]]] = {}
    for rule in rules:
        alike.setdefault(repr(rule | {"when": "when" in rule}), []).append(rule)
    for first, *others in alike.values():
        if "when" in first:
            first["when"] = " || ".join(rule["when"] for rule in (first, *others))
        yield first


def add_frames(guess: Guess, samples: list[Sample], runs: Runs, template: str) -> None:
    """Give a route its `frames`, if any of them has a status."""
    kinds: dict[Kind, list[Document]] = {}
    for sample in samples:
        for frame in sample.frames:
            kinds.setdefault(_kind(frame), []).append(frame.body)
    guesser = _Rules(runs, samples[0], template)
    by_kind = {kind: list(guesser.of_kind(kind, documents)) for kind, documents in kinds.items()}
    rules = [rule for found in by_kind.values() for rule in found]
    unused = [name for (_, name), found in by_kind.items() if name and not found]
    guess.words += guesser.words
    if rules:
        # A rule with no test may fit any frame, so it goes last.
        frames = sorted(_merged(rules), key=lambda rule: "when" not in rule)
        if samples[0].mislabelled:
            guess.keys["framing"] = samples[0].framing
        guess.keys |= {"promises": False, "frames": frames}
        guess.notes.append(
            "guess: these frames speak for the run. Once every ending is among them, remove "
            "`promises: false`, so that a stream which never tells is caught."
        )
    if unused:
        guess.notes.append(f"Frames not taken as a run's status: {', '.join(unused[:20])}.")
