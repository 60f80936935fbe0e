"""What one holder of a run's lease leaves for the next."""

from itertools import zip_longest

import msgspec

from auditor.judge import differ
from auditor.model.findings import Anomaly, Verdict


class Memo(msgspec.Struct, array_like=True, gc=False):
    """It is stored as an array, so a new field goes last and has a default."""

    verdict: Verdict = "pending"
    reason: str = ""
    #: The length of the facts that were judged, and the read that the judge then asked for.
    #: Only replicas of release 0.1.0 look at `urgent`.
    judged: int = 0
    read_at: float | None = None
    urgent: bool = False
    #: What has been reported: anomalies by kind, and checks by their subjects' times.
    kinds: tuple[str, ...] = ()
    checks: tuple[float, ...] = ()
    #: The attempt of each of `kinds`. Format 1 has none.
    attempts: tuple[str, ...] = ()
    #: The suspects in the ledger, each with its doubt.
    suspects: dict[str, str] = {}
    #: Since when its read has been refused, and whether it has been counted as left out for that.
    refused_at: float | None = None
    left_out: bool = False

    def has(self, anomaly: Anomaly) -> bool:
        return any(
            kind == anomaly.kind and not differ(attempt, anomaly.attempt)
            for kind, attempt in zip_longest(self.kinds, self.attempts, fillvalue="")
        )


encode_memo = msgspec.msgpack.Encoder().encode
decode_memo = msgspec.msgpack.Decoder(Memo).decode
