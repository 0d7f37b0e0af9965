"""The last save, rewrite or AOF write failed."""

from redismon.facts.quantities import Duration
from redismon.rules.advice.saves import crashes_at_a_write, prevent_crashes, try_again
from redismon.rules.base import (
    CLEAR,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
    no_sample,
)
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, servers


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 2.0


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    if node.current is None:
        return no_sample(node)
    info = node.current.info
    save, write = info.rdb_last_bgsave_status == "err", info.aof_last_write_status == "err"
    rewrite = info.aof_last_bgrewrite_status == "err"
    if not (save or write or rewrite):
        known = info.rdb_last_bgsave_status or info.aof_last_write_status
        return CLEAR if known else Unknown("INFO has no status for the last save")
    failed = ["save"] * save + ["AOF write"] * write + ["AOF rewrite"] * rewrite
    refusing = node.role == "master" and node.disk_stops_writes
    certain = write or node.settings.stop_writes_on_bgsave_error is not None
    outcome = "so its data on disk is out of date"
    if refusing:
        outcome = f"so it {'refuses' if certain else 'probably refuses'} writes"
    elif crashes_at_a_write(node):
        outcome += ", and the next write from its master can crash it"
    retry = try_again(node, save, snapshot) if save or rewrite else ()
    return Problem(
        critical_if(refusing),
        f"The last {' and '.join(failed)} on {node.address} failed, {outcome}.",
        {"failed": failed, "unsaved_changes": info.rdb_changes_since_last_save},
        (*prevent_crashes(node, snapshot), *retry),
    )


RULE = Rule(
    "persistence_failed",
    "The last save, rewrite or AOF write failed.",
    Settings,
    servers,
    evaluate,
    uses=("CONFIG GET",),
)
