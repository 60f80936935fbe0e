"""A profile, checked and ready to use."""

from dataclasses import dataclass

from auditor.model.facts import Broken
from auditor.model.rules import Traits
from auditor.model.statuses import FINISHED, Status
from auditor.profile.expressions import Compiler, Expression
from auditor.profile.mistakes import ProfileFault, at_key
from auditor.profile.paths import Pattern, Table
from auditor.profile.routes import Route
from auditor.profile.schema import Description, RecordSpec
from auditor.profile.vocabulary import Vocabulary, as_attempt

CREDENTIALS = ("authorization", "cookie", "x-api-key")
#: The most parts of a run's key, and the most characters in all requests, each with the prefix.
MAX_KEY_PARTS = 32
MAX_REQUEST_TEXT = 128 * 1024


@dataclass(frozen=True, slots=True)
class Invariant:
    fault: Broken
    statuses: frozenset[Status]
    broken: Expression


class RecordRules:
    """How to read a stored record."""

    def __init__(self, store: RecordSpec, vocabulary: Vocabulary, compiler: Compiler) -> None:
        self.vocabulary = vocabulary
        self.status = compiler.compile(store.status, "status")
        self.error_type = compiler.optional(store.error_type, "error_type")
        self.run = compiler.optional(store.run, "run")
        self.attempt = compiler.optional(store.attempt, "attempt")
        if store.first_attempt is not None and not self.attempt:
            raise ProfileFault("this goes only with `attempt`", "first_attempt")
        self.invariants = [
            Invariant(
                Broken(invariant.kind, name),
                frozenset(invariant.statuses) or FINISHED,
                compiler.compile(invariant.broken, "invariants", name, "broken"),
            )
            for name, invariant in store.invariants.items()
        ]


def _check_size(spec: Description) -> None:
    """These are repeated for each route, so a small file could take hours to compile."""
    if len(spec.store.placeholders) > MAX_KEY_PARTS:
        raise ProfileFault(f"a store read may have {MAX_KEY_PARTS} placeholders", "store")
    requests = [*spec.ignore, *(text for route in spec.routes.values() for text in route.request)]
    if sum(map(len, requests)) + len(spec.prefix) * len(requests) > MAX_REQUEST_TEXT:
        raise ProfileFault(
            f"all requests, each with the prefix, may come to {MAX_REQUEST_TEXT >> 10} KiB",
            "routes",
        )


class Profile:
    def __init__(self, spec: Description, name: str, text: str, digest: str, builtin: bool) -> None:
        _check_size(spec)
        self.name = name
        self.about = spec.about
        #: YAML that needs no other file.
        self.text = text
        #: The same for two profiles that differ only in name, layout or comments.
        self.digest = digest
        self.builtin = builtin
        self.store = spec.store.under(spec.prefix)
        #: The parts of a run's key besides its id: whatever the store read needs.
        self.key_parts = tuple(sorted(self.store.placeholders - {"run_id"}))
        self.credentials = tuple(
            dict.fromkeys((*CREDENTIALS, *spec.credentials, *self.store.reused_headers))
        )
        self.traits = Traits(
            moves_on=Traits().moves_on | frozenset(spec.moves_on),
            final=frozenset(spec.final),
            first_attempt=as_attempt(spec.store.first_attempt),
            allowed=frozenset((pair.told, pair.stored) for pair in spec.allowed),
            cancellable=frozenset(spec.cancellable),
            deletes_on=frozenset(spec.deletes_on),
            wrappers=frozenset(spec.wrappers),
        )
        self._vocabulary = Vocabulary(spec.statuses)
        #: Every word that `claimed` knows.
        self.words = self._vocabulary.words
        with at_key("define"):
            compiler = Compiler().defining(spec.define)
        with at_key("store"):
            stored = Vocabulary(spec.statuses, spec.store.statuses)
            self.record = RecordRules(spec.store, stored, compiler.seeing("record"))
        self.routes = []
        for title, route in spec.routes.items():
            with at_key("routes", title):
                self.routes.append(
                    Route(title, route, spec.prefix, self.key_parts, self._vocabulary, compiler)
                )
        with at_key("ignore"):
            self.tables = self._tables([Pattern.parse(text, spec.prefix) for text in spec.ignore])

    def _tables(self, ignored: list[Pattern]) -> dict[str, Table[Route]]:
        entries: list[tuple[Pattern, Route | None]] = [(pattern, None) for pattern in ignored]
        entries += [(pattern, route) for route in self.routes for pattern in route.patterns]
        return {
            method: Table(entry for entry in entries if entry[0].method == method)
            for method in {pattern.method for pattern, _ in entries}
        }

    def claimed(self, native: str) -> tuple[Status, ...]:
        """What a status told to a client means; empty if the profile does not know it."""
        word = self._vocabulary.word(native)
        return word[0] if word else ()
