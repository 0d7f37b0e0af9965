"""Whether the loss of any one host or zone would be survived. The gate's rehearsal decides it."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence

from msgspec.structs import replace

from redismon.report.review import Survival
from redismon.report.units import some_of
from redismon.rules.failover.gate import harms_of_a_stop
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.review.machines import Placement, machines_of
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

Steps = Generator[None, None, Survival]  # a large cluster takes long, so it pauses after each node

MOST_REASONS = 3
NO_ZONES = Survival(
    survives=None,
    reasons=("no node has a known zone",),
    remedies=(
        "Give every node a zone, with `zones` in the configuration or a label in the inventory.",
    ),
)
_MAY_SHARE = Survival(
    survives=None,
    survives_if_apart=True,
    reasons=("its nodes have different addresses, but may be pods or containers on one machine",),
    remedies=(
        "It survives if each address is a machine of its own, so check that. redismon can tell "
        "from the label `machine` in the inventory, or from different `zones`.",
    ),
)
_UNREAD = Survival(survives=None, reasons=("no node has been read",))
_ADD_A_COPY = "Add a replica somewhere else, and let it sync."
_SAYS_NOTHING = (Kind.UNREAD, Kind.UNDER_WAY)


def of_any_host(snapshot: Snapshot, placements: Mapping[str, Placement]) -> Steps:
    """A yes must also hold if machines that cannot be told apart are one."""
    members = _members(snapshot)
    machines, found = machines_of(members, placements), []
    for machine in machines:
        found.append((yield from _without(machine.name, machine.nodes, snapshot)))
    worst, tried = _worst(found), {frozenset(each.nodes) for each in machines}
    for machine in machines if worst.survives else ():
        at_most = frozenset(n for each in machines if each.may_be(machine) for n in each.nodes)
        if at_most not in tried:
            tried.add(at_most)
            nodes = [node for node in members if node in at_most]
            if not (yield from _without(machine.name, nodes, snapshot)).survives:
                return replace(_MAY_SHARE, needs_operator=worst.needs_operator)
        yield
    return worst


def of_any_zone(snapshot: Snapshot) -> Steps:
    """A yes must hold wherever the nodes without a zone are."""
    zones: dict[str, list[Node]] = defaultdict(list)
    for node in _members(snapshot):
        zones[(node.zone or "").casefold()].append(node)
    anywhere = [node for node in zones.pop("", []) if not node.has_stopped]
    found = []
    for _, nodes in sorted(zones.items()):
        zone = nodes[0].zone or ""
        survival = yield from _without(zone, nodes, snapshot)
        if survival.survives and anywhere:
            survival = yield from _without(zone, nodes + anywhere, snapshot)
            if not survival.survives:
                reason = f"the zone of {some_of([node.address for node in anywhere])} is not known"
                survival = replace(NO_ZONES, place=zone, reasons=(reason,))
        found.append(survival)
    return _worst(found) if found else NO_ZONES


def _members(snapshot: Snapshot) -> list[Node]:
    """Masters first, since their loss is the likeliest to settle the answer."""
    return sorted(snapshot.members, key=lambda node: node.role != "master")


def _without(place: str, nodes: Sequence[Node], snapshot: Snapshot) -> Steps:
    addresses = {node.address for node in nodes}
    obstacles: list[Obstacle] = []
    needs_operator = loses_data = False
    for node in nodes:
        found = harms_of_a_stop(node, addresses - {node.address}, (), snapshot, for_good=True)
        obstacles += found.obstacles
        needs_operator |= any(each.manager == "nobody" for each in found.failovers)
        is_last_copy = bool(found.failovers) and _has_every_copy(addresses, node, snapshot)
        loses_data = is_last_copy or any(each.kind is Kind.DATA for each in found.obstacles)
        if is_last_copy:
            reason = f"every copy of the data of {node.address} is there"
            obstacles = [Obstacle(Kind.DATA, reason, _ADD_A_COPY)]
        if loses_data:
            break
        yield
    certain = [each for each in obstacles if each.kind not in _SAYS_NOTHING]
    shown = sorted(dict.fromkeys(certain or obstacles), key=lambda each: each.kind is not Kind.DATA)
    shown = shown[:MOST_REASONS]
    return Survival(
        survives=False if certain else None if obstacles else True,
        place=place if obstacles else None,
        loses_data=loses_data and not snapshot.is_cache,
        needs_operator=needs_operator,
        reasons=tuple(each.reason for each in shown),
        remedies=tuple(dict.fromkeys(each.remedy for each in shown if each.remedy)),
    )


def _has_every_copy(addresses: set[str], master: Node, snapshot: Snapshot) -> bool:
    replicas = {node.address for node in nodes_below(master, snapshot)}
    return master.lists_every_replica and replicas <= addresses


def _worst(found: Iterable[Survival]) -> Survival:
    def badness(each: Survival) -> tuple[bool, ...]:
        return each.loses_data, each.survives is False, each.survives is None, each.needs_operator

    return max(found, key=badness, default=_UNREAD)
