"""What a silent node's peers say of it."""

from msgspec import Struct

from redismon.facts.unknown import above, below
from redismon.report.units import plural
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

DEFAULT_PING_PERIOD = 10
ROUNDING = 2  # the servers count whole seconds, and their samples are not from one moment


class Witnesses(Struct, frozen=True):
    lost: tuple[str, ...] = ()
    hear: tuple[str, ...] = ()
    unsure: bool = False  # a peer has missed nothing yet, but has had no news either

    @property
    def vouch_for_it(self) -> bool:
        return bool(self.hear) and not self.lost


def witnesses(node: Node, snapshot: Snapshot, silent_for: float) -> Witnesses:
    replicas = _replicas_hear(node, snapshot, silent_for)
    lost, hear = _replicas(replicas.count(False)), _replicas(replicas.count(True))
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
    return Witnesses(tuple(lost), tuple(hear), None in replicas)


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


def _replicas(count: int) -> list[str]:
    return ["its replica" if count == 1 else f"its {plural(count, 'replica')}"] if count else []
