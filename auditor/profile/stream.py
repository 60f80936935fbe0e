"""One open stream: the runs that it follows, and the last thing that it said of each."""

from collections import Counter
from dataclasses import dataclass

from auditor import jsontext
from auditor.model.facts import Ending, Refusal, RunKey
from auditor.model.statuses import ACTIVE, AT_REST
from auditor.profile.expressions import Context, Expression
from auditor.profile.recorder import ALL_RUNS, Recorder
from auditor.profile.routes import Rule
from auditor.profile.sieve import sieve_for
from auditor.profile.vocabulary import Word, as_id, as_time

#: The most runs followed on one stream. Beyond it, the one followed longest is let go.
MAX_RUNS = 10_000
#: A frame that the engine dates this many seconds before its arrival is history.
DATED = 0.5


def _is_active(word: Word | None) -> bool:
    return word is not None and bool(word[0]) and ACTIVE.issuperset(word[0])


@dataclass(slots=True)
class _Followed:
    key: RunKey
    id: str
    since: float
    promises: bool
    starts: bool = False
    word: Word | None = None
    attempt: str = ""

    @property
    def at_rest(self) -> bool:
        return self.word is not None and not AT_REST.isdisjoint(self.word[0])


class Stream:
    def __init__(
        self, recorder: Recorder, context: Context, own: RunKey | None, creates: bool
    ) -> None:
        """`own` is the run that the request named. If it `creates` one, a frame will name it."""
        self._recorder = recorder
        self._route = route = recorder.route
        self._context = context
        self._creates = creates and own is None
        self._runs: dict[str, _Followed] = {}
        #: How many of the runs have each last word.
        self._words: Counter[Word | None] = Counter()
        self._seq = 0
        #: The run that the stream is for, and the one that it last named.
        self._own: _Followed | None = None
        self._latest: _Followed | None = None
        self.sieve = sieve_for(route, None)
        if own:
            promises = route.promises is not False
            run = _Followed(own, recorder.id, recorder.began, promises, recorder.starts)
            self._own = self._keep(run)

    def frame(self, data: bytes, event: str, at: float) -> None:
        if not self._decode(data, event):
            self._lose("undecodable", at)
            return
        context = self._context
        for rule in self._route.frames:
            if rule.fits(context):
                word = rule.word(context)
                if word or rule.outcome or not rule.status:
                    self._apply(rule, word, at)
                    break
        # An open stream should not hold on to its last frame.
        context["body"] = context["text"] = None

    def sent(self, data: bytes, at: float) -> None:
        route = self._route
        if not (route.subscribe or route.unsubscribe) or not self._decode(data, ""):
            return
        for run_id in self._ids(route.unsubscribe):
            if run := self._runs.get(run_id):
                self._release(run, "client", at)
        for run_id in self._ids(route.subscribe):
            if key := route.naming.completed(run_id, self._context):
                self._subscribe(key, at)

    def end(self, how: Ending, at: float, reason: str) -> None:
        recorder, own = self._recorder, self._own
        implied = self._route.spec.clean_end
        if how == "server" and implied and own and not own.at_rest:
            word = implied, ""
            recorder.claim(own.key, "frame", word, at, at, own.id, own.starts, seq=self._seq + 1)
        if how == "lost":
            self._lose(reason, at)
        for run in self._runs.values():
            self._listener(run, at, how)
        recorder.desk.sink.listener_ended(self._route.name, how, at - recorder.began)

    def _decode(self, data: bytes, event: str) -> bool:
        context = self._context
        context["event"] = event
        if "text" in self._route.reads:
            context["text"] = data.decode(errors="surrogateescape").strip()
        try:
            context["body"] = jsontext.loads(data)
        except ValueError:
            # Plain text such as `ping` or `[DONE]` is no loss; a broken object is.
            context["body"] = None
            return not data.lstrip().startswith(b"{")
        return True

    def _lose(self, reason: str, at: float) -> None:
        self._recorder.desk.sink.dropped(reason)
        if self._own:
            self._recorder.gap([self._own.key], reason, at, at)
        elif not self._creates:
            self._recorder.gap([ALL_RUNS], reason, at, at)

    def _ids(self, expression: Expression | None) -> list[str]:
        found = expression.get(self._context) if expression else None
        return [as_id(item) for item in (found if isinstance(found, list) else [found])]

    def _apply(self, rule: Rule, word: Word | None, at: float) -> None:
        recorder, context = self._recorder, self._context
        run = self._subject(rule, at)
        if run is None:
            if word:
                recorder.desk.sink.dropped("no_run_id")
            return
        attempt = rule.attempt_in(context)
        if word and not (word == run.word and _is_active(word) and attempt in ("", run.attempt)):
            self._seq += 1
            error = rule.error_in(context)
            stated = as_time(rule.at.get(context)) if rule.at else None
            dated = stated is not None and at - stated > DATED
            recorder.claim(
                run.key, "frame", word, at, at, run.id, run.starts, error, attempt, self._seq, dated
            )
            self._count(run.word, -1)
            run.word, run.attempt = word, attempt or run.attempt
            self._count(word, +1)
        if rule.outcome == "not_found":
            recorder.desk.sink.add(
                Refusal(reason="not_found", **recorder.stamp(run.key, run.since, at))
            )
        if rule.outcome:
            self._release(run, "timeout" if rule.outcome == "expired" else "break", at)

    def _subject(self, rule: Rule, at: float) -> _Followed | None:
        """The run that a frame is about, which is followed from now on."""
        if rule.naming.run is None:
            return self._own or self._latest
        named = rule.naming.run.get(self._context)
        if named is None:
            return self._own
        run_id = as_id(named)
        run = self._runs.get(run_id)
        if run is None and (key := rule.naming.completed(run_id, self._context)):
            if self._creates:
                self._creates = False
                promises = self._route.promises is not False
                run = self._own = self._follow(
                    key, self._recorder.began, promises, self._recorder.starts
                )
            else:
                run = self._follow(key, at, bool(self._route.promises))
        self._latest = run
        return run

    def _subscribe(self, key: RunKey, at: float) -> None:
        promises = self._route.promises is not False
        run = self._runs.get(key[0])
        if run and run.promises != promises:
            self._release(run, "client", at)
        self._latest = self._runs.get(key[0]) or self._follow(key, at, promises)

    def _follow(self, key: RunKey, since: float, promises: bool, starts: bool = False) -> _Followed:
        recorder = self._recorder
        if len(self._runs) >= MAX_RUNS:
            oldest = next(run for run in self._runs.values() if run is not self._own)
            if not oldest.at_rest:
                recorder.desk.sink.dropped("too_many_runs")
            self._release(oldest, "client" if oldest.at_rest else "lost", since)
        run = self._keep(_Followed(key, recorder.desk.new_id(since), since, promises, starts))
        self._listener(run, since, None)
        return run

    def _keep(self, run: _Followed) -> _Followed:
        self._runs[run.key[0]] = run
        self._count(None, +1)
        return run

    def _release(self, run: _Followed, how: Ending, at: float) -> None:
        del self._runs[run.key[0]]
        if run is self._own:
            self._own = None
        if run is self._latest:
            self._latest = None
        self._count(run.word, -1)
        self._listener(run, at, how)

    def _listener(self, run: _Followed, at: float, how: Ending | None) -> None:
        self._recorder.listener(run.key, run.id, run.promises, run.starts, run.since, at, how)

    def _count(self, word: Word | None, change: int) -> None:
        """Keep the sieve up to date: while all runs share one active word, a repeat is not news.

        That holds only where the client chose the runs. On any other stream a frame with that
        word may name a new run.
        """
        words = self._words
        words[word] += change
        if not words[word]:
            del words[word]
        shared = next(iter(words)) if len(words) == 1 else None
        chosen = self._own or (self._route.subscribe and not self._route.remembers)
        self.sieve = sieve_for(self._route, shared if chosen and _is_active(shared) else None)
