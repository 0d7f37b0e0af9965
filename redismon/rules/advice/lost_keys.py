"""Where vanished keys may still be, and what would overwrite that copy."""

from collections.abc import Iterator

from redismon.facts.keyspace import Drop, Removal
from redismon.facts.memory import Part
from redismon.facts.unknown import above, at_least
from redismon.report.units import plural
from redismon.rules.advice.catalogue import SWAP_BACK
from redismon.rules.advice.remedy import advise
from redismon.rules.advice.rescue import copy_data_of, save_data_of
from redismon.rules.rehearsal.actions import Run
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

COPIED_WITHIN = 1.0  # a replica's sample of the same round may be from before the drop
NODES_NAMED = 3

_FIND_THE_CLIENT = (
    "Find the client before you put any keys back, or it may remove them again. CLIENT LIST shows "
    "each client's last command, and SLOWLOG GET shows who sent a slow one."
)
_USE_THE_COPY = (
    "Load a copy into a separate server to check it. Keep the writes that clients have made since, "
    "before you put it back."
)


def keeper_of(drop: Drop, master: Node, snapshot: Snapshot) -> Node | None:
    """A running node of the same data set whose count has not fallen."""
    keepers = (
        node
        for node in _relatives(master, snapshot)
        if node.current
        and _has_them(drop, node)
        and not _has_lost_them_too(drop, node)
        and (not node.current.link_up or _trails(node, master, drop))
    )
    return max(keepers, key=lambda node: _keys_in(drop.database, node), default=None)


def keeps_keys_of(master: Node, other: Node, snapshot: Snapshot) -> bool:
    """By the stream, `other` is only behind. Yet it has keys that `master` has lost."""
    losses = (drop for drop in master.history.keyspace.drops if drop.found_at is not None)
    return any(keeper_of(drop, master, snapshot) is other for drop in losses if not drop.is_regular)


def rescue_keys(
    drop: Drop, master: Node, keeper: Node | None, snapshot: Snapshot
) -> tuple[str, ...]:
    if drop.went_to is not None and _has_them(drop, master, drop.went_to):
        return _put_back(drop, drop.went_to, master, snapshot)
    steps: list[str] = []
    if keeper is not None:
        keys = plural(_keys_in(drop.database, keeper), "key")
        danger = " It loses them as soon as it catches up." * (keeper.role != "master")
        steps += [f"{keeper.address} still has {keys} in db{drop.database}.{danger}"]
        # Its clients are on the server that has the keys, so they must not be moved.
        is_master = keeper.role == "master"
        steps += (copy_data_of if is_master else save_data_of)(keeper, snapshot)
    steps += _files(drop, master, snapshot)
    steps.append(_USE_THE_COPY if steps else _nothing_left(master))
    return (*steps, *_about_the_cause(drop, master))


def _relatives(master: Node, snapshot: Snapshot) -> list[Node]:
    """Its replicas, and those that have been detached from it."""
    below, own = list(nodes_below(master, snapshot)), master.position
    detached = (
        node
        for node in snapshot.servers
        if node is not master and node not in below and own and node.position
        if snapshot.ancestry.are_kin(own.timeline, node.position.timeline)
    )
    return [*below, *detached]


def _keys_in(database: int, node: Node) -> int:
    return (node.sample.databases or {}).get(database, 0) if node.sample else 0


def _has_them(drop: Drop, node: Node, database: int | None = None) -> bool:
    if database is not None:
        return _keys_in(database, node) >= drop.lost / 2
    return _keys_in(drop.database, node) >= drop.had - drop.lost / 2


def _has_lost_them_too(drop: Drop, node: Node) -> bool:
    drops = node.history.keyspace.drops
    return any(e.database == drop.database and e.seen_at > drop.whole_at for e in drops)


def _trails(replica: Node, master: Node, drop: Drop) -> bool:
    """One that is level has the keys of a refill, and not those that went."""
    is_later = replica.current and replica.current.time >= drop.fell_at + COPIED_WITHIN
    return bool(is_later) and not _has_them(drop, master)


