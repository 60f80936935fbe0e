"""The admin port: health, metrics, the API, posted claims and the page.

backend        what the port needs from the process that it serves
server         the routes, and how failures become replies
access         who may read and write
lookup         from a request's path and query to what the ledger holds
api            the JSON routes
posted_claims  claims from other layers, validated and turned into facts
pages          the routes that people open
"""

from auditor.admin.backend import Activity, Backend
from auditor.admin.server import serve_admin, serve_handed_over

__all__ = ["Activity", "Backend", "serve_admin", "serve_handed_over"]
