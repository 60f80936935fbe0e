"""The audit process's priority and limits, and whether it has hung or outgrown them."""

import os
import resource
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from auditor.service.handshake import HEARTBEAT

_MIB = 1024 * 1024
#: The audit's memory by default, and the least that it works in.
USUAL_MEMORY, LEAST_MEMORY = 320 * _MIB, 96 * _MIB
#: How far past its limit an allocation fails. Threads' stacks count here, though unused.
_HEADROOM = 64 * _MIB
#: How long the audit may be silent, and above its memory limit, in seconds.
HANG, _OVER = 10.0, 2.0
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def default_memory() -> int:
    """At most half of the container's limit, so that the kernel never has to end the relay."""
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            return max(min(int(Path(path).read_text()) // 2, USUAL_MEMORY), LEAST_MEMORY)
    return USUAL_MEMORY


class Watchdog:
    def __init__(self, pid: int, memory: int) -> None:
        self._process, self._memory = psutil.Process(pid), memory
        self._silent = self._over = self._cpu = 0.0

    def confine(self) -> None:
        """Each of these is a precaution that a sandbox may refuse."""
        process = self._process
        if sys.platform != "linux":
            with suppress(psutil.Error):
                process.nice(19)
            return
        with suppress(OSError, psutil.Error):
            for thread in process.threads():
                os.sched_setscheduler(thread.id, os.SCHED_IDLE, os.sched_param(0))
        with suppress(OSError, ValueError):
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (self._memory + _HEADROOM,) * 2)
        with suppress(OSError):
            Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")

    def heard(self) -> None:
        self._silent = 0.0

    def check(self) -> str | None:
        """Why the audit must be restarted, if it must. Call it once each `HEARTBEAT`.

        Time is counted in calls, so a machine that was suspended blames no one. An audit that
        waits for a core on a busy machine has not hung: only the CPU that it gets counts.
        """
        try:
            with self._process.oneshot():
                cpu, runnable = sum(self._process.cpu_times()[:2]), self._process.status()
                resident = self._process.memory_info().rss
        except psutil.Error:
            return None
        self._silent += cpu - self._cpu if runnable == psutil.STATUS_RUNNING else HEARTBEAT
        self._over = self._over + HEARTBEAT if resident > self._memory else 0.0
        self._cpu = cpu
        return "memory" if self._over >= _OVER else "hung" if self._silent > HANG else None
