"""What the two processes tell each other when the audit starts.

    audit -> relay   RelaySettings; then a byte when it is ready, and each HEARTBEAT after that
    relay -> audit   Bound; then batches of byte records

The audit reads the options, because the libraries for that would double the relay's memory.
"""

import msgspec

from auditor.model.byte_records import RelayStatus
from auditor.util.address import HostPort

#: In seconds.
HEARTBEAT = 0.5


class RelaySettings(msgspec.Struct, kw_only=True):
    upstream: str
    listen: HostPort
    admin: HostPort
    rewrite_host: bool
    #: As `os.fsencode` gives it.
    ca_file: bytes | None
    paused: bool
    drain: float
    log_format: str
    #: In bytes; 0 for the default.
    audit_memory: int
    #: The profile's text. Empty if it could not be loaded, as after a bad edit of its file.
    profile: str


class Bound(msgspec.Struct, kw_only=True):
    listen: HostPort
    admin: HostPort
    admin_on_loopback: bool
    status: RelayStatus
    #: That of the first audit, so that a restart changes nothing.
    profile: str
