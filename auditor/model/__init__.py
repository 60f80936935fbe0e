"""The types that every other package shares. Nothing here imports the rest of the auditor.

statuses   the canonical statuses
facts      what was seen on the wire and in the store
rules      what the judge knows of an engine, and the time limits
findings   what the judge concludes
traffic    how a tap hands messages to a profile
"""
