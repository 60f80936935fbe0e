"""The demo: clients of the reference engine, and a table of what the auditor made of them.

demo_client    a client of the reference protocol, which remembers what it was told
stories        lies worth showing, each with the client that meets it
stage          plays a story through a proxy and collects the verdict
outcome_table  told against stored, for a terminal
visitors       the mixed, ordinary traffic of many clients

Everything here speaks HTTP to an engine and a proxy that the caller has started.
"""
