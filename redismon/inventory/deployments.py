"""Turns target lists into deployments."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from redismon.config.fields import is_free_label, parse_label_value, parse_name
from redismon.config.loading import MAX_TARGETS
from redismon.config.schema import Config, Deployment, Inventory, Target
from redismon.config.targets import parse_target
from redismon.errors import hide_passwords
from redismon.facts.address import UNIX_PREFIX, ip_of, split_address
from redismon.facts.text import printable
from redismon.inventory.lists import TargetGroup
from redismon.inventory.sources import InventoryReading, Sources

MOST_FAULTS = 20
_OF_THE_SCRAPE = ("job", "instance")  # on our series, they would replace those of redismon's job


class ListedTargets(Struct):
    targets: dict[Target, None]
    labels: dict[str, str]


def with_inventory(
    config: Config, readings: Sequence[InventoryReading]
) -> tuple[Config, list[str]]:
    """The configuration with the listed deployments, and whatever had to be left out."""
    deployments = {each.name: each for each in config.deployments}
    faults: list[str] = []
    room = MAX_TARGETS
    for inventory, reading in zip(config.inventory, readings, strict=True):
        faults += reading.faults
        listed: dict[str, ListedTargets] = {}
        for source, groups in sorted(reading.lists.items()):
            faults += (
                printable(f"the inventory {source}, group {number}: {fault}")
                for number, group in enumerate(groups, 1)
                for fault in _add(group, inventory, listed)
            )
        for name, each in listed.items():
            if name in deployments:
                faults.append(
                    f"the inventory's deployment {name} is ignored, because another deployment "
                    "has the same name"
                )
            elif len(each.targets) > room:
                faults.append(
                    f"the inventory's deployment {name} is ignored, because the total would be "
                    f"more than {MAX_TARGETS:,} targets"
                )
            else:
                room -= len(each.targets)
                deployments[name] = _deployment(name, each, inventory.template)
    if len(faults) > MOST_FAULTS:
        faults[MOST_FAULTS:] = [f"the inventory has {len(faults) - MOST_FAULTS:,} more errors"]
    return replace(config, deployments=tuple(deployments.values())), [*map(hide_passwords, faults)]


def read_once(config: Config) -> tuple[Config, list[str]]:
    return with_inventory(config, [Sources(each).read() for each in config.inventory])


def _deployment(name: str, listed: ListedTargets, template: Deployment) -> Deployment:
    targets = tuple(sorted(listed.targets, key=lambda target: target.address))
    return replace(
        template, name=name, targets=targets, labels={**listed.labels, **template.labels}
    )


def _add(
    group: TargetGroup, inventory: Inventory, listed: dict[str, ListedTargets]
) -> Iterator[str]:
    """Yields the faults."""
    given = {name: _text(value) for name, value in (group.labels or {}).items()}
    try:
        name = parse_name(given.get(inventory.name_label) or inventory.template.name)
    except ValueError as error:
        yield f"it is ignored, because its label {inventory.name_label} is not valid: {error}"
        return
    targets = []
    for number, text in enumerate(group.targets, 1):
        try:
            targets.append(_target(text, is_local=inventory.url is None))
        except ValueError as error:
            yield f"target {number} is ignored: {error}"
    if targets:
        labels = _labels(given)
        each = listed.setdefault(name, ListedTargets({}, labels))
        each.targets |= dict.fromkeys(targets)
        # An alert is about the deployment, so a label counts only if all its groups agree on it.
        each.labels = {key: value for key, value in each.labels.items() if labels.get(key) == value}


def _text(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _labels(given: Mapping[str, str]) -> dict[str, str]:
    return {
        name: parse_label_value(value)
        for name, value in given.items()
        if value and is_free_label(name) and name not in _OF_THE_SCRAPE
    }


def _target(text: str, *, is_local: bool) -> Target:
    target = parse_target(text)
    if target.address.startswith(UNIX_PREFIX) and not is_local:
        raise ValueError("a list that comes from a URL cannot name a Unix socket")
    ip = ip_of(split_address(target.address)[0])
    if ip is not None and ip.is_link_local:
        raise ValueError("an inventory cannot name a link-local address")
    return target
