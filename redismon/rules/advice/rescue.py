"""How to get lost writes back, as things stand at this moment."""

from redismon.facts.losses import Loss
from redismon.facts.timeline import Position
from redismon.rules.advice.cures import cli
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

_PREVENTION = {
    "was_behind": "To lose less next time, make clients use WAIT, set min-replicas-to-write, and "
    "run `redismon failover-check` before a planned failover.",
    "older_snapshot": "With AOF on, a restart keeps the latest writes.",
    "empty_restart": "Turn on persistence, or keep this master from restarting by itself.",
    "demoted": "Next time, save a master's data before you send it REPLICAOF.",
    "left_behind": "Find the clients that wrote to it. With min-replicas-to-write, a master "
    "that has lost its replicas refuses them.",
    "other_data": "Check that the replicas point at the right master.",
}
_CHECK_FIRST = (
    "Check before you replay anything: a client that timed out may have sent its write again to "
    "the new master."
)


def rescue(
    loss: Loss, keeper: Node | None, unanswered: bool, snapshot: Snapshot
) -> tuple[str, ...]:
    steps = _from_live_node(keeper, snapshot) if keeper else _from_elsewhere(loss, snapshot)
    return (*steps, *([_CHECK_FIRST] if unanswered else []), _PREVENTION[loss.story])


def _from_live_node(keeper: Node, snapshot: Snapshot) -> tuple[str, ...]:
    address = keeper.address
    if keeper.role == "master":
        return (
            f"Copy the data of {address} now. It is overwritten once that node is made a replica.",
            cli(keeper, snapshot, "--rdb rescued.rdb"),
        )
    # Sentinel undoes a REPLICAOF, and a cluster refuses one.
    how = (
        "send it SAVE and copy its RDB file"
        if keeper.is_managed
        else "detach it with REPLICAOF NO ONE"
    )
    return (
        f"If {address} has not finished its full sync yet, {how} now. After that sync, restore "
        "from a backup or replay the writes from their source.",
    )


def _from_elsewhere(loss: Loss, snapshot: Snapshot) -> tuple[str, ...]:
    old = snapshot.nodes.get(loss.old_master)
    is_untouched = old and old.failure and old.position == Position(loss.timeline)
    if not is_untouched:
        return ("No live node holds them all. Restore a backup, or replay them from their source.",)
    return (
        f"{loss.old_master} does not answer, and may still have them in memory, in its AOF or in "
        "its RDB. Copy its data before it rejoins as a replica, or replay them from their source.",
    )
