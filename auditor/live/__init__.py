"""The live audit: the I/O and the timing around the pure judge.

    profile --> recorder --> ledger --> checker --> judge
                   |  ^                  |   |
                   v  |                  |   +--> reporter --> signals
                  reader <---------------+

recorder      takes facts from the traffic and buffers them
writer          this replica's place in the fleet; flushes the recorder to the ledger
reader        reads the store, at once for a new claim or when the judge asks
controls      checks a "not found" against a record that is known to exist
sign_tracker  what all runs show about the store and the ledger's view
checker       leases due runs, judges them and commits the verdicts
reporter      hands findings to the signals
shedder       sheds load, applies retention and warns of a blind set-up
chores        keeps the background work alive
settling      waits for verdicts, for `auditor check`
"""
