"""Results as people and programs read them.

summary        what `replay` and `check` found
table          that, for a terminal
documents      that, as JSON, JUnit or HTML
excerpt        the lines of a timeline that are shown under a finding
page           the HTML templates, which the admin port shares
export_format  the export format, written and read
"""
