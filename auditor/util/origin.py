"""Where an HTTP server is, and how to reach it."""

import asyncio
import os
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from auditor.util.address import HostPort
from auditor.util.errors import UsageError
from auditor.util.text import redacted

P = TypeVar("P", bound=asyncio.Protocol)


class Origin:
    """The scheme, host and port of a URL. An https server's certificate is always verified."""

    def __init__(self, url: str, ca_file: Path | None = None) -> None:
        try:
            parts = urlsplit(url)
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise UsageError(f"{redacted(url)!r} has no valid host and port") from None
        self.tls = _verifying(ca_file) if parts.scheme == "https" else None
        usual_port = 443 if self.tls else 80
        self.address = HostPort(host, port or usual_port)
        #: The value of a `Host` header.
        self.authority = str(self.address).removesuffix(f":{usual_port}")

    async def connect(self, protocol: Callable[[], P]) -> P:
        loop = asyncio.get_running_loop()
        return (await loop.create_connection(protocol, *self.address, ssl=self.tls))[1]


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
