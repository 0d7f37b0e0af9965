"""One server is one node: merges the addresses that lead to the same process."""

from redismon.facts.address import split_address
from redismon.model.directory import Directory
from redismon.model.node import Node

SAME_ROUND = 1.0


def merge_aliases(nodes: dict[str, Node]) -> None:
    first: dict[tuple[str, int | None], Node] = {}
    for node in list(nodes.values()):
        if node.same_as:
            _review_alias(node, nodes)
        state = node.current
        if state is None or not state.info.run_id or node.address not in nodes:
            continue
        identity = state.info.run_id, state.info.tcp_port
        other = first.setdefault(identity, node)
        if other is not node and state.info.run_id.strip("0"):
            kept, merged = sorted((other, node), key=_preference)
            first[identity] = kept
            _merge(merged, kept, nodes)
    unreached = [node for node in nodes.values() if node.only_heard_of and not node.same_as]
    if unreached:
        _merge_by_address(unreached, nodes)


def _preference(node: Node) -> tuple[bool, bool, bool, bool, float]:
    own_port = node.state is not None and split_address(node.address)[1] == node.state.info.tcp_port
    is_target = node.origin.target is not None
    stands_aside = node.same_as is not None and is_target
    return not node.named, not is_target, stands_aside, not (own_port or is_target), node.first_seen


def _merge(merged: Node, kept: Node, nodes: dict[str, Node]) -> None:
    kept.same_as = None
    kept.own_address_tried |= merged.own_address_tried
    if merged.origin.target is not None:
        merged.same_as = kept.address  # still polled, since a name can move to another server
    else:
        kept.aliases = [*kept.aliases[-7:], merged.address]
        del nodes[merged.address]


def _review_alias(alias: Node, nodes: dict[str, Node]) -> None:
    original = nodes.get(alias.same_as or "")
    ours, theirs = alias.current, original.current if original else None
    differs = (
        ours is not None
        and theirs is not None
        and abs(ours.time - theirs.time) < SAME_ROUND
        and ours.info.run_id != theirs.info.run_id
    )
    if alias.origin.target is None:
        if original is None or differs or alias.failure:
            del nodes[alias.address]  # a wrong guess at a server's own address
    elif original is None or differs:
        alias.same_as = None


def _merge_by_address(unreached: list[Node], nodes: dict[str, Node]) -> None:
    """An address that never answered is no new node if another node is known to have it."""
    known = {
        address: node
        for node in nodes.values()
        if not node.only_heard_of
        for address in (node.address, *node.resolved, *node.aliases)
    }
    for node in unreached:
        for address in (node.address, *node.resolved):
            if address in known:
                _merge(node, known[address], nodes)
                break


def try_own_addresses(directory: Directory, now: float) -> None:
    """A server that was found through a tunnel is tried, once, at the address it gives itself."""
    for node in list(directory.nodes.values()):
        state = node.current
        if node.own_address_tried or state is None or not state.replica_clients:
            continue
        node.own_address_tried = True
        origin, own = node.origin, state.replica_clients[0].local_address
        port = split_address(own)[1]
        if origin.target or origin.mapped or port in (0, split_address(node.address)[1]):
            continue
        own = directory.localise(own, node)
        if directory.find(own) is None and (guess := directory.mention(own, node)):
            guess.same_as, guess.first_seen = node.address, now
