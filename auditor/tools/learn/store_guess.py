"""Finding the likely store read. The values that it is asked for are the run ids."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from auditor.model.statuses import ACTIVE
from auditor.tools.learn import fields, lexicon
from auditor.tools.learn.samples import Document, Path, Sample, expression

#: Where a request has a value: the index of a path segment, or an expression.
Place = int | str

_BODY_KEYS = {"jsonrpc", "method", "operationName", "query"}


def _id_in(segment: str) -> str:
    """A segment without its `:cancel` or `.json`."""
    return re.sub(r"(?<=.)(?::[a-z][A-Za-z]*|\.json)$", "", segment)


def _label(sample: Sample, place: Place) -> str:
    """What a request calls the value at a place."""
    return place if isinstance(place, str) else sample.segments[place - 1] if place else ""


def _asked(sample: Sample) -> dict[Place, str]:
    in_path: dict[Place, str] = dict(enumerate(map(_id_in, sample.segments)))
    return in_path | dict(sample.asked().items())


def _runness(name: str) -> int:
    return lexicon.has_word(name, lexicon.RUNS) + lexicon.has_word(name, lexicon.RUN_LIKE)


@dataclass
class Runs:
    """What is known of the runs in a recording, and of how requests address them."""

    #: Each run's id, with the other parts of its key where they are known.
    ids: dict[str, dict[str, str]] = field(default_factory=dict)
    #: The path segment before a run id, such as `jobs`.
    noun: str = ""
    #: The name of each other part of the key, by the path segment before it.
    parts: dict[str, str] = field(default_factory=dict)
    #: What stored records call their workflow, which a path may name too.
    workflows: set[str] = field(default_factory=set)
    #: What stored records call `id`, where that is not the run id.
    record_ids: set[str] = field(default_factory=set)

    def _is_run(self, value: str, label: str, sample: Sample) -> bool:
        if value not in self.ids:
            return False
        if lexicon.is_distinctive(value) or (label == self.noun and label) or _runness(label):
            return True
        nouns = [segment for segment in sample.segments if lexicon.is_plural(segment)]
        is_bare_id = label.rpartition(".")[2].lower() in lexicon.ID_KEYS
        return is_bare_id and (not nouns or nouns[-1] == self.noun or _runness(nouns[-1]) > 0)

    def in_request(self, sample: Sample) -> Place | None:
        places = [
            place
            for place, value in _asked(sample).items()
            if self._is_run(value, _label(sample, place), sample)
            and not (isinstance(place, str) and fields.is_elsewhere((place.rpartition(".")[2],)))
        ]
        return max(places, key=lambda p: p if isinstance(p, int) else -1, default=None)

    def asked_for(self, sample: Sample) -> str | None:
        place = self.in_request(sample)
        return None if place is None else _asked(sample)[place]

    def in_document(self, document: Document, sample: Sample) -> list[Path]:
        return [
            path
            for path, value in document.fields.items()
            if self._is_run(value, path[-1], sample)
            and (lexicon.is_distinctive(value) or fields.is_id_key(path[-1]))
            and not fields.is_elsewhere(path)
        ]

    def is_step(self, name: str) -> bool:
        """Whether a name is of a part of a run. Some engines call the run itself a task."""
        own = {word.removesuffix("s") for word in lexicon.words_in(self.noun)}
        return lexicon.has_word(name, lexicon.STEPS - own)

    def may_own(self, document: Document, status: Path) -> bool:
        """Whether a status can be a run's: its object is no step, and has no id of another kind."""
        own_id = document.fields.get((*fields.owner_of(status), "id"))
        if own_id and own_id not in self.ids and own_id not in self.record_ids:
            return False
        return not any(map(self.is_step, status[:-1])) and not lexicon.has_word(
            status[-1], ["step"]
        )

    def template(self, sample: Sample, place: Place | None) -> str:
        """The sample's path, with a placeholder for each segment that varies."""
        known = {value for parts in self.ids.values() for value in parts.values()}
        written: list[str] = []
        for index, (raw, text) in enumerate(zip(sample.raw_segments, sample.segments, strict=True)):
            part = self.parts.get(written[-1]) if written else None
            varies = lexicon.looks_generated(text) or not re.fullmatch(r"[\w.~:@$%-]*", raw, re.A)
            is_inner = index + 1 < len(sample.segments) and index + 1 != place
            if index == place:
                written.append("{run_id}" + text.removeprefix(_id_in(text)))
            elif part and f"{{{part}}}" not in written and (varies or is_inner or text in known):
                written.append(f"{{{part}}}")
            else:
                is_named = text in self.workflows and not lexicon.is_plural(text)
                is_member = is_inner and index > 0 and lexicon.is_plural(sample.segments[index - 1])
                written.append(f"{{id{index}}}" if varies or (is_named and is_member) else raw)
        return "/" + "/".join(written)


