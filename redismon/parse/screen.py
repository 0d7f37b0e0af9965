"""Splits a poll's replies into what should not change and a few figures, without parsing them.

A field of INFO that redismon reads must stay the same, unless it is listed here as moving.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from operator import getitem, itemgetter
from typing import Any

from msgspec import Struct

from redismon.facts import commands
from redismon.facts.engines import OWN_NAMES
from redismon.facts.info import Info
from redismon.facts.observations import Scrape
from redismon.parse.info import PROFILE_CHANGES, TOPOLOGY_COMMANDS
from redismon.parse.removals import STROKE_COMMANDS


class Figures(Struct, frozen=True, gc=False):
    """Under their names in INFO. One that the server does not give is 0."""

    used_memory: float
    used_memory_rss: float
    mem_not_counted_for_evict: float
    current_cow_size: float
    rdb_last_cow_size: float
    latest_fork_usec: float
    rdb_bgsave_in_progress: float
    rdb_current_bgsave_time_sec: float
    rdb_last_bgsave_time_sec: float
    rdb_changes_since_last_save: float
    aof_pending_bio_fsync: float
    total_commands_processed: float
    expired_keys: float
    master_repl_offset: float
    master_last_io_seconds_ago: float
    client_recent_max_output_buffer: float
    connected_clients: float
    connected_slaves: float
    cluster_connections: float
    blocked_clients: float
    evicted_keys: float
    uptime_in_seconds: float
    used_cpu_sys: float
    used_cpu_user: float


# These matter only once something else is wrong, or through one of the figures.
_IGNORED = """
    server_time_usec instantaneous_ops_per_sec
    total_connections_received client_recent_max_input_buffer pubsub_channels errorstat_ERR
    expired_subkeys expired_fields slave_repl_offset repl_backlog_histlen aof_current_size
    used_memory_dataset used_memory_scripts used_memory_lua used_memory_vm_total
    allocator_allocated allocator_resident mem_clients_normal mem_clients_slaves mem_cluster_links
    mem_replication_backlog mem_total_replication_buffers rdb_saves
    lazyfree_pending_objects lazyfreed_objects
    rdb_last_save_time current_save_keys_processed current_save_keys_total
"""
_MOVING = {*Figures.__struct_fields__, *_IGNORED.split()} - {"connected_slaves", "evicted_keys"}
_STEADY = frozenset(Info.__struct_fields__) - _MOVING | OWN_NAMES
_STEADY_LINE = re.compile(r"master\d+|module")  # a Sentinel's group, or a module
_DATABASE_KEY = re.compile(r"db\d+")
_DATABASE_LINE = re.compile(r"db(\d{1,9}):keys=(\d{1,18}),expires=(\d{1,18})\b")
_REPLICA_KEY = re.compile(r"slave\d+")
_REPLICA_LINE = re.compile(r"(.*,state=online),offset=(\d{1,19}),lag=(\d{1,9})\b")
_RARE_COMMANDS = PROFILE_CHANGES | STROKE_COMMANDS | {"client|pause", "client|kill"}
_USEC = re.compile(r",usec=(\d{1,18})")
_CALLS = re.compile(r"calls=(\d{1,18})")
_BUFFER = re.compile(r" omem=(\d{1,18})")

_Pick = Callable[[Sequence[str]], Sequence[str]]


def _picker(keys: Sequence[str], is_wanted: Callable[[str], object]) -> _Pick:
    places = [at for at, key in enumerate(keys) if is_wanted(key)]
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


class Layout:
    """Which line is which. It is made once, and serves for as long as the steady lines match."""

    def __init__(
        self, keys: tuple[str, ...], stats_keys: tuple[str, ...], lacks_functions: bool
    ) -> None:
        self.is_replica = "master_host" in keys
        # A cache evicts all the time, while a replica that evicts loses data.
        steady = _STEADY if self.is_replica else _STEADY - {"evicted_keys"}
        self.steady = _picker(keys, lambda key: key in steady or _STEADY_LINE.fullmatch(key))
        self.replicas = _picker(keys, _REPLICA_KEY.fullmatch)
        self.databases = _picker(keys, _DATABASE_KEY.fullmatch)
        names = Figures.__struct_fields__
        self.figures = itemgetter(*(keys.index(name) if name in keys else -1 for name in names))
        self.values = [slice(len(name) + 1 if name in keys else 0, None) for name in names]
        commands = [key.removeprefix("cmdstat_") for key in stats_keys]
        self.rare = _picker(commands, _RARE_COMMANDS.__contains__)
        # INFO shows only an ERR for an AUTH that needs no password, or for a missing function.
        must_not_fail = ("auth", "fcall", "fcall_ro") if lacks_functions else ("auth",)
        self.failures = _picker(commands, must_not_fail.__contains__)
        self.waits = _picker(commands, ("wait", "waitaof").__contains__)
        self.topology = _picker(commands, TOPOLOGY_COMMANDS.__contains__)
        self.lengths = len(keys), len(stats_keys)


_layout = lru_cache(maxsize=256)(Layout)


class Vitals(Struct, gc=False):
    layout: Layout
    steady: str  # what should not change
    time: float
    latency: float
    figures: Figures
    acks: list[tuple[int, int]]  # each replica's offset, and the age of that word
    databases: dict[str, tuple[int, int]]  # all keys, and those without an expiry
    replica_buffer: int
    stats: str
    usec: int  # of all commands
    cluster_calls: int
    waits: Sequence[str]


def read_vitals(scrape: Scrape, layout: Layout | None = None) -> Vitals | None:
    """None if it has to be parsed, as a reply that does not fit the layout does."""
    replies: dict[str, Any] = scrape.replies
    info, stats = replies.get(commands.INFO), replies.get(commands.COMMANDSTATS, "")
    clients = replies.get(commands.REPLICA_CLIENTS, "")
    if scrape.errors or not (type(info) is type(stats) is type(clients) is str):
        return None
    lines, rows = info.split("\r\n"), stats.split("\r\n")
    layout = layout or _layout(_keys_of(lines), _keys_of(rows), "number_of_functions:0" in lines)
    if layout.lengths != (len(lines), len(rows)):
        return None
    steady = [*layout.steady(lines), *layout.rare(rows)]
    steady += [row.partition(",failed_calls=")[2] for row in layout.failures(rows)]
    acks, databases, cluster_calls = [], {}, 0
    for line in layout.replicas(lines):
        if (replica := _REPLICA_LINE.match(line)) is None:
            return None
        steady.append(replica[1])
        acks.append((int(replica[2]), int(replica[3])))
    for line in layout.databases(lines):
        if (counts := _DATABASE_LINE.match(line)) is None:
            return None
        steady.append(counts[1])
        databases[counts[1]] = (keys := int(counts[2])), keys - int(counts[3])
    for row in layout.topology(rows):
        cluster_calls += int(calls[1]) if (calls := _CALLS.search(row)) else 0
    lines.append("0")  # for the figures that it does not give
    try:
        texts: Iterator[Any] = map(getitem, layout.figures(lines), layout.values)
        figures = Figures(*map(float, texts))
    except ValueError:
        return None
    return Vitals(
        layout,
        "\n".join(steady),
        scrape.finished,
        scrape.finished - scrape.started,
        figures,
        acks,
        databases,
        max(map(int, _BUFFER.findall(clients)), default=0) if clients else 0,
        stats,
        sum(map(int, _USEC.findall(stats))),
        cluster_calls,
        layout.waits(rows),
    )


def _keys_of(lines: list[str]) -> tuple[str, ...]:
    return tuple([line.partition(":")[0] for line in lines])
