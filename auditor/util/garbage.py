"""The garbage collector's settings for a process that serves traffic."""

import gc


def collect_rarely() -> None:
    """Call it after start-up. What that made lives for good, and need not be walked again."""
    gc.freeze()
    gc.set_threshold(20_000)
