"""The checks of `auditor doctor`: each tries one thing that a proxy needs, and changes nothing."""

import errno
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import SecretStr

from auditor.admin import posted_claims
from auditor.ledger import default_path, probe_ledger
from auditor.model.facts import Reading, RunKey, scope_of
from auditor.model.source import Fetched
from auditor.profile import Interpreter, Profile, load_profile
from auditor.service.naming import service_name, store_location
from auditor.service.options import ProxyOptions
from auditor.signals.events import Webhook
from auditor.signals.known import KnownIssues
from auditor.store import open_source
from auditor.store.http_client import HttpClient, HttpError
from auditor.util.address import HostPort
from auditor.util.errors import UsageError
from auditor.util.origin import explain
from auditor.util.text import redacted

#: Asked for when no run is named. The store should answer that there is no such run.
_NOBODY = "00000000-0000-4000-8000-000000000000"

_TRUST = "Give the CA with --ca-file, or use http:// if the server has no TLS."
_PATH = "Compare the profile's `store` with what the store serves (`auditor profile show`)."
_STORE_MENDS = {
    "tls": _TRUST,
    "unreachable": "Start the store, or correct --store.",
    "timeout": "Check that --store can be reached from here, or raise --store-timeout.",
    "no_status": "Correct `store.status` in the profile: it finds nothing in the record.",
    "too_slow": "An expression in the profile's store ran out of time: anchor its pattern.",
    "unsafe_id": "Give a --run-id that is safe in the profile's query; see docs/stores.md.",
    "wrong_record": "The store answered with another run. " + _PATH,
}


class CheckResult(NamedTuple):
    level: Literal["ok", "warn", "FAIL"]
    text: str
    mend: str = ""


def _profile(profile: Profile) -> CheckResult:
    if profile.traits.final or profile.store.attempt:
        return CheckResult("ok", f"{profile.name} is valid")
    text = f"{profile.name} is valid, but has neither `final` nor `store.attempt`"
    return CheckResult("warn", text, "Add those that fit the engine, or some lies stay suspects.")


async def _upstream(options: ProxyOptions) -> CheckResult:
    shown = redacted(options.upstream)
    client = HttpClient(options.upstream, timeout=options.store_timeout, ca_file=options.ca_file)
    try:
        code, _ = await client.request("HEAD", "/", {"x-auditor-read": "1"})
    except HttpError as error:
        mend = "Start the engine, or correct --upstream: it must be the engine's HTTP/1.1 port."
        return CheckResult(
            "FAIL", f"{shown}: {error.detail}", _TRUST if error.reason == "tls" else mend
        )
    finally:
        client.close()
    if code in (502, 503, 504):
        return CheckResult(
            "warn", f"{shown} answers {code}", "Check that the engine behind it is up."
        )
    return CheckResult("ok", f"{shown} answers HTTP")


def _key(profile: Profile, run_id: str | None, pairs: Sequence[str]) -> RunKey:
    if not run_id:
        return _NOBODY, scope_of(dict.fromkeys(profile.key_parts, _NOBODY))
    parts = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
    if parts.keys() != set(profile.key_parts) or not all(parts.values()):
        raise UsageError(f"this profile names a run with {_naming(profile)}")
    return run_id, scope_of(parts)


def _naming(profile: Profile) -> str:
    return " ".join(["--run-id ID", *(f"--key {name}=VALUE" for name in profile.key_parts)])


async def _store(
    options: ProxyOptions, profile: Profile, run_id: str | None, key: RunKey
) -> CheckResult:
    source = open_source(
        store_location(options),
        profile.store,
        headers=options.store_headers.get_secret_value() if options.store_headers else None,
        headers_file=options.store_headers_file,
        timeout=options.store_timeout,
        ca_file=options.ca_file,
    )
    try:
        fetched = await source.fetch(key, {})
    finally:
        await source.close()
    if fetched.outcome == "found" and run_id:
        result = _record(Interpreter(profile).reading(key, fetched, 0, 0))
    else:
        result = _no_record(options, profile, run_id, fetched)
    return result._replace(text=f"{redacted(store_location(options))}: {result.text}")


def _record(reading: Reading) -> CheckResult:
    if reading.outcome != "found":
        text = f"the record cannot be read ({reading.reason})"
        return CheckResult("FAIL", text, _STORE_MENDS.get(reading.reason, _PATH))
    if not reading.status:
        text = f"the run's status {reading.native!r} is not in the profile"
        return CheckResult("FAIL", text, "Map it to one canonical status under `statuses`.")
    return CheckResult("ok", f"the run is {reading.status}")


