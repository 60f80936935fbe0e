"""`auditor proxy`: a worker with a relay."""

from auditor.cli.worker import run
from auditor.service.options import ProxyOptions

__all__ = ["Options", "run"]


class Options(ProxyOptions):
    """Relay traffic to an engine unchanged, and check what it tells clients against its store."""
