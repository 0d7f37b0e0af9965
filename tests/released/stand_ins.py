"""Servers on free loopback ports that answer as the pinned ones did after their state was saved."""

import gzip
import json
import threading
import time
from contextlib import ExitStack, suppress
from fnmatch import fnmatchcase
from socketserver import StreamRequestHandler, ThreadingTCPServer

from tests.released.pinned import DATA


class StandIns(ExitStack):
    """A context manager. Its clock starts where `afterwards.jsonl.gz` does."""

    def __init__(self, data=DATA):
        super().__init__()
        with gzip.open(data / "afterwards.jsonl.gz", "rt") as lines:
            polls = [record for record in map(json.loads, lines) if record["type"] == "poll"]
        self.ports = {}
        self.received = []
        self.shift = polls[0]["started"] - time.time()
        for address in {poll["address"] for poll in polls if "replies" in poll}:
            own = [poll for poll in polls if poll["address"] == address]
            self.ports[address.rpartition(":")[2]] = self._serve(own)

    @property
    def world(self):
        """The keywords that put a command among these servers, at their time."""
        return {"shift": self.shift, "ports": self.ports}

    def _serve(self, polls):
        stand_ins = self

        class Handler(StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self):
                with suppress(OSError):
                    while words := _read_command(self.rfile):
                        self.wfile.write(stand_ins._answer(polls, " ".join(words)))

        server = self.enter_context(ThreadingTCPServer(("127.0.0.1", 0), Handler))
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self.callback(server.shutdown)
        return server.server_address[1]

    def _answer(self, polls, command):
        """The latest recorded reply, or the first one if its time has yet to come."""
        self.received.append(command)
        answered = [poll for poll in polls if command in poll.get("replies", {})]
        if answered:
            past = [poll for poll in answered if poll["started"] <= time.time() + self.shift]
            return _encode((past[-1] if past else answered[0])["replies"][command])
        if command.startswith(("AUTH", "CLIENT SETNAME")):
            return b"+OK\r\n"
        if command.startswith("CONFIG GET"):
            recorded = {c: r for poll in polls for c, r in poll.get("replies", {}).items()}
            pairs = (r for c, r in recorded.items() if c.startswith("CONFIG GET") and r)
            patterns = command.split()[2:]
            found = (pair for pair in pairs if any(fnmatchcase(pair[0], p) for p in patterns))
            return _encode([word for pair in found for word in pair])
        return b"-ERR unknown command\r\n"


def _read_command(stream):
    count = int(stream.readline()[1:] or 0)
    return [stream.read(int(stream.readline()[1:]) + 2)[:-2].decode() for _ in range(count)]


def _encode(reply):
    if isinstance(reply, list):
        return b"*%d\r\n" % len(reply) + b"".join(map(_encode, reply))
    if isinstance(reply, int):
        return b":%d\r\n" % reply
    text = reply.encode()
    return b"$%d\r\n%s\r\n" % (len(text), text)
