"""Keeps a server's links and past with it when it comes to be known by another address."""

from redismon.tracking.directory import Directory, Rename
from redismon.tracking.link import Links, TrackedLink
from redismon.tracking.pair import Pair
from redismon.tracking.progress import Progress
from redismon.tracking.state import Tracked


def apply_renames(directory: Directory, tracked: Tracked, links: Links, now: float) -> None:
    renames, directory.renames = directory.renames, []
    for rename in renames:
        _rename_links(links, rename)
        tracked.timelines.rename(*rename)
        tracked.losses.rename(*rename)
        tracked.absences.rename(*rename)
        tracked.failovers.rename(*rename)
        if (presence := tracked.presences.pop(rename.old, None)) is not None:
            tracked.presences.setdefault(rename.new, presence)
        for presence in tracked.presences.values():
            presence.rename(*rename)
    for rename in renames:
        left = directory.endpoints.get(rename.new)
        if left is not None and left.left_by == rename.old:
            # The new master should get the old one as its replica, so that link is expected.
            successor = directory.endpoints[rename.old]
            pair = Pair(successor.same_as or successor.address, left.address)
            links.setdefault(pair.key, TrackedLink(pair, Progress(online_at=now)))


def _rename_links(links: Links, rename: Rename) -> None:
    for key in [key for key in links if rename.old in key]:
        link = links.pop(key)
        upstream, replica = (rename.new if each == rename.old else each for each in key)
        if upstream != replica and (upstream, replica) not in links:
            link.pair.upstream, link.pair.replica = upstream, replica
            link.pair.connected_to = None  # so that its route is worked out again
            links[upstream, replica] = link
