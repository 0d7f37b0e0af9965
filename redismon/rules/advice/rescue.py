"""How to get lost writes back, as things stand at this moment."""

from redismon.facts.events import AT_A_RESTART, EventKind
from redismon.facts.losses import Loss
from redismon.facts.timeline import Position
from redismon.facts.unknown import above, lowest_if_unknown
from redismon.rules.advice.catalogue import COPY_DATA, DETACH
from redismon.rules.advice.remedy import advise
from redismon.rules.rehearsal.actions import Promote, Run
from redismon.rules.rehearsal.rehearse import rehearse
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

STILL_WRITING = 5.0
RESTART_SEEN_WITHIN = 30.0
_FILE_SETTINGS = ("appendonly", "dir", "dbfilename", "appenddirname", "appendfilename")

OF_A_CACHE = (
    "This deployment is declared a cache, so expect more misses until clients have filled it "
    "again.",
)
_PREVENTION = {
    "was_behind": (
        "To lose fewer writes next time, make clients use WAIT, set min-replicas-to-write, and "
        "run `redismon failover-check` before a planned failover."
    ),
    "older_snapshot": "With AOF on, a restart keeps the latest writes.",
    "empty_restart": "Turn on persistence, or do not let this master restart automatically.",
    "demoted": "Next time, save a master's data before you send it REPLICAOF.",
    "left_behind": (
        "Find the clients that wrote to it. With min-replicas-to-write, a master that has lost "
        "its replicas refuses such writes."
    ),
    "other_data": "Check that the replicas point at the right master.",
}
_TOO_LATE = (
    "If a full sync has already replaced its data, restore a backup or replay the writes from "
    "their source."
)
_CHECK_FIRST = (
    "Check before you replay anything: a client that timed out may have sent its write again to "
    "the new master."
)


def rescue(
    loss: Loss, recent: list[Loss], keeper: Node | None, unanswered: bool, snapshot: Snapshot
) -> tuple[str, ...]:
    """`loss` is the main one. `keeper` has all the writes that the alert counts."""
    files = _files_left_behind(loss, snapshot)
    holders = (_holder_of_most(each, snapshot) for each in (loss, *reversed(recent)))
    holder = keeper or next(filter(None, holders), None)
    if files and not holder:
        return files
    steps = [*save_data_of(holder, snapshot)] if holder else [*_from_elsewhere(loss, snapshot)]
    if holder and not keeper:
        steps.insert(
            0,
            f"No running node is known to have all the lost writes, but {holder.address} has some "
            "of them.",
        )
    if holder and holder.role != "master":
        steps.append(_TOO_LATE)
    return (*steps, *[_CHECK_FIRST] * unanswered, *(files or [_PREVENTION[loss.story]]))


def _files_left_behind(loss: Loss, snapshot: Snapshot) -> tuple[str, ...]:
    """A restart with other settings looks for other files, and leaves the old ones as they are."""
    node = snapshot.node_at(loss.old_master)
    events = node.history.since(loss.found_at - RESTART_SEEN_WITHIN, EventKind.SETTING_CHANGED)
    changes = [e for e in events if e.during == AT_A_RESTART and e.setting in _FILE_SETTINGS]
    was = {**node.profile.settings, **{e.setting or "": e.old or "" for e in reversed(changes)}}
    if not changes or loss.story not in ("empty_restart", "older_snapshot"):
        return ()
    if was.get("appendonly") == "yes":
        name = was.get("appenddirname") or was.get("appendfilename") or "its AOF"
        danger = "it is replaced when AOF is turned on again"
    else:
        name = was.get("dbfilename") or "its RDB file"
        danger = "the next save, shutdown or full sync can replace it"
    place = f" in {was['dir']}" if was.get("dir") else ""
    change = changes[0]
    return (
        f'{change.setting} went from "{change.old}" to "{change.new}" at this restart, so '
        f"{node.address} did not load {name}{place}. That may still hold the data. Copy it "
        f"elsewhere now, and do not stop the server first: {danger}.",
        "Load the copy into a separate server to check it. Keep the writes that clients have made "
        "since, before you put it back.",
    )


def _holder_of_most(loss: Loss, snapshot: Snapshot) -> Node | None:
    ancestry, successor = snapshot.ancestry, snapshot.nodes.get(loss.successor)
    reach: dict[Node, float] = {}
    for node in snapshot.servers:
        if successor is None or node.current is None or node.position is None:
            continue
        point = ancestry.points(node.position).get(loss.timeline)
        # A node that restarted empty has the point in its history, and none of its data.
        has_point = point is not None and ancestry.holds(node.position, point)
        if point is not None and has_point and ancestry.holds(successor.position, point) is False:
            reach[node] = lowest_if_unknown(point.offset)
    return max(reach, key=reach.__getitem__, default=None)


def copy_data_of(master: Node, snapshot: Snapshot) -> tuple[str, ...]:
    address = master.address
    purpose = f"Copy the data of {address} now. It is overwritten when that node is made a replica."
    return advise(COPY_DATA, purpose, [Run(address, "--rdb rescued.rdb", forks=True)], snapshot)


def save_data_of(keeper: Node, snapshot: Snapshot) -> tuple[str, ...]:
    address = keeper.address
    if keeper.role == "master":
        is_written_to = above(keeper.history.wrote_at, snapshot.now - STILL_WRITING)
        move = f"Clients still write to {address}. Point them at the new master first."
        return (*[move] * is_written_to, *copy_data_of(keeper, snapshot))
    if rehearse(snapshot, [Promote(address)]).harms:
        return (
            f"If no full sync has replaced the data of {address} yet, send it SAVE now, and at "
            "once copy its RDB file elsewhere.",
        )
    purpose = f"Detach {address} now, before a full sync replaces its data."
    return advise(DETACH, purpose, [Promote(address)], snapshot)


def _from_elsewhere(loss: Loss, snapshot: Snapshot) -> tuple[str, ...]:
    old = snapshot.nodes.get(loss.old_master)
    is_untouched = old and old.failure and old.position == Position(loss.timeline)
    if not is_untouched:
        return (
            "No running node has all the lost writes. Restore a backup, or replay the writes "
            "from their source.",
        )
    return (
        f"{loss.old_master} does not answer, but it may still have the lost writes in memory, in "
        "its AOF or in its RDB. Copy its data before it rejoins as a replica, or replay the "
        "writes from their source.",
    )
