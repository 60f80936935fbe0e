"""The audit process of `auditor proxy`. Its arguments are two descriptors, then the user's."""

import ctypes
import signal
import socket
import sys
import threading

from auditor.cli import guarded

_PR_SET_PDEATHSIG = 1


def _run() -> int:
    # Signals are for the relay, which ends this process once the traffic has drained.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":
        # A process that is frozen or stuck would not notice that its socket has closed.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    # Stacks count against the memory limit, used or not.
    threading.stack_size(2 * 1024 * 1024)
    relay, admin = (socket.socket(fileno=int(number)) for number in sys.argv[1:3])

    from auditor.cli.parsing import parse
    from auditor.cli.proxy import Options
    from auditor.service.audit_process import run_child

    return run_child(parse(Options, "auditor proxy", sys.argv[3:]), relay, admin)


if __name__ == "__main__":
    raise SystemExit(guarded(_run))
