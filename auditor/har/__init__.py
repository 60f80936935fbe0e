"""Reading HAR files.

inputs      opens a file or standard input, gzipped or not
jsonstream  walks a JSON document too large to load
entries     a HAR's entries, whichever tool wrote them
play        plays an entry into an observer, as a tap would have
"""
