"""Follows each data set that has more than one master, through any hand-overs among them."""

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.losses import Split
from redismon.tracking.leaders import Leader
from redismon.tracking.round import Round

REMEMBERED_FOR = 30.0  # a hand-over hides a master for a poll or two


class Splits(Struct):
    found: tuple[Split, ...] = ()

    def update(self, present: Round) -> None:
        ancestry, standing = present.ancestry, present.leaders.standing
        known = {ancestry.family(split.timeline): split for split in self.found}
        found = []
        for family in [
            *known,
            *(f for f, group in standing.items() if group[1:] and f not in known),
        ]:
            rivals, split = _rivals(standing.get(family, []), present), known.get(family)
            if split is None and sum(rival.answers for rival in rivals) < 2:
                continue
            split = split or Split(rivals[-1].address, rivals[-1].timeline, present.now)
            unsettled = _may_hide_a_master(family, present)
            if len(rivals) > 1 or unsettled:
                split = replace(split, seen_at=present.now)
            if present.watched_since(split.seen_at) < REMEMBERED_FOR:
                masters = tuple(rival.address for rival in rivals)
                timeline = rivals[-1].timeline if rivals else split.timeline
                found.append(
                    replace(split, timeline=timeline, masters=masters, unsettled=unsettled)
                )
        self.found = tuple(found)


def _rivals(standing: list[Leader], present: Round) -> list[Leader]:
    running = [e for e in standing if e.endpoint and e.endpoint.contact.stopped_since is None]
    if present.ancestry.share_only_a_backup(each.timeline for each in running):
        return running[-1:]
    are_kin = present.ancestry.are_kin
    related = [
        one
        for one in running
        if any(other is not one and are_kin(one.timeline, other.timeline) for other in running)
    ]
    return related or running[-1:]


def _may_hide_a_master(family: str, present: Round) -> bool:
    if any(leader.endpoint is None for leader in present.leaders.standing.get(family, ())):
        return True
    return any(
        holding.position and present.ancestry.family(holding.position.timeline) == family
        for endpoint, holding in present.holdings()
        if present.is_handing_over(endpoint)
    )
