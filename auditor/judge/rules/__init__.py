"""One rule for each kind. A rule yields suspicions and cannot accuse: `explain` weighs each.

So a rule names only the look-alikes that are its own. To add one, write `check(run)` in a module
that is named after the kind, and list it here.
"""

from collections.abc import Callable, Iterator

from auditor.judge.claims import Run
from auditor.judge.rules import (
    error_mismatch,
    false_refusal,
    ignored_command,
    not_persisted,
    outcome_rewritten,
    retry_after_terminal,
    self_contradiction,
    silent_stream,
    stale_final,
    stale_read,
    step_contradiction,
    wrong_outcome,
)
from auditor.judge.suspicion import Step
from auditor.model.findings import Kind

#: Where two rules raise one fault at the same moment, the first here reports it.
RULES: dict[Kind, Callable[[Run], Iterator[Step]]] = {
    "self_contradiction": self_contradiction.check,
    "wrong_outcome": wrong_outcome.check,
    "not_persisted": not_persisted.check,
    "error_mismatch": error_mismatch.check,
    "outcome_rewritten": outcome_rewritten.check,
    "stale_read": stale_read.check,
    "step_contradiction": step_contradiction.check,
    "retry_after_terminal": retry_after_terminal.check,
    "silent_stream": silent_stream.check,
    "stale_final": stale_final.check,
    "ignored_command": ignored_command.check,
    "false_refusal": false_refusal.check,
}
