"""`redismon run`: its routes, its log and its end."""

import signal

import pytest

from tests.live.scenarios import stage

pytestmark = pytest.mark.seconds(8)


@pytest.mark.seconds(15)
def test_alert_shows_in_metrics_and_log(lab, watch):
    incident = stage("cut-link", lab)
    master, replica = incident.servers
    daemon = watch(master, replica, deployment={"name": "shop", "labels": {"team": "billing"}})
    daemon.wait_healthy()
    assert daemon.get("/healthz")[0] == daemon.get("/readyz")[0] == 200
    assert daemon.metric("redismon_node_up", deployment="shop") == [1, 1]
    assert daemon.metric("redismon_full_syncs_total", node=master) == [1]
    assert len(daemon.metric("redismon_replica_lag_bytes", node=master, replica=replica)) == 1

    def state():
        labels = {"rule": "link_down", "node": master, "replica": replica, "team": "billing"}
        return (
            daemon.metric("redismon_alert_firing", **labels),
            daemon.metric("redismon_master_link_up", node=replica),
        )

    def logged(word):
        return [x for x in daemon.log.splitlines() if "link_down" in x and word in x.lower()]

    incident.start()
    daemon.wait(lambda: state() == ([1], [0]) and logged("firing"), "the alert to show")
    incident.cure()
    daemon.wait(lambda: state() == ([], [1]) and logged("resolved"), "the alert to go")
    assert len(logged("resolved")) == 1


def test_hung_node_delays_no_other(lab, watch):
    hung, other = lab.server(), lab.server()
    daemon = watch(hung, other, timeout="10m")
    daemon.wait_healthy()
    hung.freeze()
    [before] = daemon.metric("redismon_polls_total", node=other)
    daemon.wait(
        lambda: daemon.metric("redismon_polls_total", node=other)[0] >= before + 6,
        "polls of the other node",
    )
    assert daemon.get("/healthz")[0] == 200


def test_keeps_one_connection_and_causes_no_errors(lab, watch):
    master = lab.server()
    daemon = watch(master, lab.replica(master))
    daemon.wait_healthy()
    connections = master.info("stats")["total_connections_received"]
    daemon.observe(3)
    assert master.info("stats")["total_connections_received"] == connections
    assert master.info("stats")["total_error_replies"] == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_stops_cleanly_with_a_poll_in_flight(lab, watch, number):
    server = lab.server()
    daemon = watch(server, timeout="10m")
    server.freeze()
    daemon.observe(1)
    daemon.child.process.send_signal(number)
    assert daemon.child.process.wait(30) == 0
