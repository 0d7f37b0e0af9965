"""A reverse proxy that puts a server under a path."""

import threading
import urllib.error
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def prefix_proxy(url):
    """The address of a proxy that serves the routes under /redismon, and tells them nothing."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/redismon"):
                return self.send_error(404)
            try:
                answer = direct.open(url + self.path.removeprefix("/redismon").lstrip("/"))
            except urllib.error.HTTPError as refusal:
                answer = refusal
            with answer:
                self.send_response(answer.status)
                for name in ("Content-Type", "Content-Security-Policy"):
                    self.send_header(name, answer.headers.get(name, ""))
                self.end_headers()
                return self.wfile.write(answer.read())

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/redismon"
        server.shutdown()
