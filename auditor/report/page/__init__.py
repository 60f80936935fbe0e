"""The page, live and as a one-file report, from the same templates. Nothing here does network I/O.

timeline_events  a run's facts, folded to the events worth drawing
drawing          where each event goes in the SVG
words            how numbers, times and codes are said
render           the templates, and what each is given

Importing this package loads Jinja2 and reads the templates, so the server does it on first use.
"""

from auditor.report.page.render import POLICY, render, render_report

__all__ = ["POLICY", "render", "render_report"]
