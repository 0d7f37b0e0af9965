"""A password goes only to an address that something other than its own claim confirms."""

import socket
import socketserver
import threading
from contextlib import suppress

import pytest
import yaml

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.groups import records
from tests.live.harness import check, matching, redismon
from tests.live.pki import Pki

pytestmark = pytest.mark.seconds(10)

PASSWORD = "only-for-ours-5521"
LOCKED = {"requirepass": PASSWORD, "masterauth": PASSWORD}
ENV = {"REDISMON_PASSWORD": PASSWORD}
ELSEWHERE = "127.0.0.77"
# redismon logs in as this user, so that its password differs from the one that servers pass on.
OWN_PASSWORD = "only-redismon-has-8841"
OWN_USER = {"user": f"monitor on >{OWN_PASSWORD} +@all"}
OWN_ENV = {"REDISMON_USERNAME": "monitor", "REDISMON_PASSWORD": OWN_PASSWORD}


class Listener(socketserver.ThreadingTCPServer):
    """It is no server: it asks for a password, and keeps what it is sent."""

    daemon_threads = True

    def __init__(self, lab, host=ELSEWHERE):
        self.received, self.visits = [], 0
        super().__init__((host, 0), None)
        self.host, self.port = self.server_address
        self.address = f"{host}:{self.port}"
        self.announced = {"replica_announce_ip": host, "replica_announce_port": self.port}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        lab.callback(self.server_close)
        lab.callback(self.shutdown)

    def finish_request(self, request, client_address):
        self.visits += 1
        with suppress(OSError):
            while data := request.recv(65536):
                self.received.append(data)
                request.sendall(b"-NOAUTH Authentication required.\r\n" * data.count(b"*"))

    def got(self, password):
        return password.encode() in b"".join(self.received)


def read(report):
    return {node["address"] for node in report["nodes"] if node["up"] and node["role"]}


def addresses(*servers):
    return {server.address for server in servers}


def left_out(report, node):
    [finding] = matching(report["findings"], "monitor_blind", node=node, severity="info")
    return yaml.safe_load(finding["summary"].partition("this line: ")[2])


def test_a_listener_that_a_replica_announces_never_gets_the_password(lab, watch):
    master, listener = lab.server(**LOCKED), Listener(lab)
    ordinary = lab.replica(master, **LOCKED)
    lab.replica(master, **LOCKED, **listener.announced)
    daemon = watch(master, env=ENV, rules={"monitor_blind": {"for": "1s"}})
    daemon.wait_firing("monitor_blind", node=listener)
    late = lab.replica(master, **LOCKED)
    daemon.wait(lambda: read(daemon.report) == addresses(master, ordinary, late), "the others")
    daemon.assert_silent(3)
    assert [link["state"] for link in daemon.report["links"]] == ["online"] * 3
    assert daemon.metric("redismon_node_up", node=late) == [1]
    assert listener.visits
    assert listener.received == []


def test_the_line_in_the_finding_allows_the_node_and_no_other(lab, watch):
    master, listener = lab.server(**LOCKED), Listener(lab)
    ordinary = lab.replica(master, **LOCKED)
    lab.replica(master, **LOCKED, **listener.announced)
    # It connects from 127.0.0.1 all the same, as through address translation.
    port = lab.replica(
        lab.relay(master), **LOCKED, bind="127.0.0.78", **announce("127.0.0.78")
    ).port
    translated = f"127.0.0.78:{port}"
    line = left_out(check(master, "--window", "1s", env=ENV).report, translated)
    daemon = watch(master, env=ENV, deployment=line)
    wanted = {translated, *addresses(master, ordinary)}
    daemon.wait(lambda: read(daemon.report) == wanted and listener.visits, "the allowed node")
    assert listener.received == []


def announce(host):
    return {"replica_announce_ip": host}


def test_a_written_allow_list_is_trusted(lab, watch):
    master, listener = lab.server(**LOCKED), Listener(lab)
    lab.replica(master, **LOCKED, **listener.announced)
    daemon = watch(master, env=ENV, deployment={"discovery": {"allow": ["127.0.0.0/8"]}})
    daemon.wait(lambda: listener.got(PASSWORD), "the login")


def test_the_gate_does_not_count_on_a_replica_that_is_not_read(lab):
    master, listener = lab.server(**LOCKED, appendonly="yes"), Listener(lab)
    lab.replica(master, **LOCKED, **listener.announced, appendonly="yes")
    master.fill(10)
    result = redismon("failover-check", master, "--node", master, "--window", "1s", env=ENV)
    assert result.code == 2
    assert listener.address in result.stdout
    assert listener.received == []


def test_any_member_of_a_chain_finds_the_rest_in_one_check(lab):
    chain = [lab.server(**LOCKED)]
    for _ in range(3):
        chain.append(lab.replica(chain[-1], **LOCKED))
    for seed in (chain[0], chain[-1]):
        result = check(seed, "--window", "1s", env=ENV)
        assert (read(result.report), result.code) == (addresses(*chain), 0)
        assert not matching(result.findings, "monitor_blind")


