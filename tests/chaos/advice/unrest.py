"""What the servers are still about to do by themselves.

Until that is done, a loss could be the work of the fault as well as of the advice.
"""

from tests.chaos.advice.readiness import votes

SYNC_TAKES = 12
NOTICING_TAKES = 15
ELECTION_TAKES = 25
# Sentinel reads INFO every 10 s, and lets a wrong role stand for up to three such rounds.
SENTINEL_TAKES = 50


def unrest(state):
    """Each thing that is under way, with the seconds after which it must be stuck."""
    found = {f"{a} is busy": SYNC_TAKES for a, server in state.servers.items() if server.busy}
    if state.sentinels:
        found |= _of_sentinels(state)
    for members in state.clusters.values():
        found |= _of_cluster(state, members)
    return found


def _of_sentinels(state):
    found, running = {}, state.servers.keys() | state.sentinels.keys()
    master = state.sentinels_master
    for address, view in state.sentinels.items():
        known = {view.master, *view.replicas, *view.peers}
        if view.master != master or (known - running) - view.down:
            found["a Sentinel has yet to notice"] = NOTICING_TAKES
        if (view.down - {master}) & running:
            found["a Sentinel has yet to notice"] = NOTICING_TAKES
        replicas = {a: state.servers[a] for a in view.replicas & state.servers.keys()}
        if state.masters:
            direct = {
                a for a, each in state.servers.items() if each.upstream == master and each.linked
            }
            if (direct | state.sentinels.keys()) - known - {address} or master in view.down:
                found["a Sentinel has yet to notice"] = NOTICING_TAKES
            if view.failing_over or any(each.upstream != master for each in replicas.values()):
                found["Sentinel has a node to correct"] = SENTINEL_TAKES
        elif votes(state) and any(each.priority for each in replicas.values()):
            found["Sentinel has a failover to make"] = SENTINEL_TAKES
    return found


def _of_cluster(state, members):
    found = {}
    masters = [each for each in members if each.slots]
    has_majority = sum(map(state.runs, masters)) > len(masters) / 2
    for member in members:
        if "handshake" in member.flags or state.runs(member) == member.suspected:
            found["a member has yet to notice"] = NOTICING_TAKES
        if member.slots and has_majority and not state.runs(member):
            replicas = (each for each in members if each.master_id == member.id)
            if any(state.runs(each) and "nofailover" not in each.flags for each in replicas):
                found["the cluster has a failover to make"] = ELECTION_TAKES
    return found
