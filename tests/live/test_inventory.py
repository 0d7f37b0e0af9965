"""A fleet that comes from file_sd files, and secrets that rotate."""

import json
import os
import signal
from pathlib import Path

import pytest

from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.service.shard import Shard
from tests.live import harness
from tests.live.harness import REDISMON, check, http_get, redismon
from tests.live.pager import Pager
from tests.live.pki import Pki


def write_list(path, **deployments):
    groups = [
        {
            "targets": [f"redis://{server.address}" for server in servers],
            "labels": {"deployment": name, "team": "web"},
        }
        for name, servers in deployments.items()
    ]
    path.write_text(json.dumps(groups))


def watched(daemon):
    return {(node["deployment"], node["address"]) for node in daemon.report["nodes"] if node["up"]}


def reconnect(*servers):
    for server in servers:
        server.call("CLIENT", "KILL", "TYPE", "normal")


@pytest.mark.seconds(58)
def test_the_daemon_follows_its_files(lab, watch):
    staying, leaving, neighbour, new = (lab.server() for _ in range(4))
    path, pager = lab.directory() / "redis-fleet.json", Pager(lab)
    write_list(path, red=[staying, neighbour], blue=[leaving])
    inventory = [{"files": [str(path.with_name("redis-*.json"))]}]
    daemon = watch(deployments=[], inventory=inventory, **pager.settings)
    daemon.wait(lambda: len(watched(daemon)) == 3, "the first list")
    connections = staying.info()["total_connections_received"]

    write_list(path, red=[staying], green=[new])
    expected = {("red", staying.address), ("green", new.address)}
    daemon.wait(lambda: watched(daemon) > expected, "the addition", 10)
    leaving.kill()
    neighbour.kill()
    daemon.wait(lambda: len(daemon.report["nodes"]) == 2, "the removals", 100)
    path.write_text(path.read_text()[:-20])
    daemon.wait(lambda: daemon.report["input_faults"], "the half-written file to be reported")
    assert (daemon.metric("redismon_input_faults"), "incomplete" in daemon.get("/")[1]) == (
        [1],
        True,
    )
    daemon.assert_silent(2)
    assert watched(daemon) == expected
    assert staying.info()["total_connections_received"] == connections

    new.kill()
    (page,) = daemon.wait(lambda: pager.pages, "a page")[:1]
    assert (page["labels"]["deployment"], page["labels"]["team"]) == ("green", "web")


def listed_pair(lab, pattern):
    """The settings for a list of two deployments, and the replica that only its master names."""
    master, other = lab.server(), lab.server()
    replica = lab.replica(master)
    (lists := lab.directory() / "lists").mkdir()
    groups = (
        f"- targets: ['{server.address}']\n"
        f"  labels: {{deployment: {name}, __param_password: pw42}}\n"
        for name, server in (("first", other), ("second", master))
    )
    (path := lists / "redis.yml").write_text("".join(groups))
    settings = {
        "deployments": [],
        "inventory": [{"files": [str(lists / pattern)]}],
        "state_directory": str(lab.directory()),
    }
    return settings, path, replica


@pytest.mark.seconds(40)
@pytest.mark.parametrize("pattern", ["*.yml", "redis.yml"])
def test_a_gap_resolves_no_page_even_with_a_restart_in_it(lab, watch, pattern):
    settings, path, replica = listed_pair(lab, pattern)
    pager, whole = Pager(lab), path.read_text()
    daemon = watch(**settings, **pager.settings)
    daemon.wait(lambda: len(watched(daemon)) == 3, "the replica")
    replica.kill()
    daemon.wait(lambda: pager.pages, "a page")
    if pattern == "*.yml":
        path.unlink()
    else:
        path.write_text(whole[: whole.rindex("- targets")])
    daemon.observe(5)
    pages = len(pager.pages)
    assert daemon.child.terminate() == 0
    daemon = watch(**settings, **pager.settings)
    daemon.observe(3)
    path.write_text(whole)
    daemon.observe(4)
    daemon.wait_firing("node_down", node=replica)
    assert (len(pager.pages), pager.resolutions, daemon.report["input_faults"]) == (pages, 0, [])
    stored = [each for each in Path(settings["state_directory"]).rglob("*") if each.is_file()]
    assert stored
    assert not any(b"pw42" in each.read_bytes() for each in stored)


@pytest.mark.seconds(20)
@pytest.mark.parametrize("pattern", ["*.yml", "redis.yml"])
def test_a_directory_that_may_not_be_read_ends_nothing(lab, watch, monkeypatch, pattern):
    if os.geteuid() == 0:
        # Without these two, root is refused like any other user.
        unprivileged = ("setpriv", "--bounding-set=-dac_override,-dac_read_search")
        monkeypatch.setattr(harness, "REDISMON", (*unprivileged, *REDISMON))
    settings, path, replica = listed_pair(lab, pattern)
    (password := path.with_name("password")).write_text("unused")
    settings["inventory"][0]["sentinel"] = {"password_file": str(password)}
    pager = Pager(lab)
    daemon = watch(**settings, **pager.settings)
    daemon.wait(lambda: len(watched(daemon)) == 3, "the replica")
    path.parent.chmod(0)
    try:
        daemon.wait(lambda: len(daemon.report["input_faults"]) == 2, "both faults")
        assert all("Permission denied" in fault for fault in daemon.report["input_faults"])
        replica.kill()
        daemon.wait(lambda: replica.address in str(pager.pages), "a page")
    finally:
        path.parent.chmod(0o700)
    daemon.wait(lambda: not daemon.report["input_faults"], "the faults to end")


