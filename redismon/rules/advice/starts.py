"""Advice on a node that has stopped: start it, or first do what a start would spoil."""

from collections.abc import Iterator

from redismon.facts.unknown import at_least
from redismon.rules.advice.remedy import first_harm, warnings_of
from redismon.rules.advice.steps import lines_of
from redismon.rules.advice.topology import by_fitness, choose_a_master
from redismon.rules.rehearsal.actions import Action, Follow, Promote, Start
from redismon.rules.rehearsal.rehearse import rehearse
from redismon.rules.rehearsal.roles import master_at_start
from redismon.snapshot.apart import moved_to
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot
from redismon.snapshot.witnesses import witnesses


def bring_back(node: Node, snapshot: Snapshot) -> tuple[str, ...]:
    address, role = node.address, snapshot.role_of(node)
    if moved_to(node, snapshot) or witnesses(node, snapshot).vouch_for_it:
        return ()
    # Nothing shows that a server ever ran at an address that only a replica names.
    if not node.has_stopped or role is None or (node.only_heard_of and not node.is_managed):
        return before_it_restarts(node, snapshot)
    is_in_charge = snapshot.is_in_charge(node)
    actions: list[Action] = [Start(address)]
    if node.successor and not master_at_start(node, snapshot):
        actions.insert(0, Follow(address, node.successor))
    found = rehearse(snapshot, actions)
    # What only a replica or a former master has is lost to the clients already.
    if harm := first_harm(found, may_lose=not is_in_charge and role != "sentinel"):
        instead = [*_instead_of_a_start(node, snapshot)] if is_in_charge else []
        later = ["Start it when its master is back, or has been replaced."] * (role == "replica")
        return (f"Do not start {address} yet: {harm}.", *instead, *later)
    copy = ["Copy its RDB and AOF files first."] * bool(found.harms)
    return (*warnings_of(found), *copy, *(e for a in actions for e in lines_of(a, snapshot)))


def before_it_restarts(node: Node, snapshot: Snapshot) -> tuple[str, ...]:
    caution = (
        f"Check first what {node.address} has on disk, before anything restarts it: its replicas "
        "copy what it loads. `redismon failover-check` shows what a promotion would lose."
    )
    return (caution,) if snapshot.is_in_charge(node) and node.address in snapshot.below else ()


def _instead_of_a_start(master: Node, snapshot: Snapshot) -> Iterator[str]:
    """For a master that may come back with less data than its replicas have."""
    address, copies = master.address, nodes_below(master, snapshot)
    running = [node for node in by_fitness(copies, snapshot) if not node.holds_nothing]
    if not running:
        yield (
            "No copy of its data can be read. Check first which node has the latest data, in "
            "memory or in its files, and keep a copy of every RDB and AOF file. Give "
            f"{address} the latest ones, and start it before its replicas."
        )
        return
    best = running[0].address
    if not master.has_no_persistence:
        yield f"Keep a copy of the RDB and AOF files of {address}, which a sync would replace."
    if unread := [node.address for node in copies if not (node.current or node.has_stopped)]:
        yield (
            f"Check first the offset of {', '.join(unread)}, which redismon cannot read. The "
            "replica with the highest one has the latest data."
        )
    if any(node.may_be_managed for node in (master, *copies)):
        yield (
            "Sentinel or the cluster should promote a replica. After that, it is safe to start "
            f"{address}. If no replica is promoted, `redismon failover-check` says why. In that "
            f"case, send SAVE to {best}, and start {address} from that RDB file, unless its own "
            "files have later data."
        )
    elif master.has_no_persistence or _had_caught_up(running[0], master):
        yield from choose_a_master(master, snapshot)
    else:
        yield (
            f"Check first whether those files changed after {best} lost its link. Its INFO says "
            "when that was, in master_link_down_since_seconds."
        )
        yield (
            f"If they did, they have writes that a promotion would lose. In that case, send SAVE "
            f"to {best}, keep a copy of its RDB file, and start {address}."
        )
        yield from warnings_of(rehearse(snapshot, [Promote(best)]))
        yield (
            f"If the files did not change, or there are none, send REPLICAOF NO ONE to {best}. "
            f"Then point the clients, the other replicas and the configuration of {address} at it. "
            "If Sentinel manages these nodes, leave that to Sentinel."
        )


def _had_caught_up(replica: Node, master: Node) -> bool:
    """With all that the master had when it was last read."""
    ours, theirs = replica.current, master.sample
    if ours is None or theirs is None or theirs.offset is None:
        return False
    return ours.stream == theirs.stream and at_least(ours.offset, theirs.offset)
