"""The ledger in one SQLite file, which several processes and services may share.

database       opening the file safely, and running jobs on a thread
schema-N    the SQL that takes a file from the format before to format N
statements     one statement for a whole batch
sqlite_ledger  the interface, from the modules below
membership     replicas, gaps and the clock that they share
work           appending, leasing and committing, and the outbox
reads          what the API asks
retention      pruning
"""

from auditor.ledger.sqlite.sqlite_ledger import open_sqlite, probe_sqlite

__all__ = ["open_sqlite", "probe_sqlite"]
