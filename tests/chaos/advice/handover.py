"""A planned failover, made so that it loses nothing."""

from tests.chaos.advice import files
from tests.chaos.advice.state import priorities
from tests.chaos.gate.probes import running
from tests.chaos.topologies import GROUP

TAKES = 20


class RefusedError(Exception):
    """A server would not do what the advice asked for."""


def hand_over(stage, successor):
    # Sentinel and the cluster refuse a replica that they have not heard from since its restart.
    stage.settle(at_most=TAKES)
    now = stage.state
    if successor.address in now.masters:
        return
    masters = (address for address, server in now.servers.items() if not server.upstream)
    old = next((each for each in masters if successor.address in now.followers(each)), None)
    if old is None:
        raise RefusedError(f"{successor} has no working link to a master")
    stage.stop_stale_writers()  # the step says to move the clients
    how = {"cluster": _in_cluster, "sentinel": _through_sentinel}.get(stage.manager, _by_hand)
    how(stage, stage.at(old), successor)
    if stage.master.address == old:
        stage.master = successor
    stage.wait(TAKES, lambda: old in stage.state.followers(successor.address))


def _expect(stage, condition, failure):
    if not stage.wait(TAKES, condition):
        raise RefusedError(failure)


def _in_cluster(stage, old, successor):
    successor.call("CLUSTER", "FAILOVER")
    _expect(stage, lambda: successor.is_master, f"CLUSTER FAILOVER did not promote {successor}")


def _by_hand(stage, old, successor):
    if successor.upstream_host != old.host:  # FAILOVER takes only a direct replica
        successor.call("REPLICAOF", old.host, old.port)
        files.set_upstream(successor, old)
        _expect(stage, lambda: successor.synced, f"{successor} cannot sync from {old}")
    siblings = [n for n in running(stage.nodes) if n.upstream_host == old.host and n.synced]
    old.call("FAILOVER", "TO", successor.host, successor.port, "TIMEOUT", 5000)
    stage.wait(TAKES, lambda: old.info()["master_failover_state"] == "no-failover")
    if not successor.is_master:
        raise RefusedError(f"FAILOVER did not promote {successor}")
    files.set_upstream(successor, None)
    _repoint([old, *siblings], successor)


def _through_sentinel(stage, old, successor):
    """Sentinel takes no name, so the other replicas get priority 0 for the while."""
    sentinel = running(stage.sentinels)[0]
    rivals = [node for node in running(stage.nodes) if node not in (old, successor)]
    usual = {node: node.config("GET", "replica-priority")[1] for node in rivals}
    was_writing = stage.writing

    def caught_up():
        return stage.keys(successor) >= stage.keys(old)

    def all_agree():
        views = stage.state.sentinels.values()
        return all(view.master == successor.address for view in views)

    try:
        for node in rivals:
            node.config("SET", "replica-priority", 0)
        stage.wait(TAKES, lambda: not any(priorities(sentinel).get(n.address) for n in rivals))
        stage.writing = False
        stage.wait(0.5)  # for the writes that are on their way
        stage.wait(5, caught_up)
        sentinel.call("SENTINEL", "FAILOVER", GROUP)
        _expect(stage, all_agree, f"SENTINEL FAILOVER did not promote {successor}")
        _repoint([old], successor)
    finally:
        stage.writing = was_writing
        for node, priority in usual.items():
            node.config("SET", "replica-priority", priority)
            files.set_directive(node, "replica-priority", priority)


def _repoint(nodes, master):
    for node in nodes:
        if node is not master:
            node.call("REPLICAOF", master.host, master.port)
            files.set_upstream(node, master)
