"""The servers that speak Redis's protocol, and what the fields of INFO mean on each.

Dragonfly and Kvrocks borrow the names of fields, and not always their meaning. So their rows list
the fields that do mean the same. Any other is unknown there, also one that redismon reads later.
"""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from redismon.facts.info import Info

Product = Literal["redis", "valkey", "dragonfly", "kvrocks"]


class Engine(Struct, frozen=True, eq=False):
    product: Product
    version_field: str
    same_fields: frozenset[str] | None = None  # None for all of them
    own_names: Mapping[str, str] = {}  # from its name for a field to Redis's
    states: Mapping[str, str] = {}  # from its state in a `slaveN` line to Redis's
    line_shape: re.Pattern[str] | None = None  # tells it where INFO gives no version
    counts_keys: bool = True  # the keyspace section is up to date
    lists_syncing_replicas: bool = True

    @property
    def name(self) -> str:
        return self.product.capitalize()

    @property
    def works_like_redis(self) -> bool:
        """It runs commands on one thread, forks to save, and replicates one stream of bytes."""
        return self.same_fields is None

    def in_redis_terms(self, fields: Mapping[str, str]) -> Mapping[str, str]:
        if self.same_fields is None:
            return fields
        same = {name: fields[name] for name in self.same_fields if name in fields}
        return same | {new: fields[own] for own, new in self.own_names.items() if own in fields}


_ON_ALL = """
    tcp_port uptime_in_seconds connected_clients used_memory_rss loading role connected_slaves
    total_commands_processed total_connections_received instantaneous_ops_per_sec
    master_host master_port master_link_status master_sync_in_progress slave_priority
"""

REDIS = Engine("redis", "redis_version")
# Its `redis_version` stays at 7.2, which is the version that it behaves as.
VALKEY = Engine("valkey", "valkey_version")
# Not the same: `redis_version` is a constant. The offset adds up the journal records of all
# threads. An idle master sends no pings. The replication id has no offset and no parent. CPU time
# is that of many threads. Cluster mode has no elections, and may be emulated.
DRAGONFLY = Engine(
    "dragonfly",
    "dragonfly_version",
    frozenset(
        f"""{_ON_ALL} dragonfly_version availability_zone used_memory maxmemory maxmemory_policy
        expired_keys evicted_keys rdb_last_bgsave_status slave_read_only""".split()
    ),
    own_names={"max_clients": "maxclients"},
    states={"preparation": "wait_bgsave", "full_sync": "send_bulk", "stable_sync": "online"},
    line_shape=re.compile(r",state=\w+,lag=\d"),
)
# Not the same: `redis_version` is a constant. Offsets are RocksDB's sequence numbers. Keys are
# counted only by DBSIZE SCAN. CPU time is that of many threads. Cluster mode has no elections.
KVROCKS = Engine(
    "kvrocks",
    "kvrocks_version",
    frozenset(
        f"""{_ON_ALL} kvrocks_version maxclients pubsub_channels master_last_io_seconds_ago
        sync_full sync_partial_ok sync_partial_err""".split()
    ),
    own_names={"last_bgsave_status": "rdb_last_bgsave_status"},
    states={"": "online"},
    line_shape=re.compile(r",port=\d+,offset=\d"),
    counts_keys=False,
    lists_syncing_replicas=False,
)

_OTHERS = (VALKEY, DRAGONFLY, KVROCKS)
OWN_NAMES = frozenset(name for engine in _OTHERS for name in engine.own_names)


def engine_in(fields: Mapping[str, str]) -> Engine:
    for engine in _OTHERS:
        if fields.get(engine.version_field):
            return engine
    line = fields.get("slave0", "")
    return next((e for e in _OTHERS if e.line_shape and e.line_shape.search(line)), REDIS)


def engine_of(info: Info) -> Engine:
    if info.valkey_version:
        return VALKEY
    return DRAGONFLY if info.dragonfly_version else KVROCKS if info.kvrocks_version else REDIS
