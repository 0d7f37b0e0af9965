"""Places the pasted nodes on timelines, as a first poll of each would."""

from collections.abc import Sequence

from msgspec.structs import replace

from redismon.explain.deployment import PastedDeployment
from redismon.explain.pasted_node import EPOCH, PastedNode
from redismon.explain.provenance import Lines
from redismon.explain.quotes import Quote
from redismon.facts.sample import Sample
from redismon.facts.unknown import lowest_if_unknown
from redismon.tracking.contact import Contact
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.groups import Listings
from redismon.tracking.hellos import NO_HELLOS
from redismon.tracking.leaders import PINGED_WITHIN, Leaders
from redismon.tracking.link import Wiring
from redismon.tracking.losses import Losses
from redismon.tracking.round import Round
from redismon.tracking.server import Server
from redismon.tracking.timelines import Timelines

# Printouts were not taken together, so none of them shows that an older master is still alive.
_LATER = EPOCH + 2 * PINGED_WITHIN


def timeline_deployment(nodes: Sequence[PastedNode]) -> PastedDeployment:
    deployment, timelines = PastedDeployment(_LATER), Timelines()
    parents = {node.sample.parent_replid for node in nodes if node.sample.role == "master"}
    successors: dict[str, Endpoint] = {}
    quotes: dict[str, list[Quote]] = {}
    furthest: dict[str | None, PastedNode] = {}  # by timeline
    for node in sorted((each for each in nodes if each.sample.info.master_replid), key=_order):
        sample = _as_first_poll(node)
        is_heir = sample.role == "master" and sample.stream not in parents
        stand_in = "the new master" if is_heir else f"the old {sample.role or 'server'}"
        name = deployment.name(node.latest.address, node.latest.label or stand_in)
        timelines.observe(Server(name, sample), name, Contact(), None, NO_HELLOS)
        position = timelines.holdings[name].position
        deployment.add(name, current=sample, role=sample.role, position=position)
        if sample.offset == getattr(timelines.by_id.get(sample.stream or ""), "end", None):
            furthest.setdefault(sample.stream, node)
        if is_heir:
            successors[name] = Endpoint(name, EPOCH, server=Server(name, sample))
            quotes[name] = node.latest.quotes_of("master_replid2", "second_repl_offset")
    listings, wiring, losses = Listings({}, {}, frozenset(), {}), Wiring(()), Losses()
    leaders = Leaders(successors.values(), timelines, listings, wiring, _LATER)
    losses.update(Round(_LATER, successors, wiring, listings, timelines, leaders))
    found = []
    for loss in losses.found:
        if old := furthest.get(loss.timeline):
            quotes[loss.successor] += old.latest.quotes_of("master_replid", "master_repl_offset")
        found.append(
            replace(loss, old_master=timelines.by_id[loss.timeline].master or "its master")
        )
    deployment.lines["writes_lost"] = Lines(by_name=quotes)
    return deployment.close(ancestry=timelines.ancestry, losses=found)


def _order(node: PastedNode) -> tuple[bool, float]:
    """A timeline goes by the first sample of its master, so the furthest comes first."""
    return node.sample.role != "master", -lowest_if_unknown(node.sample.offset)


def _as_first_poll(node: PastedNode) -> Sample:
    """A few lines of commandstats do not show that no PUBLISH has moved the offset."""
    has_all_stats = "cmdstat_info" in node.latest.fields
    return replace(node.sample, time=EPOCH, stats=node.sample.stats if has_all_stats else None)
