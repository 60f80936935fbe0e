"""How the page says numbers, times and codes."""

from datetime import UTC, datetime
from unicodedata import east_asian_width

from auditor.model.findings import Kind, Reason
from auditor.util.text import printable

KINDS: dict[Kind, str] = {
    "wrong_outcome": "Told one outcome, stored another",
    "not_persisted": "Told something that was never stored",
    "stale_final": "Left with an outdated last word",
    "stale_read": "Told active after the run had come to rest",
    "silent_stream": "A listener was never told",
    "outcome_rewritten": "A confirmed outcome changed",
    "self_contradiction": "A stream contradicted itself",
    "ignored_command": "An accepted command had no effect",
    "false_refusal": "Refused, though the store bears the caller out",
    "step_contradiction": "The steps do not match the run's status",
    "retry_after_terminal": "A finished run was retried as if it could change",
    "error_mismatch": "Told one error, stored another",
}

REASONS: dict[Reason, str] = {
    "no_reading": "The store was not read, or not late enough.",
    "store_unreadable": "The store could not be read.",
    "store_denied": "The store refused the auditor's credential.",
    "unmapped_status": "A status is missing from the profile.",
    "superseded": "A command changed the run before the store could bear the claim out.",
    "moved_on": "The status can move on unseen, and the store was read too late to tell.",
    "deleted": "The record was deleted before it could be checked.",
    "gap": "Some traffic went unobserved, and it could explain what was seen.",
    "suspect": "Wire and store disagree, but something unseen could explain it.",
    "profile_changed": "The profile changed while the run was being checked.",
}

#: A shape for each status and verdict, so that none is told by colour alone.
SIGNS = {
    "pending": "○",
    "running": "►",
    "suspended": "‖",
    "completed": "✓",
    "completed_early": "✓",
    "failed": "✕",
    "cancelled": "⊘",
    "timed_out": "✕",
    "consistent": "✓",
    "anomaly": "≠",
    "inconclusive": "?",
    "suspect": "?",
}


def share(part: int, whole: int) -> str:
    """Rounded down, so that one lie in a million is not shown as 100%."""
    return f"{part * 10_000 // whole / 100:g}%" if whole else "n/a"


def moment(at: float) -> str:
    try:
        return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    except (ValueError, OverflowError, OSError):  # An export can hold any number.
        return f"{at:g}"


def offset(seconds: float) -> str:
    milliseconds = round(seconds * 1000)
    if milliseconds < 1000:
        return f"{milliseconds:+} ms"
    if milliseconds < 60_000:
        return f"+{milliseconds / 1000:.3f} s"
    hours, rest = divmod(milliseconds, 3_600_000)
    minutes, rest = divmod(rest, 60_000)
    if hours:
        return f"+{hours}:{minutes:02}:{rest // 1000:02}"
    return f"+{minutes}:{rest / 1000:06.3f}"


def fit(text: str, columns: int) -> str:
    """Printable text cut to a width, since SVG does not wrap."""
    text, used = printable(text), 0
    for index, character in enumerate(text):
        used += 2 if east_asian_width(character) in "WF" else 1
        if used > columns:
            return text[: index - 1] + "…"
    return text