@pytest.mark.seconds(15)
@pytest.mark.parametrize("hangs_up", [True, False])
def test_a_missing_password_file_holds_up_no_other(lab, watch, hangs_up):
    servers = {name: lab.server(user="monitor on >old +@all") for name in "ab"}
    secrets, deployments = lab.directory(), []
    for name, server in servers.items():
        (secrets / name).write_text("old")
        login = {"username": "monitor", "password_file": str(secrets / name)}
        deployments.append({"name": name, "targets": [server.address], **login})
    daemon = watch(deployments=deployments)
    daemon.wait_healthy()
    (secrets / "a").unlink()
    (secrets / "b").write_text("new")
    servers["b"].call("ACL", "SETUSER", "monitor", "resetpass", ">new")
    reconnect(*servers.values())
    if hangs_up:
        daemon.child.process.send_signal(signal.SIGHUP)
        daemon.wait(lambda: "reloaded the configuration" in daemon.log, "the reload")
    for server in servers.values():
        daemon.wait(lambda s=server: "user=monitor" in str(s.call("CLIENT", "LIST")), "a login", 25)
    (fault,) = daemon.wait(lambda: daemon.report["input_faults"], "the fault")
    assert fault.startswith(f"deployment a: {secrets / 'a'} cannot be read")
    daemon.wait_healthy()
    daemon.assert_silent()


@pytest.mark.seconds(15)
def test_shards_and_one_deployment_of_a_list(lab):
    servers = {name: [lab.server()] for name in ("red", "blue", "green", "gold")}
    write_list(path := lab.directory() / "fleet.json", **servers)
    config = path.with_name("redismon.yml")
    config.write_text("inventory:\n  - files: [fleet.json]\n")
    assert "4 deployments, 4 targets" in redismon("validate", "--config", config).stdout
    servers["blue"][0].kill()
    result = check("--config", config, "--deployment", "red", "--window", "1s")
    assert (result.code, [node["deployment"] for node in result.report["nodes"]]) == (0, ["red"])
    assert check("--config", config, "--window", "1s").code == 2

    listen = f"{LOOPBACK}:{lab.port()}"
    command = [*REDISMON, "run", "--config", config, "--shard", "1/2", "--listen", listen]
    lab.spawn(command, log := config.with_suffix(".log"))
    wait_until(lambda: log.exists() and "listening" in log.read_text(), "the daemon")
    nodes = json.loads(http_get(listen, "/api/v1/report")[1])["nodes"]
    assert (
        {node["deployment"] for node in nodes} == set(filter(Shard(1, 2).holds, servers)) != set()
    )


class MountedSecret:
    """As Kubernetes keeps one: the files are links into a directory, whose link is swapped."""

    def __init__(self, lab, **files):
        self._lab, self.directory = lab, lab.directory()
        self.update(**files)
        for name in files:
            (self.directory / name).symlink_to(f"..data/{name}")

    def update(self, **files):
        version = self._lab.directory()
        for name, text in files.items():
            (version / name).write_text(text)
        (self.directory / "..next").symlink_to(version)
        os.replace(self.directory / "..next", self.directory / "..data")


@pytest.mark.seconds(30)
@pytest.mark.parametrize("first", ["the file", "the servers"])
def test_a_rotated_password_pages_nobody(lab, watch, first):
    servers = [lab.server(user="monitor on >old +@all") for _ in range(2)]
    secret = MountedSecret(lab, password="old\n")
    login = {"username": "monitor", "password_file": str(secret.directory / "password")}
    daemon = watch(*servers, deployment=login, rules={"monitor_blind": {"for": "6s"}})
    daemon.wait_healthy()
    # Half an edit, which only a reload may pick up.
    daemon.config_file.write_text("{")
    if first == "the file":
        secret.update(password="new\n")
        daemon.wait(lambda: "read the passwords" in daemon.log, "the new password")
        reconnect(*servers)
        daemon.observe(2)
        daemon.wait_healthy()
    for server in servers:
        server.call("ACL", "SETUSER", "monitor", "resetpass", ">new")
    reconnect(*servers)
    if first == "the servers":
        daemon.wait(lambda: daemon.report["status"] == "unknown", "a refused login")
        secret.update(password="new\n")
    daemon.assert_silent(8)
    daemon.wait_healthy()


@pytest.mark.seconds(30)
def test_rotated_certificates_page_nobody(lab, watch):
    def files_of(pki):
        return {
            name: Path(pki.client[name]).read_text()
            for name in ("ca_file", "cert_file", "key_file")
        }

    old, new, port = Pki(lab), Pki(lab), lab.port()
    server = lab.server(tls_port=port, **old.server)
    secret = MountedSecret(lab, **files_of(old))
    tls = old.client | {name: str(secret.directory / name) for name in files_of(old)}
    daemon = watch(f"{LOOPBACK}:{port}", deployment={"tls": tls})
    daemon.wait_healthy()
    secret.update(**files_of(new) | {"key_file": files_of(old)["key_file"]})
    daemon.wait(lambda: daemon.report["input_faults"], "the key that does not match")
    secret.update(**files_of(new))
    daemon.wait(lambda: not daemon.report["input_faults"], "the whole set")
    server.kill()
    renewed = server.config_file.read_text()
    for name, path in old.server.items():
        renewed = renewed.replace(path, new.server[name])
    server.config_file.write_text(renewed)
    server.start()
    daemon.observe(3)
    daemon.wait_healthy()
    daemon.assert_silent(but=["node_down"])
