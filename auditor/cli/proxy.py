"""`auditor proxy`: a worker with a relay."""

from auditor.cli.options import ProxyOptions
from auditor.cli.worker import run

__all__ = ["Options", "run"]


class Options(ProxyOptions):
    """Relay traffic to an engine unchanged, and check what it tells clients against its store."""
