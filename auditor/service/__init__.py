"""Builds a live auditor from its options, and supervises its processes.

    client <--> relay <--> engine     the parent
                  |  byte records
                audit                 the child, at idle priority

options        what the commands that audit share
handshake      what the two processes tell each other at the start
relay_process  the parent: relays, and stops in good order
supervisor     starts the child, and starts it again
watchdog       the child's priority and limits, and whether it has hung or outgrown them
admin_port     the parent answers probes, and hands other callers to the child
audit_process  the child, and `auditor worker`
assembly       the audit's parts, wired together
sinks          the signals that the options ask for
naming         the service's name, and its store
embedded       relay and audit in one event loop, for `check`, the fixture and the demo

The parent imports only the modules from `handshake` to `admin_port`, and so stays small.
"""
