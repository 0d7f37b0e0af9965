"""What the history says of real failovers and resyncs, against what happened."""

import json
import threading
import time
from itertools import pairwise

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import wait_until
from redismon.demo.lab.relay import Relay
from redismon.storage.state import unpack
from tests.inbox import Inbox
from tests.live.groups import error_of, guard, wait_promoted
from tests.live.harness import redismon

NO_RETRY = Retry(NoBackoff(), 0)


class SlowToResume(Relay):
    """Holds back the first message that has these bytes, as a congested network would."""

    held = None

    def _pump(self, source, sink, limited):
        relay = self

        class Source:
            shutdown = source.shutdown

            def recv(self, size):
                data = source.recv(size)
                if relay.held and relay.held in data:
                    relay.held = None
                    time.sleep(3)
                return data

        super()._pump(Source(), sink, limited)


def link_events(daemon):
    return [event["kind"] for event in daemon.report["events"] if event["replica"]]


@pytest.mark.seconds(35)
@pytest.mark.parametrize(
    ("held", "discover"), [(b"+CONTINUE", True), (b"ACK", False)], ids=["both ends", "master only"]
)
def test_a_slow_partial_resync_is_no_full_sync(lab, watch, held, discover):
    master = lab.server(repl_backlog_size=200_000)
    relay = SlowToResume(lab.port(), master.port)
    lab.callback(relay.cut)
    lab.replica(relay)
    lab.load(master, rate=20, size=100)
    daemon = watch(master, defaults=True, deployment={"discover": discover})
    # Until its first acknowledgement, the link looks like one that is still in its first sync.
    daemon.wait(lambda: [e for e in daemon.report["links"] if e["lag_bytes"] is not None], "a lag")
    daemon.observe(3)

    def resync(seconds, missed_keys=0):
        told = len(link_events(daemon))
        relay.cut()
        if missed_keys:
            master.fill(missed_keys, 1000)
        daemon.observe(seconds)
        relay.held = held
        relay.restore()
        daemon.wait(lambda: "connected" in link_events(daemon)[told:], "the link's return")
        daemon.observe(4)
        return link_events(daemon)[told:]

    assert resync(6) == ["disconnected", "partial_sync", "connected"]
    assert (relay.held, master.info("stats")["sync_full"]) == (None, 1)
    held = None
    told = resync(3, missed_keys=900)
    assert told == ["disconnected", "full_sync_started", "full_sync_finished", "connected"]
    assert master.info("stats")["sync_full"] == 2


class Writer(threading.Thread):
    """Writes to whichever server takes it, and notes when."""

    def __init__(self, *servers, tag="key"):
        super().__init__(daemon=True)
        self._tag = tag
        self._ports, self._stopped, self.times = [e.port for e in servers], threading.Event(), []

    def run(self):
        clients = [
            redis.Redis("127.0.0.1", port, socket_timeout=0.3, retry=NO_RETRY)
            for port in self._ports
        ]
        while not self._stopped.wait(0.02):
            try:
                clients[0].set(f"{{{self._tag}}}:{len(self.times)}", "x" * 500)
                self.times.append(time.monotonic())
            except redis.RedisError:
                clients.append(clients.pop(0))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self._stopped.set()
        self.join()

    @property
    def longest_pause(self):
        return max(later - earlier for earlier, later in pairwise(self.times))


def incidents(daemon):
    listed = json.loads(daemon.get("/api/v1/incidents")[1])["incidents"]
    return {each["rule"]: each["id"] for each in listed}


def story(daemon, name):
    return json.loads(daemon.get(f"/api/v1/incidents/{name}")[1])


