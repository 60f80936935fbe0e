"""Guessing a route for each kind of exchange."""

from collections.abc import Iterator, Sequence
from typing import Any

from auditor.model.facts import Verb
from auditor.model.statuses import ACTIVE, AT_REST, FINISHED, Status
from auditor.tools.learn import fields, lexicon
from auditor.tools.learn.frames import add_frames
from auditor.tools.learn.guesses import Guess, Seen
from auditor.tools.learn.samples import Path, Sample, expression
from auditor.tools.learn.store_guess import Place, Runs, StoreGuess

#: An answer to a command with one of these may only be the state before it.
_BEFORE: dict[Verb | None, frozenset[Status]] = {
    None: frozenset(),
    "suspend": frozenset(),
    "resume": frozenset({"suspended"}),
    "cancel": frozenset({"suspended"}),
    "retry": FINISHED,
    "delete": AT_REST,
}
_WRITES = (("POST", "/{rest*}"), ("PUT", "/{rest*}"), ("PUT", ""), ("PATCH", ""), ("DELETE", ""))


class _Kind:
    """The exchanges that share a method, a path, an operation and a place for the run id."""

    def __init__(self, template: str, place: Place | None, runs: Runs) -> None:
        self.template, self.place, self.runs = template, place, runs
        self.samples: list[Sample] = []
        #: Whether some exchange was the first to name its run.
        self.introduces = False

    @property
    def first(self) -> Sample:
        return self.samples[0]

    @property
    def action(self) -> str:
        ends_in_a_value = self.template.endswith("}") and not self.first.operation
        return "" if ends_in_a_value else self.first.action

    def _matching(self, place: Place | None) -> dict[str, Any]:
        """The keys that pick these exchanges out, and that find a run id in the request."""
        operation, run = self.first.operation, place if isinstance(place, str) else None
        tests = (operation and f"{operation[0]} == '{operation[1]}'", run)
        keys = {
            "request": f"{self.first.method} {self.template}",
            "when": " && ".join(filter(None, tests)),
            "run": run,
        }
        return {key: value for key, value in keys.items() if value}

    def guess(self, store: StoreGuess | None) -> Guess | None:
        first = self.first
        name = "-".join(lexicon.words_in(self.action))[:40] or first.method.lower()
        guess = Guess(name, self._matching(self.place))
        if any(sample.framing for sample in self.samples):
            self._stream(guess)
        elif first.reads:
            self._read(guess, store)
        else:
            self._write(guess, store)
        says_something = {"role", "command", "frames"} & guess.keys.keys()
        if says_something and not self._has_key(guess):
            self._without_key(guess)
        return guess if says_something else None

    def _replies(self) -> Seen:
        return Seen(self.runs, self.first, [sample.reply for sample in self.samples])

    def _status(self, seen: Seen, store: StoreGuess | None) -> Path | None:
        """The run's status, as opposed to a step's, or to an envelope's `success`."""
        status = fields.best_status(seen.documents, seen.ids, self.runs.may_own)
        if status is None or self._is_about_a_step():
            return None
        words, stored = fields.words_at(status, seen.documents), store.words if store else []
        if fields.only_of_calls(words):
            return status if store and self._speaks_of_run(store, seen, status) else None
        is_named_alike = not store or status[-1] == store.status[-1]
        is_familiar = any(lexicon.meaning(word) or word in stored for word in words)
        return status if is_familiar or is_named_alike else None

    def _speaks_of_run(self, store: StoreGuess, seen: Seen, status: Path) -> bool:
        """Whether `success` here is the run's. A call that only starts one may say it too."""
        is_stored_word = not set(fields.words_at(status, seen.documents)).isdisjoint(store.words)
        record = fields.beside(store.status, [sample.reply for sample in store.samples])
        if not is_stored_word and record.isdisjoint(fields.beside(status, seen.documents)):
            return False
        if self.first.reads:
            return True
        may_wait = self.place is None or self._sets_going()
        return may_wait and not any(
            sample.code != 200 or store.showed_active(set(_named(sample, self.runs)), sample.began)
            for sample in self.samples
        )

    def _sets_going(self) -> bool:
        verb = lexicon.verb_in(self.action)
        return verb in ("resume", "retry") or (
            not verb and lexicon.has_word(self.action, lexicon.STARTS)
        )

    def _is_about_a_step(self) -> bool:
        rest = self.template.rpartition("{run_id}")[2]
        return (
            self.place is not None
            and isinstance(self.place, int)
            and ("{" in rest or self.runs.is_step(rest))
        )

    def _say(self, guess: Guess, seen: Seen, status: Path | None, run: Path | None = None) -> None:
        if run:
            guess.keys["run"] = expression(seen.root, run)
        if key := seen.key(run or seen.run_path(status), self.template):
            guess.keys["key"] = key
        if status:
            guess.keys["status"] = expression(seen.root, status)
            guess.words += fields.words_at(status, seen.documents)

    def _read(self, guess: Guess, store: StoreGuess | None) -> None:
        seen = self._replies()
        is_store = store is not None and any(self.first is sample for sample in store.samples)
        status = store.status if store and is_store else self._status(seen, store)
        run = seen.run_path(status) if self.place is None else None
        if status and (run or self.place is not None):
            guess.name = "read" if is_store else guess.name if self.action else "poll"
            guess.keys["role"] = "snapshot"
            self._say(guess, seen, status, run)
            guess.notes.append("guess: a poll, which answers at once with the present status.")
            if not is_store:
                guess.keys["replies"] = [{"code": 404}]
                guess.notes.append(
                    "Remove `replies` if a 404 here means that there is no such run."
                )
        elif self.place is None and not self.runs.is_step(self.action):
            self._list(guess, store)

    def _list(self, guess: Guess, store: StoreGuess | None) -> None:
        for path in dict.fromkeys(path for s in self.samples for path in s.reply.lists):
            pages = [sample.reply.lists.get(path, []) for sample in self.samples]
            seen = Seen(self.runs, self.first, [row for page in pages for row in page], "row")
            status = self._status(seen, store)
            run = seen.run_path(status)
            # A history has many rows for one run.
            if status and run and all(len({r.fields.get(run) for r in p}) == len(p) for p in pages):
                guess.name = "list"
                guess.keys |= {"role": "snapshot", "lag": "1m", "rows": expression("body", path)}
                self._say(guess, seen, status, run)
                guess.notes.append("guess: one row for each run. Lower `lag` if lists are current.")
                return

    def _write(self, guess: Guess, store: StoreGuess | None) -> None:
        seen = self._replies()
        status = self._status(seen, store)
        run = seen.run_path(status)
        verb = lexicon.verb_in(self.action)
        answers_for_another = run and any(
            sample.reply.fields.get(run) not in (None, self.runs.asked_for(sample))
            for sample in self.samples
        )
        if self.place is None and verb and not run:
            guess.keys |= {"command": verb, "affects_others": True}
            guess.notes.append("guess: a command, though no run id was found in it.")
        elif self.place is None or (answers_for_another and self.introduces):
            self._start(guess, seen, status, run)
        elif self.introduces and not verb and self._creates():
            if run and isinstance(self.place, str):
                # The reply names the run whether or not the client chose its id.
                guess.keys = self._matching(None)
            self._start(guess, seen, status, run if isinstance(self.place, str) else None)
        elif not self._is_about_a_step() or verb:
            self._command(guess, seen, status)

    def _creates(self) -> bool:
        """Whether a request that names a run may be the one that makes it, with the client's id."""
        is_named_start = lexicon.has_word(self.action, lexicon.STARTS | lexicon.RUN_LIKE)
        return self.first.method in ("POST", "PUT") and (is_named_start or not self.action)

    def _start(self, guess: Guess, seen: Seen, status: Path | None, run: Path | None) -> None:
        if not (self.introduces or status):
            return
        if not run and self.place is None:
            loose = (
                where
                for sample in self.samples
                for where, value in sample.loose_ids.items()
                if value in self.runs.ids
            )
            if not (where := next(loose, None)):
                return
            guess.keys["run"] = where
        guess.keys["role"] = "start"
        self._say(guess, seen, status, run)
        told = set(map(lexicon.meaning, guess.words))
        if told & AT_REST:
            guess.keys["role"] = "result"
            guess.notes.append("guess: a blocking call, since it answered for a run at rest.")
            if told & ACTIVE:
                guess.keys["promises"] = False
        else:
            guess.name = "start"
            guess.notes.append("guess: it starts a run. If it waits for the end, write `result`.")

    def _command(self, guess: Guess, seen: Seen | None, status: Path | None) -> None:
        """`set` can explain any change, so it is the safe reading of an unknown write."""
        verb = lexicon.verb_in(self.action)
        if self._is_about_a_step() or verb == "delete":
            verb = "delete" if verb == "delete" and not self._is_about_a_step() else None
        guess.keys["command"] = verb or "set"
        if verb in ("cancel", "suspend"):
            guess.keys["advisory"] = True
            guess.notes.append(f"guess: a {verb}. Remove `advisory` if the engine must obey it.")
        elif verb:
            guess.notes.append(f"guess: a {verb}, by its name.")
        else:
            guess.notes.append(
                "guess: it may change the run in any way. Name the verb if it has one."
            )
        if not seen:
            return
        told = set(map(lexicon.meaning, fields.words_at(status, seen.documents) if status else ()))
        sets_status = lexicon.has_word(self.action, lexicon.STATUS_KEYS)
        is_outcome = (verb or sets_status or self._sets_going()) and told.isdisjoint(_BEFORE[verb])
        self._say(guess, seen, status if is_outcome else None)

    def _stream(self, guess: Guess) -> None:
        add_frames(guess, [s for s in self.samples if s.framing], self.runs, self.template)
        if self.place is not None and not self.first.reads and not self.introduces:
            self._command(guess, None, None)

    def _has_key(self, guess: Guess) -> bool:
        """Frames find their own keys. Those that cannot are not made into rules."""
        in_frames = "frames" in guess.keys and self.place is None
        return in_frames or all(
            f"{{{part}}}" in self.template or part in guess.keys.get("key", ())
            for part in self.runs.parts.values()
        )

    def _without_key(self, guess: Guess) -> None:
        parts = ", ".join(self.runs.parts.values())
        guess.notes.append(f"The store read needs {parts}, which was not found here; add `key`.")
        if verb := guess.keys.get("command"):
            guess.keys = {
                "request": guess.keys["request"].replace("{run_id}", "{id}"),
                **({"when": guess.keys["when"]} if "when" in guess.keys else {}),
                "command": verb,
                "affects_others": True,
            }
        else:
            guess.usable = False


