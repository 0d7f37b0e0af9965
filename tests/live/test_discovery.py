"""One address finds the rest, and the picture follows what changes."""

from contextlib import suppress

import pytest
from redis import ResponseError

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.harness import check, matching

pytestmark = pytest.mark.seconds(15)

FORGETFUL = {"discovery": {"forget_after": "2s"}}


def addresses(items):
    return sorted(item["address"] if isinstance(item, dict) else item.address for item in items)


def links(report):
    return {(link["upstream"], link["replica"], link["state"]) for link in report["links"]}


def online(*pairs):
    return {(upstream.address, replica.address, "online") for upstream, replica in pairs}


def wait_for_exactly(daemon, servers):
    """These nodes, no alert, and no series of any other node."""

    def settled():
        alerts = [f for f in daemon.report["findings"] if f["severity"] != "info"]
        nodes = daemon.report["nodes"]
        return addresses(nodes) == addresses(servers) and all(n["up"] for n in nodes) and not alerts

    daemon.wait(settled, "exactly the expected nodes, all well")
    assert daemon.metric("redismon_node_up") == [1] * len(servers)


@pytest.mark.parametrize("tunnel_at", [0, 1], ids=["first-hop", "second-hop"])
def test_any_member_finds_a_chain_with_a_tunnel(lab, tunnel_at):
    chain = [lab.server()]
    for hop in range(2):
        chain.append(lab.replica(lab.relay(chain[-1]) if hop == tunnel_at else chain[-1]))
    lab.load(chain[0], size=100)
    for seed in chain:
        result = check(seed, "--window", "2s")
        assert addresses(result.report["nodes"]) == addresses(chain)
        assert links(result.report) == online(chain[:2], chain[1:])
        assert result.code == 0


def test_one_member_finds_a_cluster(lab):
    cluster = LabCluster(lab)
    for seed in (cluster.masters[0], cluster.replicas[1]):
        result = check(seed, "--window", "2s")
        assert addresses(result.report["nodes"]) == addresses(cluster.members)
        assert links(result.report) == online(*zip(cluster.masters, cluster.replicas, strict=True))
        assert result.code == 0


def test_one_sentinel_finds_its_groups(lab):
    master, other = lab.server(), lab.server()
    replica = lab.replica(master)
    sentinels = lab.sentinels(master)
    for sentinel in sentinels:
        sentinel.call("SENTINEL", "MONITOR", "other", LOOPBACK, other.port, 1)
    result = check(sentinels[0], "--window", "3s")
    assert addresses(result.report["nodes"]) == addresses([master, replica, other, *sentinels])
    assert sorted(node["role"] for node in result.report["nodes"]).count("sentinel") == 3
    assert result.code == 0


def test_one_server_under_several_addresses_is_one_node(lab):
    master = lab.server()
    replica = lab.replica(master)
    named = f"localhost:{master.port}"
    result = check(named, lab.relay(master), f"unix://{replica.socket_path}", "--window", "2s")
    assert addresses(result.report["nodes"]) == [named, f"unix://{replica.socket_path}"]
    assert links(result.report) == {(named, f"unix://{replica.socket_path}", "online")}


def test_no_discover_dials_only_what_is_named(lab):
    master = lab.server()
    replica = lab.replica(master)
    before = replica.info("stats")["total_connections_received"]
    result = check(master, "--no-discover", "--window", "1s")
    assert addresses(result.report["nodes"]) == [master.address]
    assert [link["replica"] for link in result.report["links"]] == [replica.address]
    assert replica.info("stats")["total_connections_received"] == before