@pytest.mark.seconds(65)
def test_the_post_mortem_of_a_loss_runs_from_the_lag_to_the_recovery(lab, watch):
    old = lab.server()
    relay = lab.relay(old)
    new = lab.replica(old)
    sentinels = guard(lab, old, new)
    # Sentinel would point it back at its master, but only after failover-timeout.
    for each in sentinels:
        each.call("SENTINEL", "SET", "main", "failover-timeout", 60_000)
    inbox, writer = lab.enter_context(Inbox()), lab.enter_context(Writer(old, new))
    new.call("REPLICAOF", "127.0.0.1", relay.port)
    daemon = watch(sentinels[0], defaults=True, webhook={"urls": [inbox.url]})
    daemon.wait(lambda: [e for e in daemon.report["links"] if e["state"] == "online"], "the link")
    daemon.observe(4)
    relay.throttle(2000)
    daemon.wait(lambda: [e for e in daemon.report["links"] if (e["lag_seconds"] or 0) > 10], "lag")
    old.kill()
    relay.cut()
    wait_promoted(new)
    daemon.wait(lambda: {"node_down", "writes_lost"} <= incidents(daemon).keys(), "both incidents")
    old.start()
    names = incidents(daemon)

    def recovery():
        [failover] = story(daemon, names["writes_lost"])["failovers"]
        return "working replica" in failover["steps"][-1]["summary"] and failover

    failover = daemon.wait(recovery, "the old master's return")
    daemon.wait(lambda: story(daemon, names["node_down"])["ended_at"], "the end of node_down")
    assert abs(failover["write_outage_seconds"] - writer.longest_pause) < 3
    assert 0 < failover["lost_writes"] <= len(writer.times) - new.call("DBSIZE")
    url = f"http://{daemon.listen}"
    text = redismon("history", names["writes_lost"], "--url", url, "--format", "markdown").stdout
    assert f"{old.address} went down" in text
    assert f"Sentinel promoted {new.address} in place of {old.address}" in text
    assert f"No master took writes for about {round(failover['write_outage_seconds'])} s" in text
    assert f"A full sync replaced the data of {old.address}" in text
    for rule, name in names.items():
        told = story(daemon, name)
        assert {each["id"] for each in told["related"]} == set(names.values()) - {name}
        assert bool(told["losses"]) == (rule in ("node_down", "writes_lost"))
    sent = [alert for body in inbox.taken for alert in body["alerts"]]
    death = next(each for each in sent if each["labels"]["alertname"] == "RedisNodeDown")
    assert f"promoted {new.address}" in death["annotations"]["summary"]


@pytest.mark.seconds(30)
def test_a_webhook_that_was_paged_learns_the_new_master_from_the_same_alert(lab, watch):
    new = lab.replica(old := lab.server())
    inbox = lab.enter_context(Inbox())
    daemon = watch(old, defaults=True, webhook={"urls": [inbox.url]})
    daemon.wait_healthy()
    daemon.observe(4)
    old.kill()
    daemon.wait(lambda: inbox.taken, "the page")
    new.call("REPLICAOF", "NO", "ONE")
    daemon.wait(lambda: len(inbox.taken) > 1, "the update")
    daemon.observe(8)
    [page], [update] = (body["alerts"] for body in inbox.taken)
    assert (update["status"], update["labels"]) == ("firing", page["labels"])
    assert f"{new.address} in place of {old.address}" in update["annotations"]["summary"]


def freeze_under_sentinel(lab):
    new = lab.replica(old := lab.server())
    return guard(lab, old, new)[0], Writer(old, new), old.freeze, "sentinel"


def refusals(server):
    return server.info("errorstats").get("errorstat_NOREPLICAS", {}).get("count", 0)


def kill_behind_min_replicas(lab):
    """The new master refuses writes until the old one is its replica."""
    new = lab.replica(old := lab.server(min_replicas_to_write=1), min_replicas_to_write=1)

    def fail():
        old.kill()
        wait_until(lambda: new.info().get("master_link_down_since_seconds", 0) >= 3, "an operator")
        new.call("REPLICAOF", "NO", "ONE")
        wait_until(lambda: refusals(new) > 100, "errors")
        old.start()
        old.call("REPLICAOF", "127.0.0.1", new.port)

    wait_until(lambda: not error_of(old, "SET", "a", 1), "a good replica")
    return old, Writer(old, new), fail, "REPLICAOF"


def kill_in_a_cluster(lab):
    cluster = LabCluster(lab)
    old, new = cluster.masters[0], cluster.replicas[0]
    return cluster.masters[1], Writer(old, new, tag=cluster.key_on(old)), old.kill, "cluster"


def hand_over(lab):
    new = lab.replica(old := lab.server())
    return old, Writer(old, new), lambda: old.call("FAILOVER"), "FAILOVER"


@pytest.mark.seconds(40)
@pytest.mark.parametrize(
    "scene", [freeze_under_sentinel, kill_behind_min_replicas, kill_in_a_cluster, hand_over]
)
def test_the_write_outage_is_the_one_that_a_writer_measured(lab, watch, scene):
    target, writer, fail, promoter = scene(lab)
    directory = lab.directory()
    daemon = watch(target, defaults=True, state_directory=str(directory))
    lab.enter_context(writer)
    daemon.wait_healthy()
    daemon.observe(4)
    fail()

    def is_over():
        [reviewed] = json.loads(daemon.get("/api/v1/review")[1])["deployments"]
        return [each for each in reviewed["failovers"] if each["is_outage_over"]]

    daemon.wait(is_over, "the end of the outage")
    daemon.observe(4)
    assert daemon.child.terminate() == 0
    [memory] = unpack((directory / "shard-0.state").read_bytes()).deployments.values()
    [failover] = memory.tracked.failovers.reported(0.0)
    print(f"the writer waited {writer.longest_pause:.1f} s; {failover}")
    assert abs(failover.write_outage_seconds - writer.longest_pause) < 3
    assert failover.promoted_by == promoter
