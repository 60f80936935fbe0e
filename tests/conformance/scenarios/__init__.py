"""Scripts by kind: the lies, what only looks like one, and what cannot be told apart.

Calls whose order matters are 0.2 windows apart, so that replicas can prove it.
"""

from importlib import import_module

from auditor.model.findings import KINDS
from tests.conformance.stage import SCENARIOS

__all__ = ["SCENARIOS"]

for kind in KINDS:
    import_module(f"{__name__}.{kind}")
