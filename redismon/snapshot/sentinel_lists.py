"""Where the nodes that Sentinels list are not those that the polls have found."""

from redismon.facts.sentinel import Group, Instance, SentinelSet
from redismon.facts.streaks import Tally
from redismon.facts.unknown import above, lowest_if_unknown
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

DENIALS_END_AFTER = 10.0  # a Sentinel tries every second or two


def answering(views: tuple[Group, ...], snapshot: Snapshot) -> list[Group]:
    """The views of the Sentinels that answer, and that agree on the master."""
    alike = (view for view in views if view.chosen.address == views[0].chosen.address)
    return [v for v in alike if v.peers is not None and snapshot.node_at(v.observer).current]


def with_unknown_peers(views: tuple[Group, ...], snapshot: Snapshot) -> list[Group]:
    """By numbers, since a Sentinel may announce an address that redismon does not use for it."""
    views_now = answering(views, snapshot)
    return [view for view in views_now if len(view.peers or ()) + 1 < len(views_now)]


def unlisted_by(view: Group, sentinels: SentinelSet, snapshot: Snapshot) -> list[str]:
    if view.master.is_down or view.is_failing_over:
        return []
    listed = {each.address for each in view.replicas} | set(map(sentinels.place_of, view.replicas))
    run_ids = {each.id for each in view.replicas if each.id}

    def is_unlisted(link: Link) -> bool:
        if not link.working or link.line is None or link.replica_sample is None:
            return False
        info = link.replica_sample.info
        is_listed = info.run_id in run_ids or not listed.isdisjoint(
            (link.replica, link.line.address)
        )
        # SENTINEL REPLICAS hides one with `replica-announced no`, and only its own INFO tells.
        return not is_listed and info.replica_announced is not False

    links = snapshot.links_below(sentinels.place_of(view.master))
    return [link.replica for link in links if is_unlisted(link)]


def do_not_meet(views: tuple[Group, ...], snapshot: Snapshot) -> bool:
    """Sentinels are missing from their peers' lists, which a dead one would not be."""
    knows_too_few = any(len(v.peers or ()) + 1 < v.needed for v in answering(views, snapshot))
    return knows_too_few or bool(with_unknown_peers(views, snapshot))


def is_half_connected(instance: Instance) -> bool:
    """A denied SUBSCRIBE closes that connection, while the one for commands still works."""
    return not (instance.is_reachable or instance.is_down)


def denies_pubsub(node: Node) -> bool:
    return all(node.streak(t, DENIALS_END_AFTER) for t in (Tally.NOPERM, Tally.REFUSED_PUBSUB))


def need_explaining(views: tuple[Group, ...], master: Node, snapshot: Snapshot) -> bool:
    """Whether a new list of the master's clients would help."""
    listed_at = lowest_if_unknown(master.survey.time if master.survey else None)
    if any(above(view.tried_by, listed_at) for view in views):
        return True
    is_denied = denies_pubsub(master) and any(is_half_connected(view.master) for view in views)
    return is_denied or do_not_meet(views, snapshot)
