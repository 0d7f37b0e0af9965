"""Advice that changes a server. It is rehearsed, and then printed; it is never run."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from redismon.rules.advice.steps import how_to_keep, is_in_the_file, lines_of
from redismon.rules.failover.obstacles import Kind
from redismon.rules.rehearsal.actions import Action, Follow, Restart, Set
from redismon.rules.rehearsal.rehearse import Consequences, rehearse
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

_CURABLE = (Kind.DATA, Kind.TO_SETTLE)


class Remedy(Struct, frozen=True):
    id: str  # the name of its setting, or else what it is called in a sentence
    cost: str
    undo: str = "set it back to {old}."
    loses_data: str | None = None  # how it can; this is said first


def advise(
    remedy: Remedy,
    purpose: str,
    actions: Sequence[Action],
    snapshot: Snapshot,
    may_lose: bool = False,
    **facts: str,
) -> tuple[str, ...]:
    """`may_lose` is for when every way out loses data. `facts` fill in the remedy's texts."""
    found = rehearse(snapshot, actions)
    if harm := first_harm(found, may_lose):
        if found.harms[0].kind is Kind.NO_LIMIT:
            return (f"{purpose} redismon gives no size: {harm}.",)
        change = (
            f"a new {remedy.id}" if any(isinstance(each, Set) for each in actions) else remedy.id
        )
        return (f"redismon advises against {change}: {harm}.",)
    lines = [*warnings_of(found, remedy.loses_data), *_about_restarts(actions, snapshot)]
    lines.append(f"{purpose} {remedy.cost.format(**facts)}")
    lines += (line for action in actions for line in lines_of(action, snapshot))
    lines += (*_keep_the_roles(actions, snapshot), *how_to_keep(actions, snapshot))
    return (*lines, f"To undo it: {remedy.undo.format(**facts)}")


def first_harm(found: Consequences, may_lose: bool = False) -> str | None:
    harms = (each for each in found.harms if not (may_lose and each.kind is Kind.DATA))
    return next((each.reason for each in harms), None)


def warnings_of(found: Consequences, own_loss: str | None = None) -> Iterator[str]:
    losses = [each.reason for each in found.obstacles if each.kind is Kind.DATA]
    if losses or own_loss:
        yield f"This can lose data: {'; '.join(filter(None, (*losses, own_loss)))}."
    if unchecked := [each.reason for each in found.obstacles if each.kind is not Kind.DATA]:
        yield f"Check first: {'; '.join(unchecked)}."
    yield from (each.remedy for each in found.obstacles if each.remedy and each.kind in _CURABLE)


def _about_restarts(actions: Sequence[Action], snapshot: Snapshot) -> Iterator[str]:
    for node in _restarted_for_its_file(actions, snapshot):
        if harm := first_harm(rehearse(snapshot, [Restart(node.address)])):
            yield f"Do not restart {node.address} for this: {harm}."


def _restarted_for_its_file(actions: Sequence[Action], snapshot: Snapshot) -> list[Node]:
    """Whoever changes a file is about to restart that server."""
    steps = ((each, snapshot.node_at(each.node)) for each in actions)
    edited = (node for action, node in steps if node.current and is_in_the_file(action, node))
    return [node for node in dict.fromkeys(edited) if Restart(node.address) not in actions]


def _keep_the_roles(actions: Sequence[Action], snapshot: Snapshot) -> Iterator[str]:
    """A file that nobody could rewrite may have an old role. Not each promotion leaves a trace."""
    for node in _restarted_for_its_file(actions, snapshot):
        link = snapshot.above.get(node.address) if node.role == "replica" else None
        has_a_file = node.sample is not None and bool(node.sample.info.config_file)
        if node.may_be_managed or not has_a_file:
            continue
        if link is None:
            yield f"On {node.address}, remove any replicaof line from its configuration file."
        else:
            stay = Follow(node.address, link.connected_to or link.upstream, in_file=True)
            yield from lines_of(stay, snapshot)
