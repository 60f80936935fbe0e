"""When to read the store. Rules say what they wait for; only this turns that into times."""

from auditor.judge.claims import Run
from auditor.judge.suspicion import Wait
from auditor.judge.timeline import active, is_open, since
from auditor.judge.transitions import leaves
from auditor.model.facts import Claim, Reading
from auditor.model.findings import Reason
from auditor.model.statuses import AT_REST, SUCCESS

#: The longest pause between two reads of a run that is still of interest, in seconds.
LONGEST_PAUSE = 60.0
#: How long after its last traffic a run that owes a client its ending is followed, in seconds.
LONGEST_WATCH = 24 * 3600.0


def _failed(reading: Reading) -> bool:
    return not reading.status and reading.outcome != "absent"


class Schedule:
    def __init__(self, run: Run, now: float) -> None:
        self._run, self._now = run, now
        self._tried = run.reads[-1].begin if run.reads else 0.0
        #: Whether the latest read of the store told nothing.
        self.failing = bool(run.reads) and _failed(run.reads[-1])
        self.read_at: float | None = None
        self.urgent = False

    def why_unread(self) -> Reason:
        if not self.failing or (last := self._run.reads[-1]).reason == "shed":
            return "no_reading"
        if last.outcome == "found":
            return "unmapped_status"
        return "store_denied" if last.outcome == "denied" else "store_unreadable"

    def wait(self, wait: Wait, *, urgent: bool = True) -> bool:
        """Ask for the next reading that a rule needs. False once the horizon has passed."""
        subject, limits = wait.subject, self._run.limits
        urgent &= not (isinstance(subject, Claim) and subject.row)
        step = {"once": None, "eager": 0.0, "close": limits.max_read_delay}[wait.pace]
        return self.pursue(subject.end, subject.end + wait.seconds, step, urgent=urgent)

    def pursue(self, start: float, deadline: float, step: float | None, *, urgent: bool) -> bool:
        """Read at a deadline and, given a `step`, on the way: that often, or if 0 with back-off."""
        limits, tried = self._run.limits, self._tried
        deadline += limits.confirm_after - limits.settle
        horizon = max(start + limits.horizon, deadline + limits.settle)
        if tried >= horizon:
            return False
        at = deadline
        if tried >= deadline:
            at = tried + self._back_off(tried - deadline)
        elif step is not None and tried < start:
            at = start
        elif step is not None:
            at = min(tried + (step or self._back_off(tried - start)), deadline)
        self._read(at, urgent=urgent and at in (deadline, start), latest=horizon)
        return True

    def follow(self, limit: float = LONGEST_WATCH) -> bool:
        """Read once in a window, and after ten quiet ones less often, until `limit` of quiet."""
        run, traffic = self._run, self._run.last_traffic
        if self._now - traffic > limit:
            return False
        if not run.reads:
            self._read((run.first_traffic.end if run.first_traffic else traffic) + run.settle)
            return True
        last = run.reads[-1].end
        quiet = last - traffic
        pause = run.settle if quiet < 10 * run.settle else min(quiet / 5, LONGEST_PAUSE)
        self._read(last + pause)
        return True

    def keep_watch(self) -> None:
        """Reads that no rule is waiting for, which give the rules something to notice."""
        run = self._run
        last = run.readings[-1]
        if ending := [pair for pair in run.endings() if pair[1].status == last.status][-1:]:
            self._recheck(*ending[0])
        polls = [claim.end for claim in run.claims if claim.role == "snapshot" and active(claim)]
        asked = polls + [mention.until + run.settle for mention in run.mentions]
        if asked and ((last.status and last.status not in AT_REST) or last.begin < max(asked)):
            self.follow(run.limits.horizon)

    def _recheck(self, claim: Claim, shown: Reading) -> None:
        """Read an ending once more and, unless it was a success, a few more up to the horizon."""
        run = self._run
        start = max(claim.end, shown.end)
        watched, horizon = run.readings[-1].begin - start, run.limits.horizon
        later = (c for c in run.commands if c.end > start or is_open(c))
        if self._now > start + horizon + 2 * run.settle or any(
            leaves(run.traits, command, [shown.status]) for command in later
        ):
            return
        if watched < 1.5 * run.settle:
            self._read(start + 2 * run.settle)
        elif shown.status not in SUCCESS and watched < horizon - run.skew:
            self._read(start + min(4 * watched, horizon))

    def _read(self, at: float, *, urgent: bool = False, latest: float = float("inf")) -> None:
        """While reads fail the next is put off, but not past `latest`."""
        run = self._run
        if self.failing:
            good = run.readings[-1].end if run.readings else 0.0
            failing_since = next(filter(_failed, since(run.reads, good))).begin
            last = run.reads[-1].end
            at, urgent = max(at, last + self._back_off(last - failing_since)), False
        at = min(at, latest)
        if self.read_at is None or at < self.read_at:
            self.read_at = at
        self.urgent |= urgent and at <= self.read_at + run.settle

    def _back_off(self, waited: float) -> float:
        return min(max(waited, self._run.settle / 8), LONGEST_PAUSE)
