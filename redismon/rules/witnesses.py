"""What a silent node's peers say of it."""

from msgspec import Struct

from redismon.model.node import Node
from redismon.model.view import View
from redismon.report.units import plural

DEFAULT_PING_PERIOD = 10
ROUNDING = 2  # the servers count whole seconds, and their samples are not from one moment


class Witnesses(Struct):
    lost: list[str] = []
    hear: list[str] = []
    unsure: bool = False  # a peer has missed nothing yet, but has had no news either


def witnesses(node: Node, view: View, silent_for: float) -> Witnesses:
    said = Witnesses()
    _ask_replicas(said, node, view, silent_for)
    above = view.above.get(node.address)
    if above is not None and view.nodes[above.upstream].current is not None:
        age = above.line.lag if above.line else None
        if above.line is None or (age or 0) > max(silent_for / 2, ROUNDING):
            said.lost.append(f"its upstream {above.upstream}")
        elif above.state == "online":
            said.hear.append(f"its upstream {above.upstream}")
    membership = view.memberships.get(node.address)
    if membership is not None and membership.failed:
        said.lost.append("the cluster")
    says = view.sentinel_says.get(node.address)
    if says is not None and says.is_down:
        said.lost.append("Sentinel")
    return said


def _ask_replicas(said: Witnesses, node: Node, view: View, silent_for: float) -> None:
    lost = hear = 0
    ping_period = node.settings.repl_ping_period or DEFAULT_PING_PERIOD
    for link in view.links_below(node.address):
        if link.own is None:
            continue
        quiet = link.own.info.master_last_io_seconds_ago or 0
        if not link.own.link_up or quiet > ping_period + ROUNDING:
            lost += 1
        elif quiet + (view.now - link.own.time) < silent_for - ROUNDING:
            hear += 1
        else:
            said.unsure = True
    for count, verdicts in ((lost, said.lost), (hear, said.hear)):
        if count:
            verdicts.append("its replica" if count == 1 else f"its {plural(count, 'replica')}")
