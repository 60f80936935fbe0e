"""The reference engine: a small, real workflow engine that is honest unless given a fault.

faults     the ways in which it can be told to lie
run_store  what it persists, kept apart from what its API says
replicas   a store that several engines share through Redis
run        one run's state in memory
workflows  the workflows, and what their steps do
executor   starts runs, drives their steps and obeys commands
telling    what clients are told of a run
handlers   the JSON, SSE and WebSocket routes
"""

from auditor.tools.engine.handlers import serve_engine

__all__ = ["serve_engine"]
