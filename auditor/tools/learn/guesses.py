"""What the guesses about replies and about frames have in common."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from auditor.tools.learn import fields
from auditor.tools.learn.samples import Document, Path, Sample, expression
from auditor.tools.learn.store_guess import Runs


@dataclass
class Guess:
    """A route as a profile writes it, with what the reader should check."""

    name: str
    keys: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    #: The statuses seen on it.
    words: list[str] = field(default_factory=list)
    #: False for a route that can only be described, in a comment.
    usable: bool = True


@dataclass
class Seen:
    """Documents of one kind, such as a route's replies or its list's rows."""

    runs: Runs
    sample: Sample
    documents: Sequence[Document]
    #: What an expression calls each document.
    root: str = "body"

    def ids(self, document: Document) -> list[Path]:
        return self.runs.in_document(document, self.sample)

    def run_path(self, status: Path | None) -> Path | None:
        """The run id that is nearest to the status, and then the most often there."""
        counts = Counter(path for document in self.documents for path in self.ids(document))
        return min(
            counts,
            key=lambda path: (fields.distance(status or ("",), path), -counts[path]),
            default=None,
        )

    def key(self, run: Path | None, template: str) -> dict[str, str] | None:
        """Expressions for the parts of the key that the path lacks; None if one is nowhere."""
        key = {}
        for part in self.runs.parts.values():
            if f"{{{part}}}" in template:
                continue
            places = [
                path
                for document in self.documents
                for path, value in document.fields.items()
                if run and value == self.runs.ids.get(document.fields.get(run, ""), {}).get(part)
            ]
            if not places:
                return None
            # A workflow's id and its display name may happen to be the same.
            best = min(places, key=lambda path: not path[-1].lower().endswith("id"))
            key[part] = expression(self.root, best)
        return key
