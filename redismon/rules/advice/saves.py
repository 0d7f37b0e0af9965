"""What the persistence rules know about `save` rules."""

from redismon.rules.advice.cures import set_config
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
    uses_aof = node.sample is not None and node.sample.info.aof_enabled
    risk = (
        "The AOF still protects the data, but RDB backups will be older."
        if uses_aof
        else "A crash then loses up to an hour of writes that no replica holds."
    )
    choices: tuple[str, ...] = ()
    if rule is None or rule[1] < 3600:
        start = f"`{rule[0]}` starts these saves. " if rule else ""
        choices = (f"{start}Save less often. {risk}", set_config(node, snapshot, "save", "3600 1"))
    if node.settings.save == "":
        choices = ("No save rule is set, so look for the job that sends BGSAVE.",)
    return (
        *choices,
        "Or save on a replica instead (its snapshots trail by its lag), use a faster disk, or "
        "split the data over more shards so that each save is shorter.",
    )
