"""Turns target lists into deployments."""

from collections.abc import Sequence

from msgspec.structs import replace

from redismon.config.loading import MAX_TARGETS
from redismon.config.schema import Config, Deployment
from redismon.errors import hide_passwords
from redismon.inventory.labels import MACHINE, agreed_labels, zone_in
from redismon.inventory.listing import ListedTarget
from redismon.inventory.sources import InventoryReading, Lists, Sources

MOST_FAULTS = 20


def with_inventory(
    config: Config, readings: Sequence[InventoryReading]
) -> tuple[Config, list[str]]:
    """The configuration with the listed deployments, and whatever had to be left out."""
    deployments = {each.name: each for each in config.deployments}
    faults = [fault for reading in readings for fault in reading.faults]
    listed = [
        (name, targets, inventory.template)
        for inventory, reading in zip(config.inventory, readings, strict=True)
        for name, targets in by_deployment(reading.lists, inventory.template.name).items()
    ]
    room = MAX_TARGETS
    # A deployment that has moved to another entry is no conflict, and its new entry wins.
    for name, targets, template in sorted(listed, key=lambda each: _is_leaving(each[1])):
        deployment = _deployment(name, targets, template)
        if name in deployments:
            obstacle = "another deployment has the same name"
        elif len(deployment.targets) > room:
            obstacle = f"the total would be more than {MAX_TARGETS:,} targets"
        else:
            room -= len(deployment.targets)
            deployments[name] = deployment
            continue
        if not _is_leaving(targets):
            faults.append(f"the inventory's deployment {name} is ignored, because {obstacle}")
    if len(faults) > MOST_FAULTS:
        faults[MOST_FAULTS:] = [f"the inventory has {len(faults) - MOST_FAULTS:,} more errors"]
    return replace(config, deployments=tuple(deployments.values())), [*map(hide_passwords, faults)]


def read_once(config: Config) -> tuple[Config, list[str]]:
    return with_inventory(config, [Sources(each).read() for each in config.inventory])


def by_deployment(lists: Lists, default_name: str) -> dict[str, list[ListedTarget]]:
    deployments: dict[str, list[ListedTarget]] = {}
    for targets in lists.values():
        for key, listed in targets.items():
            deployments.setdefault(key.deployment or default_name, []).append(listed)
    return deployments


def _is_leaving(targets: Sequence[ListedTarget]) -> bool:
    return all(each.is_leaving for each in targets)


def _deployment(name: str, listed: Sequence[ListedTarget], template: Deployment) -> Deployment:
    # Of two files that name one address, the one that still does has the present password.
    latest_last = sorted(listed, key=lambda each: not each.is_leaving)
    targets = {each.target.address: each for each in latest_last}
    labels = agreed_labels(each.labels for each in listed)
    labels.pop(MACHINE, None)
    return replace(
        template,
        name=name,
        targets=tuple(targets[address].target for address in sorted(targets)),
        leaving=frozenset(address for address, each in targets.items() if each.is_leaving),
        labels={**labels, **template.labels},
        target_zones={
            address: zone for address, each in targets.items() if (zone := zone_in(each.labels))
        },
        target_machines={
            address: on for address, each in targets.items() if (on := each.labels.get(MACHINE))
        },
    )
