"""Decodes a stream's messages and finds their rules. One that cannot be read costs only itself."""

from auditor.http.limits import Lost
from auditor.model.facts import RunKey
from auditor.profile.evaluation import Context
from auditor.profile.expressions import Expression
from auditor.profile.routes import Route
from auditor.profile.rows import MAX_ROWS, TOO_MANY_ROWS
from auditor.profile.stream import Stream
from auditor.profile.time_limit import TOO_SLOW
from auditor.profile.vocabulary import as_id
from auditor.util import jsontext


class FrameReader:
    """Raises `Lost` only if the stream can no longer be followed."""

    __slots__ = ("_context", "_route", "stream")

    def __init__(self, stream: Stream, route: Route, context: Context) -> None:
        self.stream, self._route, self._context = stream, route, context

    def frame(self, data: bytes, event: str, at: float) -> None:
        context = self._context
        try:
            # Plain text such as `ping` or `[DONE]` is no loss; a broken object is.
            if not self._decode(data, event) and data.lstrip().startswith(b"{"):
                raise Lost("undecodable")
            for rule in self._route.frames:
                if rule.fits(context):
                    word = rule.word(context)
                    if word or rule.outcome or not rule.status:
                        self.stream.frame(rule, word, at)
                        break
        except Lost as lost:
            if lost.reason == "shed":
                raise
            about = self._keys() if lost.reason == TOO_SLOW else None
            self.stream.lose_message(lost.reason, about, at)
        finally:
            self._forget()

    def sent(self, data: bytes, at: float) -> None:
        route = self._route
        if not (route.subscribe or route.unsubscribe):
            return
        try:
            self._decode(data, "")
            self.stream.sent(self._ids(route.unsubscribe), self._ids(route.subscribe), at)
        except Lost as lost:
            if lost.reason == "shed":
                raise
            self.stream.lose_subscription(lost.reason, at)
        finally:
            self._forget()

    def _decode(self, data: bytes, event: str) -> bool:
        """Returns whether it is JSON."""
        context = self._context
        context["event"] = event
        if "text" in self._route.reads:
            context["text"] = data.decode(errors="surrogateescape").strip()
        try:
            context["body"] = jsontext.loads(data)
        except jsontext.OutOfMemory:
            raise Lost("too_large") from None
        except ValueError:
            return False
        return True

    def _forget(self) -> None:
        """An open stream should not hold on to its last message."""
        context = self._context
        context["body"] = context["text"] = context["event"] = None

    def _ids(self, expression: Expression | None) -> list[str]:
        found = expression.get(self._context) if expression else None
        items = found if isinstance(found, list) else [found]
        if len(items) > MAX_ROWS:
            raise Lost(TOO_MANY_ROWS)
        return [as_id(item) for item in items if item is not None and item is not False]

    def _keys(self) -> set[RunKey | None] | None:
        """The key that the frame gives under each rule, unless that cannot be worked out."""
        try:
            return {rule.key_rule.key(self._context) for rule in self._route.frames}
        except Lost:
            return None