def _no_record(
    options: ProxyOptions, profile: Profile, run_id: str | None, fetched: Fetched
) -> CheckResult:
    borrowed = ", ".join(profile.store.reused_headers)
    if fetched.outcome == "denied":
        if borrowed and not (options.store_headers or options.store_headers_file):
            text = f"it needs a credential; the proxy will borrow each client's {borrowed}"
            mend = "To try one here, set AUDITOR_STORE_HEADERS to 'Name: value'."
            return CheckResult("FAIL" if run_id else "warn", text, mend)
        mend = (
            "Give a credential that may read runs: for HTTP, AUDITOR_STORE_HEADERS "
            "('Name: value') or --store-headers-file; for a database, in the --store URL."
        )
        return CheckResult("FAIL", f"access is denied ({fetched.detail})", mend)
    if fetched.outcome == "unreadable":
        mend = _STORE_MENDS.get(fetched.reason, f"Check --store. {_PATH}")
        # Some engines answer a malformed id with an error, which says nothing of a real one.
        if fetched.reason == "http_error" and not run_id:
            text = f"{fetched.detail} for a made-up run id"
            return CheckResult("warn", text, f"Try a real run, with {_naming(profile)}.")
        return CheckResult("FAIL", fetched.detail or fetched.reason, mend)
    if run_id:
        mend = f"Check the id, and that --store and its credential are this run's tenant's. {_PATH}"
        return CheckResult("FAIL", "it has no such run", mend)
    text = "it answers, but so would a wrong path or tenant"
    return CheckResult("warn", text, f"Prove it by reading a real run, with {_naming(profile)}.")


async def _ledger(options: ProxyOptions, profile: Profile) -> CheckResult:
    shown = redacted(options.ledger) if options.ledger else default_path()
    name = service_name(options, profile.name)
    described = await probe_ledger(options.ledger, name)
    if described and described[0].digest != profile.digest:
        text = f"{shown}: service {name} was last audited with another profile"
        return CheckResult(
            "warn", text, "If that was another engine, give this one its own --service."
        )
    return CheckResult(
        "ok", f"{shown}: service {name} {'is there' if described else 'can be created'}"
    )


def _port(option: str, address: HostPort, off_loopback: CheckResult | None = None) -> CheckResult:
    try:
        family, *_, place = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)[0]
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(place)
    except OSError as error:
        text = f"cannot listen on {address}: {explain(error)}"
        if error.errno == errno.EADDRINUSE:
            return CheckResult("warn", text, f"Unless that is the proxy, choose another {option}.")
        return CheckResult("FAIL", text, f"Give {option} an address of this machine.")
    if off_loopback and not ip_address(place[0]).is_loopback:
        return off_loopback
    return CheckResult("ok", f"{address} is free")


def _admin(options: ProxyOptions) -> CheckResult:
    text = f"{options.admin} is off loopback, so it will serve only health and metrics"
    closed = CheckResult("warn", text, "Set AUDITOR_READ_TOKEN for the page and the API.")
    return _port("--admin", options.admin, None if options.read_token else closed)


async def _known_issues(path: Path, profile: Profile | None) -> CheckResult:
    rules = KnownIssues(path)
    if profile:
        routes = [*(route.name for route in profile.routes), posted_claims.ROUTE]
        if idle := "; ".join(rules.idle(routes, time.time())):
            mend = f"Such a rule matches nothing. The routes are {', '.join(routes)}."
            return CheckResult("warn", f"{path}: {idle}", mend)
    return CheckResult("ok", f"{path} is valid")


async def _webhook(url: str, secret: SecretStr | None) -> CheckResult:
    Webhook(
        url,
        secret.get_secret_value() if secret else None,
        service="",
        public_url=None,
        count=lambda _: None,
    )
    return CheckResult("ok", "its settings are valid; nothing was sent")


async def _tried(check: Awaitable[CheckResult], mend: str) -> CheckResult:
    try:
        return await check
    except UsageError as error:
        return CheckResult("FAIL", str(error), mend)


async def check_setup(
    options: ProxyOptions, run_id: str | None, key_parts: Sequence[str]
) -> AsyncIterator[tuple[str, CheckResult]]:
    """Each subject and its result. `run_id` and its `NAME=VALUE` parts name a run to read."""
    profile = None
    try:
        profile = load_profile(options.profile)
    except UsageError as error:
        mend = "Correct it, then run this again for the store and the ledger."
        yield (
            "profile",
            CheckResult("FAIL", str(error), f"{mend} `auditor profile list` has examples."),
        )
    if profile:
        key = _key(profile, run_id, key_parts)
        yield "profile", _profile(profile)
    yield "upstream", await _tried(_upstream(options), "Correct --upstream or --ca-file.")
    if profile:
        mend = "Correct --store or its credential."
        yield "store", await _tried(_store(options, profile, run_id, key), mend)
        mend = "Point --ledger at a writable SQLite file, or a Redis that is up."
        yield "ledger", await _tried(_ledger(options, profile), mend)
    yield "listen", _port("--listen", options.listen)
    yield "admin", _admin(options)
    if options.known_issues:
        mend = "Correct the --known-issues file."
        yield "known", await _tried(_known_issues(options.known_issues, profile), mend)
    if options.webhook:
        mend = "Correct AUDITOR_WEBHOOK_SECRET."
        yield "webhook", await _tried(_webhook(options.webhook, options.webhook_secret), mend)
