"""Whatever is at the other end costs bounded time and memory, and is reported by name."""

import json
import re
import socketserver
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from tests.capped import capped
from tests.collect.test_monitor import watch

HEADER = b"# Server\r\nredis_version:7.0.15\r\n# Replication\r\nrole:master\r\n"


def bulk(text):
    return b"$%d\r\n%s\r\n" % (len(text), text)


def answering(info):
    def serve(peer, stop):
        while request := peer.recv(65536):
            commands = re.split(rb"\*\d+\r\n", request)[1:]
            peer.sendall(b"".join(bulk(info if c.endswith(b"INFO\r\n") else b"") for c in commands))

    return serve


def sending(first, endless=b"", pause=0.0):
    def serve(peer, stop):
        peer.recv(65536)
        peer.sendall(first)
        while endless and not stop.wait(pause):
            peer.sendall(endless)

    return serve


def replicas(count):
    line = b"slave%d:ip=127.0.0.1,port=1,state=online,offset=1,lag=0\r\n"
    return HEADER + b"".join(line % number for number in range(count))


BAD = {
    "frozen": (lambda peer, stop: stop.wait(), "timed out"),
    "dripping": (sending(b"$5000\r\n", b"x", pause=0.2), "timed out"),
    "closing mid-reply": (sending(b"$5000\r\n# Server"), "closed the connection mid-reply"),
    "HTTP": (sending(b"HTTP/1.1 400 Bad Request\r\n\r\n"), "uses HTTP"),
    "TLS": (sending(b"\x15\x03\x03\x00\x02\x02\x46"), "uses TLS"),
    "2 GB": (sending(b"$2147483648\r\n", b"x" * 65536), "a reply of 2,147,483,648 bytes"),
    "endless nesting": (sending(b"", b"*1\r\n" * 1000), "nests arrays"),
    "endless line": (sending(b"+", b"x" * 65536), "a line of over"),
    "endless array": (sending(b"*199999\r\n", b"*2\r\n:1\r\n:1\r\n" * 1000), "over 200,000 items"),
    "not INFO": (answering(b"\xff\xfe\x00"), "gives no role"),
    "100,000 replicas": (answering(replicas(100_000)), "over the limit of 2,097,152"),
    "2,000 replicas": (answering(replicas(2000)), "over 1024 replicas"),
}


@contextmanager
def server(serve):
    stop = threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                serve(self.request, stop)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.server_address[1]}"
        finally:
            stop.set()
            listener.shutdown()


@pytest.fixture
def bad_servers():
    with ExitStack() as stack:
        yield {name: stack.enter_context(server(serve)) for name, (serve, _) in BAD.items()}


def test_each_is_named_under_a_cap_on_memory(bad_servers):
    done = capped("check", *bad_servers.values(), "--format", "json", "--timeout", "6s")
    summaries = {f["node"]: f["summary"] for f in json.loads(done.stdout)["findings"]}
    for name, (_, words) in BAD.items():
        assert words in summaries[bad_servers[name]], name
    assert done.returncode == 2


def test_they_delay_no_healthy_node(bad_servers, pair):
    master, _ = pair
    report = watch(
        [master.address, *bad_servers.values()], lambda r: r.nodes[0].polls >= 10, timeout=600
    )
    polls = {node.address: node.polls for node in report.nodes}
    assert polls[bad_servers["frozen"]] == polls[bad_servers["dripping"]] == 0
    assert report.nodes[0].failed_polls == 0


def test_odd_bytes_and_absurd_numbers_are_unknown_values():
    info = HEADER.replace(b"7.0.15", b"7.\xff\x1b[2J") + (
        b"master_repl_offset:18446744073709551583\r\nused_cpu_sys:nan\r\nsync_full:-4\r\n"
        b"uptime_in_seconds:" + b"9" * 5000 + b"\r\nconnected_clients:3\r\n"
    )
    with server(answering(info)) as address:
        report = watch([address], lambda report: report.nodes[0].polls >= 3)
    [node] = report.nodes
    seen = node.info
    assert (node.up, node.version, seen.connected_clients) == (True, "7.\ufffd\\x1b[2J", 3)
    assert {seen.master_repl_offset, seen.used_cpu_sys, seen.sync_full, seen.uptime_in_seconds} == {
        None
    }
    assert not report.rule_errors
