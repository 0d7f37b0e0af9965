"""Advice on saves and the AOF."""

from redismon.rules.advice.catalogue import REWRITE_AGAIN, SAVE_AGAIN, SAVE_LESS, TURN_ON_AOF
from redismon.rules.advice.cure import Cure, Step, advise
from redismon.rules.advice.room import fork_does_not_fit, left_out, with_its_replicas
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
        choices = change_everywhere(
            SAVE_LESS, purpose, node, snapshot, old=f'"{node.settings.save}"'
        )
    elif rule is None:
        choices = ("If a `save` rule starts these saves, make it save less often.",)
    if node.settings.save == "":
        choices = ("No save rule is set, so look for the job that sends BGSAVE.",)
    return (
        *choices,
        "Or save on a replica instead, use a faster disk, or split the data over more shards so "
        "that each save is shorter. A replica's snapshots are older by its lag.",
    )


def change_everywhere(
    cure: Cure, purpose: str, node: Node, snapshot: Snapshot, **facts: str
) -> tuple[str, ...]:
    """It weakens what is on disk, so of its replicas only those with the same settings get it."""

    def settings(each: Node) -> tuple[str | None, ...]:
        return each.settings.save, each.settings.appendfsync

    group = with_its_replicas(node, snapshot) if node.role == "master" else [node]
    steps = [Step(each) for each in group if settings(each) == settings(node)]
    return advise(cure, purpose, steps, snapshot, **facts)


def turn_on_aof(node: Node, snapshot: Snapshot) -> tuple[str, ...]:
    group = with_its_replicas(node, snapshot)
    lacks = {each: fork_does_not_fit(each) for each in group}
    if lacks[node]:
        return (f"Do not let it restart automatically. AOF cannot be turned on now. {lacks[node]}",)
    if node.refuses("CONFIG"):
        return (
            f"Do not turn on appendonly in the file of {node.address} while it is the master: it "
            "would start empty, and its replicas would copy that. Turn it on for a replica "
            "first, let that one sync, and make it the master.",
        )
    without = (each for each in group if each.sample and not each.sample.info.aof_enabled)
    steps = [Step(each) for each in without if not lacks[each]]
    purpose = "Do not let it restart automatically, or turn on AOF."
    return (*advise(TURN_ON_AOF, purpose, steps, snapshot), *left_out(lacks))


def try_again(node: Node, is_save: bool, snapshot: Snapshot) -> tuple[str, ...]:
    if lack := fork_does_not_fit(node):
        return (f"Free some memory before it tries again. {lack}",)
    cure = SAVE_AGAIN if is_save else REWRITE_AGAIN
    return advise(cure, "When that is fixed, try again.", [Step(node)], snapshot)
