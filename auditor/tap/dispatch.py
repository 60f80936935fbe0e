"""Plays byte records into a tap for each connection."""

from collections.abc import Callable, Iterable

from auditor.http.limits import Lost
from auditor.http.messages import parse_request
from auditor.model import byte_records as kinds
from auditor.model.byte_records import CLIENT_DATA, SERVER_DATA, ByteRecord
from auditor.tap.connection import Tap
from auditor.tap.tap_state import TapState


class Taps:
    def __init__(self, shared: TapState, record_gap: Callable[[float, float, str], None]) -> None:
        self._shared, self._record_gap = shared, record_gap
        self._taps: dict[int, Tap] = {}

    def play(self, records: Iterable[ByteRecord], offset: float) -> None:
        """`offset` turns the records' times into the ledger's."""
        taps = self._taps
        for kind, number, at, value in records:
            tap = taps.get(number)
            if tap is None:
                if kind == kinds.MISSED:
                    line, reason, end = value
                    self._missed(line, reason, at + offset, end + offset)
                    continue
                tap = taps[number] = Tap(self._shared)
            at += offset
            if kind == SERVER_DATA:
                tap.server_data(value, at)
            elif kind == CLIENT_DATA:
                tap.client_data(value, at)
            elif kind == kinds.CLIENT_SKIPPED:
                tap.client_skipped(value, at)
            elif kind == kinds.SERVER_SKIPPED:
                tap.server_skipped(value, at)
            elif kind == kinds.HELD:
                tap.held(at + value, at)
            else:
                self._end(kind, number, at, value)

    def _end(self, kind: int, number: int, at: float, reason: str) -> None:
        tap = self._taps.pop(number) if kind in (kinds.CLOSED, kinds.LOST) else self._taps[number]
        if kind == kinds.CLIENT_EOF:
            tap.client_eof(at)
        elif kind == kinds.SERVER_EOF:
            tap.server_eof(at)
        elif kind == kinds.LOST:
            tap.close("lost", at, reason)
        else:
            tap.close("break" if kind == kinds.SERVER_RESET else "client", at)

    def _missed(self, line: bytes, reason: str, begin: float, end: float) -> None:
        try:
            method, target, _ = parse_request(line.decode("latin-1"))
        except Lost:
            self._record_gap(begin, end, reason)
        else:
            self._shared.observer.missed(method, target, reason, begin, end)
