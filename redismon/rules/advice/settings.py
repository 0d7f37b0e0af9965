"""A setting for a master and its replicas, so that it still holds after a failover."""

from collections.abc import Sequence

from msgspec.structs import replace

from redismon.rules.advice.remedy import Remedy, advise, first_harm
from redismon.rules.rehearsal.actions import Set
from redismon.rules.rehearsal.rehearse import rehearse
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot


def with_its_replicas(node: Node, snapshot: Snapshot) -> list[Node]:
    return [node, *(each for each in nodes_below(node, snapshot) if each.is_polled)]


def set_on(
    nodes: Sequence[Node],
    setting: Set,
    remedy: Remedy,
    purpose: str,
    snapshot: Snapshot,
    **facts: str,
) -> tuple[str, ...]:
    """The setting is for its own node. Any other that it would harm is skipped."""
    actions, skipped = [], []
    for node in nodes:
        action = replace(setting, node=node.address)
        if action != setting and (harm := first_harm(rehearse(snapshot, [action]))):
            skipped.append(f"{node.address} is skipped, so a failover to it undoes this: {harm}.")
        else:
            actions.append(action)
    lines = advise(remedy, purpose, actions, snapshot, False, **facts)
    return (*lines, *skipped) if len(lines) > 1 else lines
