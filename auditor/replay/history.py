"""The facts of all the files, spilled to a temporary database and given back run by run."""

import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any

import msgspec

from auditor.judge import compact
from auditor.ledger.gaps import Span, merged
from auditor.model.facts import Fact, Gap, Reading, RunKey, decode_facts, encode_facts
from auditor.model.rules import Limits, Traits
from auditor.profile import Profile
from auditor.report.export_format import Ruling

_BATCH = 4096
#: A longer timeline has its repeats collapsed. If it is still longer, it loses its older half.
MAX_FACTS = 50_000


@dataclass(eq=False, kw_only=True)
class Recording:
    """One HAR or export: an unbroken stretch of observation, and the rules to judge it by."""

    profile: Profile
    #: The format and the profile that its facts came from.
    dialect: str
    traits: Traits
    limits: Limits
    #: The limits that the user gave, which stand over those that a run was recorded under.
    given: Mapping[str, Any]
    #: An export, whose facts a live proxy has already collapsed and checked.
    exported: bool
    begin: float = inf
    end: float = 0.0
    watermark: float = 0.0
    gaps: list[Span] = field(default_factory=list)

    def cover(self, begin: float, end: float) -> None:
        self.begin, self.end = min(self.begin, begin), max(self.end, end)

    def add_gap(self, gap: Gap) -> None:
        self.gaps.append(Span(gap.begin, gap.until, gap.reason))
        if len(self.gaps) > _BATCH:
            self.gaps = merged(self.gaps, gap.until)


class History:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a private file, removed on closing
        self._db.executescript("""
            PRAGMA journal_mode = OFF;
            PRAGMA synchronous = OFF;
            PRAGMA cache_size = -16384;
            CREATE TABLE facts (run_id, scope, recording, begin, lines);
            CREATE TABLE rulings (run_id, scope, ruling, PRIMARY KEY (run_id, scope));
            CREATE TABLE present (run_id, scope, reading, PRIMARY KEY (run_id, scope));
            CREATE TABLE seen (digest PRIMARY KEY, recording) WITHOUT ROWID;
        """)
        self._numbers: dict[Recording, int] = {}
        self._batch: dict[tuple[str, str, Recording], list[Fact]] = {}
        self._batched = 0
        self._has_rulings = False

    def close(self) -> None:
        self._db.close()

    def _number(self, recording: Recording) -> int:
        return self._numbers.setdefault(recording, len(self._numbers))

    def seen_before(self, digest: bytes, recording: Recording) -> Recording | None:
        """Note that a recording has an entry. Returns the one that had it first, if any did."""
        row = digest, self._number(recording)
        if self._db.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", row).rowcount:
            return None
        query = "SELECT recording FROM seen WHERE digest = ?"
        number: int = self._db.execute(query, (digest,)).fetchone()[0]
        return list(self._numbers)[number]

    def add(self, recording: Recording, fact: Fact) -> None:
        self._batch.setdefault((fact.run_id, fact.scope, recording), []).append(fact)
        self._batched += 1
        if self._batched >= _BATCH:
            self._flush()

    def _flush(self) -> None:
        rows = (
            (run_id, scope, self._number(rec), f[0].begin, encode_facts(f))
            for (run_id, scope, rec), f in self._batch.items()
        )
        self._db.executemany("INSERT INTO facts VALUES (?, ?, ?, ?, ?)", rows)
        self._batch.clear()
        self._batched = 0

    def add_ruling(self, ruling: Ruling) -> None:
        """An anomaly is never taken back, so a ruling with one stands over one without."""
        self._has_rulings = True
        clash = "REPLACE" if ruling.anomalies else "IGNORE"
        row = (*ruling.key, msgspec.json.encode(ruling))
        self._db.execute(f"INSERT OR {clash} INTO rulings VALUES (?, ?, ?)", row)

    def ruling(self, key: RunKey) -> Ruling | None:
        query = "SELECT ruling FROM rulings WHERE run_id = ? AND scope = ?"
        row = self._has_rulings and self._db.execute(query, key).fetchone()
        return msgspec.json.decode(row[0], type=Ruling) if row else None

    def add_present(self, reading: Reading) -> None:
        """What the store holds now, as opposed to while the recording was made."""
        row = (*reading.key, msgspec.json.encode(reading))
        self._db.execute("INSERT INTO present VALUES (?, ?, ?)", row)

    def present(self, key: RunKey) -> Reading | None:
        query = "SELECT reading FROM present WHERE run_id = ? AND scope = ?"
        row = self._db.execute(query, key).fetchone()
        return msgspec.json.decode(row[0], type=Reading) if row else None

    def runs(self) -> Iterator[tuple[RunKey, dict[Recording, list[Fact]]]]:
        """Each run in order of key, with the facts that each recording has of it.

        A recorded read of something that no client was told of, such as a search route that
        looks like a run id, makes no run.
        """
        self._flush()
        recordings = list(self._numbers)
        rows = self._db.execute(
            "SELECT run_id, scope, recording, lines FROM facts ORDER BY run_id, scope, begin"
        )
        for key, group in groupby(rows, itemgetter(0, 1)):
            found: dict[Recording, list[Fact]] = {}
            most = MAX_FACTS
            for _, _, number, lines in group:
                recording = recordings[number]
                facts = found.setdefault(recording, [])
                facts += decode_facts(lines)
                if len(facts) > most:
                    found[recording] = compact(facts, recording.limits, most=MAX_FACTS)
                    most = max(MAX_FACTS, 2 * len(found[recording]))
            if any(r.exported or type(f) is not Reading for r in found for f in found[r]):
                yield key, found