def test_allow_list_keeps_credentials_from_other_addresses(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    before = replica.info("stats")["total_connections_received"]
    daemon = watch(master, deployment={"discovery": {"allow": ["127.0.0.2"]}})
    daemon.wait(
        lambda: any("discovery.allow" in entry["reason"] for entry in daemon.report["unchecked"]),
        "the refusal to be listed",
    )
    daemon.assert_silent(4)
    assert replica.info("stats")["total_connections_received"] == before


def test_unreachable_replica_is_unchecked_and_its_link_is_still_judged(lab, watch):
    master, nowhere = lab.server(), lab.port()
    relay = lab.relay(master)
    lab.replica(relay, replica_announce_port=nowhere)
    lab.load(master)
    daemon = watch(master)
    daemon.assert_silent(5)
    ups = {node["address"]: node["up"] for node in daemon.report["nodes"]}
    assert ups == {master.address: True, f"{LOOPBACK}:{nowhere}": None}
    assert f"{LOOPBACK}:{nowhere}" in {entry["node"] for entry in daemon.report["unchecked"]}
    relay.throttle(100_000)
    daemon.wait_firing("output_buffer_growth", node=master, replica=f"{LOOPBACK}:{nowhere}")


def test_address_map_reaches_a_replica_behind_nat(lab, watch):
    master, announced = lab.server(), lab.port()
    replica = lab.replica(master, replica_announce_port=announced)
    mapping = {f"{LOOPBACK}:{announced}": replica.address}
    daemon = watch(master, deployment={"discovery": {"address_map": mapping}})
    wait_for_exactly(daemon, [master, replica])
    assert links(daemon.report) == online((master, replica))


def test_internal_addresses_in_a_cluster_make_no_phantom_replicas(lab):
    cluster = LabCluster(lab, replica_announce_port=lab.port())
    result = check(cluster.masters[0], "--window", "2s")
    assert addresses(result.report["nodes"]) == addresses(cluster.members)
    assert links(result.report) == online(*zip(cluster.masters, cluster.replicas, strict=True))
    assert all(link["lag_bytes"] is not None for link in result.report["links"])


@pytest.mark.seconds(25)
def test_replica_that_returns_at_a_new_address_retires_the_old_one(lab, watch):
    master = lab.server()
    old = lab.replica(master)
    daemon = watch(master)
    wait_for_exactly(daemon, [master, old])
    daemon.observe(2)
    old.kill()
    daemon.wait_firing("node_down", node=old)
    wait_for_exactly(daemon, [master, lab.replica(master)])
    assert old.address not in daemon.get("/metrics")[1]


@pytest.mark.seconds(30)
def test_members_that_swap_addresses_leave_nothing_behind(lab, watch):
    cluster = LabCluster(lab)
    daemon = watch(cluster.masters[0], deployment=FORGETFUL)
    wait_for_exactly(daemon, cluster.members)
    one, other = cluster.replicas[:2]
    for member in (one, other):
        member.stop()
    identities = [(member.directory / "nodes.conf").read_text() for member in (one, other)]
    for member, identity in zip((other, one), identities, strict=True):
        (member.directory / "nodes.conf").write_text(identity)
        member.start()
    swapped = online(*zip(cluster.masters, (other, one, cluster.replicas[2]), strict=True))
    daemon.wait(lambda: links(daemon.report) == swapped, "the links to follow")
    wait_for_exactly(daemon, cluster.members)


@pytest.mark.seconds(25)
def test_cluster_scaled_down_leaves_nothing_behind(lab, watch):
    cluster = LabCluster(lab)
    daemon = watch(cluster.masters[0], deployment=FORGETFUL)
    wait_for_exactly(daemon, cluster.members)
    stopped, reset = leaving = cluster.replicas[1:]
    staying = [member for member in cluster.members if member not in leaving]
    for gone in leaving:
        member_id = gone.call("CLUSTER", "MYID")
        for member in staying:
            # From 7.2 the news spreads by itself, so a member may have forgotten it already.
            with suppress(ResponseError):
                member.call("CLUSTER", "FORGET", member_id)
    stopped.stop()
    reset.call("CLUSTER", "RESET", "SOFT")
    wait_for_exactly(daemon, staying)
    daemon.assert_silent(3)
    assert len(daemon.report["links"]) == 1


@pytest.mark.seconds(45)
def test_rolling_upgrade_raises_nothing_critical(lab, watch):
    master = lab.server(save="3600 1")
    replicas = [lab.replica(master, save="3600 1") for _ in range(2)]
    load = lab.load(master, size=100)
    daemon = watch(master, rules={"replica_missing": {"for": "2s"}})
    wait_for_exactly(daemon, [master, *replicas])

    def upgrade(server, upstream):
        server.stop()
        daemon.wait_firing("node_down", node=server)
        daemon.observe(5)
        server.start()
        server.call("REPLICAOF", LOOPBACK, upstream.port)
        server.wait_synced()
        daemon.wait_resolved("node_down")

    for replica in replicas:
        upgrade(replica, master)
    successor = replicas[0]
    master.call("FAILOVER", "TO", LOOPBACK, successor.port)
    wait_until(lambda: master.info().get("master_link_status") == "up", "the failover")
    replicas[1].call("REPLICAOF", LOOPBACK, successor.port)
    load.stop()
    lab.load(successor, size=100)
    upgrade(master, successor)
    wait_for_exactly(daemon, [master, *replicas])
    assert [f["summary"] for f in daemon.fired if f["severity"] == "critical"] == []


@pytest.mark.seconds(25)
def test_check_of_a_replica_waits_for_its_frozen_master(lab):
    master = lab.server()
    replica = lab.replica(master)
    lab.load(master, size=100)
    master.freeze()
    assert matching(check(replica).findings, "link_silent", node=master)


def test_discovered_master_that_is_out_of_connections_is_down(lab):
    master = lab.server()
    replica = lab.replica(master)
    master.configure(maxclients=2)
    result = check(replica, "--window", "1s")
    assert matching(result.findings, "node_down", node=master, severity="critical")


@pytest.mark.seconds(25)
def test_cluster_replica_that_died_before_the_check_is_one_critical_incident(lab):
    cluster = LabCluster(lab, cluster_node_timeout=3000)
    cluster.replicas[0].kill()
    wait_until(
        lambda: all("slave,fail " in m.call("CLUSTER", "NODES") for m in cluster.masters),
        "the cluster to notice",
    )
    result = check(cluster.masters[1], "--window", "2s")
    roots = [f for f in result.findings if f["severity"] != "info" and not f["caused_by"]]
    assert ([f["rule"] for f in roots], result.code) == (["cluster_degraded"], 2)
