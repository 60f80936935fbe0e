"""The templates, and what they are given."""

from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.resources import files
from itertools import islice
from typing import Self
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from auditor.judge import describe, ordered
from auditor.ledger.base import StoredRun
from auditor.model.facts import Fact, RunKey, decode_facts, parts_of
from auditor.model.findings import LEFT_OUT, Anomaly, Suspect, Verdict
from auditor.model.statuses import STATUSES
from auditor.report.page import drawing, words
from auditor.report.page.timeline_events import events_of
from auditor.util.links import run_path
from auditor.util.text import printable
from auditor.util.units import format_duration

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
    suspects: Sequence[Anomaly] = ()

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        facts = ordered(decode_facts(run.lines))
        return cls(run.key, run.verdict, run.reason, run.anomalies, facts, run.suspects)

    def draw(self) -> drawing.Drawing:
        return drawing.draw(events_of(self.facts, [*self.anomalies, *self.suspects]))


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
    LEFT_OUT=LEFT_OUT,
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


@dataclass
class _Listed:
    """The anomalies of a report, or its suspects: the first ones, and counts of all by kind."""

    first: list[Anomaly] = field(default_factory=list)
    kinds: Counter[str] = field(default_factory=Counter)
    known: Counter[str] = field(default_factory=Counter)
    by_run: defaultdict[RunKey, list[Anomaly]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def of(cls, findings: Iterable[Anomaly]) -> Self:
        listed = cls()
        for finding in findings:
            listed.kinds[finding.kind] += 1
            listed.known[finding.kind] += bool(finding.known)
            if len(listed.first) < MAX_LISTED:
                listed.first.append(finding)
                listed.by_run[finding.run_id, finding.scope].append(finding)
        return listed


def render_report(
    *,
    runs: Mapping[str, int],
    reasons: Mapping[str, int],
    anomalies: Iterable[Anomaly],
    suspects: Iterable[Suspect] = (),
    timelines: Mapping[RunKey, Sequence[Fact]],
    about: Mapping[str, str],
    notes: Sequence[str] = (),
) -> str:
    """One HTML file that needs no other. A run with no timeline is drawn from its evidence."""
    proven, unproven = _Listed.of(anomalies), _Listed.of(suspects)
    views = []
    for key in islice(proven.by_run | unproven.by_run, MAX_DRAWN):
        found, suspected = proven.by_run.get(key, []), unproven.by_run.get(key, [])
        evidence = (fact for finding in (*found, *suspected) for fact in finding.evidence)
        facts = ordered(timelines.get(key) or list(evidence))
        views.append(
            RunView(key, "anomaly" if found else "inconclusive", "", found, facts, suspected)
        )
    return render(
        "report",
        runs=runs,
        reasons=reasons,
        anomalies=proven,
        suspects=unproven,
        views=views,
        anchors={view.key: f"run-{number}" for number, view in enumerate(views, 1)},
        about=about,
        notes=notes,
    )
