"""One incident, one page: what reaches a webhook, with default settings."""

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.load import pack
from redismon.demo.lab.process import wait_until
from tests.inbox import Inbox
from tests.live.groups import guard
from tests.live.pager import Pager
from tests.live.scenarios import full_syncs, stage, wait_full_syncs


@pytest.fixture
def pager(lab):
    return Pager(lab)


def summary_of(page):
    print(page["annotations"]["summary"])
    return page["annotations"]["summary"]


def server_on(lab, host, upstream=None, **options):
    """Each loopback address stands for a machine."""
    if upstream is not None:
        options["replicaof"] = upstream.address.replace(":", " ")
    server = lab.server(bind=host, replica_announce_ip=host, appendonly="yes", **options)
    server.address = f"{host}:{server.port}"
    if upstream is not None:
        server.wait_synced()
    return server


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
    daemon.observe(8)
    (page,) = pager.pages
    assert (page["labels"]["rule"], page["labels"]["severity"]) == ("node_down", "critical")


@pytest.mark.seconds(80)
@pytest.mark.parametrize("name", ["resync-loop", "fast-resync-loop"])
def test_resync_loop(lab, watch, pager, name):
    incident = stage(name, lab)
    daemon = watch(*incident.servers, defaults=True, **pager.settings)
    daemon.wait_healthy()
    incident.start()
    daemon.wait_firing("full_resync_loop", timeout=120)
    wait_full_syncs(incident.master, full_syncs(incident.master) + 1)
    daemon.wait(lambda: pager.pages, "the page")
    (page,) = pager.pages
    assert (page["labels"]["rule"], page["labels"]["severity"]) == ("full_resync_loop", "critical")


@pytest.mark.seconds(60)
def test_half_of_the_sentinels_are_switched_off(lab, watch, pager):
    master = lab.server()
    sentinels = guard(lab, master, lab.replica(master), count=6)
    daemon = watch(sentinels[0], defaults=True, **pager.settings)
    daemon.wait(lambda: sum(bool(node["up"]) for node in daemon.report["nodes"]) == 8, "the group")
    for each in sentinels[3:]:
        each.kill()
    daemon.wait_firing("sentinel_quorum")
    daemon.observe(12)
    summary = summary_of(pager.only_incident())
    assert summary.startswith("Sentinel cannot fail over main")
    assert "3 Sentinels of one group do not answer" in summary
    for each in sentinels[3:]:
        each.start()
    pager.assert_resolves_once(daemon)


@pytest.mark.seconds(50)
def test_slack_hears_first_of_the_slots(lab, watch, pager):
    cluster, slack = LabCluster(lab, shards=4), lab.enter_context(Inbox())
    settings = {"slack": {"webhook_url": slack.url}, **pager.settings}
    daemon = watch(cluster.masters[-1], defaults=True, **settings)
    daemon.wait(lambda: sum(bool(node["up"]) for node in daemon.report["nodes"]) == 8, "members")
    for each in (*cluster.replicas[:2], cluster.masters[0]):
        each.kill()
    daemon.wait_firing("cluster_degraded", severity="critical")
    daemon.observe(8)
    (message,) = slack.taken
    heading, summary, link, *_ = message["text"].split("\n")
    assert heading.startswith("CRITICAL RedisNodeDown")
    assert summary.startswith("4,096 of the cluster's 16,384 slots are not served")
    assert "3 nodes of the cluster failed together" in summary
    assert link == f"Incident: {pager.only_incident()['generatorURL']}"


@pytest.mark.seconds(45)
def test_only_the_monitor_is_cut_off(lab, watch, pager):
    master = lab.server()
    relays = [lab.relay(each) for each in (master, lab.replica(master), lab.replica(master))]
    daemon = watch(*relays, defaults=True, deployment={"discover": False}, **pager.settings)
    daemon.wait_healthy()
    for relay in relays:
        relay.black_hole()
    daemon.wait(lambda: pager.pages, "the page")
    daemon.observe(6)
    assert "No node on the host 127.0.0.1 answers" in summary_of(pager.only_incident())
    for relay in relays:
        relay.restore()
    pager.assert_resolves_once(daemon)


@pytest.mark.seconds(40)
def test_a_master_is_cut_off_from_its_replicas(lab, watch, pager):
    master = lab.server()
    relays = [lab.relay(master) for _ in range(2)]
    replicas = [lab.replica(relay) for relay in relays]
    daemon = watch(master, *replicas, defaults=True, **pager.settings)
    daemon.wait_healthy()
    for relay in relays:
        relay.cut()
    daemon.wait(lambda: pager.pages, "the page")
    daemon.observe(8)
    assert f"{master.address} is cut off from all its replicas" in summary_of(pager.only_incident())
    for relay in relays:
        relay.restore()
    pager.assert_resolves_once(daemon)


@pytest.mark.seconds(55)
def test_a_host_with_four_nodes_dies_and_comes_back(lab, watch, pager):
    dying, living = "127.0.0.11", "127.0.0.12"
    for here, there in [(dying, living), (living, dying)] * 2:
        master = server_on(lab, here, appendfsync="always")
        server_on(lab, there, master)
        master.fill(100)
    daemon = watch(*lab.servers, defaults=True, **pager.settings)
    daemon.wait_healthy()
    dead = [each for each in lab.servers if each.address.startswith(dying)]
    for each in dead:
        each.kill()
    daemon.wait(lambda: pager.pages, "the page")
    daemon.observe(10)
    assert f"No node on the host {dying} answers" in summary_of(pager.only_incident())
    for each in dead:
        each.start()
        daemon.observe(1)
    pager.assert_resolves_once(daemon)


@pytest.mark.seconds(80)
def test_an_import_over_a_slow_link(lab, watch, pager):
    master = lab.server()
    relay = lab.relay(master)
    daemon = watch(master, lab.replica(relay), defaults=True, **pager.settings)
    daemon.wait_healthy()
    relay.throttle(1_000_000)
    load = lab.load(master, rate=200)
    daemon.wait_firing("replica_lag")
    load.stop()
    daemon.wait(lambda: pager.resolutions, "the replica to catch up", timeout=120)
    pager.assert_resolves_once(daemon)
    assert "should catch up" not in summary_of(pager.only_incident())


@pytest.mark.seconds(40)
def test_a_master_that_one_replica_still_hears(lab, watch, pager):
    master = lab.server()
    ours, theirs = lab.relay(master), lab.relay(master)
    replicas = lab.replica(theirs), lab.replica(master)
    lab.load(master, size=10)
    daemon = watch(ours, *replicas, defaults=True, deployment={"discover": False}, **pager.settings)
    daemon.wait_healthy()
    for relay in (ours, theirs):
        relay.cut()
    daemon.wait(lambda: pager.pages, "the page")
    daemon.observe(8)
    page = pager.only_incident()
    assert "still in contact with 1 of its 2 replicas" in summary_of(page)
    assert page["labels"]["severity"] == "warning"
    assert "promote" not in page["annotations"]["advice"]


@pytest.mark.seconds(40)
def test_one_client_asks_three_seeds_for_the_slot_map(lab, watch, pager):
    cluster = LabCluster(lab, replicas=0)
    daemon = watch(*cluster.masters, defaults=True, **pager.settings)
    daemon.wait_healthy()
    for seed in cluster.masters:
        lab.traffic(seed, [pack("CLUSTER", "NODES")], 400)
    wait_until(lambda: len({f["node"] for f in daemon.firing if f["incident"]}) == 3, "each seed")
    daemon.observe(2)
    assert pager.only_incident()["labels"]["rule"] == "cluster_slots_cpu"
