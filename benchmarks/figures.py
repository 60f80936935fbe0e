"""Results, and how they are printed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    """How long one round lasts, and how many rounds a median is taken of."""

    seconds: int
    rounds: int
    #: Only shows that the harness works: sizes are a fiftieth, and the figures mean nothing.
    quick: bool

    def size(self, full):
        return full // 50 if self.quick else full


@dataclass(frozen=True)
class Figure:
    """With a peer, the limit applies to the ratio of the two values."""

    name: str
    value: float
    unit: str
    peer: str = ""
    peer_value: float = 0.0
    at_most: float | None = None
    at_least: float | None = None
    #: Why it does not count.
    invalid: str = ""

    @property
    def score(self):
        if not self.peer:
            return self.value
        return self.value / self.peer_value if self.peer_value > 0 else float("nan")

    @property
    def result(self):
        if self.invalid:
            return f"INVALID: {self.invalid}"
        if self.at_most is not None:
            return "met" if self.score <= self.at_most else "MISSED"
        if self.at_least is not None:
            return "met" if self.score >= self.at_least else "MISSED"
        return ""

    def __str__(self):
        peer = f"{_number(self.peer_value)} {self.peer}" if self.peer else ""
        ratio = f"{self.score:.2f}x" if self.peer else ""
        limits = (("<=", self.at_most), (">=", self.at_least))
        target = "".join(f"{sign} {limit:.3g}" for sign, limit in limits if limit is not None)
        ours = f"{_number(self.value)} {self.unit}"
        return _row(self.name, ours, peer, ratio, target, self.result)


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _row(name, ours, peer, ratio, target, result):
    return f"{name:38} {ours:24} {peer:20} {ratio:8} {target:9} {result}".rstrip()


HEADING = _row("workload", "auditor", "peer", "ratio", "target", "")
