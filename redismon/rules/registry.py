"""Every rule, in the order in which they are listed."""

from redismon.rules import (
    bgsave_stall,
    client_buffer_growth,
    cluster_degraded,
    cluster_slots_cpu,
    fsync_stall,
    full_resync_loop,
    link_down,
    link_flapping,
    link_silent,
    monitor_blind,
    node_down,
    output_buffer_growth,
    persistence_failed,
    replica_lag,
    replica_missing,
    resync_risk,
    sentinel_quorum,
    split_brain,
    writes_lost,
)
from redismon.rules.base import AnyRule

_ALL: tuple[AnyRule, ...] = (
    output_buffer_growth.RULE,
    link_down.RULE,
    full_resync_loop.RULE,
    cluster_slots_cpu.RULE,
    fsync_stall.RULE,
    bgsave_stall.RULE,
    persistence_failed.RULE,
    node_down.RULE,
    replica_lag.RULE,
    link_silent.RULE,
    link_flapping.RULE,
    replica_missing.RULE,
    client_buffer_growth.RULE,
    cluster_degraded.RULE,
    sentinel_quorum.RULE,
    split_brain.RULE,
    monitor_blind.RULE,
    writes_lost.RULE,
    resync_risk.RULE,
)
RULES = {rule.id: rule for rule in _ALL}