@dataclass
class StoreGuess:
    """One kind of read that gives the status of the run that it is asked for."""

    place: Place
    samples: list[Sample]
    status: Path
    #: Whether the ids that it is asked for were handed out by another call.
    follows_a_start: bool

    @property
    def words(self) -> list[str]:
        return fields.words_at(self.status, [sample.reply for sample in self.samples])

    @property
    def can_be_written(self) -> bool:
        return "{run_id}" in repr(store_section(self, Runs()))

    def showed_active(self, run_ids: set[str], since: float) -> bool:
        return any(
            lexicon.meaning(sample.reply.fields.get(self.status, "")) in ACTIVE
            for sample in self.samples
            if sample.began > since and _asked(sample)[self.place] in run_ids
        )

    @property
    def score(self) -> float:
        first, words = self.samples[0], self.words
        name = " ".join([*first.segments, first.action, _label(first, self.place)])
        return (
            100 * any(sample.own_read for sample in self.samples)
            + 10 * any(map(lexicon.meaning, words))
            - 6 * fields.only_of_calls(words)
            + 6 * self.follows_a_start
            + 5 * lexicon.has_word(name, ("store", "stored", "record", "db", "persisted"))
            - 4 * lexicon.has_word(first.action, ("result", "wait", "join", "output"))
            + 2 * _runness(_label(first, self.place))
            + min(len(first.reply.fields), 30) / 30
        )


def _issued(samples: Sequence[Sample]) -> dict[str, bool]:
    """Each value that a reply gives as an id, and whether a write's reply did."""
    issued: dict[str, bool] = {}
    for sample in samples:
        given = [
            value
            for document in sample.told()
            for path, value in document.fields.items()
            if fields.is_id_key(path[-1]) or lexicon.looks_generated(value)
        ]
        for value in (*given, *sample.loose_ids.values()):
            issued[value] = issued.get(value) or not sample.reads
    return issued


def _likely_id(sample: Sample, issued: dict[str, bool]) -> Place | None:
    """Of the ids in a request: the one most like a run's by name, and then the last."""
    places = [
        place
        for place, value in _asked(sample).items()
        if (value in issued or lexicon.looks_generated(value))
        and (isinstance(place, int) or fields.is_id_key(place) or value in issued)
        and (isinstance(place, int) or fields.is_id_key(place) or lexicon.is_distinctive(value))
    ]

    def rank(place: Place) -> tuple[bool, int, bool]:
        label = _label(sample, place)
        is_named_id = isinstance(place, int) or fields.is_id_key(label)
        return is_named_id, lexicon.has_word(label, lexicon.RUNS), isinstance(place, int)

    return max(reversed(places), key=rank, default=None)


def _candidates(samples: Sequence[Sample]) -> Iterator[StoreGuess]:
    issued = _issued(samples)
    kinds: dict[object, tuple[Place, list[Sample]]] = {}
    for sample in samples:
        place = _likely_id(sample, issued) if sample.reads and not sample.framing else None
        if place is not None:
            shape = Runs(parts=_parts(sample, place)).template(sample, place)
            kind = (sample.method, shape, sample.operation, place)
            kinds.setdefault(kind, (place, []))[1].append(sample)
    for place, alike in kinds.values():
        ids = {_asked(sample)[place] for sample in alike}
        if status := _status_of(alike, ids):
            yield StoreGuess(place, alike, status, any(map(issued.get, ids)))


def _status_of(samples: list[Sample], ids: set[str]) -> Path | None:
    return fields.best_status(
        [sample.reply for sample in samples],
        lambda document: [path for path, value in document.fields.items() if value in ids],
        lambda _, path: not any(lexicon.has_word(name, ["step"]) for name in path),
    )


