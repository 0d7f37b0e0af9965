"""Tells whether a reply to INFO shows anything new, at a tenth of the cost of parsing it.

Any field that redismon reads is news when it changes, unless it is listed here as moving.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts import commands
from redismon.facts.clients import NEARLY_FULL
from redismon.facts.engines import OWN_NAMES
from redismon.facts.info import Info
from redismon.facts.keyspace import FEWEST_LOST, SMALLEST_SHARE
from redismon.facts.observations import Scrape
from redismon.facts.quantities import KIB, MIB
from redismon.parse.info import PROFILE_CHANGES, TOPOLOGY_COMMANDS
from redismon.parse.removals import STROKE_COMMANDS

BUSY_SHARE = 0.45  # of a core; a command that blocks for a second exceeds it
LARGE_BUFFER = MIB
MEMORY_STEP = 0.01
ACK_TRAILS_BY = 1.5  # seconds of writes; a replica acknowledges once a second
ACK_SLACK = 4 * KIB
LATE_ACK = 3
LATE_PING = 12  # a master pings about every 10 s
MANY_CLUSTER_CALLS = 10  # a second

# These move on a healthy server. Those that can show trouble are compared with a limit.
_MEASURED = (
    "used_cpu_sys",
    "used_cpu_user",
    "used_memory",
    "used_memory_rss",
    "total_commands_processed",
    "master_repl_offset",
    "client_recent_max_output_buffer",
    "aof_pending_bio_fsync",
    "master_last_io_seconds_ago",
    "connected_clients",
    "maxclients",
    "blocked_clients",
    "rdb_changes_since_last_save",
)
_MOVING = {
    *_MEASURED,
    "server_time_usec",
    "uptime_in_seconds",
    "expired_keys",
    "expired_subkeys",
    "expired_fields",
    "client_recent_max_input_buffer",
    "pubsub_channels",
    "errorstat_ERR",
    "total_connections_received",
    "instantaneous_ops_per_sec",
    "used_memory_scripts",
    "used_memory_lua",
    "used_memory_vm_total",
    "allocator_allocated",
    "allocator_resident",
    "used_memory_dataset",
    "mem_not_counted_for_evict",
    "mem_clients_normal",
    "mem_clients_slaves",
    "mem_cluster_links",
    "mem_replication_backlog",
    "mem_total_replication_buffers",
    "aof_current_size",
    "slave_repl_offset",
    "repl_backlog_histlen",
    "master_link_down_since_seconds",
}
_STEADY = frozenset(Info.__struct_fields__) - (_MOVING - {"maxclients"})  # only a yardstick
_STEADY |= OWN_NAMES
_GROUP_KEY = re.compile(r"master\d+")  # of a Sentinel
_DATABASE_KEY = re.compile(r"db\d+")
_REPLICA_KEY = re.compile(r"slave\d+")
_REPLICA_LINE = re.compile(r"(.*,state=online),offset=(\d{1,19}),lag=(\d{1,9})\b")
_RARE_COMMANDS = PROFILE_CHANGES | STROKE_COMMANDS | {"client|pause"}
_CONFIG_CALLS = re.compile(
    rf"cmdstat_(?:{'|'.join(map(re.escape, sorted(_RARE_COMMANDS)))}):calls=(\d+)"
)
# No line of INFO itself shows an AUTH that needs no password, or a client that is killed.
_CLIENT_TROUBLE = re.compile(r"cmdstat_(?:auth:\S*,failed_calls|client\|kill:calls)=(\d+)")
_CALLS = re.compile(r"cmdstat_([^:]+):calls=(\d{1,19})")
_CLUSTER_CALLS = re.compile(
    rf"cmdstat_(?:{'|'.join(map(re.escape, sorted(TOPOLOGY_COMMANDS)))}):calls=(\d{{1,19}})"
)


class Layout:
    """Where the fields are among a reply's lines. It changes about as often as the version does."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.length = len(keys)
        # A cache evicts all the time, while a replica that evicts loses data.
        steady = _STEADY if "master_host" in keys else _STEADY - {"evicted_keys"}
        lines = (at for at, key in enumerate(keys) if key in steady or _GROUP_KEY.fullmatch(key))
        self.steady = itemgetter(0, 0, *lines)
        self.replicas = [at for at, key in enumerate(keys) if _REPLICA_KEY.fullmatch(key)]
        self.databases = [at for at, key in enumerate(keys) if _DATABASE_KEY.fullmatch(key)]
        # The line and the start of the value. A field that the server does not have counts as 0.
        self.measured = [
            (keys.index(key), len(key) + 1) if key in keys else () for key in _MEASURED
        ]


@lru_cache(maxsize=64)
def _layout(keys: tuple[str, ...]) -> Layout:
    return Layout(keys)


class Vitals(Struct, frozen=True, gc=False):
    layout: Layout
    steady: str  # the text that should not change
    time: float
    cpu: float
    memory: float
    resident: float
    commands: float
    cluster_calls: int
    offset: float
    unacknowledged: float  # by its slowest replica
    keys: tuple[int, ...]  # in each database
    crowd: float  # its clients, if they are near maxclients
    is_alarming: bool  # whatever came before
    needs_every_sample: bool
    changes: float
    blocked: float
    stats: str
    idle_clients: float = 0.0  # those that were blocked when it last had no writes


