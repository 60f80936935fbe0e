"""A clock that follows the ledger's, and ignores steps of this machine's wall clock."""

import time

_SLEW = 1e-4


class Clock:
    def __init__(self) -> None:
        #: What turns `time.monotonic()` into the ledger's time.
        self.offset = time.time() - time.monotonic()

    def now(self) -> float:
        return time.monotonic() + self.offset

    def follow(self, theirs: float, asked: float, tolerance: float) -> float:
        """Take a time that the ledger gave in reply to a call made at `asked`.

        Drift is corrected a little at a time. Returns the size of the step, if one was needed.
        """
        now = self.now()
        error = theirs - min(max(theirs, asked), now)
        if abs(error) > tolerance:
            self.offset += error
            return error
        self.offset += min(max(error, -_SLEW), _SLEW)
        return 0.0
