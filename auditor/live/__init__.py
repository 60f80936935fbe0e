"""The live audit: the I/O and the timing around the pure judge.

    profile --> recorder --> ledger --> checker --> judge
                   |  ^                  |   |
                   v  |                  |   +--> reporter --> signals
                  reader <---------------+

recorder         takes facts from the traffic and buffers them
ledger_writer    this replica's place in the fleet; flushes the recorder to the ledger
store_reader     reads the store, at once for a new claim or when the judge asks
rate_limiter     the cap on those reads
controls         checks a "not found" against a record that is known to exist
sign_tracker     what all runs show about the store and the ledger's view
checker          leases due runs, judges them and commits the verdicts
reporter         hands findings to the signals
load_shedder     lets traffic pass unaudited when the audit is behind, or switched off
maintenance      applies retention, and warns of a set-up that sees nothing
task_supervisor  keeps the background work alive
settling         waits for verdicts, for `auditor check`
"""
