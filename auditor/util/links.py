"""Addresses on the admin port, for any run id."""

from urllib.parse import quote, urlencode


def run_path(run_id: str, scope: str | None = None, prefix: str = "/runs/") -> str:
    """Where one run is shown; with no `scope`, every run that has this id."""
    # Browsers drop a path segment of "." or "..", even when it is percent-encoded.
    dots = run_id in (".", "..")
    query = ({"id": run_id} if dots else {}) | ({} if scope is None else {"scope": scope})
    path = prefix if dots else prefix + quote(run_id, safe="")
    return f"{path}?{urlencode(query)}" if query else path
