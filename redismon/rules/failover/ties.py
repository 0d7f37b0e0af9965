"""Sentinel and the cluster both prefer the highest offset, which changes with every write."""

from redismon.facts.unknown import below, known, lowest_if_unknown
from redismon.rules.failover.fitness import is_acknowledging
from redismon.snapshot.link import Link
from redismon.snapshot.snapshot import Snapshot


def furthest(links: list[Link], snapshot: Snapshot) -> tuple[Link, ...]:
    """The replicas that may be furthest when the master dies, the likeliest first."""
    samples = {link: snapshot.nodes[link.replica].current for link in links}
    # One that has never synced is at the very start. One that cannot be read may be anywhere.
    offsets = {link: max(known(each.offset, 0)) for link, each in samples.items() if each}
    level = [link for link in links if is_acknowledging(link, snapshot) and not link.lag.is_behind]
    at_least = min(known(*map(offsets.get, level)), default=max(offsets.values(), default=0))

    def order(link: Link) -> tuple[bool, float, str]:
        """Sentinel breaks a tie by run id, and Valkey's cluster by node id."""
        node = snapshot.nodes[link.replica]
        run_id = node.sample.info.run_id if node.sample else None
        name = node.membership.member.id if node.membership else run_id or "~"
        behind = 0.0 if link in level else -lowest_if_unknown(offsets.get(link))
        return link not in level, behind, name

    tie = (link for link in links if link in level or not below(offsets.get(link), at_least))
    return tuple(sorted(tie, key=order))
