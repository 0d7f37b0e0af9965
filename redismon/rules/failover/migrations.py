"""Atomic slot migrations. Unlike the older kind, they leave no mark in CLUSTER NODES."""

from collections.abc import Iterator

from redismon.facts.commands import CLUSTER_INFO
from redismon.facts.numbers import amount
from redismon.facts.sample import Sample
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.snapshot.node import Node


def may_hide_a_migration(sample: Sample) -> bool:
    """Valkey shows one in INFO. Redis shows only that it has taken part in one."""
    has_taken_part = sample.stats is not None and "cluster|syncslots" in sample.stats.used
    return has_taken_part and sample.role == "master" and not sample.info.valkey_version


def redis_migrations(node: Node) -> int | None:
    return amount(node.answers.get(CLUSTER_INFO, {}).get("migrations"))


def atomic_migration(node: Node) -> Iterator[Obstacle]:
    if (sample := node.current) is None:
        return
    # This is the memory of a migration's connection, so it is 0 only if there is none.
    in_valkey = sample.info.mem_cluster_slot_import or sample.info.mem_cluster_slot_export
    if in_valkey or redis_migrations(node):
        command = "CLUSTER GETSLOTMIGRATIONS" if in_valkey else "CLUSTER MIGRATION STATUS ALL"
        yield Obstacle(
            Kind.UNDER_WAY,
            f"{node.address} takes part in an atomic slot migration, which would then fail",
            f"Wait for the migration to finish. {command} shows its state.",
        )
    elif may_hide_a_migration(sample) and redis_migrations(node) is None:
        yield Obstacle(
            Kind.UNCHECKED,
            f"whether {node.address} takes part in an atomic slot migration, which needs "
            "+cluster|info",
        )
