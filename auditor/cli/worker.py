"""`auditor worker`."""

from auditor.service.audit_process import run_worker as run
from auditor.service.options import WorkerOptions

__all__ = ["Options", "run"]


class Options(WorkerOptions):
    """Audit without a relay: take posted claims, and judge the runs in a shared ledger."""
