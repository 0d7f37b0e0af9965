"""What the operator should know about a stop that does no harm, and what was not checked."""

from collections.abc import Collection, Iterator

from redismon.report.units import plural, some_of
from redismon.rules.failover.election import PredictedFailover, failover_of
from redismon.rules.failover.fitness import replicas_needed
from redismon.rules.rehearsal.data import comes_back_short, unsaved_changes
from redismon.rules.rehearsal.outage import stopped
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def on_a_replica(link: Link, stopping: Collection[str], snapshot: Snapshot) -> Iterator[str]:
    master, after = snapshot.root_of(link), stopped(stopping, snapshot)
    yield from _assumed(master) if link.upstream == master.address else ()
    if master.address in stopping:
        return
    if link.working and after.is_last_copy(after.above[link.replica]):
        yield (
            f"{master.address} will have no working replica, and so no redundancy, while this "
            "node is stopped. No other replica could be promoted."
        )
    elif link.working and master.is_managed and master.current is not None:
        yield from _if_its_master_died(master, snapshot, after)
    good = master.current.info.min_slaves_good_slaves if master.current else None
    if good is not None and good < replicas_needed(master)[0]:
        yield f"{master.address} already refuses writes because of min-replicas-to-write."
    if link.working and link.upstream == master.address:
        yield from _wait(master, after.working_replicas(master.address))
    below = (each.replica for each in snapshot.links_below(link.replica))
    if cut_off := [address for address in below if address not in stopping]:
        yield f"Its own replicas receive no writes while it is stopped: {', '.join(cut_off)}."


def _if_its_master_died(master: Node, before: Snapshot, after: Snapshot) -> Iterator[str]:
    if failover_of(master, before).obstacles:
        return
    if obstacles := failover_of(master, after).obstacles:
        yield (
            f"No other replica could be promoted without harm if {master.address} died while this "
            f"node is stopped: {obstacles[0].reason}."
        )


def on_a_master(
    master: Node,
    failover: PredictedFailover,
    stopping: Collection[str],
    snapshot: Snapshot,
    for_good: bool,
) -> Iterator[str]:
    chosen = [link.replica for link in failover.chosen]
    for address in chosen:
        yield from _assumed(snapshot.nodes[address])
    if failover.strands:
        yield f"{', '.join(failover.strands)} could not load a full sync from the new master."
    if failover.manager == "nobody":
        yield f"redismon knows no Sentinel for it, so someone has to promote {chosen[0]}."
    if failover.manager == "nobody" and not for_good:
        yield f"If you promote {chosen[0]}, start this node as its replica, or both are masters."
    if for_good and (why := comes_back_short(master, is_clean=True)):
        yield f"Make sure that nothing restarts it: {why}, and its replicas would copy that."
    links = snapshot.links_below(master.address)
    left = sum(link.working and link.replica not in (*stopping, chosen[0]) for link in links)
    yield from _wait(master, left)


def _wait(master: Node, replicas: int) -> Iterator[str]:
    """The server does not show how many replicas its clients ask for."""
    stats = master.current.stats if master.current else None
    if stats is not None and not {"wait", "waitaof"}.isdisjoint(stats.used):
        yield (
            f"Clients of {master.address} use WAIT, and {plural(replicas, 'replica')} would be "
            "left to acknowledge their writes. A WAIT for more blocks until its timeout."
        )


def _assumed(node: Node) -> Iterator[str]:
    if node.refuses("CONFIG"):
        yield (
            f"CONFIG is refused on {node.address}, so redismon assumes the default for each "
            "setting that is not in INFO or `declared`."
        )


def on_the_shutdown(node: Node) -> Iterator[str]:
    info = node.current.info if node.current else None
    if info is not None and info.rdb_last_bgsave_status == "err" and node.settings.save != "":
        yield "Its last save failed. If its final save fails too, it refuses to shut down."


def not_checked(node: Node, is_leading: bool, for_good: bool) -> Iterator[str]:
    """What no reply of any server shows. docs/safe-restart.md has the same list."""
    if is_leading:
        yield "Whether clients find the new master."
        yield "The writes of the last 2 s, which may not have reached a replica."
    elif node.role == "replica":
        yield "Whether clients read from a replica that stops, and can do without it."
    if for_good:
        return
    yield (
        "The configuration file, which redismon cannot read. A setting, user or role that was "
        "changed at run time, as with CONFIG SET or ACL SETUSER, is lost unless it was saved."
    )
    yield from _signs_of_unsaved_changes(node)
    if node.sample is not None and node.sample.major < 7:
        yield (
            f"Whether CONFIG SET has changed dir on {node.address} while redismon did not watch. "
            "Its AOF and its nodes.conf would then still be in the old directory."
        )
    yield "Whether the shutdown is clean, and the same files are there at the next start."


def _signs_of_unsaved_changes(node: Node) -> Iterator[str]:
    used = node.sample.stats.used if node.sample and node.sample.stats else ()
    if names := list(unsaved_changes(node)):
        yield f"Whether the file of {node.address} has its changes to {some_of(names, 5)}."
    elif "config|set" in used and "config|rewrite" not in used:
        yield f"What CONFIG SET has changed on {node.address}, where no CONFIG REWRITE has run."
    if "acl|setuser" in used and {"acl|save", "config|rewrite"}.isdisjoint(used):
        yield f"What ACL SETUSER has changed on {node.address}, where nothing has saved its users."
