"""`redismon maintenance` and `redismon forget`, against a running daemon."""

import http.client
import json
import signal

import pytest

from redismon.demo.lab.process import wait_until
from tests.live.groups import gate
from tests.live.harness import REDISMON, matching, redismon
from tests.live.pager import TOKEN, Pager
from tests.live.pki import Pki

START = "/api/v1/maintenance/start"


@pytest.fixture
def pager(lab):
    return Pager(lab)


def tell(daemon, *arguments, code=0):
    result = redismon(*arguments, "--config", daemon.config_file)
    assert result.code == code
    assert TOKEN not in result.stdout + result.stderr
    return result


def post(daemon, path, body, token=TOKEN, **headers):
    connection = http.client.HTTPConnection(daemon.listen, timeout=30)
    try:
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        connection.request(
            "POST", path, body if isinstance(body, bytes) else json.dumps(body), headers
        )
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.seconds(35)
def test_a_window_mutes_outlasts_a_crash_and_pages_at_its_end(lab, watch, pager):
    master = lab.server()
    replica = lab.replica(master)
    settings = {"state_directory": str(lab.directory()), **pager.settings}
    daemon = watch(master, replica, **settings)
    daemon.wait_healthy()
    reason = "<b>kernel</b> \x1b[31mupgrade"
    tell(daemon, "maintenance", "start", "--for", "1h", "--node", replica, "--reason", reason)
    daemon.child.kill()
    daemon = watch(master, replica, **settings)
    replica.kill()
    listed = tell(daemon, "maintenance", "list").stdout
    assert (replica.address in listed, "kernel" in listed, "\x1b" in listed) == (True, True, False)

    (window,) = tell(daemon, "maintenance", "list", "--format", "json").report["maintenance"]
    assert daemon.wait_firing("node_down")["maintenance"] == window["id"]
    daemon.observe(4)
    assert (pager.pages, daemon.metric("redismon_page_firing")) == ([], [])
    assert daemon.get(f"/api/v1/can-stop?node={master.address}")[0] == 503
    assert gate(master, master, replica).code == 2

    tell(daemon, "maintenance", "end", "--node", replica)
    daemon.wait(lambda: pager.pages, "what is still wrong to page")
    assert pager.only_incident()["labels"]["node"] == replica.address
    assert TOKEN not in daemon.log


@pytest.mark.seconds(25)
def test_retiring_the_last_replica_pages_nobody(lab, watch, pager):
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch(master, **pager.settings)
    daemon.wait(lambda: len(daemon.report["links"]) == 1, "the replica")
    daemon.wait_healthy()
    assert "still answers" in tell(daemon, "forget", replica, code=3).stderr
    started = tell(daemon, "maintenance", "start", "--for", "10m", "--node", replica)
    assert "no usable state_directory" not in started.stdout
    replica.stop()
    daemon.wait_firing("node_down")
    tell(daemon, "forget", replica)
    assert "has ended" in tell(daemon, "maintenance", "end", "--node", replica).stdout
    daemon.observe(6)
    assert (pager.pages, len(daemon.report["nodes"]), daemon.report["status"]) == ([], 1, "ok")


@pytest.mark.seconds(25)
def test_only_an_operator_or_a_real_replica_ends_the_alert(lab, watch, pager):
    master = lab.server()
    replica = lab.replica(master)
    discovery = {"forget_lost_after": "4s"}
    daemon = watch(master, deployment={"discovery": discovery}, **pager.settings)
    daemon.wait(lambda: [link["state"] for link in daemon.report["links"]] == ["online"], "a link")
    replica.kill()
    daemon.wait(lambda: pager.pages, "the page")
    lab.replica(master, replica_priority=0)
    daemon.observe(8)
    assert (len(matching(daemon.firing, "node_down")), pager.resolutions) == (1, 0)
    tell(daemon, "forget", replica)
    pager.assert_resolves_once(daemon)


@pytest.mark.seconds(30)
def test_a_migration_by_replicaof(lab, watch, pager):
    old, new = lab.server(rdb_key_save_delay=80_000), lab.server()
    old.fill(100)
    daemon = watch(old, new, **pager.settings)
    daemon.wait_healthy()
    tell(daemon, "maintenance", "start", "--for", "10m")
    new.call("REPLICAOF", "127.0.0.1", old.port)
    new.wait_synced()
    new.call("REPLICAOF", "NO", "ONE")
    lab.load(new, size=10)
    old.stop()
    daemon.wait_firing("node_down", node=old)
    daemon.observe(4)
    assert pager.pages == []


def test_a_pair_is_told_even_if_one_of_them_is_down(lab, watch, pager):
    server = lab.server()
    daemons = [watch(server, **pager.settings) for _ in range(2)]
    dead = f"127.0.0.1:{lab.port()}"
    urls = [
        word for at in (dead, *(d.listen for d in daemons)) for word in ("--url", f"http://{at}")
    ]
    result = redismon(
        "maintenance", "start", "--for", "1m", *urls, env={"REDISMON_ADMIN_TOKEN": TOKEN}
    )
    assert (result.code, dead in result.stderr) == (3, True)
    for daemon in daemons:
        daemon.wait(lambda daemon=daemon: daemon.report["maintenance"], "the window")


def test_the_command_reaches_a_daemon_with_tls_and_a_password(lab):
    pki, port = Pki(lab), lab.port()
    tls = {
        "cert_file": str(pki.server["tls_cert_file"]),
        "key_file": str(pki.server["tls_key_file"]),
    }
    config = lab.directory() / "redismon.yml"
    config.with_name("admin.token").write_text(f"\ufeff{TOKEN}\r\n")
    web = {"tls": tls, "username": "u", "password": "p", "admin_token_file": "admin.token"}
    deployments = [{"targets": [lab.server().address]}]
    config.write_text(json.dumps({"listen": port, "web": web, "deployments": deployments}))
    lab.spawn([*REDISMON, "run", "--config", config], config.with_suffix(".log"))
    start = ("maintenance", "start", "--for", "1m", "--config", config)
    wait_until(lambda: redismon(*start).code == 0, "the daemon to take the window")
    assert "all of default" in redismon("maintenance", "list", "--config", config).stdout


def test_who_may_change_what(lab, watch, pager):
    server = lab.server()
    both = [{"name": name, "targets": [server.address]} for name in ("red", "blue")]
    daemon = watch(deployments=both, **pager.settings)
    daemon.wait(lambda: daemon.get("/readyz")[0] == 200, "the first polls")
    asked = {"seconds": 60, "deployment": "red"}
    assert post(daemon, START, asked, token=None) == 401
    assert post(daemon, START, asked, token=TOKEN[:-1]) == 401
    assert post(daemon, START, asked, Origin="https://example.com") == 403
    for body in (b"\xff", b"[", {}, asked | {"seconds": -1}, asked | {"seconds": 1e99}):
        assert post(daemon, START, body) == 400
    assert post(daemon, START, asked | {"node": "127.0.0.1:1"}) == 404
    assert "red, blue" in tell(daemon, "maintenance", "start", "--for", "1m", code=3).stderr
    assert json.loads(daemon.get("/api/v1/maintenance")[1]) == {"maintenance": []}
    assert post(daemon, START, asked) == 200

    config = json.loads(daemon.config_file.read_text())
    daemon.config_file.write_text(json.dumps(config | {"web": {}}))
    daemon.child.process.send_signal(signal.SIGHUP)
    daemon.wait(lambda: post(daemon, START, asked) == 404, "the routes to go with the token")
    assert "no admin token" in tell(daemon, "maintenance", "end", code=3).stderr
