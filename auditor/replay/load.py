"""Fills a history from HAR files and exports."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from auditor.har.entries import entries_of, is_har
from auditor.har.inputs import Input, open_input
from auditor.ledger.gaps import Span
from auditor.model.facts import Fact, Gap, dialect
from auditor.model.rules import Limits
from auditor.profile import Profile, builtin_names, load_profile, parse_profile
from auditor.replay import format1
from auditor.replay.har_facts import HarFacts
from auditor.replay.history import History, Recording
from auditor.report.export_format import Header, Ruling, Torn, is_export, items_of
from auditor.report.summary import Report
from auditor.util.errors import UsageError

#: The most exports in one replay, and the most different profiles in them. Each stays in memory.
MAX_EXPORTS = 10_000
MAX_PROFILES = 100


def _carried_profile(name: str, text: str, file: str) -> Profile:
    if text:
        profile = parse_profile(text, f"the profile in {file}")
        profile.name = name
        return profile
    if name not in builtin_names():
        raise UsageError(
            f"{file} needs the profile {name!r}, which is not built in: give --profile"
        )
    return load_profile(name)


class Loader:
    def __init__(
        self, history: History, report: Report, profile: Profile | None, limits: Mapping[str, Any]
    ) -> None:
        """`profile` and `limits` are what the user gave, which stand over what an export says."""
        self._history, self._report, self._profile, self._limits = history, report, profile, limits
        self.recorder = HarFacts(profile, history, report.dropped) if profile else None
        self.recordings: list[Recording] = []
        self._carried: dict[tuple[str, str], Profile] = {}

    def load(self, path: str, *, progress: bool) -> None:
        with open_input(path, progress=progress) as source:
            if is_export(source):
                self._load_export(source)
            elif is_har(source):
                self._load_har(source)
            else:
                problem = "neither an export nor a HAR file in UTF-8" if source.head else "empty"
                raise UsageError(f"{source.name} is {problem}")

    def _load_har(self, source: Input) -> None:
        if not self._profile or not self.recorder:
            raise UsageError(
                f"{source.name} is a HAR, which needs --profile "
                f"({', '.join(builtin_names())}, or a YAML file)"
            )
        recording = Recording(
            profile=self._profile,
            dialect=dialect(self._profile.digest),
            traits=self._profile.traits,
            limits=Limits(**self._limits),
            given=self._limits,
            exported=False,
        )
        self.recordings.append(recording)
        overlapping = {recording}
        for entry in entries_of(source):
            overlapping.add(self.recorder.record(entry, recording))
            del entry  # it may be large, and so may the next
        # Files that share an entry were saved from one unbroken recording.
        begin, end = min(r.begin for r in overlapping), max(r.end for r in overlapping)
        for part in overlapping:
            part.begin, part.end, part.watermark = begin, end, end
        self._report.requests = self.recorder.requests
        self._report.matched = self.recorder.extractor.matched

    def _profile_in(self, header: Header, name: str) -> Profile:
        which = header.profile, header.profile_text
        if which not in self._carried:
            if len(self._carried) >= MAX_PROFILES:
                raise UsageError(
                    f"{name}: more than {MAX_PROFILES} different profiles in one replay: "
                    "give --profile, or fewer exports"
                )
            self._carried[which] = _carried_profile(*which, name)
        return self._carried[which]

    def _begin_export(self, header: Header, name: str) -> Recording:
        if len(self.recordings) >= MAX_EXPORTS:
            raise UsageError(f"{name}: more than {MAX_EXPORTS:,} exports in one replay: give fewer")
        profile = self._profile or self._profile_in(header, name)
        if profile.digest != header.digest:
            self._note(f"{name} was recorded under another profile, or another version of it.")
        traits, limits = profile.traits, header.limits
        if header.format == 1:
            traits, limits = format1.terms(profile, limits)
            self._note(f"{name} is in format 1, and is judged as if nothing happened unseen.")
        recording = Recording(
            profile=profile,
            dialect=dialect(header.digest, header.format),
            traits=traits,
            limits=replace(limits, **self._limits),
            given=self._limits,
            exported=True,
            end=header.taken,
            watermark=header.watermark,
        )
        self.recordings.append(recording)
        return recording

    def _load_export(self, source: Input) -> None:
        last: Fact | None = None
        for item in items_of(source):
            if isinstance(item, Header):
                recording, last = self._begin_export(item, source.name), None
            elif isinstance(item, Ruling):
                self._history.add_ruling(item)
                self._note("Some runs cannot be judged again, and keep the ledger's verdict.")
            elif isinstance(item, Torn):
                self._note(f"{source.name}, line {item.line}: the last line is torn, and left out.")
                if last:  # the rest of this run's facts may be gone with it
                    lost = Span(last.end, max(last.end, recording.end), "torn_export")
                    self._history.add(recording, lost.as_fact(*last.key))
            elif item.run_id:
                last = item
                if item.begin < recording.begin:
                    recording.begin = item.begin
                self._history.add(recording, item)
            elif isinstance(item, Gap):
                recording.add_gap(item)

    def _note(self, note: str) -> None:
        if note not in self._report.notes:
            self._report.notes.append(note)
