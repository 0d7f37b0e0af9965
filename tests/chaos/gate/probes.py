"""What the servers themselves say of a deployment. redismon has no part in any of it."""

import redis

from tests.chaos.ledger import KEY_PREFIX
from tests.chaos.topologies import GROUP, ClusterShard, SentinelGroup, fields, members

PROBE_KEY = f"{KEY_PREFIX}probe"
# The age in seconds of its last acknowledgement at which a replica stops counting for writes.
MAX_LAG = 4


def running(nodes):
    return [node for node in nodes if node.alive]


def sentinels(topology):
    return running(topology.bystanders) if isinstance(topology, SentinelGroup) else []


def in_tilt(sentinel):
    return bool(sentinel.info("sentinel")["sentinel_tilt"])


def keys(node):
    return set(node.server.client.keys()) - {PROBE_KEY} if node.alive else set()


def accepts_writes(node):
    try:
        return node.alive and bool(node.call("SET", PROBE_KEY, 1))
    except redis.ResponseError:
        return False


def noticed(topology, dead):
    """Whether all who would act on this node's death know of it."""
    if topology.master().alive and _counts_for_writes(topology.master(), dead):
        return False
    if isinstance(topology, ClusterShard):
        return all(_flags_failure(member, dead) for member in running(topology.everyone))
    # In TILT a Sentinel judges nobody.
    return all(_sees_down(each, dead) for each in sentinels(topology) if not in_tilt(each))


def _counts_for_writes(master, replica):
    listed = (value for value in master.info("replication").values() if isinstance(value, dict))
    return any(each["port"] == replica.port and each["lag"] <= MAX_LAG for each in listed)


def _flags_failure(member, dead):
    return any(
        line[1].startswith(f"{dead.address}@") and "fail" in _flags(line)
        for line in members(member)
    )


def _flags(line):
    return line[2].replace("fail?", "fail").split(",")


def _sees_down(sentinel, dead):
    known = [
        sentinel.call("SENTINEL", "MASTER", GROUP),
        *sentinel.call("SENTINEL", "REPLICAS", GROUP),
        *sentinel.call("SENTINEL", "SENTINELS", GROUP),
    ]
    views = (view for view in map(fields, known) if int(view["port"]) == dead.port)
    return all("s_down" in view["flags"] for view in views)


def quorums(topology, plan):
    """The names of the quorums that can be reached now."""
    if isinstance(topology, ClusterShard):
        voters = [member for member in running(topology.everyone) if member.is_master]
        return {"a majority of masters"} if len(voters) > plan.shards / 2 else set()
    if not (voters := sentinels(topology)):
        return set()
    # A Sentinel in TILT still votes, but never agrees that a master is down. Nor does it notice
    # a dead peer, so its CKQUORUM proves nothing.
    calm = [each for each in voters if not in_tilt(each)]
    enough = len(voters) >= max(plan.quorum, plan.sentinels // 2 + 1)
    reached = {
        "CKQUORUM": any(map(_passes_ckquorum, calm)) if calm else enough,
        "enough Sentinels out of TILT": len(calm) >= plan.quorum,
    }
    return {name for name, holds in reached.items() if holds}


def _passes_ckquorum(sentinel):
    try:
        return bool(sentinel.call("SENTINEL", "CKQUORUM", GROUP))
    except redis.ResponseError:
        return False
