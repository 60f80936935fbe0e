"""Delivers the ledger's outbox to a webhook, as CloudEvents with a Standard Webhooks signature."""

import asyncio
import base64
import hmac
import logging
import random
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import quote, urlsplit

import aiohttp
import msgspec

from auditor.ledger.base import Ledger, LedgerError
from auditor.model.findings import Anomaly
from auditor.util.errors import UsageError
from auditor.util.links import run_path
from auditor.util.text import printable, redacted

_log = logging.getLogger(__name__)

_AT_ONCE = 16
_POLL = 0.5
_TIMEOUT = 10.0
#: An event whose sender died is taken again after this long.
_LEASE = _TIMEOUT + 5
_LONGEST_WAIT = 300.0


def _signing_key(secret: str | None) -> bytes:
    encoded = (secret or "").strip().removeprefix("whsec_").rstrip("=")
    with suppress(ValueError):
        if key := base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
            return key
    raise UsageError(
        "--webhook needs --webhook-secret to be whsec_ and then base64, "
        "as from: echo whsec_$(openssl rand -base64 32)"
    )


def _host(url: str) -> str:
    """Many services put the secret in the path, even after an "@", so only the host is named."""
    host = urlsplit(url).netloc.rpartition("@")[2]
    return host if host == urlsplit(redacted(url)).netloc else "..."


def back_off(attempts: int) -> float:
    """How long to wait after a failure that followed this many earlier ones."""
    return min(2.0 ** min(attempts, 16), _LONGEST_WAIT) * random.uniform(0.75, 1)


class Webhook:
    """`count` is told the outcome of each attempt: `delivered` or `failed`."""

    def __init__(
        self,
        url: str,
        secret: str | None,
        *,
        service: str,
        public_url: str | None,
        count: Callable[[str], None],
    ) -> None:
        self._url = url
        self._key = _signing_key(secret)
        self._source = f"/auditor/{quote(service, safe='')}"
        self._public_url = public_url and public_url.rstrip("/")
        self._count = count
        self._failing = False

    async def run(self, ledger: Ledger, clock: Callable[[], float]) -> None:
        """Deliver each event at least once, until cancelled."""
        timeout = aiohttp.ClientTimeout(total=_TIMEOUT)
        async with aiohttp.ClientSession(timeout=timeout) as session:
            while True:
                delivered = False
                # The audit loop reports the ledger's outages, and the outbox waits them out.
                with suppress(LedgerError):
                    delivered = await self._deliver_due(session, ledger, clock)
                if not delivered:
                    await asyncio.sleep(_POLL)

    async def _deliver_due(
        self, session: aiohttp.ClientSession, ledger: Ledger, clock: Callable[[], float]
    ) -> bool:
        now = clock()
        due = await ledger.take_events(now, now + _LEASE, _AT_ONCE)
        faults = await asyncio.gather(*(self._post(session, anomaly) for anomaly, _ in due))
        for (anomaly, attempts), fault in zip(due, faults, strict=True):
            self._note(fault)
            await ledger.settle_event(anomaly.id, clock() + back_off(attempts) if fault else None)
        return None in faults

    async def _post(self, session: aiohttp.ClientSession, anomaly: Anomaly) -> str | None:
        """What went wrong, if anything."""
        body = self._event(anomaly)
        # The receiver compares this with its own wall clock, to refuse replays.
        sent = str(int(time.time()))
        digest = hmac.digest(self._key, f"{anomaly.id}.{sent}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/cloudevents+json; charset=utf-8",
            "webhook-id": anomaly.id,
            "webhook-timestamp": sent,
            "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
        }
        try:
            async with session.post(
                self._url, data=body, headers=headers, allow_redirects=False
            ) as reply:
                return None if 200 <= reply.status < 300 else f"HTTP {reply.status}"
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            return type(error).__name__  # Its message may hold the URL.

    def _event(self, anomaly: Anomaly) -> bytes:
        data = msgspec.structs.asdict(anomaly)
        if self._public_url:
            data["url"] = self._public_url + run_path(anomaly.run_id, anomaly.scope)
        return msgspec.json.encode(
            {
                "specversion": "1.0",
                "id": anomaly.id,
                "source": self._source,
                "type": "auditor.anomaly",
                # CloudEvents allows no control character in an attribute.
                "subject": printable(anomaly.run_id),
                "time": datetime.fromtimestamp(anomaly.at, UTC),
                "datacontenttype": "application/json",
                "data": data,
            }
        )

    def _note(self, fault: str | None) -> None:
        self._count("failed" if fault else "delivered")
        if bool(fault) == self._failing:
            return
        self._failing = bool(fault)
        extra = {"fields": {"host": _host(self._url), "cause": fault}}
        if fault:
            _log.warning("The webhook takes no events; they wait in the ledger", extra=extra)
        else:
            _log.info("The webhook takes events again", extra=extra)
