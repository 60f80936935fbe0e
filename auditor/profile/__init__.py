"""Profiles: the YAML that says how to read one engine's traffic and store.

A profile is loaded and checked once, and compiled to plain functions. The `Extractor` then turns
messages into facts, and the `Interpreter` turns stored records into readings. Nothing here
touches a socket or a clock.

document, schema, loading      YAML -> a validated, merged description
expressions, functions         JMESPath, compiled, and the functions added to it
vocabulary, routes, paths      the compiled parts of a `Profile` (in compiled)
extractor, exchange, stream    one observer, one exchange, one stream
extractor_state                what the exchanges share
exchange_facts, fact_writer    which facts an exchange gives, and how each is written
followed                       the runs that one stream follows
prefilter                      which frames are worth decoding
interpreter                    stored records -> readings
"""

from auditor.profile.compiled import Profile
from auditor.profile.extractor import Extractor
from auditor.profile.interpreter import Interpreter
from auditor.profile.loading import builtin_names, load_profile, parse_profile

__all__ = ["Extractor", "Interpreter", "Profile", "builtin_names", "load_profile", "parse_profile"]
