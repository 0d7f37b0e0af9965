"""How able a deployment is to fail over, and whether that got worse.

A successor is a running replica that is linked to the master, has its writes apart from the last
2 s, has the maxmemory for them, and could be elected. Without a master, it is any replica that has
data and could be elected, so a deployment that gets a master may have fewer.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Readiness:
    has_master: bool
    successors: int  # replicas that could take over
    votes: int | None = None  # how many voters must fail to block an election; None without any


def readiness(state, keys):
    """`keys` has, for each running node, the writes that have had the time to reach a replica."""
    if state.masters:
        successors = max(len(_successors(state, keys, master)) for master in state.masters)
    else:
        with_data = (a for a in state.group if a in state.servers and keys[a])
        successors = sum(_is_electable(state, each) for each in with_data)
    return Readiness(bool(state.masters), successors, votes(state))


def setbacks(before, after):
    """What is worse than before. A weakness that is as it was is none."""
    found = []
    if before.has_master and not after.has_master:
        found.append("no master is left")
    # A promotion uses a replica up, and a deployment that gets a master has failed over.
    elif before.has_master == after.has_master and after.successors < before.successors:
        found.append(f"replicas that could take over: {before.successors}, then {after.successors}")
    if before.votes is not None and after.votes < before.votes:
        found.append(f"voters that must fail to block it: {before.votes}, then {after.votes}")
    return tuple(found)


def _successors(state, keys, master):
    return [
        each
        for each in state.followers(master)
        if each in state.group
        and keys[each] >= keys[master]
        and _has_room(state.servers[each], state.servers[master])
        and _is_electable(state, each)
    ]


def _has_room(replica, master):
    """For the master's data, or at least for as much as the master has room for."""
    needed = min(master.used_memory, master.maxmemory or master.used_memory)
    return not replica.maxmemory or replica.maxmemory >= needed


def _is_electable(state, address):
    server = state.servers[address]
    if state.manager == "sentinel":
        # Any Sentinel may become the leader, and it chooses among the replicas that it knows.
        known = (address in view.replicas - view.down for view in state.sentinels.values())
        return bool(server.upstream and server.priority and state.sentinels) and all(known)
    if state.manager == "cluster":
        own = state.myself(address)
        if not own or "slave" not in own.flags or "nofailover" in own.flags:
            return False
        voters = [m for m in state.clusters[address] if m.slots and state.runs(m)]
        listed = (
            any((m.id, m.master_id) == (own.id, own.master_id) for m in state.clusters[v.address])
            for v in voters
        )
        return server.ever_linked and all(listed)
    return True


def votes(state):
    if state.manager == "sentinel":
        spare = [_spare_sentinels(state, view) for view in state.sentinels.values()]
    elif state.manager == "cluster":
        spare = [_spare_masters(state, state.clusters.get(each, ())) for each in state.group]
    else:
        return None
    return max([-1, *spare]) + 1


def _spare_sentinels(state, view):
    voters = 1 + len(view.peers & state.sentinels.keys())
    return voters - max(view.quorum, (len(view.peers) + 1) // 2 + 1)


def _spare_masters(state, members):
    """The data set's own master has no vote, since it is the one that would have failed."""
    masters = [each for each in members if each.slots]
    voters = sum(state.runs(each) and each.address not in state.group for each in masters)
    return voters - (len(masters) // 2 + 1)
