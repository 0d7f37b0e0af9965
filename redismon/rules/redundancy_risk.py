"""A master's redundancy is built so that one failure defeats it."""

from collections.abc import Iterator

from redismon.facts.quantities import Duration
from redismon.facts.versions import product_and_version
from redismon.report.result import Severity
from redismon.report.units import format_bytes, plural
from redismon.rules.advice.versions import make_compatible
from redismon.rules.base import CLEAR, WAITING, Problem, Rule, RuleSettings, Verdict
from redismon.rules.failover.fitness import is_smaller, stranded_by
from redismon.rules.failover.votes import FEWEST_MASTERS
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

Risk = tuple[str, str]  # a clause, and its cure
MOST_RISKS = 6
_UPGRADE_IN_ORDER = "Upgrade every replica before you fail over, and then the old master."
_ONE_ENGINE = "Before you fail over, give all the replicas one engine and one version."


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 30.0


def masters_in_use(snapshot: Snapshot) -> Iterator[Node]:
    """A lone server was never meant to have redundancy."""
    for node in snapshot.servers:
        is_grouped = node.is_managed or node.address in snapshot.below
        if node.role == "master" and is_grouped and not (node.serves_no_slots or node.is_replaced):
            yield node


def evaluate(master: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    if master.current is None:
        return WAITING
    replicas = nodes_below(master, snapshot)
    risks = [*_of_the_layout(master, replicas, snapshot), *_of_the_replicas(master, replicas)]
    if not risks:
        return CLEAR
    clauses, cures = zip(*risks[:MOST_RISKS], strict=True)
    return Problem(
        Severity.INFO,
        f"One failure can leave {master.address} without a usable replica: {'; '.join(clauses)}.",
        {"replicas": len(replicas)},
        tuple(dict.fromkeys(cures)),
    )


def _of_the_layout(master: Node, replicas: list[Node], snapshot: Snapshot) -> Iterator[Risk]:
    if not replicas and not master.hides_replicas:
        yield "it has no replica", "Add a replica on another host."
    elif not master.hides_replicas and all(replica.host == master.host for replica in replicas):
        yield f"all its copies are on one host, {master.host}", "Move a replica to another host."
    voters = snapshot.voters[master.membership.cluster.anchor] if master.membership else None
    if voters is not None and voters.count < FEWEST_MASTERS:
        clause = (
            f"its cluster has {plural(voters.count, 'master')}, which is too few to elect a replica"
        )
        yield clause, f"Spread the slots over at least {FEWEST_MASTERS} masters."


def _of_the_replicas(master: Node, replicas: list[Node]) -> Iterator[Risk]:
    source = master.sample
    is_mixed = len({node.sample.version for node in (master, *replicas) if node.sample}) > 1
    for replica in replicas:
        sample, address = replica.sample, replica.address
        if sample is None or source is None:
            continue
        if is_smaller(sample, source) and sample.info.maxmemory:
            clause = f"{address} has a smaller maxmemory, {format_bytes(sample.info.maxmemory)}"
            yield clause, "Give each replica as much maxmemory as its master."
        if is_mixed and replica.cannot_sync_from(master):
            clause = (
                f"{address} runs {product_and_version(sample)}, and cannot load a full sync from it"
            )
            yield clause, make_compatible(replica, master)
        if is_mixed and (stranded := stranded_by(replica, [master, *replicas])):
            clause = (
                f"promoting {address} ({product_and_version(sample)}) would leave "
                f"{', '.join(stranded)} unable to load a full sync"
            )
            engines = {node.sample.engine for node in (master, *replicas) if node.sample}
            yield clause, _UPGRADE_IN_ORDER if len(engines) == 1 else _ONE_ENGINE


RULE = Rule(
    "redundancy_risk",
    "The deployment is set up so that one failure can leave a master without a usable replica.",
    Settings,
    masters_in_use,
    evaluate,
    describes_the_setup=True,
)
