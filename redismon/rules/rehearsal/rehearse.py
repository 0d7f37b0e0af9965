"""What would happen if someone did this? The gate, the prediction and all advice ask it here."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from redismon.rules.failover.election import PredictedFailover, failover_of
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.rehearsal import effects, membership, restarts, roles, settings, stops
from redismon.rules.rehearsal.actions import (
    Action,
    Connect,
    Die,
    Expel,
    Follow,
    HandOver,
    Promote,
    ResetSentinel,
    Restart,
    Resync,
    Run,
    Set,
    Start,
    Stop,
    StopAndStart,
    TakeOver,
)
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


class Consequences(Struct, frozen=True, gc=False):
    obstacles: tuple[Obstacle, ...]  # of every step, so without any it is safe to stop after each
    failovers: tuple[PredictedFailover, ...]  # one for each master that dies or is stopped
    remarks: tuple[Obstacle, ...] = ()  # notes, and what was not checked; they stop nothing

    @property
    def harms(self) -> list[Obstacle]:
        """The other obstacles are what could not be checked, or can be put right afterwards."""
        return [each for each in self.obstacles if each.kind not in _NO_HARM]


_NO_HARM = (Kind.UNREAD, Kind.TO_SETTLE)
_OLD_VIEWS = Obstacle(
    Kind.UNREAD,
    "the election depends on how Sentinel or the cluster sees the earlier steps",
    "Ask again after those steps.",
)
_Check = Callable[[Any, Node, Snapshot], Iterable[Obstacle]]
_CHECKS: dict[type[Action], _Check] = {
    Die: lambda action, node, snapshot: (),
    Stop: stops.stop,
    StopAndStart: restarts.stop_and_start,
    Start: roles.start,
    Restart: roles.restart,
    Promote: roles.promote,
    TakeOver: roles.promote,
    HandOver: roles.hand_over,
    Connect: roles.sync,
    Follow: roles.follow,
    Resync: roles.resync,
    Set: settings.change,
    Run: settings.run,
    ResetSentinel: membership.reset,
    Expel: membership.forget,
}


def rehearse(snapshot: Snapshot, actions: Sequence[Action]) -> Consequences:
    """Each action meets the deployment as the earlier ones have left it."""
    obstacles: list[Obstacle] = []
    failovers: list[PredictedFailover] = []
    are_views_old = False
    for number, action in enumerate(actions, 1):
        node, failover = snapshot.node_at(action.node), None
        if isinstance(action, Die) or (isinstance(action, Stop) and stops.leads(node, snapshot)):
            failovers.append(failover := failover_of(node, snapshot))
            obstacles += (*failover.obstacles, *[_OLD_VIEWS] * (are_views_old and node.is_managed))
        obstacles += _CHECKS[type(action)](action, node, snapshot)
        if number < len(actions):
            snapshot = effects.after(action, failover, snapshot)
            are_views_old |= bool(failover) or isinstance(action, Start | TakeOver | HandOver)
    found = dict.fromkeys((*obstacles, *(each for f in failovers for each in f.remarks)))
    return Consequences(
        tuple(each for each in found if not each.is_a_remark),
        tuple(failovers),
        tuple(each for each in found if each.is_a_remark),
    )
