"""The commands, on mocks of other engines that answer only INFO and PING."""

import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from tests.live.harness import check, redismon
from tests.synthetic import World
from tests.synthetic_engines import dragonfly, info_of, kvrocks, managed

BRIEFLY = ("--window", "1")


class Handler(StreamRequestHandler):
    def handle(self):
        while header := self.rfile.readline():
            lines = [self.rfile.readline() for _ in range(2 * int(header[1:]))]
            text = self.server.info().encode()
            replies = {b"INFO": b"$%d\r\n%s\r\n" % (len(text), text), b"PING": b"+PONG\r\n"}
            self.wfile.write(replies.get(lines[1].strip().upper(), b"-ERR unknown command\r\n"))


@pytest.fixture
def mock(lab):
    world = World()

    def start(dialect, upstream=None):
        listener = lab.enter_context(ThreadingTCPServer(("127.0.0.1", 0), Handler))
        server = world.add(upstream, f"127.0.0.1:{listener.server_address[1]}")
        listener.daemon_threads, listener.info = True, lambda: info_of(dialect, server)
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        lab.callback(listener.shutdown)
        return server

    return start


@pytest.mark.parametrize("dialect", [dragonfly, kvrocks])
def test_a_healthy_pair_is_ok_and_its_master_is_not_known_to_be_safe_to_stop(
    mock, dialect, tmp_path
):
    master = mock(dialect)
    replica = mock(dialect, master)
    report = check(*BRIEFLY, master, replica).report
    assert (report["status"], [link["state"] for link in report["links"]]) == ("ok", ["online"])
    gate = redismon("failover-check", *BRIEFLY, master.address, "--node", master.address)
    assert gate.code != 0
    assert "gives no offset" in " ".join(gate.stdout.split())
    assert "never synced" not in gate.stdout
    (paste := tmp_path / "info.txt").write_text(info_of(dialect, master))
    assert redismon("explain", "--format", "json", paste).findings == []


def test_a_master_that_gives_only_its_role_is_not_said_to_have_no_replica(mock):
    address = mock(managed).address
    gate = redismon("failover-check", *BRIEFLY, address, "--node", address)
    outputs = [redismon("check", *BRIEFLY, address), gate]
    assert gate.code != 0
    assert "does not list its replicas" in " ".join(gate.stdout.split())
    assert not any("no replica" in " ".join(each.stdout.lower().split()) for each in outputs)


def test_a_target_that_never_answered_is_not_called_a_master(lab, mock):
    master, dead = mock(kvrocks).address, f"127.0.0.1:{lab.port()}"
    gate = redismon("failover-check", *BRIEFLY, master, dead)
    said = " ".join(gate.stdout.split())
    assert gate.code != 0
    assert "of 1 master. The role of 1 target is not known." in said
    assert (f"Master {master}" in said, f"Target {dead}" in said) == (True, True)
