"""The buffer that all sockets are read into. Its size bounds what a stalled connection holds."""

_USUAL, _SMALL = 64 * 1024, 4 * 1024
#: Past this many stalled connections, all reads are small.
MANY_STALLED = 512


class ReadBuffer:
    def __init__(self) -> None:
        self._whole = self.view = memoryview(bytearray(_USUAL))
        self.small = self._whole[:_SMALL]
        self._stalled = 0

    def stalled(self, change: int) -> None:
        self._stalled += change
        self.view = self.small if self._stalled > MANY_STALLED else self._whole
