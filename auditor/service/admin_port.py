"""The admin port, as the relay holds it. No probe may fail because the audit has.

A connection that begins with a probe is answered here. Any other is handed, unread, to the audit
process. While that restarts, such connections wait for it.
"""

import asyncio
import re
import socket
from contextlib import suppress
from ipaddress import ip_address

from auditor.model.byte_records import RelayStatus
from auditor.util.address import HostPort
from auditor.util.errors import UsageError
from auditor.util.origin import explain

_PROBE = re.compile(rb"(GET|HEAD) /(healthz|readyz)(?:\?\S*)? HTTP/1\.\d\r?\n")
_HEAD_END = re.compile(rb"\n\r?\n")
#: How long a connection may take to show what it is, and how many may be taking that time.
_PATIENCE, _MOST_WAITING = 5.0, 256
_MAX_PROBE = 8 * 1024


def _reply(status: str, text: str, *, with_body: bool = True) -> bytes:
    head = (
        f"HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\n"
        f"Content-Length: {len(text)}\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n"
    )
    return (head + text * with_body).encode()


class AdminPort:
    def __init__(self, address: HostPort, audit: socket.socket, status: RelayStatus) -> None:
        """Connections go to `audit` as descriptors."""
        self._audit, self._status = audit, status
        audit.setblocking(False)
        try:
            found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
            places = dict.fromkeys((family, place) for family, *_, place in found)
            self._listeners = [socket.create_server(at, family=family) for family, at in places]
        except OSError as error:
            raise UsageError(f"--admin: cannot listen on {address}: {explain(error)}") from None
        bound = [listener.getsockname() for listener in self._listeners]
        self.address = HostPort(*bound[0][:2])
        self.on_loopback = all(ip_address(place[0]).is_loopback for place in bound)
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[socket.socket, asyncio.TimerHandle] = {}
        for listener in self._listeners:
            listener.setblocking(False)
            self._listen(listener)

    def _listen(self, listener: socket.socket) -> None:
        self._loop.add_reader(listener.fileno(), self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        try:
            caller, _ = listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError:  # Out of descriptors, which trying again at once would not mend.
            self._loop.remove_reader(listener.fileno())
            self._loop.call_later(0.1, self._listen, listener)
            return
        if len(self._waiting) >= _MOST_WAITING:
            self._dispatch(next(iter(self._waiting)))
        caller.setblocking(False)
        self._waiting[caller] = self._loop.call_later(_PATIENCE, self._dispatch, caller)
        self._loop.add_reader(caller.fileno(), self._dispatch, caller)

    def _dispatch(self, caller: socket.socket) -> None:
        self._waiting.pop(caller).cancel()
        self._loop.remove_reader(caller.fileno())
        with caller, suppress(OSError):
            # A caller that has sent nothing raises here, and so is closed.
            request = caller.recv(_MAX_PROBE, socket.MSG_PEEK)
            if (probe := _PROBE.match(request)) and _HEAD_END.search(request):
                reply = self._answer(probe[2], with_body=probe[1] == b"GET")
            elif not request or self._hand_over(caller):
                return
            else:
                reply = _reply("503 Service Unavailable", "the audit is not responding\n")
            caller.recv(_MAX_PROBE)  # Closing with bytes unread would reset the connection.
            caller.send(reply)

    def _answer(self, path: bytes, *, with_body: bool) -> bytes:
        if path == b"healthz":
            return _reply("200 OK", "ok\n", with_body=with_body)
        if self._status.ready:
            return _reply("200 OK", "ready\n", with_body=with_body)
        return _reply("503 Service Unavailable", "not ready\n", with_body=with_body)

    def _hand_over(self, caller: socket.socket) -> bool:
        try:
            return bool(socket.send_fds(self._audit, [b"."], [caller.fileno()]))
        except OSError:
            return False
