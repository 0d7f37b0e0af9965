"""The daemon as a service, on real servers: restarts, reloads and shards."""

import gzip
import json
import re
import signal
import socket
import ssl
from functools import partial

import pytest
import trustme

from redismon.demo.lab.process import wait_until
from redismon.storage.state import unpack
from tests.live.harness import REDISMON, http_get, redismon
from tests.live.scenarios import stage

pytestmark = pytest.mark.seconds(15)


def reload(daemon, change=lambda config: None):
    def reloads():
        return daemon.log.count("reloaded the") + daemon.log.count("reload failed")

    before, config = reloads(), json.loads(daemon.config_file.read_text())
    change(config)
    daemon.config_file.write_text(json.dumps(config))
    daemon.child.process.send_signal(signal.SIGHUP)
    daemon.wait(lambda: reloads() > before, "a reload")


def connections(server):
    return server.info("stats")["total_connections_received"]


def is_watched(server):
    return "redismon" in re.findall(r"\bname\W+(\w+)", str(server.call("CLIENT", "LIST")))


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_a_restart_neither_resolves_nor_repeats_an_alert(lab, watch, end):
    incident, state = stage("cut-link", lab), lab.directory()
    options = {"env": {"STATE_DIRECTORY": str(state)}}
    first = watch(*incident.servers, **options)
    first.wait_healthy()
    incident.start()
    alert = first.wait_firing("link_down")

    def is_saved():
        files = [unpack(file.read_bytes()) for file in state.glob("*.state")]
        alerts = [a for saved in files for a in saved.deployments["default"].alerts]
        return any(a.firing and a.id == alert["id"] for a in alerts)

    if end == "kill":
        first.wait(is_saved, "the alert to be saved")
    getattr(first.child, end)()
    second = watch(*incident.servers, **options)
    second.observe(3)
    again = second.wait_firing("link_down")
    assert (again["id"], again["started_at"]) == (alert["id"], alert["started_at"])
    assert "firing RedisLinkDown" not in second.log
    assert "resolved" not in second.log
    incident.cure()
    second.wait(lambda: "resolved RedisLinkDown" in second.log, "the alert to resolve")


def test_a_reload_keeps_what_it_can(lab, watch):
    incident, other, added = stage("cut-link", lab), lab.server(), lab.server()
    master, _ = incident.servers
    daemon = watch(*incident.servers, other, deployment={"name": "shop"})
    daemon.wait_healthy()
    incident.start()
    daemon.wait_firing("link_down")
    before = connections(master)
    assert is_watched(master)

    reload(daemon, lambda c: c.update(intervall="1s"))
    assert daemon.metric("redismon_config_reload_ok") == [0]
    reload(daemon, lambda c: c.pop("intervall"))
    assert daemon.metric("redismon_config_reload_ok") == [1]
    reload(daemon, lambda c: c["deployments"][0].update(labels={"team": "billing"}))
    assert daemon.metric("redismon_alert_firing", rule="link_down", team="billing") == [1]
    reload(daemon, lambda c: c["deployments"].append({"name": "new", "targets": [added.address]}))
    daemon.wait(lambda: daemon.metric("redismon_node_up", node=added) == [1], "the new node")
    assert connections(master) == before

    reload(daemon, lambda c: c["deployments"][0]["targets"].remove(other.address))
    assert other.address not in daemon.get("/metrics")[1]
    reload(daemon, lambda c: c.update(interval="400ms", listen="127.0.0.1:0"))
    assert "`listen` takes effect only after a restart" in daemon.log
    daemon.observe(2)
    daemon.assert_unbroken("link_down")
    assert "resolved RedisLinkDown" not in daemon.log

    reload(daemon, lambda c: c["deployments"].pop(0))
    assert "no longer monitored" in daemon.log
    assert master.address not in daemon.get("/metrics")[1]
    daemon.wait(lambda: not is_watched(master), "a closed connection")


def test_a_reload_reads_secrets_and_retries_refused_commands(lab, watch):
    server, state, secret = lab.server(), lab.directory(), lab.directory() / "password"
    server.call("ACL", "SETUSER", "watcher", "on", ">right-secret", "+@all", "-config")
    secret.write_text("wrong-secret")
    login = {"username": "watcher", "password_file": str(secret)}
    daemon = watch(server, lab.replica(server), deployment=login, state_directory=str(state))

    def reasons():
        return str([u for u in daemon.report["unchecked"] if u["node"] == server.address])

    daemon.wait_firing("monitor_blind", node=server)
    secret.write_text("right-secret")
    reload(daemon)
    daemon.wait(lambda: "CONFIG GET is refused" in reasons(), "a login")
    server.call("ACL", "SETUSER", "watcher", "+config")
    before = connections(server)
    reload(daemon)
    daemon.wait(lambda: "config|get" in str(server.info("commandstats")), "CONFIG GET")
    daemon.wait(lambda: "CONFIG GET is refused" not in reasons(), "the settings")
    assert connections(server) == before
    assert daemon.child.terminate() == 0
    kept = gzip.decompress((state / "shard-0.state").read_bytes().partition(b"\n")[2])
    assert server.address.encode() in kept
    assert b"-secret" not in kept + daemon.log.encode()


