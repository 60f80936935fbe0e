"""The HTTP store's own credentials: from its URL, a variable, and a file that may change."""

import asyncio
import logging
import re
import time
from base64 import b64encode
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from auditor.model.store_spec import HEADER_NAME
from auditor.util.errors import UsageError

#: How often the file is looked at, in seconds. A refusal has it looked at sooner.
_CHECK_EVERY = 1.0
_MAX_FILE = 64 * 1024

log = logging.getLogger(__name__)


def _parse(text: str, where: str) -> dict[str, str]:
    """An error names the line and never shows it, since it may be a bare secret."""
    headers = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        match = re.fullmatch(rf"({HEADER_NAME})\s*:\s*([\t -~]*)", line.strip())
        if not match:
            raise UsageError(f"{where}, line {number}: expected 'Name: value'")
        headers[match[1].lower()] = match[2]
    return headers


def _read(path: Path) -> dict[str, str]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MAX_FILE + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(text) > _MAX_FILE:
        raise UsageError(f"{path} is larger than {_MAX_FILE >> 10} KiB")
    if not (headers := _parse(text, str(path))):
        raise UsageError(f"{path} has no 'Name: value' line")
    return headers


def _basic(url: str) -> dict[str, str]:
    try:
        userinfo = urlsplit(url).netloc.rpartition("@")[0]
    except ValueError:
        return {}  # the source reports a bad URL
    if not userinfo:
        return {}
    pair = unquote_to_bytes(userinfo if ":" in userinfo else f"{userinfo}:")
    return {"authorization": f"Basic {b64encode(pair).decode()}"}


class Credentials:
    def __init__(self, url: str, text: str | None, path: Path | None) -> None:
        self._fixed = _basic(url) | _parse(text or "", "AUDITOR_STORE_HEADERS")
        self._path = path
        self._checked = time.monotonic()
        self._complaint = ""
        self.headers = self._fixed | (_read(path) if path else {})

    @property
    def stale(self) -> bool:
        return self._path is not None and time.monotonic() - self._checked > _CHECK_EVERY

    async def refresh(self) -> None:
        """A file that is missing or half written leaves the last good headers in use."""
        if self._path is None:
            return
        self._checked = time.monotonic()
        try:
            self.headers = self._fixed | await asyncio.to_thread(_read, self._path)
            self._complaint = ""
        except UsageError as error:
            if str(error) != self._complaint:
                log.warning("keeping the store's last credentials: %s", error)
            self._complaint = str(error)
