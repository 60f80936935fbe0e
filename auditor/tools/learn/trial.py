"""Shows what a profile makes of each recorded exchange."""

from collections import Counter
from collections.abc import Iterable, Iterator

from auditor.har.entries import HarEntry
from auditor.har.play import play
from auditor.judge import describe, ordered
from auditor.model.facts import Claim, Ending, Fact, Reading, RunKey
from auditor.profile import Extractor, Interpreter, Profile
from auditor.store.http_reads import answer, recognise
from auditor.tools.learn import fields
from auditor.tools.learn.samples import expression, is_answered, kind_of, sample_of

#: The most lines in each closing list.
MAX_LISTED = 200

_ADVICE = {
    "no_run_id": "a status, but no run id or key: check `run` and `key`",
    "too_slow": "an expression ran out of time: anchor its pattern, or bound its repeats",
    "too_many_rows": "the list has more rows than are read",
    "undecodable": "not JSON",
}


def _note(table: Counter[str], line: str) -> None:
    if line in table or len(table) < MAX_LISTED:
        table[line] += 1


def _seeming_status(entry: HarEntry) -> tuple[str, str] | None:
    """Where an exchange seems to have a status, and the status."""
    sample = sample_of(entry)
    places = [("body", sample.reply), *(("body", frame.body) for frame in sample.frames)]
    places += [("row", row) for rows in sample.reply.lists.values() for row in rows]
    for root, document in places:
        if path := fields.best_status([document], lambda _: [], lambda *_: True):
            return expression(root, path), document.fields[path]
    return None


class Trial:
    """The sink of an extractor. Its lines hold text from the traffic, and are not yet escaped."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._extractor = Extractor(profile, self, b"")
        self._interpreter = Interpreter(profile)
        self._facts: list[Fact] = []
        self._drops: list[str] = []
        self._unmapped: Counter[str] = Counter()
        self._unmatched: Counter[str] = Counter()
        self._exchanges = self._readings = 0

    @property
    def matched(self) -> int:
        return self._extractor.matched

    def lines(self, entries: Iterable[HarEntry]) -> Iterator[str]:
        for entry in entries:
            yield from self._exchange(entry)
        for title, table in (
            ("Unmapped statuses; add them under `statuses`:", self._unmapped),
            ("Unmatched requests that seem to carry a status:", self._unmatched),
        ):
            if table:
                yield from ("", title)
                yield from (f"  {line}  ({count}x)" for line, count in table.most_common())
        yield ""
        yield (
            f"Exchanges: {self._exchanges}. Matched a route: {self.matched}. "
            f"Read the store: {self._readings}."
        )

    def _exchange(self, entry: HarEntry) -> Iterator[str]:
        self._exchanges += 1
        self._facts, self._drops = [], []
        before = self.matched
        if not entry.own_read:
            play(entry, self._extractor)
        route = self._extractor.last_route if self.matched > before else None
        facts = ordered(self._facts)
        reading = self._reading(entry)
        names = [f"route {route}"] * bool(route) + ["store read"] * bool(reading)
        path = entry.target.partition("?")[0]
        yield f"{entry.method} {path} {entry.code or '-'}  ->  {', '.join(names) or 'no route'}"
        for fact in (*facts, *filter(None, [reading])):
            yield f"    {_run(fact.key)}: {describe(fact)}"
            self._note_unmapped(fact)
        for reason in dict.fromkeys(self._drops):
            if reason != "unmapped_status":
                yield f"    not audited: {_ADVICE.get(reason, reason)}"
        has_claim = any(isinstance(fact, Claim) for fact in facts)
        if not (has_claim or reading) and is_answered(entry) and (seen := _seeming_status(entry)):
            if route:
                yield f"    no status was read, but {seen[0]} is {seen[1]}"
            else:
                _note(self._unmatched, f"{kind_of(entry)}  at {seen[0]}")

    def _reading(self, entry: HarEntry) -> Reading | None:
        request = entry.method, entry.target, entry.request_headers, entry.request_body or b""
        recognised = recognise(self._profile.store.http, *request)
        if not recognised or entry.body is None:
            return None
        self._readings += 1
        read, key = recognised
        fetched = answer(read, entry.code, entry.body)
        return self._interpreter.reading(key, fetched, entry.begin, entry.end)

    def _note_unmapped(self, fact: Fact) -> None:
        if isinstance(fact, Claim) and not fact.statuses:
            where = f"on route {fact.route}"
        elif isinstance(fact, Reading) and fact.outcome == "found" and not fact.status:
            where = "in the store"
        else:
            return
        _note(self._unmapped, f"{fact.native or '(text that is not one word)'}  {where}")

    def add(self, fact: Fact) -> None:
        self._facts.append(fact)

    def dropped(self, reason: str) -> None:
        self._drops.append(reason)

    def client_credentials(self, key: RunKey, headers: dict[str, str]) -> None:
        """A recorded credential is sent nowhere."""

    def listener_ended(self, route: str, how: Ending, seconds: float) -> None:
        """The listener's own fact says as much."""


def _run(key: RunKey) -> str:
    run_id, scope = key
    return (run_id or "all runs") + (f" ({scope})" if scope else "")