def test_a_reload_renews_the_certificate(lab):
    home, port, authority = lab.directory(), lab.port(), trustme.CA()
    config = {
        "listen": f"127.0.0.1:{port}",
        "deployments": [{"targets": [lab.server().address]}],
        "web": {"tls": {"cert_file": "web.pem"}},
    }
    (home / "redismon.yml").write_text(json.dumps(config))
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(client)

    def issue(name):
        pem = authority.issue_cert("127.0.0.1", name).private_key_and_cert_chain_pem
        pem.write_to_path(home / "web.pem")

    def names():
        plain = socket.create_connection(("127.0.0.1", port))
        with client.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
            return str(connection.getpeercert()["subjectAltName"])

    issue("old.test")
    env = {"REDISMON_URL_FILE": str(home / "url")}
    daemon = lab.spawn([*REDISMON, "run", "-c", "redismon.yml"], home / "log", env)
    wait_until((home / "url").exists, "the daemon to listen")
    assert "old.test" in names()
    issue("new.test")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "new.test" in names(), "the new certificate")
    probe = (*REDISMON[:2], "redismon.service.probe")
    assert redismon(program=probe, env=env).code == 0
    daemon.terminate()
    assert redismon(program=probe, env=env).code == 1


def shards(lab, names):
    """Two daemons that share a configuration and a state directory: each one's deployments."""
    home, target = lab.directory(), lab.server().address
    deployments = [{"name": name, "targets": [target]} for name in names]
    (home / "c.yml").write_text(json.dumps({"deployments": deployments, "state_directory": "."}))
    listens = [f"127.0.0.1:{lab.port()}" for _ in range(2)]
    children = []
    for number, listen in enumerate(listens):
        flags = ["-c", "c.yml", "--shard", f"{number}/2", "--listen", listen]
        children.append(lab.spawn([*REDISMON, "run", *flags, "--log-format", "json"], home / "log"))
    wait_until(lambda: (home / "log").read_text().count("listening on") == 2, "both daemons")
    wait_until(lambda: all(http_get(each, "/readyz")[0] == 200 for each in listens), "readiness")
    for route in ("/", "/metrics", "/healthz"):
        assert [http_get(each, route)[0] for each in listens] == [200, 200]
    reports = [json.loads(http_get(each, "/api/v1/report")[1]) for each in listens]
    assert [child.terminate() for child in children] == [0, 0]
    watched = [[node["deployment"] for node in report["nodes"]] for report in reports]
    saved = [unpack((home / f"shard-{number}.state").read_bytes()) for number in range(2)]
    assert [list(each.deployments) for each in saved] == watched
    log = [json.loads(line)["message"] for line in (home / "log").read_text().splitlines()]
    return watched, "\n".join(log)


def test_two_shards_cover_each_deployment_exactly_once(lab):
    names = list("abcdefgh")
    (first, second), _ = shards(lab, names)
    assert first and second
    assert sorted(first + second) == names


def test_an_empty_shard_is_ready_and_says_so(lab):
    watched, log = shards(lab, ["only"])
    assert sorted(watched) == [[], ["only"]]
    assert "polls nothing as shard" in log


def test_the_count_of_polls_never_falls_on_a_reload(lab, watch):
    master, added = lab.server(), lab.server()
    lab.replica(master)
    daemon = watch(master)
    daemon.wait_healthy()
    counts = []

    def has_reached(least):
        counts.extend(daemon.metric("redismon_polls_total", node=master) or [0])
        return counts[-1] >= least

    daemon.wait(lambda: has_reached(8), "some polls")
    for change in (
        lambda c: None,
        lambda c: c["deployments"][0].update(labels={"team": "billing"}),
        lambda c: c.update(interval="400ms"),
        lambda c: c["deployments"][0]["targets"].append(added.address),
    ):
        reload(daemon, change)
        daemon.wait(partial(has_reached, counts[-1] + 3), "more polls")
        assert counts == sorted(counts)