def read_vitals(scrape: Scrape, before: Vitals | None) -> Vitals | None:
    """None if the reply needs to be parsed in any case."""
    text = scrape.text(commands.INFO)
    if text is None or scrape.errors:
        return None
    lines = text.split("\r\n")
    try:
        if before is not None and before.layout.length == len(lines):
            vitals = _vitals(scrape, lines, before.layout)
            if vitals.steady == before.steady:
                return _with_idle_clients(vitals, before)
        return _vitals(scrape, lines, _layout(tuple([line.partition(":")[0] for line in lines])))
    except ValueError:
        return None


def _with_idle_clients(now: Vitals, before: Vitals) -> Vitals:
    idle = now.blocked if now.changes == before.changes else min(now.blocked, before.idle_clients)
    return replace(now, idle_clients=idle) if idle else now


def _vitals(scrape: Scrape, lines: list[str], layout: Layout) -> Vitals:
    system, user, memory, resident, ran, offset, buffer, fsyncs, silence, *of_clients = [
        float(lines[place[0]][place[1] :]) if place else 0.0 for place in layout.measured
    ]
    clients, most_clients, blocked, changes = of_clients
    steady = "\n".join(layout.steady(lines))
    # A stalled fsync and a replica's own writes show only between close samples.
    needs_every_sample = fsyncs > 0 or "slave_read_only:0" in steady
    is_alarming = needs_every_sample or buffer >= LARGE_BUFFER or silence >= LATE_PING
    acknowledged = offset
    for at in layout.replicas:
        if (line := _REPLICA_LINE.match(lines[at])) is None:
            raise ValueError("a replica is not online")
        steady += line[1]
        acknowledged = min(acknowledged, int(line[2]))
        is_alarming |= int(line[3]) >= LATE_ACK
    keys = []
    for at in layout.databases:
        name, _, counts = lines[at].partition(":keys=")
        steady += name
        keys.append(int(counts.partition(",")[0]))
    stats = scrape.text(commands.COMMANDSTATS) or ""
    steady += " ".join(_CONFIG_CALLS.findall(stats) + _CLIENT_TROUBLE.findall(stats))
    asked = sum(map(int, _CLUSTER_CALLS.findall(stats)))
    cpu, behind = system + user, offset - acknowledged
    return Vitals(
        layout,
        steady,
        scrape.finished,
        cpu,
        memory,
        resident,
        ran,
        asked,
        offset,
        behind,
        tuple(keys),
        clients if 0 < NEARLY_FULL * most_clients <= clients else 0.0,
        is_alarming,
        needs_every_sample,
        changes,
        blocked,
        stats,
    )


def shows_the_same_trouble(now: Vitals, before: Vitals, evaluated: Vitals) -> bool:
    """The rules have seen it, and only its figures move, as those of a silent link do."""
    goes_on = evaluated.is_alarming and now.is_alarming and not now.needs_every_sample
    return goes_on and _follows_on(now, before)


def _follows_on(now: Vitals, before: Vitals) -> bool:
    has_reset = now.commands < before.commands or now.offset < before.offset
    return now.steady == before.steady and now.time > before.time and not has_reset


def shows_nothing_new(now: Vitals, before: Vitals, evaluated: Vitals) -> bool:
    """`before` is from the last poll, and `evaluated` from the last one that the rules saw."""
    if now.is_alarming or not _follows_on(now, before):
        return False
    if now.keys != evaluated.keys and any(map(_has_jumped, now.keys, evaluated.keys)):
        return False
    elapsed = now.time - before.time
    is_busy = now.cpu - before.cpu > BUSY_SHARE * elapsed
    growth = max(now.memory - evaluated.memory, now.resident - evaluated.resident)
    is_growing = growth > max(MEMORY_STEP * evaluated.memory, MIB)
    write_rate = (now.offset - before.offset) / elapsed
    is_behind = now.unacknowledged > ACK_TRAILS_BY * write_rate + ACK_SLACK
    is_pestered = now.cluster_calls - before.cluster_calls > MANY_CLUSTER_CALLS * elapsed
    is_filling = now.crowd > evaluated.crowd
    writers_may_hang = now.idle_clients > before.idle_clients or _are_blocked_unasked(now, before)
    harms_clients = is_filling or writers_may_hang
    return not (harms_clients or is_busy or is_growing or is_behind or is_pestered)


def _are_blocked_unasked(now: Vitals, before: Vitals) -> bool:
    """Redis 6.2 does not count its pauses. See tracking/hangs.py."""
    if now.blocked <= before.blocked or "redis_version:6.2" not in now.steady:
        return False
    new, old = (
        sum(int(calls) for name, calls in _CALLS.findall(each.stats) if commands.may_block(name))
        for each in (now, before)
    )
    return now.blocked - before.blocked > new - old


def _has_jumped(keys: int, evaluated: int) -> bool:
    """A rise counts too, since the age of keys tells a loss from churn."""
    return abs(keys - evaluated) >= max(FEWEST_LOST, SMALLEST_SHARE * evaluated)
