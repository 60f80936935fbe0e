"""Judging recorded traffic, with the profile and judge of the live proxy, on a virtual clock.

format1     the terms that an export in format 1 is judged by
history     the facts of all files, spilled to disk and given back run by run
load        fills a history from files, and from the store as it is now
settled     what `--assume-settled` adds to a run
verdicts    judges each run of a history
"""
