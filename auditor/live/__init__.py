"""The live audit: the I/O and the timing around the pure judge.

    profile --> recorder --> ledger --> checker --> judge
                   |  ^                  |   |
                   v  |                  |   +--> reporter --> signals
                  reader <---------------+

record_consumer  reads the relay's byte records, and keeps the watermark
recorder         takes facts from the traffic and buffers them
ledger_writer    this replica's place in the fleet; flushes the recorder to the ledger
store_reader     reads the store, at once for a new claim or when the judge asks
lent_credentials the client headers that it reads with
needs            what each read is for, which decides who goes first
read_budget      whether a read may be made: `sampling`, `quota_tracker` and `read_queue`
read_queue       gives reads their turns: `rate_limiter`, `concurrency_limit` and `back_off`
waiting_room     a run whose read was refused waits, or is left out and counted
controls         checks a "not found" against a record that is known to exist
sign_tracker     what all runs show about the store and the ledger's view
checker          leases due runs, judges them and commits the verdicts, each with a `memo`
reporter         hands findings to the signals
load_shedder     lets traffic pass unaudited when the audit is behind, or switched off
maintenance      applies retention, and warns of a set-up that sees nothing
task_supervisor  keeps the background work alive
settling         waits for verdicts, for `auditor check`
"""