def _named(sample: Sample, runs: Runs) -> Iterator[str]:
    for document in sample.told():
        yield from (document.fields[path] for path in runs.in_document(document, sample))
    yield from filter(runs.ids.__contains__, sample.loose_ids.values())
    yield from filter(None, [runs.asked_for(sample)])


def guess_routes(samples: Sequence[Sample], runs: Runs, store: StoreGuess | None) -> list[Guess]:
    kinds: dict[object, _Kind] = {}
    met: set[str] = set()
    for sample in samples:
        place = runs.in_request(sample)
        template = runs.template(sample, place)
        identity = (sample.method, template, sample.operation, place)
        kind = kinds.setdefault(identity, _Kind(template, place, runs))
        kind.samples.append(sample)
        # A socket may have been opened long before it named the run.
        if not (sample.framing and sample.reads):
            named = set(_named(sample, runs))
            kind.introduces |= not named <= met
            met |= named
    guesses = filter(None, (kind.guess(store) for kind in kinds.values()))
    # Among routes with one path the first that fits wins, so narrower tests go first.
    distinct = {repr(guess.keys): guess for guess in guesses}.values()
    ordered = sorted(distinct, key=lambda guess: -len(guess.keys.get("when", "")))
    return [*ordered, *_other_writes(ordered, runs)]


def _other_writes(guesses: list[Guess], runs: Runs) -> Iterator[Guess]:
    """A retry that the recording happens to lack must not look like a rewritten outcome."""
    paths = (guess.keys["request"].partition(" ")[2] for guess in guesses)
    stems = dict.fromkeys(path.partition("{run_id}")[0] for path in paths if "{run_id}" in path)
    requests = [
        f"{method} {stem}{{run_id}}{rest}"
        for stem in stems
        if all(f"{{{part}}}" in stem for part in runs.parts.values())
        for method, rest in _WRITES
    ]
    if requests:
        note = "guess: any other write to a run may change it. Replace this with the real commands."
        yield Guess("other-writes", {"request": requests, "command": "set"}, [note])
