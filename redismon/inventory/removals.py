"""What a list adds counts at once. What it takes away counts only once that has lasted.

A list that is half written, or whose generator has lost sight of a server, is often a valid list
that says less: a target or a label is gone, or is cut short. Nothing in it tells it from a removal.
"""

from collections import defaultdict

from msgspec.structs import replace

from redismon.inventory.listing import ListedTarget, ListedTargets, Listing, TargetKey

REMOVAL_TAKES = 45.0


class LastingTargets:
    """The targets of one file or URL, with those whose removal has yet to last."""

    def __init__(self, targets: ListedTargets) -> None:
        self.targets = _staying(targets)
        self._reduced_since: dict[TargetKey, float] = {}

    def take(self, listing: Listing, now: float) -> None:
        """The source says this now."""
        held: ListedTargets = {}
        reduced_since = {}
        for key, old in self.targets.items():
            new = listing.targets.get(key)
            kept = replace(old, is_leaving=True) if new is None else _with_lost_labels(new, old)
            if kept == new:
                continue
            if new is None and not listing.unclear.isdisjoint((key.deployment, None)):
                held[key] = replace(
                    old, is_leaving=False
                )  # it may be the very target that cannot be understood
            elif now - (since := self._reduced_since.get(key, now)) < REMOVAL_TAKES:
                held[key], reduced_since[key] = kept, since
        fragments = _fragments(listing.targets, held) - self.targets.keys()
        whole = {key: each for key, each in listing.targets.items() if key not in fragments}
        self.targets, self._reduced_since = whole | held, reduced_since

    def lose_sight(self) -> None:
        """The source cannot be read. That time is no evidence, so each wait begins again."""
        if self._reduced_since:
            self.targets, self._reduced_since = _staying(self.targets), {}

    def is_removal_due(self, now: float) -> bool:
        return now - min(self._reduced_since.values(), default=now) >= REMOVAL_TAKES


def _staying(targets: ListedTargets) -> ListedTargets:
    return {key: replace(each, is_leaving=False) for key, each in targets.items()}


def _with_lost_labels(new: ListedTarget, old: ListedTarget) -> ListedTarget:
    lost = {k: value for k, value in old.labels.items() if value.startswith(new.labels.get(k, ""))}
    return replace(new, labels=new.labels | lost)


def _fragments(listed: ListedTargets, held: ListedTargets) -> set[TargetKey]:
    """Missing targets whose deployment's name or own text is cut short. They are no additions."""
    missing = {key: each for key, each in held.items() if key not in listed}
    names = defaultdict(list)
    for key in missing:
        names[key.address].append(key.deployment)
    fragments = {
        key
        for key in listed
        if any(name.startswith(key.deployment) for name in names.get(key.address, ()))
    }
    # Only the end of a list can be in the middle of a target.
    if last := next(reversed(listed), None):
        text = listed[last].text
        if any(each.text != text and each.text.startswith(text) for each in missing.values()):
            fragments.add(last)
    return fragments
