"""An HTTP server that keeps what is posted to it: a webhook, or an OTLP collector."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass
class Post:
    path: str
    headers: dict
    body: bytes


@dataclass
class Receiver:
    url: str = ""
    #: What it answers; with None, nothing.
    status: int | None = 200
    attempts: list = field(default_factory=list)
    accepted: list = field(default_factory=list)

    def exports(self):
        requests = (ExportTraceServiceRequest.FromString(post.body) for post in self.accepted)
        return [export for request in requests for export in request.resource_spans]

    def spans(self):
        scopes = (scope for export in self.exports() for scope in export.scope_spans)
        return [span for scope in scopes for span in scope.spans]


def attributes(holder):
    """Those of a decoded span or resource, as a dict."""
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in holder.attributes}


@contextmanager
def receiving(port=0, status=200):
    receiver, closing = Receiver(status=status), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            headers = {name.lower(): value for name, value in self.headers.items()}
            post = Post(self.path, headers, self.rfile.read(int(headers["content-length"])))
            status = receiver.status
            receiver.attempts.append(post)
            if status is None:
                closing.wait()
                return
            if status < 300:
                receiver.accepted.append(post)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield receiver
        finally:
            closing.set()
            server.shutdown()
