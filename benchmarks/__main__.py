"""Measure the auditor beside its peers. Run it on an otherwise idle machine.

It needs Debian's nginx-light, libnginx-mod-http-lua, lua-cjson, wrk, haproxy, redis-server and
postgresql, and installs mitmproxy under .cache/. It exits 1 if a figure is invalid, because
something was shed or left unchecked; a missed target is only printed.
"""

import argparse
import os
import platform
import sys
import time

import pytest

from auditor.relay.sockets import raise_open_file_limit
from benchmarks import footprint, offline, replies, setups, streams
from benchmarks.figures import HEADING, Effort
from benchmarks.rig import Rig, stolen

_DISTURBED = 0.02

WORKLOADS = {
    workload.__name__: workload
    for workload in (
        replies.unmatched,
        replies.polls,
        replies.runs,
        streams.bursts,
        streams.paced,
        replies.bulk,
        replies.latency,
        replies.large,
        footprint.memory,
        footprint.long,
        footprint.startup,
        setups.setups,
        offline.profiles,
        offline.replay,
        offline.admin,
    )
}


def _arguments():
    listing = "\n".join(f"  {name:11}{workload.__doc__}" for name, workload in WORKLOADS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    parser.add_argument("--seconds", type=int, default=1, help="the length of a round (1)")
    parser.add_argument("--rounds", type=int, default=5, help="rounds for each median (5)")
    parser.add_argument("--quick", action="store_true", help="only check that the harness works")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"no workload {min(unknown)!r}; choose from {', '.join(WORKLOADS)}")
    if min(arguments.seconds, arguments.rounds) < 1:
        parser.error("--seconds and --rounds must be at least 1")
    return arguments


def main():
    arguments = _arguments()
    effort = Effort(arguments.seconds, 1 if arguments.quick else arguments.rounds, arguments.quick)
    raise_open_file_limit()
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    print(HEADING)
    invalid = False
    for name in arguments.workloads or WORKLOADS:
        began, before = time.monotonic(), stolen()
        with Rig() as rig:
            for figure in WORKLOADS[name](rig, effort):
                print(figure, flush=True)
                invalid |= bool(figure.invalid)
        if (share := (stolen() - before) / (time.monotonic() - began)) > _DISTURBED:
            print(f"  the host took {share:.0%} of a core away during {name}; run it again")
    return int(invalid)


try:
    sys.exit(main())
except pytest.skip.Exception as missing:
    sys.exit(f"benchmarks: {missing}")
