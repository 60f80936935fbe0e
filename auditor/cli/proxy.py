"""`auditor proxy`. Its options are read by its audit process, in `proxy_child`."""

from auditor.service.options import ProxyOptions


class Options(ProxyOptions):
    """Relay traffic to an engine unchanged, and check what it tells clients against its store."""