def _parts(sample: Sample, place: Place) -> dict[str, str]:
    """The segments of a store read that name what the run is in, such as its workflow."""
    echoed = {v for path, v in sample.reply.fields.items() if fields.is_id_key(path[-1])}
    parts: dict[str, str] = {}
    segments = sample.segments
    for index, (noun, text) in enumerate(pairwise(segments), start=1):
        name = "_".join(lexicon.words_in(noun)).removesuffix("s")
        if index == place or lexicon.is_version(text) or not re.fullmatch(r"[A-Za-z_-]+", noun):
            continue
        has_collection = any(map(lexicon.is_plural, segments[index + 1 : index + 2]))
        is_value = lexicon.is_plural(noun) and (text in echoed or has_collection)
        if is_value or lexicon.looks_generated(text):
            parts[noun] = name if name not in ("", "run_id", *parts.values()) else f"part{index}"
    return parts


def _ids_beside_statuses(samples: Sequence[Sample]) -> Iterator[tuple[Sample, str, str]]:
    for sample in samples:
        for document in sample.told():
            owners = {fields.owner_of(path) for path in fields.status_paths(document)}
            for path, value in document.fields.items():
                if path[:-1] in owners and fields.is_id_key(path[-1]):
                    yield sample, path[-1], value


def find_store(samples: Sequence[Sample]) -> tuple[StoreGuess | None, Runs]:
    usable = (guess for guess in _candidates(samples) if guess.can_be_written)
    store = max(usable, key=lambda guess: guess.score, default=None)
    if store is None:
        named = (
            value
            for _, key, value in _ids_beside_statuses(samples)
            if key == "id" or (_runness(key) and lexicon.ends_with(key, frozenset({"id"})))
        )
        return None, Runs({value: {} for value in named})
    first = store.samples[0]
    noun = _label(first, store.place) if isinstance(store.place, int) else first.action
    runs = Runs(noun=noun, parts=_parts(first, store.place))
    keys = set()
    for sample in store.samples:
        run_id = _asked(sample)[store.place]
        after = dict(pairwise(sample.segments))
        runs.ids[run_id] = {name: after.get(noun, "") for noun, name in runs.parts.items()}
        keys |= {path[-1] for path, value in sample.reply.fields.items() if value == run_id}
        stored = sample.reply.fields.items()
        runs.workflows |= {value for path, value in stored if fields.is_id_key(path[-1])}
        runs.record_ids.add(sample.reply.fields.get((*fields.owner_of(store.status), "id"), ""))
    # Runs that nobody read have their ids under the same name.
    for sample, key, value in _ids_beside_statuses(samples):
        if key in keys and (_runness(key) or sample.segments[-1:] == [runs.noun]):
            runs.ids.setdefault(value, {})
    return store, runs


def store_section(store: StoreGuess, runs: Runs) -> dict[str, Any]:
    """The read as a template. Nothing is copied from the request that could be a secret."""
    sample = store.samples[0]
    run_id = _asked(sample)[store.place]
    target = runs.template(sample, store.place)
    # A segment that varies and is no part of the key is for the user to fill in.
    target = re.sub(r"\{id\d+\}", "TODO", target.rstrip("/")) + "/" * sample.ends_in_slash
    query = "&".join(
        f"{name}={'{run_id}' if value == run_id else value}"
        for name, value in sample.query.items()
        if expression("query", (name,)) == store.place or lexicon.is_version(value)
        if re.fullmatch(r"[!-z]+", name)
    )
    read: dict[str, Any] = {"request": f"{sample.method} {target}" + (query and f"?{query}")}
    if sample.method != "GET":
        read["headers"] = {name: _literal(value) for name, value in sample.headers.items()}
        read["body"] = _body(sample.request, run_id)
    read = {key: value for key, value in read.items() if value}
    section = {"http": read if len(read) > 1 else read["request"]}
    return section | {"status": expression("record", store.status)}


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _body(request: Document, run_id: str) -> dict[str, Any]:
    body: dict[str, Any] = {"id": 1} if ("jsonrpc",) in request.fields else {}
    for path, value in request.fields.items():
        is_kept = value == run_id or (len(path) == 1 and path[0] in _BODY_KEYS)
        if is_kept and body.get(path[0]) != 1:
            inner = body
            for name in path[:-1]:
                inner = inner.setdefault(name, {})
            inner[path[-1]] = "{run_id}" if value == run_id else _literal(value)
    return body
