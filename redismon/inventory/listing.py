"""What a target list says, target by target, with nothing that redismon does not use."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from redismon.config.fields import parse_name
from redismon.config.schema import Inventory, Target
from redismon.config.targets import parse_target
from redismon.facts.address import UNIX_PREFIX, ip_of, split_address
from redismon.inventory.labels import agreed_labels, label_text, used_labels
from redismon.inventory.lists import TargetGroup


class TargetKey(NamedTuple):
    deployment: str  # empty if the group has no name label
    address: str


class ListedTarget(Struct, frozen=True):
    text: str  # as it was written, so it may hold a password
    target: Target
    labels: dict[str, str]
    is_leaving: bool = False  # the list no longer has it, and its removal has yet to last

    def __repr__(self) -> str:
        return f"ListedTarget({self.target!r}, ...)"


ListedTargets = dict[TargetKey, ListedTarget]


class Listing(Struct):
    targets: ListedTargets = {}
    faults: list[str] = []
    # The deployments with a target that cannot be understood. None: a name that cannot.
    unclear: set[str | None] = set()


def listing_of(groups: Iterable[TargetGroup], inventory: Inventory) -> Listing:
    listing = Listing()
    for number, group in enumerate(groups, 1):
        if group.targets:
            _add(group, f"group {number}", inventory, listing)
    return listing


def listed_target(text: str, labels: dict[str, str], inventory: Inventory) -> ListedTarget:
    try:
        target = parse_target(text)
    except OSError as error:  # a relative path needs the working directory
        raise ValueError(f"the socket's path cannot be resolved: {error.strerror}") from None
    if target.address.startswith(UNIX_PREFIX) and inventory.url is not None:
        raise ValueError("a list that comes from a URL cannot name a Unix socket")
    ip = ip_of(split_address(target.address)[0])
    if ip is not None and ip.is_link_local:
        raise ValueError("an inventory cannot name a link-local address")
    return ListedTarget(text, target, labels)


def _add(group: TargetGroup, place: str, inventory: Inventory, listing: Listing) -> None:
    given = group.labels or {}
    name = label_text(given.get(inventory.name_label))
    try:
        name = name and parse_name(name)
    except ValueError as error:
        listing.unclear.add(None)
        listing.faults.append(
            f"{place}: it is ignored, because its label {inventory.name_label} is not valid: "
            f"{error}"
        )
        return
    labels = used_labels(given)
    for number, text in enumerate(group.targets or (), 1):
        try:
            listed = listed_target(text or "", labels, inventory)
        except ValueError as error:
            listing.unclear.add(name)
            listing.faults.append(f"{place}: target {number} is ignored: {error}")
            continue
        key = TargetKey(name, listed.target.address)
        if twin := listing.targets.get(key):
            listed = replace(listed, labels=agreed_labels([twin.labels, labels]))
        listing.targets[key] = listed
