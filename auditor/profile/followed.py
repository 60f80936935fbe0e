"""The runs that one stream follows, and the last thing that it said of each."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from auditor.http.limits import Lost
from auditor.model.facts import RunKey, parts_of
from auditor.model.statuses import ACTIVE, AT_REST, FINISHED
from auditor.profile.memory import FOLLOWED_RUN, PLACE, KeptMemory, key_size
from auditor.profile.time_limit import TOO_SLOW
from auditor.profile.vocabulary import ParsedStatus

#: When all runs need a gap, it lasts this many seconds for each of them, and stands for any more
#: frames in that time. So a stream's gaps cost about 100 facts a second, whatever its size.
GAP_FOR_EACH = 0.01
#: The most runs with one id that are searched for a key of which some parts are missing.
_MAX_SEARCHED = 100


def is_active(word: ParsedStatus | None) -> bool:
    return word is not None and bool(word[0]) and ACTIVE.issuperset(word[0])


@dataclass(slots=True, eq=False)
class FollowedRun:
    key: RunKey
    #: Its listener's id, and when that began.
    id: str
    since: float
    promises: bool
    starts: bool = False
    word: ParsedStatus | None = None
    attempt: str = ""
    #: Whether `word` may be another run's.
    guessed: bool = False
    #: Whether its ending may have passed in a frame that could not be tied to it.
    missed: bool = False

    @property
    def at_rest(self) -> bool:
        return self.word is not None and not AT_REST.isdisjoint(self.word[0])

    @property
    def finished(self) -> bool:
        """Whether it surely has no ending to come. A suspended run still has one."""
        statuses = self.word[0] if self.word and not self.guessed else ()
        return bool(statuses) and FINISHED.issuperset(statuses)


class FollowedRuns:
    """In the order in which they were first followed."""

    def __init__(self, memory: KeptMemory) -> None:
        self._memory = memory
        self._places = 0
        self._runs: dict[RunKey, FollowedRun] = {}
        self._by_id: dict[str, dict[str, FollowedRun]] = {}
        #: How many of the runs have each last word.
        self._words: Counter[ParsedStatus | None] = Counter()
        #: When the latest gap for all of them ends, and the runs that may not have it.
        self.gap_ends = 0.0
        self._without_gap: dict[RunKey, FollowedRun] = {}

    def __len__(self) -> int:
        return len(self._runs)

    def __iter__(self) -> Iterator[FollowedRun]:
        return iter(self._runs.values())

    def get(self, key: RunKey) -> FollowedRun | None:
        return self._runs.get(key)

    def matching(self, run_id: str, parts: Mapping[str, str]) -> list[FollowedRun]:
        """The runs that a key could stand for, though some of its parts are missing."""
        runs = self._by_id.get(run_id, {})
        if not parts:
            return list(runs.values())
        if len(runs) > _MAX_SEARCHED:
            raise Lost(TOO_SLOW)
        return [run for scope, run in runs.items() if parts.items() <= parts_of(scope).items()]

    def has_room(self, key: RunKey) -> bool:
        return self._memory.has_room(self._cost(key))

    def _cost(self, key: RunKey) -> int:
        return FOLLOWED_RUN + key_size(key) + PLACE * (len(self._runs) == self._places)

    def add(self, run: FollowedRun) -> FollowedRun:
        """Raises `Lost` if there is no room."""
        self._memory.grow(self._cost(run.key))
        self._places = max(self._places, len(self._runs) + 1)
        run_id, scope = run.key
        self._runs[run.key] = self._without_gap[run.key] = run
        self._by_id.setdefault(run_id, {})[scope] = run
        self._count(run.word, +1)
        return run

    def remove(self, run: FollowedRun) -> None:
        run_id, scope = run.key
        self._memory.shrink(FOLLOWED_RUN + key_size(run.key))
        del self._runs[run.key], self._by_id[run_id][scope]
        if not self._by_id[run_id]:
            del self._by_id[run_id]
        self._without_gap.pop(run.key, None)
        self._count(run.word, -1)

    def told(self, run: FollowedRun, word: ParsedStatus, attempt: str, guessed: bool) -> None:
        if run.finished:
            self._without_gap[run.key] = run
        self._count(run.word, -1)
        run.word, run.attempt, run.guessed = word, attempt or run.attempt, guessed
        self._count(word, +1)

    @property
    def shared_word(self) -> ParsedStatus | None:
        """The last word of every run, if they all have the same."""
        return next(iter(self._words)) if len(self._words) == 1 else None

    def needing_gap(self, at: float, but: FollowedRun | None) -> list[FollowedRun]:
        """The unfinished runs that have no gap at this time. Give each one until `gap_ends`."""
        if at > self.gap_ends:
            self.gap_ends = at + GAP_FOR_EACH * len(self._runs)
            self._without_gap = self._runs.copy()
        runs, self._without_gap = self._without_gap, {}
        if but and runs.pop(but.key, None):
            self._without_gap[but.key] = but
        return [run for run in runs.values() if not run.finished]

    def _count(self, word: ParsedStatus | None, change: int) -> None:
        self._words[word] += change
        if not self._words[word]:
            del self._words[word]
