"""One incident, one page: what reaches a webhook, with default settings."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.live.scenarios import full_syncs, stage, wait_full_syncs


@pytest.fixture
def pager(lab):
    alerts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            alerts.extend(
                json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]
            )
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.settings = {"webhook": {"urls": [f"http://127.0.0.1:{server.server_port}/"]}}
        server.pages = lambda: {(a["labels"]["rule"], a["labels"]["severity"]) for a in alerts}
        yield server
        server.shutdown()


@pytest.mark.seconds(30)
def test_dead_master_with_two_replicas(lab, watch, pager):
    master = lab.server()
    replicas = [lab.replica(master) for _ in range(2)]
    daemon = watch(master, *replicas, defaults=True, **pager.settings)
    daemon.wait_healthy()
    master.kill()
    cause = daemon.wait_firing("node_down", node=master)
    for replica in replicas:
        daemon.wait_firing("link_down", replica=replica, caused_by=cause["id"])
    daemon.wait(pager.pages, "the page")
    daemon.observe(8)
    assert pager.pages() == {("node_down", "critical")}


@pytest.mark.seconds(80)
@pytest.mark.parametrize("name", ["resync-loop", "fast-resync-loop"])
def test_resync_loop(lab, watch, pager, name):
    incident = stage(name, lab)
    daemon = watch(*incident.servers, defaults=True, **pager.settings)
    daemon.wait_healthy()
    incident.start()
    daemon.wait_firing("full_resync_loop", timeout=120)
    wait_full_syncs(incident.master, full_syncs(incident.master) + 1)
    daemon.wait(pager.pages, "the page")
    assert pager.pages() == {("full_resync_loop", "critical")}
