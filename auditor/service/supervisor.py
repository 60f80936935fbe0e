"""Starts the audit process, and starts it again when it dies, hangs or outgrows its memory."""

import asyncio
import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from auditor.relay import Feed
from auditor.service.handshake import HEARTBEAT, Bound, RelaySettings
from auditor.service.watchdog import Watchdog
from auditor.util import channel

_log = logging.getLogger(__name__)

#: In seconds: the first and longest pause before a restart; a life after which it is short again.
_FIRST_PAUSE, _LONGEST_PAUSE, _HEALTHY = 0.1, 30.0, 60.0
#: How long the audit has for its last flush.
_LAST_FLUSH = 6.0
_CAUSES = {
    "died": "ended (exit code {code})",
    "hung": "stopped responding",
    "memory": "outgrew --audit-memory",
}


class AuditChild:
    """One life of the audit process."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self.process, self.reader, self.writer = process, reader, writer

    @classmethod
    async def start(cls, command: Sequence[str], admin: socket.socket) -> "AuditChild":
        """`command` is a module and its arguments. Two descriptors are put before those."""
        ours, theirs = socket.socketpair()
        with theirs:
            theirs.set_inheritable(True)
            admin.set_inheritable(True)
            module, *arguments = command
            descriptors = str(theirs.fileno()), str(admin.fileno())
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *descriptors, *arguments],
                # The same code as this process, whatever is in the working folder.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                # An option may name a descriptor that the shell opened, as with <(...).
                close_fds=False,
            )
        return cls(process, *await asyncio.open_connection(sock=ours))

    async def settings(self) -> RelaySettings | None:
        return await channel.receive(self.reader, RelaySettings)

    async def end(self, patience: float) -> int:
        """Wait for it to exit, and kill it after so many seconds. Returns its exit code."""
        deadline = time.monotonic() + patience
        while self.process.poll() is None:
            if time.monotonic() >= deadline:
                self.process.kill()
            await asyncio.sleep(0.01)
        self.writer.transport.abort()
        return self.process.returncode


class Supervisor:
    def __init__(
        self,
        first: AuditChild,
        command: Sequence[str],
        admin: socket.socket,
        feed: Feed,
        bound: Bound,
        memory: int,
    ) -> None:
        """`first` has sent its settings."""
        self._child, self._command, self._admin = first, command, admin
        self._feed, self._bound, self._memory = feed, bound, memory
        feed.status.restarts = dict.fromkeys(_CAUSES, 0)
        #: Done when the first audit is ready, or with its exit code if it ends before that.
        self.started: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        patience = _LAST_FLUSH if self._feed.attached else 0.0
        self._feed.close()
        await self._child.end(patience)

    async def _run(self) -> None:
        pause, asked = _FIRST_PAUSE, True
        while True:
            born = time.monotonic()
            cause = await self._watch(self._child, asked)
            self._feed.detach()
            code = await self._child.end(1.0 if cause == "died" else 0.0)
            if not self.started.done():
                self.started.set_result(code)
                await asyncio.sleep(_FIRST_PAUSE)  # Time to be stopped, if the options are bad.
            self._feed.status.restarts[cause] += 1
            _log.error(
                "The audit process %s, and starts again. Traffic still flows.",
                _CAUSES[cause].format(code=code),
                extra={"fields": {"cause": cause}},
            )
            pause = _FIRST_PAUSE if time.monotonic() - born > _HEALTHY else pause
            await asyncio.sleep(pause)
            pause, asked = min(2 * pause, _LONGEST_PAUSE), False
            self._child = await self._start_child()

    async def _start_child(self) -> AuditChild:
        while True:
            try:
                return await AuditChild.start(self._command, self._admin)
            except OSError as error:
                _log.error("The audit process cannot be started: %s", error)
                await asyncio.sleep(_LONGEST_PAUSE / 10)

    async def _watch(self, child: AuditChild, asked: bool) -> str:
        """Returns why this life must end."""
        watchdog = Watchdog(child.process.pid, self._memory)
        listening = asyncio.create_task(self._listen(child, watchdog, asked))
        try:
            while not (await asyncio.wait([listening], timeout=HEARTBEAT))[0]:
                if cause := watchdog.check():
                    return cause
            return "died"
        finally:
            listening.cancel()

    async def _listen(self, child: AuditChild, watchdog: Watchdog, asked: bool) -> None:
        if not (asked or await child.settings()):
            return
        channel.send(child.writer.transport, self._bound)
        with suppress(ConnectionError):
            while await child.reader.read(1024):
                watchdog.heard()
                if not self._feed.attached:
                    watchdog.confine()
                    self._feed.attach(child.writer.transport)
                    if not self.started.done():
                        self.started.set_result(None)
