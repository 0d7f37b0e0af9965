"""Why a node is down, or keeps restarting."""

from collections.abc import Sequence

from redismon.facts.events import Event
from redismon.facts.memory import footprint
from redismon.facts.observations import FailureKind
from redismon.facts.unknown import at_least
from redismon.report.units import format_bytes
from redismon.rules.why.cause import Cause
from redismon.rules.wording import describe_memory_limit
from redismon.snapshot.memory import tightest_limit
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

NEAR_THE_LIMIT = 0.85  # it goes on growing after the last poll
_LOOK_FOR_THE_KILL = (
    "Confirm it in the kernel log (`dmesg | grep -i oom`), or as OOMKilled in Kubernetes. Give "
    "it more memory, or set maxmemory well below the limit."
)


def why_it_is_down(node: Node, snapshot: Snapshot) -> Cause:
    if (moved := new_address_of(node, snapshot)) is not None:
        return Cause(
            "moved",
            f"the server has moved to {moved.address}",
            (f"Replace {node.address} with {moved.address} wherever it is configured.",),
            {"new_address": moved.address},
        )
    kind = node.failure.kind if node.failure else None
    has_died = kind in (FailureKind.REFUSED, FailureKind.CLOSED)
    if has_died and node.sample and (killed := _out_of_memory(node, footprint(node.sample.info))):
        return killed
    if has_died:
        check = (
            "Its process has stopped, or listens at another address. The end of its log, or else "
            "the "
        )
        return Cause(None, advice=(check + "kernel log, says why.",))
    return Cause(
        None,
        advice=(
            "Its host may be down, the network may drop packets, or its process may be stopped, "
            "swapping or running one slow command. Log in to its host and run `ps -o "
            "stat,pcpu,cmd -C redis-server`: T means stopped, D means waiting for the disk, and "
            "R at 100% means a slow command.",
        ),
    )


def new_address_of(node: Node, snapshot: Snapshot) -> Node | None:
    """The node that answers under this cluster member's id."""
    member_id = node.membership.member.id if node.membership else node.member_id
    others = (each for each in snapshot.servers if each is not node and each.current)
    return (
        next((each for each in others if each.member_id == member_id), None) if member_id else None
    )


def why_it_restarts(node: Node, restarts: Sequence[Event]) -> Cause:
    latest = restarts[-3:]
    for restart in reversed(latest):
        if killed := _out_of_memory(node, restart.bytes):
            return killed
    if sum(each.during == "loading" for each in latest) >= 2:
        return Cause(
            "killed_while_loading",
            "it is killed while it loads its data",
            (
                "Either a liveness probe treats the LOADING reply as a failure, or the data does "
                "not fit in its memory. Its exit reason shows which: OOMKilled means memory.",
            ),
            is_certain=False,
        )
    return Cause(
        None,
        advice=(
            "Read the end of its log from before a restart. A bug report means a crash. "
            "'Received SIGTERM' means that a supervisor or a failing probe stopped it. If the "
            "log just stops, the server was killed, usually because it ran out of memory.",
        ),
    )


def _out_of_memory(node: Node, last_size: int | None) -> Cause | None:
    limit = tightest_limit(node)
    if limit is None or last_size is None or not at_least(last_size, NEAR_THE_LIMIT * limit.size):
        return None
    return Cause(
        "out_of_memory",
        f"it was killed when it ran out of memory; it last used {format_bytes(last_size)} of "
        f"{describe_memory_limit(limit)}",
        (_LOOK_FOR_THE_KILL,),
        {"last_used_bytes": last_size, "limit_bytes": limit.size},
        is_certain=False,
    )
