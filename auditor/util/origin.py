"""Where an HTTP server is, and how to reach it."""

import asyncio
import errno
import ipaddress
import os
import re
import socket
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import aiohappyeyeballs

from auditor.util.address import HostPort
from auditor.util.errors import UsageError
from auditor.util.text import redacted

P = TypeVar("P", bound=asyncio.BaseProtocol)

#: How long one address of a name has before the next is tried beside it, as RFC 8305 advises.
_HEAD_START = 0.25
#: When addresses fail in different ways, the first of these is reported. An address that this
#: process lacked the means to try may well be up; and a refusal says more than a missing route.
_TELLING = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.ECONNREFUSED)


class Origin:
    """The scheme, host and port of a URL. An https server's certificate is always verified."""

    def __init__(self, url: str, ca_file: Path | None = None) -> None:
        try:
            parts = urlsplit(url)
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise UsageError(f"{redacted(url)!r} has no valid host and port") from None
        if parts.password is not None and parts.netloc.rpartition("@")[2] not in redacted(url):
            # What looks like the host may be a piece of the password, which errors would show.
            raise UsageError(f"{redacted(url)!r}: percent-encode its password, and any other @")
        self.tls = _verifying(ca_file) if parts.scheme == "https" else None
        usual_port = 443 if self.tls else 80
        self.address = HostPort(host, port or usual_port)
        #: The value of a `Host` header.
        self.authority = str(self.address).removesuffix(f":{usual_port}")
        self._is_name = not is_ip_address(host)

    async def connect(self, protocol: Callable[[], P]) -> P:
        """Connect to whichever address answers first. Raises `OSError` if none does."""
        return (await self._open(protocol, self.tls))[1]

    async def probe(self) -> None:
        """Open a plain TCP connection as `connect` would, and close it."""
        transport, _ = await self._open(asyncio.Protocol, None)
        transport.close()

    async def _open(
        self, protocol: Callable[[], P], tls: ssl.SSLContext | None
    ) -> tuple[asyncio.Transport, P]:
        loop = asyncio.get_running_loop()
        if not self._is_name:
            return await loop.create_connection(protocol, *self.address, ssl=tls)
        name = self.address.host if tls else None
        sock = await _race(self.address)
        return await loop.create_connection(protocol, sock=sock, ssl=tls, server_hostname=name)


def is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


async def _race(address: HostPort) -> socket.socket:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(*address, type=socket.SOCK_STREAM)
    except socket.gaierror:
        # A resolver with no file descriptor left says that the name is unknown. This says why.
        socket.socket().close()
        raise
    try:
        return await aiohappyeyeballs.start_connection(found, happy_eyeballs_delay=_HEAD_START)
    except OSError as error:
        # Of errors that differ, the library keeps only the text.
        codes = [int(code) for code in re.findall(r"\[Errno (\d+)\]", str(error))]
        if error.errno or not codes:
            raise
        code = next((code for code in _TELLING if code in codes), codes[0])
        raise OSError(code, os.strerror(code)) from error


def _verifying(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UsageError(f"cannot use the CA file {ca_file}: {explain(error)}") from None


def explain(error: OSError) -> str:
    """Why a socket or TLS call failed, in a few words."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"certificate not trusted: {error.verify_message}"
    if isinstance(error, ssl.SSLError):
        return f"TLS error: {error.reason}"
    if isinstance(error, TimeoutError):
        return "timed out"
    if error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return error.strerror or str(error) or "connection closed"
