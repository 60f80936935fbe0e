"""The facts of all the files, spilled to a temporary database and given back run by run."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from math import inf
from operator import itemgetter

import msgspec

from auditor.judge import compact
from auditor.model.facts import Fact, Gap, RunKey, decode_facts, encode_facts
from auditor.model.rules import Limits, Traits
from auditor.replay.export import Ruling

#: Facts are written in batches of this many, and a longer timeline is compacted as it is read.
_BATCH = 4096
#: Past this many gaps for all runs, the closest neighbours are joined.
_MAX_GAPS = 10_000


@dataclass(eq=False, kw_only=True)
class Recording:
    """One HAR or export: an unbroken stretch of observation, and the rules to judge it by."""

    digest: str
    traits: Traits
    limits: Limits
    #: An export, whose facts a live proxy has already collapsed and checked.
    exported: bool
    begin: float = inf
    end: float = 0.0
    seen_until: float = 0.0
    gaps: list[Gap] = field(default_factory=list)

    def cover(self, begin: float, end: float) -> None:
        self.begin, self.end = min(self.begin, begin), max(self.end, end)

    def add_gap(self, gap: Gap) -> None:
        self.gaps.append(gap)
        if len(self.gaps) > _MAX_GAPS:
            gaps = merged(self.gaps)
            pairs = zip(gaps[::2], [*gaps[1::2], gaps[-1]], strict=False)
            self.gaps = [msgspec.structs.replace(a, end=b.end) for a, b in pairs]


def merged(gaps: list[Gap]) -> list[Gap]:
    """In order, with those that overlap joined."""
    result: list[Gap] = []
    for gap in sorted(gaps, key=lambda gap: (gap.begin, gap.end, gap.reason)):
        if result and gap.begin <= result[-1].end:
            result[-1] = msgspec.structs.replace(result[-1], end=max(result[-1].end, gap.end))
        else:
            result.append(gap)
    return result


class History:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a private file, removed on closing
        self._db.executescript("""
            PRAGMA journal_mode = OFF;
            PRAGMA synchronous = OFF;
            PRAGMA cache_size = -16384;
            CREATE TABLE facts (run_id TEXT, scope TEXT, recording INT, begin REAL, lines BLOB);
            CREATE TABLE rulings (run_id TEXT, scope TEXT, ruling BLOB, PRIMARY KEY (run_id, scope));
            CREATE TABLE seen (digest BLOB PRIMARY KEY) WITHOUT ROWID;
        """)
        self._numbers: dict[Recording, int] = {}
        self._batch: dict[tuple[str, str, Recording], list[Fact]] = {}
        self._batched = 0

    def close(self) -> None:
        self._db.close()

    def first_sight(self, digest: bytes) -> bool:
        return self._db.execute("INSERT OR IGNORE INTO seen VALUES (?)", (digest,)).rowcount == 1

    def add(self, recording: Recording, fact: Fact) -> None:
        self._batch.setdefault((fact.run_id, fact.scope, recording), []).append(fact)
        self._batched += 1
        if self._batched >= _BATCH:
            self._flush()

    def _flush(self) -> None:
        numbers = self._numbers
        rows = (
            (run_id, scope, numbers.setdefault(rec, len(numbers)), f[0].begin, encode_facts(f))
            for (run_id, scope, rec), f in self._batch.items()
        )
        self._db.executemany("INSERT INTO facts VALUES (?, ?, ?, ?, ?)", rows)
        self._batch.clear()
        self._batched = 0

    def add_ruling(self, ruling: Ruling) -> None:
        """An anomaly is never taken back, so a ruling with one stands over one without."""
        clash = "REPLACE" if ruling.anomalies else "IGNORE"
        row = (*ruling.key, msgspec.json.encode(ruling))
        self._db.execute(f"INSERT OR {clash} INTO rulings VALUES (?, ?, ?)", row)

    def ruling(self, key: RunKey) -> Ruling | None:
        query = "SELECT ruling FROM rulings WHERE run_id = ? AND scope = ?"
        row = self._db.execute(query, key).fetchone()
        return msgspec.json.decode(row[0], type=Ruling) if row else None

    def runs(self) -> Iterator[tuple[RunKey, dict[Recording, list[Fact]]]]:
        """Each run in order of key, with the facts that each recording has of it."""
        self._flush()
        recordings = list(self._numbers)
        rows = self._db.execute(
            "SELECT run_id, scope, recording, lines FROM facts ORDER BY run_id, scope, begin"
        )
        for key, group in groupby(rows, itemgetter(0, 1)):
            found: dict[Recording, list[Fact]] = {}
            for _, _, number, lines in group:
                recording = recordings[number]
                facts = found.setdefault(recording, [])
                facts += decode_facts(lines)
                if len(facts) > _BATCH:
                    found[recording] = compact(facts, recording.limits)
            yield key, found
