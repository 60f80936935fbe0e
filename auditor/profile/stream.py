"""One open stream: which run each frame is about, and which runs are owed an ending.

A run is owed its ending only while we can tell whose each frame and each unsubscription is. What
could be any run's is a gap for each, or ends what they are owed.
"""

from auditor.model.facts import Ending, Refusal, RunKey
from auditor.profile.evaluation import Context
from auditor.profile.fact_writer import ALL_RUNS, FactWriter
from auditor.profile.followed import FollowedRun, FollowedRuns, is_active
from auditor.profile.memory import STREAM
from auditor.profile.prefilter import prefilter_for
from auditor.profile.routes import KeyRule, Rule
from auditor.profile.rows import timed
from auditor.profile.vocabulary import ParsedStatus, as_id, as_time

#: The most runs followed on one stream. Beyond it, the one followed longest is let go.
MAX_RUNS = 10_000
#: A frame that the engine dates this many seconds before its arrival is history.
DATED = 0.5
#: The reason of the gap that a frame leaves when it may have been this run's ending.
UNNAMED = "unnamed_frame"
#: A frame that could be about more runs than this is taken to be about any, which costs less.
_FEW = 8


class Stream:
    def __init__(
        self, writer: FactWriter, context: Context, own: RunKey | None, creates: bool
    ) -> None:
        """`own` is the run that the request named. If it `creates` one, a frame will name it."""
        writer.memory.grow(STREAM)
        self._writer = writer
        self._route = route = writer.route
        self._context = context
        self._creates = creates and own is None
        self._runs = FollowedRuns(writer.memory)
        #: The runs that are owed an ending, apart from the stream's own.
        self._owed: dict[RunKey, FollowedRun] = {}
        #: Those of them that no message from the client has yet put in doubt.
        self._undoubted: dict[RunKey, FollowedRun] = {}
        self._seq = 0
        #: The run that the stream is for, and the one that it last named.
        self._own: FollowedRun | None = None
        self._latest: FollowedRun | None = None
        #: The first two runs that the client ever asked for. A frame may outlive a subscription.
        self._asked_for: set[RunKey] = set()
        #: When a frame that names no run last told of an ending.
        self._unnamed_at: float | None = None
        self.prefilter = prefilter_for(route, None)
        if own:
            promises = route.promises is not False
            run = FollowedRun(own, writer.id, writer.began, promises, writer.starts)
            self._own = self._runs.add(run)
            self._ask_for(own)

    def sent(self, left: list[str], joined: list[str], at: float) -> None:
        """A client's message left these run ids, and joined those."""
        route = self._route
        if not (joined or route.unsubscribe):
            # The profile does not say how a client leaves, so this may be how.
            self._may_have_left(at)
        for run_id in timed(left, route.rows_limit):
            runs = self._find(route.key_rule, run_id)[1]
            for run in runs:
                self._release(run, "client", at)
            if not runs:
                self._may_have_left(at)
        for run_id in timed(joined, route.rows_limit):
            if key := route.key_rule.completed(run_id, self._context):
                self._subscribe(key, at)

    def held(self) -> None:
        """Record the writer's `held_until` for each run that is owed an ending."""
        for run in self._runs:
            if run.promises:
                self._listener(run, run.since, None)

    def end(self, how: Ending, at: float, reason: str) -> None:
        writer, own = self._writer, self._own
        implied = self._route.spec.clean_end
        if how == "server" and implied and own and not (own.at_rest or own.missed):
            word = implied, ""
            writer.claim(own.key, "frame", word, at, at, own.id, own.starts, seq=self._seq + 1)
        if how == "lost":
            self._lose(reason, at)
        for run in self._runs:
            self._listener(run, at, how)
        writer.shared.sink.listener_ended(self._route.name, how, at - writer.began)

    def lose_message(self, reason: str, about: set[RunKey | None] | None, at: float) -> None:
        """A message that cannot be read may have been an ending.

        `about` has the keys that it gives, with None for any followed run. It is None itself if
        nobody can tell.
        """
        writer, own = self._writer, self._own
        self._latest = None
        if about is None:
            self._lose(reason, at)
        else:
            writer.shared.sink.dropped(reason)
            keys = {key or (own.key if own else None) for key in about}
            writer.gap(sorted(filter(None, keys)), reason, at, at)
        if own:
            own.missed = own.missed or about is None or bool(about & {None, own.key})
        if about is None or None in about or self._creates:
            self._unnamed_at = at
            if own or about is not None:
                self._miss(self._runs.needing_gap(at, but=own), at, self._runs.gap_ends, reason)

    def lose_subscription(self, reason: str, at: float) -> None:
        """The client may have joined or left any run."""
        self._writer.shared.sink.dropped(reason)
        self._writer.gap([ALL_RUNS], reason, at, at)
        self._latest = None
        self._ask_for(ALL_RUNS)

    def _lose(self, reason: str, at: float) -> None:
        self._writer.shared.sink.dropped(reason)
        if self._own:
            self._writer.gap([self._own.key], reason, at, at)
        elif not self._creates:
            self._writer.gap([ALL_RUNS], reason, at, at)

    # Whose frame it is

    def frame(self, rule: Rule, word: ParsedStatus | None, at: float) -> None:
        """The context holds a frame that fits this rule."""
        named = rule.key_rule.run.get(self._context) if rule.key_rule.run else None
        if named is None:
            self._unnamed(
                rule, word, self._own or (None if rule.key_rule.run else self._latest), at
            )
        elif not (run_id := as_id(named)):
            self._latest = None
            self._unnamed(rule, word, None, at)
        else:
            key, runs = self._find(rule.key_rule, run_id)
            if key and not runs:
                runs = [self._meet(key, at)]
            run = self._latest = runs[0] if len(runs) == 1 else None
            if run:
                self._tell(run, rule, word, at)
            else:
                self._unnamed(rule, word, None, at, among=runs)

    def _find(self, key_rule: KeyRule, run_id: str) -> tuple[RunKey | None, list[FollowedRun]]:
        """The whole key, if the message gives it, and the followed runs that it may mean."""
        key = key_rule.completed(run_id, self._context)
        if key is None:
            return None, self._runs.matching(run_id, key_rule.parts_in(self._context))
        run = self._runs.get(key)
        return key, [run] if run else []

    def _unnamed(
        self,
        rule: Rule,
        word: ParsedStatus | None,
        likely: FollowedRun | None,
        at: float,
        among: list[FollowedRun] | None = None,
    ) -> None:
        """A frame that may be about any followed run, or any of those `among`."""
        if likely and len(self._asked_for) == 1 and likely.key in self._asked_for:
            self._tell(likely, rule, word, at)
            return
        if word and likely:
            self._claim(likely, rule, word, at, guessed=True)
        elif word:
            self._writer.shared.sink.dropped("no_run_id")
        if among == [] or not (rule.outcome or (word and not is_active(word))):
            return
        self._unnamed_at = at
        if among and len(among) <= _FEW:
            self._miss([run for run in among if not run.finished], at, at)
        else:
            runs = self._runs.needing_gap(at, but=likely if word else None)
            self._miss(runs, at, self._runs.gap_ends)
        if rule.outcome:
            # The engine will tell no more of one of them.
            self._owe_nothing("break", at)
            if self._own:
                self._stop_owing(self._own, "break", at)

    def _miss(
        self, runs: list[FollowedRun], begin: float, end: float, reason: str = UNNAMED
    ) -> None:
        self._writer.gap([run.key for run in runs], reason, begin, end)
        for run in runs:
            run.missed = True

    # What it says

    def _tell(self, run: FollowedRun, rule: Rule, word: ParsedStatus | None, at: float) -> None:
        if word:
            self._claim(run, rule, word, at, guessed=False)
        if rule.outcome == "not_found":
            stamp = self._writer.stamp(run.key, run.since, at)
            self._writer.shared.sink.add(Refusal(reason="not_found", **stamp))
        if rule.outcome:
            self._release(run, "timeout" if rule.outcome == "expired" else "break", at)

    def _claim(
        self, run: FollowedRun, rule: Rule, word: ParsedStatus, at: float, guessed: bool
    ) -> None:
        context = self._context
        attempt = rule.attempt_in(context)
        if word == run.word and is_active(word) and attempt in ("", run.attempt):
            return
        self._seq += 1
        stated = as_time(rule.at.get(context)) if rule.at else None
        self._writer.claim(
            run.key,
            "frame",
            word,
            at,
            at,
            run.id,
            run.starts,
            error_type=self._writer.error_type(rule, context),
            attempt=attempt,
            seq=self._seq,
            dated=stated is not None and at - stated > DATED,
            guessed=guessed,
        )
        self._runs.told(run, word, attempt, guessed)
        self._update_prefilter()

    def _update_prefilter(self) -> None:
        """While all runs share one active word, a repeat is not news.

        That holds only where the client chose the runs. On any other stream a frame with that
        word may name a new run.
        """
        shared = self._runs.shared_word
        chosen = self._own or (self._route.subscribe and not self._route.remembers)
        self.prefilter = prefilter_for(
            self._route, shared if chosen and is_active(shared) else None
        )

    # Listeners

    def _meet(self, key: RunKey, at: float) -> FollowedRun:
        """Follow a run that a frame is the first to name."""
        if self._creates:
            self._creates = False
            promises = self._route.promises is not False
            run = self._own = self._follow(key, self._writer.began, promises, own=True)
            self._ask_for(key)
            self._update_prefilter()
        else:
            run = self._follow(key, at, bool(self._route.promises))
        if self._unnamed_at is not None and (run.promises or run is self._own):
            # Its ending may have come before its name.
            self._miss([run], self._unnamed_at, at)
        return run

    def _ask_for(self, key: RunKey) -> None:
        if len(self._asked_for) < 2:
            self._asked_for.add(key)

    def _subscribe(self, key: RunKey, at: float) -> None:
        promises = self._route.promises is not False
        run = self._runs.get(key)
        if run and run.promises != promises:
            self._release(run, "client", at)
        self._latest = self._runs.get(key) or self._follow(key, at, promises)
        self._ask_for(key)

    def _follow(self, key: RunKey, since: float, promises: bool, own: bool = False) -> FollowedRun:
        writer = self._writer
        if len(self._runs) >= MAX_RUNS or not self._runs.has_room(key):
            self._make_room(key, since)
        starts = own and writer.starts
        run = self._runs.add(FollowedRun(key, writer.shared.new_id(since), since, promises, starts))
        if promises and not own:
            self._owed[key] = self._undoubted[key] = run
        self._listener(run, since, None)
        self._update_prefilter()
        return run

    def _make_room(self, key: RunKey, at: float) -> None:
        """Let go of the run followed longest: always past `MAX_RUNS`, else only if it rests."""
        while oldest := next((run for run in self._runs if run is not self._own), None):
            if len(self._runs) < MAX_RUNS and (self._runs.has_room(key) or not oldest.at_rest):
                return
            if not oldest.at_rest:
                self._writer.shared.sink.dropped("too_many_runs")
            self._release(oldest, "client" if oldest.at_rest else "lost", at)

    def _release(self, run: FollowedRun, how: Ending, at: float) -> None:
        self._runs.remove(run)
        self._owed.pop(run.key, None)
        self._undoubted.pop(run.key, None)
        if run is self._own:
            self._own = None
        if run is self._latest:
            self._latest = None
        self._listener(run, at, how)
        self._update_prefilter()

    def _may_have_left(self, at: float) -> None:
        """The client may have left any subscription, so a silence on each is only suspected."""
        doubtful, self._undoubted = self._undoubted, {}
        self._writer.gap(list(doubtful), "unread_message", at, at)

    def _owe_nothing(self, how: Ending, at: float) -> None:
        """One of the subscriptions may have ended, and nothing says which."""
        owed, self._owed = self._owed, {}
        for run in owed.values():
            self._stop_owing(run, how, at)

    def _stop_owing(self, run: FollowedRun, how: Ending, at: float) -> None:
        """End the run's listener, and go on with one that is promised nothing."""
        if run.promises:
            self._listener(run, at, how)
            run.id, run.since = self._writer.shared.new_id(at), at
            run.promises = run.starts = False
            self._listener(run, at, None)

    def _listener(self, run: FollowedRun, at: float, how: Ending | None) -> None:
        self._writer.listener(run.key, run.id, run.promises, run.starts, run.since, at, how)
