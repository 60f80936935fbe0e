"""A store that is read over HTTP."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from auditor.model.facts import RunKey
from auditor.model.source import Fetched
from auditor.model.store_spec import HttpRead
from auditor.model.template import MissingPart, values_of
from auditor.model.traffic import MAX_BODY
from auditor.store.credentials import Credentials
from auditor.store.http_client import MAX_CONNECTIONS, HttpClient, HttpError
from auditor.store.http_reads import UNSUPPORTED, answer, request_of
from auditor.store.safe_ids import UNSAFE, is_safe
from auditor.util.errors import UsageError
from auditor.util.text import redacted

_USUAL = {"accept": "application/json", "user-agent": "auditor"}
_MARK = {"x-auditor-read": "1"}


class HttpSource:
    local = False
    most_at_once = MAX_CONNECTIONS

    def __init__(
        self,
        url: str,
        reads: Sequence[HttpRead],
        credentials: Credentials,
        timeout: float,
        ca_file: Path | None,
    ) -> None:
        self._client = HttpClient(url, timeout=timeout, ca_file=ca_file)
        parts = urlsplit(url)
        if not parts.hostname:
            raise UsageError(f"--store: {redacted(url)!r} has no host")
        prefix, self._query = (quote(text, safe="/%:@=&+,;") for text in (parts.path, parts.query))
        self._reads = [read.under(prefix) for read in reads]
        self._credentials = credentials

    async def fetch(self, key: RunKey, borrowed: Mapping[str, str]) -> Fetched:
        if self._credentials.stale:
            await self._credentials.refresh()
        used = self._credentials.headers
        fetched = await self._ask_in_turn(key, borrowed)
        if fetched.outcome == "denied":
            await self._credentials.refresh()
            if self._credentials.headers != used:
                again = await self._ask_in_turn(key, borrowed)
                return replace(again, requests=fetched.requests + again.requests)
        return fetched

    async def _ask_in_turn(self, key: RunKey, borrowed: Mapping[str, str]) -> Fetched:
        """The dialect that the store understands moves to the front."""
        reads, requests = self._reads, 0
        for read in reads:
            fetched = await self._ask(read, key, borrowed)
            requests += fetched.requests
            if fetched.reason != UNSUPPORTED:
                if read is not reads[0]:
                    self._reads = [read, *(other for other in reads if other is not read)]
                break
        return replace(fetched, requests=requests)

    async def _ask(self, read: HttpRead, key: RunKey, borrowed: Mapping[str, str]) -> Fetched:
        values = values_of(key)
        if not is_safe(read, values):
            return UNSAFE
        try:
            target, headers, body = request_of(read, values)
        except MissingPart as missing:
            return missing.fetched
        if self._query:
            target += ("&" if "?" in target else "?") + self._query
        # The client's identity comes last: under another, its run would seem not to exist.
        reused = {name: borrowed[name] for name in read.reuse_headers if name in borrowed}
        headers = {**_USUAL, **headers, **self._credentials.headers, **reused, **_MARK}
        try:
            reply = await self._client.reply_to(read.method, target, headers, body)
        except HttpError as error:
            size = MAX_BODY if error.reason == "too_large" else 0
            return Fetched("unreadable", reason=error.reason, detail=error.detail, size=size)
        fetched = answer(read, reply.code, reply.body)
        fetched.size, fetched.retry_after = len(reply.body), reply.retry_after
        return fetched

    async def close(self) -> None:
        self._client.close()
