"""Sentinel groups, faults and questions that the tests of the gate and of the views share."""

import json
import re
import time

import redis

from redismon.demo.lab.process import wait_until
from tests.live.harness import redismon

DOWN_AFTER = 3
TILT_STALL = 2.5


def role(server):
    return server.info("replication")["role"]


def offset(server):
    return server.info("replication")["master_repl_offset"]


def wait_copied(master, *replicas):
    written = offset(master)
    wait_until(lambda: all(offset(each) >= written for each in replicas), "the writes to be copied")


def error_of(server, *command):
    """The server's error, or an empty string if the command works."""
    try:
        server.call(*command)
    except redis.ResponseError as error:
        return str(error)
    return ""


def assert_stays(probe, what, seconds):
    __tracebackhide__ = True
    end = time.monotonic() + seconds

    def lasted():
        assert probe(), what
        return time.monotonic() > end

    wait_until(lasted, what, seconds + 30)


def records(sentinel, kind):
    """`SENTINEL REPLICAS` or `SENTINEL SENTINELS`, by address."""
    flat = sentinel.call("SENTINEL", kind, "main")
    each = (dict(zip(words[::2], words[1::2], strict=True)) for words in flat)
    return {f"{record['ip']}:{record['port']}": record for record in each}


def named_master(sentinel):
    return sentinel.info("sentinel")["master0"]["address"]


def guard(lab, master, *replicas, count=3, failover_timeout=6):
    """Sentinels that act within seconds, and have read these replicas."""
    sentinels = lab.sentinels(master, count)
    for each in sentinels:
        each.call("SENTINEL", "SET", "main", "down-after-milliseconds", DOWN_AFTER * 1000)
        each.call("SENTINEL", "SET", "main", "failover-timeout", failover_timeout * 1000)
    wait_until(
        lambda: all(
            records(sentinel, "REPLICAS")[replica.address]["master-link-status"] == "ok"
            for sentinel in sentinels
            for replica in replicas
        ),
        "the Sentinels to read the replicas",
    )
    return sentinels


def in_tilt(sentinel):
    return sentinel.info("sentinel")["sentinel_tilt"] == 1


def tilt(*sentinels):
    """Stall them, after which they do nothing for 30 s."""
    for each in sentinels:
        each.freeze()
    time.sleep(TILT_STALL)
    for each in sentinels:
        each.thaw()
    wait_until(lambda: all(map(in_tilt, sentinels)), "TILT")


def wait_promoted(*replicas):
    [promoted] = wait_until(lambda: [r for r in replicas if role(r) == "master"], "a promotion")
    return promoted


def break_link(replica):
    """The link goes down and stays down, while the replica still names its master."""
    replica.configure(masteruser="nobody", masterauth="wrong")
    replica.call("CLIENT", "KILL", "TYPE", "master")


def begin_move(slot, source, target):
    target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.call("CLUSTER", "MYID"))
    source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.call("CLUSTER", "MYID"))


def delete_keys(master, replica):
    """400 of 500 keys are deleted on the replica alone."""
    master.fill(500)
    wait_copied(master, replica)
    replica.configure(replica_read_only="no")
    replica.call("DEL", *(f"key:{number}" for number in range(400)))


def reject_a_write(master, replica):
    """The replica cannot apply a write, and still has as many keys as its master."""
    master.call("RPUSH", "queue", "first")
    wait_copied(master, replica)
    replica.configure(replica_read_only="no")
    replica.call("SET", "queue", "not a list")
    replica.configure(replica_read_only="yes")
    master.call("RPUSH", "queue", "second")
    wait_until(lambda: replica.info("stats")["unexpected_error_replies"], "the write to fail")


def assert_names(text, *causes):
    """Each cause is a server, which stands for its address, or a pattern."""
    __tracebackhide__ = True
    text = text if isinstance(text, str) else json.dumps(text)
    for cause in causes:
        pattern = cause if isinstance(cause, str) else re.escape(cause.address)
        assert re.search(pattern, text, flags=re.I), f"{pattern} is not in: {text}"


def gate(node, *arguments):
    return redismon("failover-check", "--format", "json", "--node", node, *arguments)


def refused(node, *arguments, naming):
    __tracebackhide__ = True
    result = gate(node, *arguments)
    verdict = result.report["node"]
    assert (result.code, verdict["address"], verdict["safe"]) == (2, node.address, False)
    assert_names(verdict["reason"], *naming)
    assert all(reason in verdict["reason"] for reason in verdict["reasons"])
    assert verdict["reasons"]
    assert verdict["remedies"]
    return result.report


def allowed(node, *arguments, noting=()):
    __tracebackhide__ = True
    result = gate(node, *arguments)
    verdict = result.report["node"]
    assert (result.code, verdict["safe"]) == (0, True), verdict["reason"]
    assert_names(verdict["notes"], *noting)
    return result.report


def prediction(report, master):
    [found] = [each for each in report["failovers"] if each["master"] == master.address]
    return found
