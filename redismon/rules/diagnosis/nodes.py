"""Why a node is down, keeps restarting, cannot save, or has lost its cluster."""

from collections.abc import Iterable

from redismon.facts.events import EventKind
from redismon.facts.memory import Part, footprint
from redismon.facts.observations import PAUSED, FailureKind
from redismon.facts.streaks import Tally
from redismon.facts.unknown import at_least
from redismon.report.units import format_bytes
from redismon.rules.advice.members import introduce
from redismon.rules.advice.memory import free_the_buffer, place_of
from redismon.rules.advice.topology import merge
from redismon.rules.base import RuleId
from redismon.rules.diagnosis.peers import rejoin_the_cluster
from redismon.rules.diagnosis.row import NODES_NAMED, Case, Diagnosis, Predicate, never
from redismon.rules.wording import describe_memory_limit
from redismon.snapshot.apart import members_apart, moved_to
from redismon.snapshot.memory import filled_by, fullest_limit, tightest_limit
from redismon.snapshot.node import Node
from redismon.snapshot.witnesses import witnesses

NEAR_THE_LIMIT = 0.85  # it goes on growing after the last poll
RESTARTS_COMPARED = 3
_DOWN: tuple[RuleId, ...] = ("node_down",)
_RESTARTS: tuple[RuleId, ...] = ("restart_loop",)


def _fails_with(*kinds: FailureKind) -> Predicate:
    return lambda case: case.node.failure is not None and case.node.failure.kind in kinds


_has_died = _fails_with(FailureKind.REFUSED, FailureKind.CLOSED)


def _is_heard_by_others(case: Case) -> bool:
    return witnesses(case.node, case.snapshot).vouch_for_it


def _new_address(case: Case) -> str:
    return (moved_to(case.node, case.snapshot) or case.node).address


def _size_when_killed(case: Case) -> str:
    """Empty unless it was near its limit when it died, now or at one of its last restarts."""
    node, limit = case.node, tightest_limit(case.node)
    restarts = [each for each in node.history.of_kind(EventKind.RESTARTED) if case.cycle[1]]
    sizes = [each.bytes for each in restarts[-RESTARTS_COMPARED:]]
    sizes += [footprint(node.sample.info)] if node.sample and _has_died(case) else []
    for size in reversed(sizes):
        if size and limit and at_least(size, NEAR_THE_LIMIT * limit.size):
            return f"{format_bytes(size)} of {describe_memory_limit(limit)}"
    return ""


def _buffer_that_fills(case: Case) -> tuple[Part, int] | None:
    return filled_by(fullest_limit(case.node), case.node)


def _say_what_fills(case: Case) -> str:
    part, size = _buffer_that_fills(case) or (Part.DATA, 0)
    return f"{format_bytes(size)} of its memory is {place_of(part)}"


def _free_the_buffer(case: Case) -> Iterable[str]:
    if filled := _buffer_that_fills(case):
        is_a_link = filled[0] is Part.CLUSTER_LINKS
        silent = [n.address for n in case.snapshot.servers if n.is_silent and n.membership]
        if is_a_link and silent:
            yield f"Check {', '.join(silent[:NODES_NAMED])} first, which does not answer redismon."
        yield from free_the_buffer(case.node, filled[0], case.snapshot)


def _dies_while_loading(case: Case) -> bool:
    latest = case.node.history.of_kind(EventKind.RESTARTED)[-RESTARTS_COMPARED:]
    return sum(each.during == "loading" for each in latest) >= 2


def _masters(case: Case) -> list[Node]:
    splits = (split for split in case.snapshot.splits if split.key == case.key)
    nodes = (case.snapshot.nodes[address] for split in splits for address in split.masters)
    return [node for node in nodes if node.current] or [case.node]


def _outside_its_cluster(case: Case) -> str | None:
    def has_peers(node: Node) -> bool:
        """The others go on listing its old id at its address."""
        members = node.membership.cluster.members if node.membership else {}
        return len(members) > 1 and node.member_id in members

    nodes = [case.node, case.replica] if case.is_of_a_link else _masters(case)
    alone = (
        node.address for node in nodes if node.current and node.member_id and not has_peers(node)
    )
    return next(alone, None) if any(map(has_peers, nodes)) else None


def _tell_the_addresses(case: Case) -> Iterable[str]:
    cluster = next(each for each in case.snapshot.clusters if each.anchor == case.key[0])
    greeter, *others = members_apart(cluster, case.snapshot)
    return introduce(greeter, others, case.snapshot)


