"""What becomes of a run whose read was refused: it waits, or it is left out and counted."""

import logging
from collections import Counter
from math import inf

from auditor.judge import ordered
from auditor.live.memo import Memo
from auditor.live.needs import Need, Obstacle, is_row
from auditor.live.read_budget import ReadBudget, Ticket
from auditor.live.read_queue import monotonic
from auditor.model.facts import Fact, Listener, Reading
from auditor.model.findings import LEFT_OUT, Judgement
from auditor.model.rules import Limits
from auditor.signals.metrics import Metrics

_log = logging.getLogger(__name__)

#: The longest time between two tries, and the shortest between two warnings, in seconds.
LONGEST_DEFERRAL, _QUIET = 60.0, 60.0

_ROWS = "They were only seen in lists, and not every row is read."


def _is_listened_to(facts: list[Fact]) -> bool:
    listeners = ordered(fact for fact in facts if type(fact) is Listener)
    return any(type(fact) is Listener and fact.promises and not fact.ended_by for fact in listeners)


class WaitingRoom:
    def __init__(self, budget: ReadBudget, limits: Limits, metrics: Metrics) -> None:
        self._budget, self._limits, self._metrics = budget, limits, metrics
        #: Any reading this long after a claim is current.
        self._deadline = limits.command_deadline + limits.confirm_after
        self._horizon = max(limits.horizon, self._deadline + limits.settle)
        self._unsaid: Counter[Obstacle] = Counter()
        self._said: dict[Obstacle, float] = {}

    def is_last_chance(self, facts: list[Fact], now: float) -> bool:
        """Whether one more read can decide. A "not found" takes two, with its control."""
        if now < self._decisive_at(facts) or _is_listened_to(facts):
            return False
        return not any(type(fact) is Reading and fact.outcome == "absent" for fact in facts)

    def put_off(
        self,
        memo: Memo,
        judgement: Judgement,
        facts: list[Fact],
        ticket: Ticket,
        obstacle: Obstacle,
        now: float,
    ) -> None:
        """Change the judgement and the memo of a run whose read was refused."""
        if memo.refused_at is None:
            memo.refused_at = now
            self._metrics.drop("read_deferred")
        waited, settle = now - memo.refused_at, self._limits.settle
        hurried = self._limits.trusted or ticket.need in (Need.SUSPICION, Need.WATCH)
        longest = min(settle, LONGEST_DEFERRAL) if hurried else LONGEST_DEFERRAL
        if not self._is_hopeless(facts, ticket, obstacle, waited, now):
            judgement.due_at = now + min(max(waited, settle / 5), longest)
            if obstacle == "client_quota" and now < (decisive := self._decisive_at(facts)):
                judgement.due_at = min(judgement.due_at, decisive)
            return
        # A stream that is still open may yet be kept waiting for an ending.
        followed = not ticket.row and obstacle != "unsafe_id" and _is_listened_to(facts)
        judgement.due_at = now + longest if followed else None
        if judgement.verdict == "pending" or (followed and judgement.verdict == "consistent"):
            unread_row = ticket.row and obstacle == "client_quota"
            self._leave_out(memo, judgement, "list_row" if unread_row else obstacle)
        else:
            self._metrics.drop("reread_skipped")
            memo.refused_at = None

    def warn(self) -> None:
        """Log the runs that were left out: the first at once, and then once a minute."""
        for obstacle in list(self._unsaid):
            if (now := monotonic()) - self._said.get(obstacle, -inf) >= _QUIET:
                self._said[obstacle] = now
                _log.log(
                    logging.WARNING if obstacle in LEFT_OUT else logging.INFO,
                    "Some runs are left out of the audit. %s",
                    LEFT_OUT.get(obstacle, _ROWS),
                    extra={"fields": {"reason": obstacle, "runs": self._unsaid.pop(obstacle)}},
                )

    def _leave_out(self, memo: Memo, judgement: Judgement, obstacle: Obstacle) -> None:
        judgement.verdict = "inconclusive"
        judgement.reason = "suspect" if judgement.suspects else judgement.reason or "no_reading"
        if not memo.left_out:
            memo.left_out = True
            self._metrics.drop(obstacle)
            self._metrics.checks.counts[judgement.verdict, judgement.reason] += 1
            self._unsaid[obstacle] += 1

    def _decisive_at(self, facts: list[Fact]) -> float:
        traffic = (fact.until for fact in facts if type(fact) is not Reading and not is_row(fact))
        return max(traffic, default=0.0) + self._deadline

    def _is_hopeless(
        self, facts: list[Fact], ticket: Ticket, obstacle: Obstacle, waited: float, now: float
    ) -> bool:
        if obstacle == "unsafe_id":
            return True
        if self._limits.trusted:
            return waited >= self._horizon
        if obstacle == "client_quota" and ticket.row:
            return True
        if ticket.need in (Need.SUSPICION, Need.WATCH):
            return waited >= self._horizon
        if obstacle == "client_quota" and ticket.need is Need.LATE:
            # Its client's last read is kept until then.
            over = _is_listened_to(facts) or now >= self._decisive_at(facts)
            return ticket.last or (over and waited >= self._deadline)
        return waited >= self._deadline or self._budget.is_lasting(obstacle, ticket.need)
