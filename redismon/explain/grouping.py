"""Tells which snapshots are of one node, and compares those of different nodes."""

from collections.abc import Iterator

from redismon.explain.claims import Claim
from redismon.explain.pasted_node import PastedNode, master_of, seconds_between
from redismon.explain.snapshots import Snapshot
from redismon.facts.address import is_loopback
from redismon.report.result import Severity
from redismon.report.units import format_bytes

PINGS_ALONE = 1024  # keepalives move an offset too
LONGEST_PAUSE = 86400.0  # between two snapshots of a node that nothing names


def nodes_of(snapshots: list[Snapshot]) -> list[PastedNode]:
    groups: list[list[Snapshot]] = []
    for snapshot in snapshots:
        group = next((g for g in reversed(groups) if _same_node(g[-1], snapshot)), None)
        if group is None:
            groups.append([snapshot])
        elif (seconds_between(group[-1], snapshot) or 0) > 0:
            group.append(snapshot)
        elif (seconds_between(snapshot, group[0]) or 0) > 0 and "run_id" in snapshot.fields:
            group.insert(0, snapshot)
        elif snapshot.address and snapshot.fields.keys() >= _lasting_keys(group[-1]):
            group[:] = [snapshot]  # a later look at the same things, after an unknown time
        else:
            groups.append([snapshot])
    return [PastedNode(group) for group in groups]


def _lasting_keys(snapshot: Snapshot) -> set[str]:
    """A reply without fields is never superseded; the keys of a broken link go when it mends."""
    passing = ("master_sync_", "master_link_down")
    keys = {key for key in snapshot.fields if not key.startswith(passing)}
    return keys | ({""} if snapshot.clients or not keys else set())


def _same_node(first: Snapshot, second: Snapshot) -> bool:
    a, b = first.fields, second.fields
    if master_of(first) != master_of(second) or first.label != second.label:
        return False
    if first.address != second.address and first.address and second.address:
        return False
    if "run_id" in a and "run_id" in b:
        return a["run_id"] == b["run_id"]
    # The same loopback prompt can be on any machine.
    if first.address and second.address and not is_loopback(first.address):
        return True
    # Replicas of one master look alike, so only a name tells them apart.
    alike = all(a.get(key) == b.get(key) for key in ("role", "tcp_port", "master_replid"))
    pause = seconds_between(first, second) or 0
    return alike and "master_link_status" not in a and 0 < pause < LONGEST_PAUSE


def lost_writes(nodes: list[PastedNode]) -> Iterator[Claim]:
    """Whenever each was taken: an offset past the point of a takeover never reached the heir."""
    furthest = {
        node.state.info.master_replid: node
        for node in sorted(nodes, key=lambda node: node.state.info.master_repl_offset or 0)
    }
    for heir in nodes:
        parent, fork = heir.state.parent_replid, heir.state.info.second_repl_offset
        old = furthest.get(parent) if parent and heir.state.role == "master" else None
        if old is None or old is heir or fork is None or fork < 0:
            continue
        lost = (old.state.info.master_repl_offset or 0) - (fork - 1)
        if lost > PINGS_ALONE:
            yield Claim(
                "writes_lost",
                Severity.CRITICAL,
                f"The new master{f' {heir.address}' if heir.address else ''} lacks at least "
                f"{format_bytes(lost)} of the writes that its predecessor took.",
                old.latest.quotes_of("master_replid", "master_repl_offset")
                + heir.latest.quotes_of("master_replid2", "second_repl_offset"),
                ("Save the old master's data before it resyncs, which discards those writes.",),
                {"lost_bytes": lost},
                heir.address,
            )