ROWS = (
    Diagnosis(
        "busy",
        _DOWN,
        _fails_with(FailureKind.BUSY),
        advice="It serves no clients until that ends. A restart loses all data that is not on "
        "disk.",
    ),
    Diagnosis(
        "all_clients_paused",
        _DOWN,
        lambda case: case.node.failure == PAUSED,
        advice="Find out who sent CLIENT PAUSE. It ends at the time that its sender chose, and "
        "holds even CLIENT UNPAUSE. A restart loses all data that is not on disk.",
    ),
    Diagnosis(
        "out_of_connections",
        _DOWN,
        _fails_with(FailureKind.MAX_CLIENTS),
        advice="Find the client that leaks connections, or raise maxclients.",
    ),
    Diagnosis(
        "unknown_name",
        _DOWN,
        _fails_with(FailureKind.DNS),
        advice="Check the name's spelling, and this host's DNS.",
    ),
    Diagnosis(
        "monitor_cut_off",
        _DOWN,
        _is_heard_by_others,
        advice="Check the network and the firewall between this monitor and the node.",
    ),
    Diagnosis(
        "moved",
        _DOWN,
        lambda case: moved_to(case.node, case.snapshot),
        advice=lambda case: [
            f"Replace {case.node.address} with {_new_address(case)} wherever it is configured."
        ],
        exact_reason=lambda case: f"the server has moved to {_new_address(case)}",
    ),
    Diagnosis(
        "out_of_memory",
        (*_DOWN, *_RESTARTS),
        _size_when_killed,
        "it ran out of memory",
        "Confirm it in the kernel log (`dmesg | grep -i oom`), or as OOMKilled in Kubernetes. Give "
        "it more memory. A maxmemory well below the limit also stops the growth, but the server "
        "then evicts keys or refuses writes.",
        lambda case: (
            f"it was killed when it ran out of memory; it last used {_size_when_killed(case)}"
        ),
        never,
    ),
    Diagnosis(
        "unknown_stop",
        _DOWN,
        _has_died,
        advice="Its process has stopped, or listens at another address. The end of its log, or "
        "else the kernel log, says why.",
    ),
    Diagnosis(
        "unknown_silence",
        _DOWN,
        advice="Its host may be down, the network may drop packets, or its process may be "
        "stopped, swapping or running one slow command. Log in to its host and run `ps -o "
        "stat,pcpu,cmd -C redis-server`: T means stopped, D means waiting for the disk, and R at "
        "100% means a slow command.",
    ),
    Diagnosis(
        "killed_while_loading",
        _RESTARTS,
        _dies_while_loading,
        "it is killed while it loads its data",
        "Either a liveness probe treats the LOADING reply as a failure, or the data does not fit "
        "in its memory. Its exit reason shows which: OOMKilled means memory.",
        is_certain=never,
    ),
    Diagnosis(
        "unknown_restart",
        _RESTARTS,
        advice="Read the end of its log from before a restart. A bug report means a crash. "
        "'Received SIGTERM' means that a supervisor or a failing probe stopped it. If the log "
        "just stops, the server was killed, usually because it ran out of memory.",
    ),
    Diagnosis(
        "buffers_fill_memory",
        ("memory_pressure",),
        _buffer_that_fills,
        advice=_free_the_buffer,
        exact_reason=_say_what_fills,
    ),
    Diagnosis(
        "buffers_fill_memory",
        ("writes_refused",),
        lambda case: case.node.refusal() is Tally.OOM and _buffer_that_fills(case),
        advice=_free_the_buffer,
        exact_reason=_say_what_fills,
    ),
    Diagnosis(
        "unknown_disk_fault",
        ("persistence_failed",),
        advice="Its log names the cause: a full disk, a directory that it cannot write to, or too "
        "little memory to fork (set vm.overcommit_memory=1).",
    ),
    Diagnosis(
        "lost_identity",
        ("split_brain", "replica_missing"),
        _outside_its_cluster,
        advice=lambda case: rejoin_the_cluster(_outside_its_cluster(case)),
        exact_reason=lambda case: (
            f"{_outside_its_cluster(case)} has lost nodes.conf, and has a new node id"
        ),
        is_certain=never,
    ),
    Diagnosis(
        "two_masters", ("split_brain",), advice=lambda case: merge(_masters(case), case.snapshot)
    ),
    Diagnosis(
        "addresses_changed",
        reason="they have new addresses, but still try to reach each other at the old ones",
        advice=_tell_the_addresses,
    ),
)
