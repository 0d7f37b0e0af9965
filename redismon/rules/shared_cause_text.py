"""The sentence that names a shared cause, and what to check first."""

from collections.abc import Sequence

from redismon.report.units import plural
from redismon.rules.shared_causes import Shared, SharedCauses, Tie
from redismon.rules.wording import command_name

NODES_NAMED = 6


def describe_shared(
    tie: Tie, nodes: Sequence[str], causes: SharedCauses
) -> tuple[str, tuple[str, ...]]:
    number, place, snapshot = len(nodes), tie.place, causes.snapshot
    more = f" and {number - NODES_NAMED:,} more" if number > NODES_NAMED else ""
    named = ", ".join(nodes[:NODES_NAMED]) + more
    have_stopped = all(a in snapshot.nodes and snapshot.nodes[a].has_stopped for a in nodes)
    match tie.shared:
        case Shared.NOTHING_ANSWERS:
            return _nothing_answers(plural(len(causes.by_host), "host"), named, have_stopped)
        case Shared.HOST:
            check = f"Check the host {place} first: it may be down, or cut off from the network."
            if have_stopped:
                check = f"The host {place} refuses connections. Check whether it has just rebooted."
            return f"No node on the host {place} answers: {named}.", (check,)
        case Shared.OUT_OF_SIGHT:
            return f"Only this monitor cannot reach {number:,} nodes: {named}.", ()
        case Shared.CLUSTER:
            check = "Check what these nodes have in common: a host, a rack or a zone."
            return f"{number:,} nodes of the cluster failed together: {named}.", (check,)
        case Shared.SENTINELS:
            return f"{number:,} Sentinels of one group do not answer: {named}.", ()
        case Shared.UPSTREAM:
            state = "is cut off from"
            if snapshot.working_replicas(place):
                state = "writes faster than it can send to"
            check = f"Check {place} and its network first, because none of its links is healthy."
            return f"{place} {state} all its replicas: {named}.", (check,)
        case Shared.DISK:
            return f"{number:,} nodes on the host {place} have disk trouble: {named}.", ()
        case Shared.SLOT_MAP_CALLERS:
            return f"Clients keep asking {number:,} nodes for the slot map: {named}.", ()
        case Shared.CLIENT:
            return f"Clients on {place} do not read the replies of {number:,} nodes: {named}.", ()
        case Shared.COMMAND:
            return f"{command_name(place)} blocks {number:,} nodes: {named}.", ()
    return f"{number:,} nodes have the same problem: {named}.", ()


def _nothing_answers(hosts: str, named: str, have_stopped: bool) -> tuple[str, tuple[str, ...]]:
    sentence = f"redismon cannot reach any node of this deployment, on any of its {hosts}: {named}."
    if have_stopped:
        return f"{sentence} They all refuse connections.", (
            "Either every server was stopped, or a firewall rejects this monitor. Try a node "
            "from another machine. Start a master that has no persistence last: it would erase "
            "the data on its replicas.",
        )
    return f"{sentence} The likely cause is the network between them and this monitor.", (
        "Try a node from another machine. Do not fail over only because of this alert.",
    )
