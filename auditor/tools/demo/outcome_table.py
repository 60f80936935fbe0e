"""Told against stored, for a terminal."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console
from rich.table import Table
from rich.text import Text

from auditor.tools.demo.stage import Ending
from auditor.tools.engine.run_store import Record

_COLUMNS = {"": 1, "engine": 6, "client was told": 18, "store holds": 22, "auditor says": 20}


def _told(ending: Ending) -> str:
    notes = (ending.job.error_type, "and nothing more" if ending.waiting else "")
    return "\n".join(filter(None, (ending.job.status, *notes)))


def _stored(record: Record) -> str:
    lines: list[str] = [record.status]
    if record.error:
        lines.append(record.error.type)
    lines += [f"{s.name}: not verified" for s in record.steps if s.verified is False]
    lines += [f"{s.name}: {s.attempts} attempts" for s in record.steps if s.attempts > 1]
    if record.status == "completed_early" and all(s.status != "skipped" for s in record.steps):
        lines.append("no step skipped")
    return "\n".join(lines)


def _verdict(ending: Ending) -> Text:
    said = "\n".join(sorted(ending.kinds)) or ending.verdict
    if not ending.as_it_should:
        return Text(f"{said}\n(UNEXPECTED)", "bold yellow")
    return Text(said, "bold red" if ending.broken else "green")


def _table(*, header: bool) -> Table:
    table = Table(box=None, show_header=header, header_style="underline", pad_edge=False)
    for name, width in _COLUMNS.items():
        table.add_column(name, width=width)
    return table


def print_table(console: Console, endings: Sequence[Ending]) -> None:
    console.print(_table(header=True))
    for story, rows in groupby(endings, lambda ending: ending.story):
        table = _table(header=False)
        for row in rows:
            engine = "broken" if row.broken else "fixed"
            table.add_row("", engine, _told(row), _stored(row.stored), _verdict(row))
        console.print()
        console.print(Text(story.title, "bold"))
        console.print(table)
    console.print()
