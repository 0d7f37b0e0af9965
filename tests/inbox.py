"""An HTTP server on loopback that keeps what is posted to it."""

import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = 0


@dataclass
class Post:
    at: float
    path: str
    headers: dict
    body: object
    status: int


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class Inbox:
    """`status` is the answer: a number, `HANG`, or a function of the body."""

    def __init__(self, status=200, headers=None, text="ok", tls=None):
        self.status, self.headers, self.text = status, headers or {}, text
        self.posts = []
        self.clock_ahead = 0
        self._closed = threading.Event()
        inbox = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                inbox._answer(self)

            def do_GET(self):
                self.send_error(404)

            def date_time_string(self, timestamp=None):
                return super().date_time_string(time.time() + inbox.clock_ahead)

            def log_message(self, *arguments):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def taken(self):
        return [post.body for post in self.posts if post.status == 200]

    def _answer(self, request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        status = self.status(body) if callable(self.status) else self.status
        self.posts.append(Post(time.monotonic(), request.path, dict(request.headers), body, status))
        if status == HANG:
            self._closed.wait()
            return
        request.send_response(status)
        for name, value in self.headers.items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(self.text.encode())