def _put_back(drop: Drop, other: int, master: Node, snapshot: Snapshot) -> tuple[str, ...]:
    own = drop.database
    where = f"The keys are now in db{other} of {master.address}. Do not flush db{other}."
    if drop.cause is not Removal.SWAP:
        return (
            where,
            f"If that was a mistake, stop the client, and MOVE each key back to db{own}.",
        )
    if _has_them(drop, master) or master.role != "master":
        return (where,)
    swap = Run(master.address, f"SWAPDB {own} {other}")
    purpose = "If that was a mistake, and nobody has undone it yet, swap them back."
    return (where, *advise(SWAP_BACK, purpose, [swap], snapshot))


def _files(drop: Drop, master: Node, snapshot: Snapshot) -> Iterator[str]:
    nodes = [master, *nodes_below(master, snapshot)]
    running = [node for node in nodes if node.current]
    if with_aof := [node for node in running if _aof_is_older(drop, node)]:
        yield (
            f"The AOF of {_places(with_aof)} may still hold the keys. Copy it elsewhere now: the "
            "next rewrite or full sync replaces it, and a rewrite can start by itself. In the "
            "copy, cut off the commands that removed them, and all that follows."
        )
    if with_rdb := [node for node in running if _rdb_is_older(drop, node)]:
        yield (
            f"The RDB file of {_places(with_rdb)} may still hold the keys, as of its last save. "
            "Copy it elsewhere now, and do not stop the server first: the next save, shutdown or "
            "full sync can replace it."
        )
    stopped = (node for node in nodes[1:] if node.sample and node.failure)
    if unaware := [n for n in stopped if n.sample and n.sample.time < drop.seen_at]:
        yield (
            f"{_places(unaware)} stopped answering before this, and may still have the keys, in "
            "memory or on disk. Copy that data before it syncs again."
        )


def _aof_is_older(drop: Drop, node: Node) -> bool:
    if drop.cause is Removal.RESTART or not (node.current and node.current.info.aof_enabled):
        return False
    return not above(node.history.keyspace.rewritten_at, drop.whole_at)


def _rdb_is_older(drop: Drop, node: Node) -> bool:
    saved_at, saves = node.history.keyspace.saved_at, node.settings.save
    # With a save rule, FLUSHALL writes an empty file at once.
    if above(saved_at, drop.whole_at) or (saves and drop.cause is Removal.FLUSHALL):
        return False
    has_saved = saved_at is not None or bool(node.current and node.current.info.rdb_saves)
    return has_saved or saves != ""


def _places(nodes: list[Node]) -> str:
    def place(node: Node) -> str:
        directory = node.profile.settings.get("dir")
        return f"{node.address} (in {directory})" if directory else node.address

    return " or ".join(map(place, nodes[:NODES_NAMED]))


def _nothing_left(master: Node) -> str:
    return (
        f"No replica or file of {master.address} is known to hold the keys, so a failover or a "
        "restart does not bring them back. Restore a backup, or load them from their source. Keep "
        "the backup job from replacing your last good backup."
    )


def _about_the_cause(drop: Drop, master: Node) -> Iterator[str]:
    if drop.cause is Removal.RESTART:
        yield "Read the server's log from its start: it says which file it loaded."
    elif drop.cause is not Removal.EVICTION:
        yield _FIND_THE_CLIENT
    elif drop.squeezed_by is Part.CLIENT_BUFFERS:
        yield _about_the_client(drop, master)
    elif drop.squeezed_by is not None:
        yield f"Keys that you put back are evicted, while that memory goes to {drop.squeezed_by}."
    else:
        yield "Keys that you put back push out others, unless they fit in maxmemory."


def _about_the_client(drop: Drop, master: Node) -> str:
    held = master.current.info.mem_clients_normal if master.current else None
    limits = (
        "Nothing stops this unless client-output-buffer-limit, or maxmemory-clients on a server "
        "that has it, limits such a client."
    )
    if not at_least(held, drop.squeezed_bytes / 2):
        return (
            "Those buffers are free again. Look for a client that did not read its replies, such "
            f"as MONITOR or a subscriber. {limits}"
        )
    survey = master.survey
    client = survey.largest if survey and survey.time >= drop.whole_at else None
    who = f"the client at {client.address}" if client else "the largest omem in CLIENT LIST"
    return f"The buffers are still full, so keys that you put back are evicted. See {who}. {limits}"
