"""Profiles: the YAML that says how to read one engine's traffic and store.

A profile is loaded and checked once, and compiled to plain functions. The `Extractor` then turns
messages into facts, and the `Interpreter` turns stored records into readings. Nothing here
touches a socket, and only `time_limit` reads a clock.

document, schema, loading      YAML -> a validated, merged description
expressions, syntax            JMESPath, parsed and checked
evaluation, functions          JMESPath as Python functions, and the functions added to it
patterns, time_limit           `capture`, and the CPU time that it and other costly work may take
kept, memory                   what an open exchange keeps, and the budget for that
vocabulary, routes, paths      the compiled parts of a `Profile` (in compiled)
extractor, extractor_state     the observer, and what its exchanges share
exchange, rows                 follows one exchange, and reads its list
exchange_facts, fact_writer    which facts an exchange gives, and how each is written
prefilter, frame_reader        which frames are worth decoding, and their decoding
stream, followed               whose each frame is, and the runs that one stream follows
interpreter                    stored records -> readings
"""

from auditor.profile.compiled import Profile
from auditor.profile.extractor import Extractor
from auditor.profile.interpreter import Interpreter
from auditor.profile.loading import builtin_names, load_profile, parse_profile

__all__ = ["Extractor", "Interpreter", "Profile", "builtin_names", "load_profile", "parse_profile"]
