"""fakeredis over TCP, taught to answer with the captured replies of real servers."""

import gzip
import json
import threading
from pathlib import Path

from fakeredis import TcpFakeServer
from fakeredis._clients._tcp_server import TCPFakeRequestHandler
from fakeredis._helpers import SimpleError

DATA = Path(__file__).parent / "data"


class _Handler(TCPFakeRequestHandler):
    def setup(self):
        super().setup()
        self.server.connections += 1
        self.current_client.connect()
        socket, server = self.current_client.get_socket(), self.server
        native = socket._process_command
        logged_in = server.password is None

        def process(fields):
            nonlocal logged_in
            command = b" ".join(fields).decode()
            server.received.append(command)
            if command.startswith("AUTH"):
                logged_in = fields[-1].decode() == server.password
                return socket.put_response(b"OK" if logged_in else SimpleError("WRONGPASS no"))
            if not logged_in:
                return socket.put_response(SimpleError("NOAUTH Authentication required."))
            reply = server.replies.get(
                command, [] if command.startswith(("CONFIG", "LAT", "ACL", "COMMAND")) else None
            )
            if reply is None:
                return native(fields)
            server.answering.wait()
            failed = isinstance(reply, str) and reply.startswith("-")
            return socket.put_response(SimpleError(reply[1:]) if failed else reply)

        socket._process_command = process


class FakeNode(TcpFakeServer):
    """A context manager. `replies` maps a command to its answer; an error starts with `-`."""

    def __init__(self, password=None):
        super().__init__(("127.0.0.1", 0))
        self.RequestHandlerClass = _Handler
        self.port = self.server_address[1]
        self.address = f"127.0.0.1:{self.port}"
        self.password = password
        self.replies = {}
        self.received = []
        self.connections = 0
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.answering.set()
        self.shutdown()
        self.server_close()


def play(master, replica, phase, version="5.0"):
    """Give the two nodes the last captured replies of a phase, under their own ports."""
    with gzip.open(DATA / f"redis-{version}.jsonl.gz", "rt") as lines:
        samples = {s["node"]: s for s in map(json.loads, lines) if s["phase"] == phase}
    text = json.dumps({name: sample["replies"] for name, sample in samples.items()})
    relay_port = samples["replica"]["replies"]["INFO"].split("master_port:")[1].split("\r")[0]
    text = text.replace(f"master_port:{relay_port}", f"master_port:{master.port}")
    for name, node in (("master", master), ("replica", replica)):
        port = samples[name]["address"].rpartition(":")[2]
        text = text.replace(f"port={port}", f"port={node.port}")
        text = text.replace(f"tcp_port:{port}", f"tcp_port:{node.port}")
    master.replies, replica.replies = json.loads(text)["master"], json.loads(text)["replica"]
