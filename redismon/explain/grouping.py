"""Tells which printouts are of one node."""

from redismon.explain.printouts import Printout, seconds_between
from redismon.facts.address import is_loopback
from redismon.facts.unknown import above, below

LONGEST_PAUSE = 86400.0  # between two printouts of a node that nothing names


def by_node(printouts: list[Printout]) -> list[list[Printout]]:
    groups: list[list[Printout]] = []
    similar: dict[object, list[list[Printout]]] = {}
    for printout in printouts:
        candidates = similar.setdefault((printout.master, printout.label), [])
        group = next((g for g in reversed(candidates) if _same_node(g[-1], printout)), None)
        if group is None:
            groups.append([printout])
            candidates.append(groups[-1])
        elif above(seconds_between(group[-1], printout), 0):
            group.append(printout)
        elif above(seconds_between(printout, group[0]), 0) and "run_id" in printout.fields:
            group.insert(0, printout)
        elif printout.address and printout.fields.keys() >= _lasting_keys(group[-1]):
            group[:] = [printout]  # a later look at the same things, after an unknown time
        else:
            groups.append([printout])
            candidates.append(groups[-1])
    return groups


def _lasting_keys(printout: Printout) -> set[str]:
    """A reply without fields is never superseded; the keys of a broken link go when it recovers."""
    passing = ("master_sync_", "master_link_down")
    keys = {key for key in printout.fields if not key.startswith(passing)}
    return keys | ({""} if printout.clients or not keys else set())


def _same_node(first: Printout, second: Printout) -> bool:
    """For two that have the same master and the same label."""
    a, b = first.fields, second.fields
    if first.address != second.address and first.address and second.address:
        return False
    if "run_id" in a and "run_id" in b:
        return a["run_id"] == b["run_id"]
    # The same loopback prompt can be on any machine.
    if first.address and second.address and not is_loopback(first.address):
        return True
    # Replicas of one master look alike, so only a name tells them apart.
    if "master_link_status" in a:
        return False
    pause = seconds_between(first, second)
    is_soon_after = above(pause, 0) and below(pause, LONGEST_PAUSE)
    likeness = ("role", "tcp_port", "master_replid")
    return is_soon_after and all(a.get(key) == b.get(key) for key in likeness)
