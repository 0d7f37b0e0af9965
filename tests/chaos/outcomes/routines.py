"""Healthy things that happen to a deployment now and then. Each checks that it really happened."""

import itertools
import time
from contextlib import contextmanager

import redis
from redis.crc import key_slot

from redismon.demo.lab.load import pack
from redismon.demo.lab.process import wait_until
from tests.chaos.application import APP, OPERATOR, connection_to
from tests.chaos.outcomes.stage import VALUE
from tests.chaos.outcomes.workloads import sets

MANY = 20_000
EXPIRY_AFTER = 30
# Later bulk loads write the same keys again, so that a long run stays small.
GROWING_LOADS = 10
DRAFTS_LAST, MOVED_FOR, STANDBY_FOR = 20, 30, 120
MOVED_TAG, MOVED_KEYS, MOVED_AT_ONCE = "{f}", 19_000, 500  # a slot of the first shard
SETTLING_TAKES = 60


def mass_expiry(stage, turn):
    deadline = str(int(time.time()) + EXPIRY_AFTER)
    expired = stage.serving.info("stats")["expired_keys"]
    stage.pour(sets("offer", range(MANY), "EXAT", deadline, value="offer"))
    stage.rest(EXPIRY_AFTER)
    _wait(lambda: stage.serving.info("stats")["expired_keys"] >= expired + MANY, "keys to expire")


def bulk_load(stage, turn):
    first = turn % GROWING_LOADS * MANY
    stage.pour(sets("loaded", range(first, first + MANY)))


def wrong_password(stage, turn):
    try:
        connection_to(stage.serving, APP, "mistyped", timeout=10).connect()
    except redis.AuthenticationError:
        return
    raise RuntimeError("the wrong password was accepted")


def short_pause(stage, turn):
    stage.serving.call("CLIENT", "PAUSE", 2000, ("WRITE", "ALL")[turn % 2])


def small_flush(stage, turn):
    stage.pour(pack("SELECT", "5") + sets("draft", range(20)), OPERATOR)
    stage.rest(DRAFTS_LAST)
    stage.pour(pack("SELECT", "5") + pack("FLUSHDB"), OPERATOR)


def idle_standby(stage, turn):
    """A replica is detached for a rollback, takes no writes, and comes back."""
    standby = stage.nodes[-1]
    standby.follow(None)
    if stage.rest(STANDBY_FOR):
        standby.follow(stage.serving)
        _wait(stage.topology.whole, "the standby to follow again")


def planned_failover(stage, turn):
    old = stage.serving
    [successor] = [node for node in stage.nodes if node is not old]
    with _writes_held_back(stage, successor):
        stage.topology.hand_over(successor)
        _wait(lambda: stage.topology.master() is successor, "the failover")
        stage.appointed = successor
        stage.route()
    _wait(stage.topology.whole, "the old master to follow")


@contextmanager
def _writes_held_back(stage, successor):
    """FAILOVER and the cluster do this themselves. Sentinel does not, and would lose writes."""
    stage.clients_rest = stage.plan.topology == "sentinel"
    if stage.clients_rest:
        _wait(lambda: not any(client.is_busy for client in stage.clients), "the clients to rest")
        written = stage.serving.info("replication")["master_repl_offset"]
        _wait(lambda: successor.info("replication")["slave_repl_offset"] >= written, "the replica")
    yield
    stage.clients_rest = False


def fill_slot(stage):
    keys = (f"{MOVED_TAG}item:{number}" for number in range(MOVED_KEYS))
    stage.pour(b"".join(pack("SET", key, VALUE) for key in keys), OPERATOR)


def reshard(stage, turn):
    """Most of a master's keys move to another master, and later back."""
    home, away = stage.serving, stage.named["x1"]
    _move_slot(stage, home, away)
    if stage.rest(MOVED_FOR):
        _move_slot(stage, away, home)


def _move_slot(stage, source, target):
    slot = key_slot(MOVED_TAG.encode())
    source_id, target_id = source.call("CLUSTER", "MYID"), target.call("CLUSTER", "MYID")
    target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
    source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
    while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, MOVED_AT_ONCE):
        source.call("MIGRATE", target.host, target.port, "", 0, 5000, "KEYS", *keys)
        stage.rest(0.1)
    for master in (target, source, stage.named["y1"]):
        master.call("CLUSTER", "SETSLOT", slot, "NODE", target_id)
    if (moved := target.call("CLUSTER", "COUNTKEYSINSLOT", slot)) != MOVED_KEYS:
        raise RuntimeError(f"{moved} of {MOVED_KEYS} keys were moved")


def in_turn(stage, routines, pause, after):
    """Repeats them one after the other, and gives the list of those that have ended."""
    done, cycle = [], itertools.cycle(routines)

    def do_next():
        routine = next(cycle)
        name = routine.__name__.replace("_", " ")
        stage.note(name)
        routine(stage, len(done) // len(routines))
        done.append(name)

    stage.repeat(do_next, pause, after)
    return done


def _wait(probe, what):
    wait_until(probe, what, SETTLING_TAKES, every=0.3)