def test_a_name_counts_only_if_it_leads_to_the_real_host(lab):
    master, listener = lab.server(**LOCKED), Listener(lab)
    ordinary = lab.replica(master, **LOCKED, **announce("localhost"))
    name = "127.77"  # the resolver reads this as 127.0.0.77, so no name server is asked
    assert socket.gethostbyname(name) == ELSEWHERE
    lab.replica(master, **LOCKED, **listener.announced | announce(name))
    report = check(master, "--window", "1s", env=ENV).report
    assert read(report) == {master.address, f"localhost:{ordinary.port}"}
    assert left_out(report, f"{name}:{listener.port}")
    assert listener.received == []


def test_without_client_list_no_replica_is_confirmed(lab):
    rights = {"user": f"monitor on >{OWN_PASSWORD} +@all -client"}
    master, listener = lab.server(**LOCKED, **rights), Listener(lab, LOOPBACK)
    lab.replica(master, **LOCKED, **listener.announced)
    result = check(master, "--window", "1s", env=OWN_ENV)
    assert left_out(result.report, listener)
    assert (result.code, listener.received) == (0, [])


def test_a_sentinel_confirms_only_what_has_answered_it(lab):
    master, listener, peer = lab.server(**LOCKED, **OWN_USER), Listener(lab), Listener(lab)
    ordinary = lab.replica(
        master, **LOCKED, **OWN_USER, bind="127.0.0.78", **announce("127.0.0.78")
    )
    lab.replica(master, **LOCKED, **listener.announced)
    sentinels = [lab.sentinels(lab.server(), 1, "spare")[0] for _ in range(2)]
    for sentinel in sentinels:
        sentinel.call("SENTINEL", "REMOVE", "spare")
        sentinel.call("SENTINEL", "MONITOR", "main", LOOPBACK, master.port, 2)
        sentinel.call("SENTINEL", "SET", "main", "auth-pass", PASSWORD)

    def is_acquainted():
        hello = f"{peer.host},{peer.port},{'a' * 40},0,main,{LOOPBACK},{master.port},0"
        master.call("PUBLISH", "__sentinel__:hello", hello)
        listed = records(sentinels[0], "REPLICAS") | records(sentinels[0], "SENTINELS")
        return len(listed) == 4 and listener.visits and peer.visits

    wait_until(is_acquainted, "the Sentinel to connect to all that is announced")
    report = check(sentinels[0], "--window", "2s", env=OWN_ENV).report
    assert read(report) == {f"127.0.0.78:{ordinary.port}", *addresses(master, *sentinels)}
    for each in (listener, peer):
        assert left_out(report, each)
        assert not each.got(OWN_PASSWORD)


@pytest.mark.seconds(20)
def test_a_cluster_confirms_only_the_members_that_it_reaches(lab):
    cluster, listener = LabCluster(lab, **LOCKED, **OWN_USER), Listener(lab)
    seed, moved = cluster.masters[:2]
    result = check(seed, "--window", "1s", env=OWN_ENV)
    assert (read(result.report), result.code) == (addresses(*cluster.members), 0)
    moved.configure(cluster_announce_ip=listener.host, cluster_announce_port=listener.port)
    peers = [each for each in cluster.members if each is not moved]  # 6.2 keeps its own old port
    wait_until(
        lambda: all(listener.address in each.call("CLUSTER", "NODES") for each in peers),
        "every peer to list the new address",
    )
    report = check(seed, "--window", "2s", env=OWN_ENV).report
    assert not listener.got(OWN_PASSWORD)
    assert left_out(report, listener)


@pytest.mark.parametrize("certificate", ["verified", "not verified", "of another CA"])
def test_a_certificate_confirms_only_if_it_is_verified(lab, watch, certificate):
    pki, master_port, port = Pki(lab), lab.port(), lab.port()
    master = lab.server(**LOCKED, **pki.server, tls_port=master_port)
    issuer = Pki(lab) if certificate == "of another CA" else pki
    secure = {"tls_port": port, "replica_announce_port": port, "bind": "127.0.0.78"}
    lab.replica(lab.relay(master), **LOCKED, **issuer.server, **secure, **announce("127.0.0.78"))
    target, replica = f"{LOOPBACK}:{master_port}", f"127.0.0.78:{port}"
    deployment = {"tls": pki.client | {"verify": certificate != "not verified"}}
    daemon = watch(target, env=ENV, deployment=deployment)
    if certificate == "verified":
        daemon.wait(lambda: replica in read(daemon.report), "the replica")
    else:
        daemon.wait(lambda: matching(daemon.report["findings"], "monitor_blind"), "the finding")
        assert left_out(daemon.report, replica)
        assert read(daemon.report) == {target}


def test_a_replica_is_still_read_after_a_restart_while_its_master_is_down(lab, watch):
    master = lab.server(**LOCKED)
    replica = lab.replica(master, **LOCKED)
    settings = {"env": ENV, "state_directory": str(lab.directory())}
    first = watch(master, **settings)
    first.wait(lambda: read(first.report) == addresses(master, replica), "the replica")
    first.child.terminate()
    wait_until(lambda: not first.child.running, "the daemon to save and stop")
    master.kill()
    second = watch(master, **settings)
    second.wait_firing("link_down", node=master, replica=replica)
    assert not matching(second.report["findings"], "monitor_blind")
