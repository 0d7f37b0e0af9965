"""Advice on saves and the AOF."""

from msgspec.structs import replace

from redismon.rules.advice.catalogue import (
    OUTLIVE_THE_DISK,
    REWRITE_AGAIN,
    SAVE_AGAIN,
    SAVE_LESS,
    TURN_ON_AOF,
)
from redismon.rules.advice.remedy import Remedy, advise, first_harm
from redismon.rules.advice.settings import set_on, with_its_replicas
from redismon.rules.failover.prediction import if_it_died
from redismon.rules.rehearsal.actions import Follow, HandOver, Restart, Run, Set
from redismon.rules.rehearsal.rehearse import rehearse
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

CHANGES_WINDOW = 300.0


def active_save_rule(node: Node) -> tuple[str, float] | None:
    """The `save` rule that is met soonest at the measured write rate, and after how long."""
    numbers = [int(word) for word in (node.settings.save or "").split() if word.isdigit()]
    rate = node.history.changes.rate(CHANGES_WINDOW)
    rules = [
        (max(seconds, changes / rate if rate else float("inf")), seconds, changes)
        for seconds, changes in zip(numbers[::2], numbers[1::2], strict=False)
    ]
    if not rules:
        return None
    period, seconds, changes = min(rules)
    return f"save {seconds} {changes}", period


def save_choices(node: Node, snapshot: Snapshot) -> tuple[str, ...]:
    rule = active_save_rule(node)
    choices: tuple[str, ...] = ()
    if rule is not None and rule[1] < 3600:
        purpose = f"`{rule[0]}` starts these saves. Save less often."
        choices = weaken(SAVE_LESS, "3600 1", f'"{node.settings.save}"', purpose, node, snapshot)
    elif rule is None:
        choices = ("If a `save` rule starts these saves, make it save less often.",)
    if node.settings.save == "":
        choices = ("No save rule is set, so look for the job that sends BGSAVE.",)
    return (
        *choices,
        "Or save on a replica instead, use a faster disk, or split the data over more shards so "
        "that each save is shorter. A replica's snapshots are older by its lag.",
    )


def weaken(
    remedy: Remedy, value: str, old: str, purpose: str, node: Node, snapshot: Snapshot
) -> tuple[str, ...]:
    """Less is on disk afterwards, so of its replicas only those with the same settings get it."""
    group = with_its_replicas(node, snapshot) if node.role == "master" else [node]
    ours = node.settings.save, node.settings.appendfsync
    alike = [each for each in group if (each.settings.save, each.settings.appendfsync) == ours]
    return set_on(alike, Set(node.address, remedy.id, value), remedy, purpose, snapshot, old=old)


def turn_on_aof(master: Node, snapshot: Snapshot) -> tuple[str, ...]:
    group, setting = with_its_replicas(master, snapshot), Set(master.address, TURN_ON_AOF.id, "yes")
    without = [each for each in group if each.sample and not each.sample.info.aof_enabled]
    caution = "Do not let it restart automatically."
    in_its_file = [setting, Restart(master.address)]
    harm = first_harm(rehearse(snapshot, in_its_file)) if master.hides_config else None
    if not harm:
        able = [each for each in without if not each.hides_config]
        lines = set_on(able or without, setting, TURN_ON_AOF, "Or turn on AOF.", snapshot, old="no")
        return (caution, *lines)
    warning = f"Do not turn on appendonly in the master's file: at its next start, {harm}."
    successor = next((link.replica for link in if_it_died(master, snapshot).chosen), None)
    if successor is None:
        return (warning, caution)
    replica, old = ([replace(setting, node=a), Restart(a)] for a in (successor, master.address))
    # Its file may be from a time when it had another role.
    stays = [] if master.may_be_managed else [Follow(successor, master.address, in_file=True)]
    actions = [*stays, *replica, HandOver(successor), *old]
    purpose = "Turn on AOF on a replica, and make that one the master."
    return (warning, caution, *advise(TURN_ON_AOF, purpose, actions, snapshot, old="no"))


def crashes_at_a_write(node: Node) -> bool:
    """From Redis 7.0 on, a replica would rather stop than take a write that it cannot save."""
    if node.current is None or node.role != "replica" or node.current.major < 7:
        return False
    return node.disk_stops_writes and node.profile.settings.get(OUTLIVE_THE_DISK.id) != "yes"


def prevent_crashes(node: Node, snapshot: Snapshot) -> tuple[str, ...]:
    """A repair lets writes flow again, also to the replicas whose own disk has failed."""
    endangered = filter(crashes_at_a_write, with_its_replicas(node, snapshot))
    able = (each for each in endangered if not each.hides_config)  # a file would act too late
    actions = [Set(each.address, OUTLIVE_THE_DISK.id, "yes") for each in able]
    purpose = "Before you fix anything, keep each replica that cannot save from crashing."
    return advise(OUTLIVE_THE_DISK, purpose, actions, snapshot) if actions else ()


def try_again(node: Node, is_save: bool, snapshot: Snapshot) -> tuple[str, ...]:
    remedy, command = (SAVE_AGAIN, "BGSAVE") if is_save else (REWRITE_AGAIN, "BGREWRITEAOF")
    actions = [Run(node.address, command, forks=True)]
    purpose = (
        'When the cause is fixed, try again. If the answer is "already in progress", the server '
        "has begun by itself, and you need only wait."
    )
    return advise(remedy, purpose, actions, snapshot)
