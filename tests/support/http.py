"""A web server on loopback, whose answers a function gives."""

import json
import threading
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest


@dataclass
class Request:
    method: str
    target: str
    """The path and the query, as they were sent."""
    headers: object

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def params(self):
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Reply:
    body: object = b""
    """Bytes, a generator of bytes, or else a value to send as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    """With a Content-Length of its own, the connection is closed after the body."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append(request := Request(self.command, self.path, self.headers))
        reply = self.server.answer(request)
        if reply is None:
            self.server.stopped.wait()
            self.close_connection = True
            return
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        if isinstance(reply.body, Generator):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            self.wfile.writelines(reply.body)
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)
        self.close_connection |= "Content-Length" in reply.headers

    do_HEAD = do_GET

    def handle(self):
        with suppress(OSError):  # A client may hang up.
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def serving(answer, tls=None):
    """`answer(request)` gives a Reply, only its body, or None never to answer."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answer, server.requests, server.stopped = answer, [], threading.Event()
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopped.set()
            server.shutdown()


@pytest.fixture
def serve(monkeypatch):
    """Start a server for this test, as `serving` does. It has a `url`, and keeps its `requests`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:
        yield lambda answer, tls=None: stack.enter_context(serving(answer, tls))
