"""Stops that the gate has allowed, and that are not over yet."""

from collections.abc import Iterable

from redismon.facts.planned import Window
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

UPTIME_IS_WITHIN = 2.0  # INFO gives whole seconds


def node_of(window: Window, snapshot: Snapshot) -> Node | None:
    """A window stays with its server, and a proxy's address does not."""
    return snapshot.nodes.get(window.node or "") or snapshot.by_own_address.get(window.node or "")


def reserved_in(snapshot: Snapshot, own: Iterable[Window], anywhere: Iterable[Window]) -> set[str]:
    """The addresses of its nodes, given this deployment's windows and those of all deployments."""
    by_address = (node_of(window, snapshot) for window in own if window.is_reserved)
    run_ids = {window.run_id for window in anywhere if window.is_reserved and window.run_id}
    nodes = snapshot.nodes.values() if run_ids else ()
    by_run_id = (node for node in nodes if node.sample and node.sample.info.run_id in run_ids)
    return {node.address for node in (*by_address, *by_run_id) if node is not None}


def is_over(window: Window, snapshot: Snapshot, wall: float) -> bool:
    """Whether a new process has taken the place of the reserved one, and is healthy.

    A node that was silent for a while, and then answers as before, may still be about to stop.
    """
    node = node_of(window, snapshot) if window.is_reserved else None
    if node is None or node.current is None or node.current.info.run_id in (None, window.run_id):
        return False
    uptime = node.current.info.uptime_in_seconds
    is_new = uptime is not None and uptime <= wall - window.started_at + UPTIME_IS_WITHIN
    return is_new and _is_healthy(node, snapshot)


def _is_healthy(node: Node, snapshot: Snapshot) -> bool:
    if node.current is None or node.current.info.loading or node.declared_dead:
        return False
    if node.role == "sentinel":
        return not node.is_in_tilt and _is_seen_by_its_peers(node, snapshot)
    if node.role == "master" and node.successor is not None:
        return False  # it has yet to follow the master that replaced it
    own = snapshot.above.get(node.address) if node.role != "master" else None
    below = (e for e in snapshot.links_below(node.address) if snapshot.nodes[e.replica].current)
    has_its_link = node.role == "master" or own is not None
    links = filter(None, (own, *below))
    return has_its_link and all(link.working and not link.catching_up for link in links)


def _is_seen_by_its_peers(sentinel: Node, snapshot: Snapshot) -> bool:
    return all(
        peer.is_reachable
        for sentinels in snapshot.sentinels
        for views in sentinels.views.values()
        for view in views
        if snapshot.node_at(view.observer).current
        for peer in view.peers or ()
        if sentinels.place_of(peer) == sentinel.address
    )
