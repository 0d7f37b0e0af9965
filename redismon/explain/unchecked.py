"""What the text could not show, and what to paste for it."""

from collections.abc import Iterator

from redismon.explain.deployment import DEPLOYMENT
from redismon.explain.pasted_node import PastedNode
from redismon.explain.samples import impossible_durations
from redismon.facts.cluster import SLOTS
from redismon.report.result import Unchecked

_REPLICATION = ("link_down", "link_silent", "replica_missing")
_TRENDS = ("output_buffer_growth", "replica_lag", "cluster_slots_cpu")
_DISK = ("persistence_failed", "fsync_stall", "bgsave_stall")
_LIVE = (
    *("node_down", "split_brain", "sentinel_quorum", "resync_risk", "writes_lost"),
    *("failover_blocked", "replica_diverged", "redundancy_risk", "config_drift"),
)
CUT_SHORT = Unchecked(
    "link_down",
    DEPLOYMENT,
    None,
    "the log ends while a replica connects to its master; paste the lines that follow",
)
STILL_LOADING = Unchecked(
    "node_down",
    DEPLOYMENT,
    None,
    "the log ends before a server has loaded its data; paste the lines that follow. If there are "
    "none, it is still loading, or it was killed for lack of memory or by a probe",
)


def unchecked(nodes: list[PastedNode], has_log: bool, left_out: bool) -> Iterator[Unchecked]:
    keys = {key for node in nodes for key in node.latest.fields}
    slots = [sum(m.slots for m in n.latest.members.values()) for n in nodes if n.latest.members]
    clustered = any(node.latest.fields.get("cluster_enabled") == "1" for node in nodes)
    impossible = sorted({key for node in nodes for key in impossible_durations(node.latest)})
    syncing = any(link.sync for node in nodes for link in node.deployment.snapshot.links)
    for missing, rules, reason in (
        ("role" not in keys, _REPLICATION, "paste INFO replication from the master and a replica"),
        (
            not any(node.span for node in nodes),
            _TRENDS,
            "to measure rates, paste INFO ALL twice from one node, a few seconds apart, each "
            "with its Server section",
        ),
        ("rdb_last_bgsave_status" not in keys, _DISK, "paste INFO persistence"),
        (
            not any(node.latest.clients for node in nodes),
            ("client_buffer_growth",),
            "paste CLIENT LIST from the master",
        ),
        (
            not has_log,
            ("full_resync_loop", "link_flapping"),
            "paste the logs of the master and a replica",
        ),
        (
            syncing,
            ("link_down",),
            "a full sync is in progress; paste INFO again to show whether it finishes",
        ),
        (
            (clustered and not slots) or any(count < SLOTS for count in slots),
            ("cluster_degraded",),
            "paste the complete output of CLUSTER NODES and CLUSTER INFO",
        ),
        (
            left_out,
            _REPLICATION,
            "the log names more servers or replicas than redismon can track at once; pass it in "
            "parts",
        ),
        (
            bool(impossible),
            ("link_down", "link_silent", "bgsave_stall"),
            f"the value of {' or '.join(impossible)} is impossibly large, so it is ignored",
        ),
        (True, _LIVE, "pasted text shows only the past; run `redismon check` on the servers"),
    ):
        if missing:
            yield from (Unchecked(rule, DEPLOYMENT, None, reason) for rule in rules)
