"""What a silent node's peers say of it."""

from msgspec import Struct

from redismon.facts.timeline import DEFAULT_PING_PERIOD
from redismon.facts.unknown import above, below
from redismon.report.units import plural
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

ROUNDING = 2  # the servers count whole seconds, and their samples are not from one moment


class Witnesses(Struct, frozen=True):
    lost: tuple[str, ...] = ()
    hear: tuple[str, ...] = ()
    unsure: bool = False  # a peer has missed nothing yet, but has had no news either
    declared_dead: bool = False

    @property
    def vouch_for_it(self) -> bool:
        """One peer that hears it proves that it runs, whatever has happened to another's link."""
        return bool(self.hear) and not self.declared_dead


def witnesses(node: Node, snapshot: Snapshot) -> Witnesses:
    silent_for = snapshot.now - (node.failing_since or snapshot.now)
    replicas = _replicas_hear(node, snapshot, silent_for)
    lost, hear = (_replicas(replicas.count(heard), len(replicas)) for heard in (False, True))
    link = snapshot.above.get(node.address)
    if link is not None and snapshot.nodes[link.upstream].current is not None:
        if link.line is None or above(link.line.lag, max(silent_for / 2, ROUNDING)):
            lost.append(f"its upstream {link.upstream}")
        elif link.state == "online":
            hear.append(f"its upstream {link.upstream}")
    if node.membership is not None and node.membership.failed:
        lost.append("the cluster")
    if node.sentinel_says is not None and node.sentinel_says.is_down:
        lost.append("Sentinel")
    return Witnesses(tuple(lost), tuple(hear), None in replicas, node.declared_dead)


def _replicas_hear(node: Node, snapshot: Snapshot, silent_for: float) -> list[bool | None]:
    ping_period = node.settings.repl_ping_period or DEFAULT_PING_PERIOD
    said: list[bool | None] = []
    for link in snapshot.links_below(node.address):
        if (sample := link.replica_sample) is None:
            continue
        quiet = sample.info.master_last_io_seconds_ago
        if not sample.link_up or above(quiet, ping_period + ROUNDING):
            said.append(False)
        else:
            said.append(below(quiet, silent_for - ROUNDING - (snapshot.now - sample.time)) or None)
    return said


def _replicas(count: int, total: int) -> list[str]:
    if count < total:
        return [f"{count} of its {total} replicas"] if count else []
    return ["its replica" if count == 1 else f"its {plural(count, 'replica')}"] if count else []
