"""What the taps of all connections share."""

import logging
import traceback

from auditor.http.limits import Budget
from auditor.model.traffic import Observer

_log = logging.getLogger(__name__)

_BLIND_EVERY = 0.1


class TapState:
    def __init__(
        self, observer: Observer, budget: Budget | None = None, *, minds_quotas: bool = False
    ) -> None:
        self.observer = observer
        #: Whether the observer is told of each 429, for which every request's head must be kept.
        self.minds_quotas = minds_quotas
        self.budget = budget or Budget()
        self.shedding = False
        self.requests = 0
        self._next_blind = 0.0
        self._faults: set[tuple[str, int | None]] = set()

    def blind(self, reason: str, at: float) -> None:
        if at >= self._next_blind:
            self._next_blind = at + _BLIND_EVERY
            self.observer.blind(reason, at)

    def fault(self, error: Exception) -> None:
        """Log a bug once, and without its message, which may quote traffic."""
        frame = traceback.extract_tb(error.__traceback__)[-1]
        if (frame.filename, frame.lineno) not in self._faults:
            self._faults.add((frame.filename, frame.lineno))
            fields = {"error": type(error).__name__, "at": f"{frame.filename}:{frame.lineno}"}
            _log.error("a bug ended the audit of a connection", extra={"fields": fields})
