"""The templates, and what they are given."""

from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from itertools import islice
from typing import Self
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from auditor.admin.links import run_path
from auditor.admin.page import drawing, words
from auditor.admin.page.events import events_of
from auditor.judge import describe, ordered
from auditor.ledger.base import StoredRun
from auditor.model.facts import Fact, RunKey, decode_facts, parts_of
from auditor.model.findings import Anomaly, Verdict
from auditor.model.statuses import STATUSES
from auditor.text import printable
from auditor.units import format_duration

#: The most that a report lists and draws. Its counts cover everything.
MAX_LISTED, MAX_DRAWN = 2000, 200

_STYLE = (files(__package__) / "templates" / "style.css").read_text("utf-8")
_SCRIPT = (files(__package__) / "templates" / "page.js").read_text("utf-8")


def _hashed(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


#: The Content-Security-Policy: the page's own style and script, and nothing else.
POLICY = (
    f"default-src 'none'; style-src {_hashed(_STYLE)}; script-src {_hashed(_SCRIPT)}; "
    "img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'"
)


@dataclass(frozen=True)
class RunView:
    key: RunKey
    verdict: Verdict
    reason: str
    anomalies: Sequence[Anomaly]
    #: In order.
    facts: Sequence[Fact]

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        facts = ordered(decode_facts(run.lines))
        return cls(run.key, run.verdict, run.reason, run.anomalies, facts)

    def draw(self) -> drawing.Drawing:
        return drawing.draw(events_of(self.facts, self.anomalies))


_environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters.update(
    describe=describe,
    duration=format_duration,
    fit=words.fit,
    moment=words.moment,
    number="{:,}".format,
    offset=words.offset,
    parts=parts_of,
    printable=printable,
    query=urlencode,
    segment=lambda text: quote(text, safe=""),
)
_environment.globals.update(
    CHIP_HEIGHT=drawing.CHIP_HEIGHT,
    CHIP_WIDTH=drawing.CHIP_WIDTH,
    KINDS=words.KINDS,
    POLICY=POLICY,
    REASONS=words.REASONS,
    SCRIPT=Markup(_SCRIPT),
    SIGNS=words.SIGNS,
    STATUSES=STATUSES,
    STYLE=Markup(_STYLE),
    run_path=run_path,
    share=words.share,
    view_of=RunView.of,
)


def render(template: str, **values: object) -> str:
    return _environment.get_template(f"{template}.html").render(values)


def render_report(
    *,
    runs: Mapping[str, int],
    reasons: Mapping[str, int],
    anomalies: Iterable[Anomaly],
    timelines: Mapping[RunKey, Sequence[Fact]],
    about: Mapping[str, str],
    notes: Sequence[str] = (),
) -> str:
    """One HTML file that needs no other. A run with no timeline is drawn from its evidence."""
    listed: list[Anomaly] = []
    kinds: Counter[str] = Counter()
    known: Counter[str] = Counter()
    for anomaly in anomalies:
        kinds[anomaly.kind] += 1
        known[anomaly.kind] += bool(anomaly.known)
        if len(listed) < MAX_LISTED:
            listed.append(anomaly)
    by_run: defaultdict[RunKey, list[Anomaly]] = defaultdict(list)
    for anomaly in listed:
        by_run[anomaly.run_id, anomaly.scope].append(anomaly)
    views = []
    for key, found in islice(by_run.items(), MAX_DRAWN):
        facts = timelines.get(key) or [fact for anomaly in found for fact in anomaly.evidence]
        views.append(RunView(key, "anomaly", "", found, ordered(facts)))
    return render(
        "report",
        runs=runs,
        reasons=reasons,
        kinds=kinds,
        known=known,
        listed=listed,
        unlisted=kinds.total() - len(listed),
        views=views,
        anchors={view.key: f"run-{number}" for number, view in enumerate(views, 1)},
        about=about,
        notes=notes,
    )
