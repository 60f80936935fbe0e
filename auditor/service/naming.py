"""The name that a service has in the ledger, and where its store is."""

import os
from hashlib import blake2b
from urllib.parse import urlsplit

from auditor.service.options import WorkerOptions
from auditor.util.errors import UsageError
from auditor.util.text import redacted


def fingerprint(text: str) -> str:
    return blake2b(os.fsencode(text), digest_size=4).hexdigest()


def store_location(options: WorkerOptions) -> str:
    if location := options.store or getattr(options, "upstream", None):
        return location
    raise UsageError("--store is required, since a worker has no upstream to read")


def store_mark(options: WorkerOptions) -> str:
    """What tells this store from others. Its password may change; a path is only ever hashed."""
    location = store_location(options)
    return redacted(location) if "://" in location else location


def service_name(options: WorkerOptions, profile: str) -> str:
    """In the default ledger the store is part of the name, since unrelated proxies share it."""
    if options.service or options.ledger:
        return options.service or profile
    store = store_mark(options)
    return f"{profile}@{urlsplit(store).netloc or fingerprint(os.path.abspath(store))}"
