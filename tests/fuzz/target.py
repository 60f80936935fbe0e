"""What must hold for any bytes that reach a tap, or the two parts of the relay that read them.

An input is a conversation: steps parted by `BETWEEN`, each a byte for who acts and then data.
"""

from auditor.http.limits import Budget
from auditor.relay.host import HostRewriter
from auditor.relay.turns import Turns
from tests.tap.cases import CASES
from tests.tap.recorder import pieces_of, play

BETWEEN = b"\xfe\xed"
_ENDS = {b"E": ("client", "eof"), b"F": ("server", "eof"), b"R": ("client", "reset")}
_ENDS |= {b"T": ("server", "reset")}


def seeds():
    marks = {step: mark for mark, step in _ENDS.items()}
    for case in CASES.values():
        yield BETWEEN.join(marks.get(step) or step[0][:1].encode() + step[1] for step in case.steps)


def _steps(data):
    gone = set()
    for part in data.split(BETWEEN):
        side, what = _ENDS.get(part[:1]) or ("client" if part[:1] == b"c" else "server", part[1:])
        if what and side not in gone:
            yield side, what
            if isinstance(what, str):
                gone.add(side)


def _rewritten(pieces):
    rewriter = HostRewriter("engine", Budget())
    return b"".join(map(rewriter.feed, pieces)) + rewriter.flush()


def _take_turns(steps, cut):
    """An exception here would be the relay's, and break the connection."""
    turns = Turns()
    for side, what in steps:
        for piece in cut(what) if isinstance(what, bytes) else ():
            getattr(turns, f"{side}_data")(piece)
            assert not (turns.idle and (side == "client" or turns.awaiting_reply))
            assert min(turns.request_body(len(piece)), turns.reply_body(len(piece))) >= 0
            assert b"\n" not in turns.request_line[:-1]


def check(data):
    steps, cut = list(_steps(data)), pieces_of(1 + len(data) % 13)
    whole, split = play(steps), play(steps, cut)
    assert "error" not in whole.unobserved_for + split.unobserved_for
    # Damage is noticed sooner in small reads, so only undamaged conversations must agree.
    endings = [exchange.ending for exchange in whole.exchanges + split.exchanges]
    damaged = any(end[0] == "lost" and end[1] != "shutdown" for end in endings)
    if not (damaged or whole.unobserved_for or split.unobserved_for):
        assert whole.exchanges == split.exchanges

    _take_turns(steps, cut)
    sent = b"".join(what for side, what in steps if side == "client" and isinstance(what, bytes))
    if b"host:" not in sent.lower().replace(b"host: engine\r\n", b""):
        assert _rewritten(cut(sent)).lower() == sent.lower()
