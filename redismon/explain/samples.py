"""A printout as the sample that a poll would have given. What it does not show stays unknown."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from redismon.explain.printouts import Printout
from redismon.facts.engines import engine_in
from redismon.facts.numbers import amount
from redismon.facts.sample import ReplicaLine, Role, Sample
from redismon.facts.unknown import above
from redismon.parse.clients import replica_clients
from redismon.parse.info import (
    MOST_REPLICAS,
    line_in_redis_terms,
    parse_commandstats,
    stats_in_redis_terms,
    typed_info,
)

TOPOLOGY_KEYS = tuple(f"cmdstat_cluster{each}" for each in ("", "|slots", "|nodes", "|shards"))
LONGEST_LIFE = 20 * 365 * 86400  # no server has run for so many seconds
LATEST_UNIX_TIME = 2**32
_DURATION = re.compile(r"_(?:seconds(?:_ago)?|time_sec)$|^latest_fork_usec$")
_REPLICA_KEY = re.compile(r"slave\d+")
# A figure that the server gives only in one state shows that state, even if its line was left out.
_IMPLIED = {
    "master_link_down_since_seconds": ("master_link_status", "down"),
    "rdb_current_bgsave_time_sec": ("rdb_bgsave_in_progress", "1"),
    "aof_current_rewrite_time_sec": ("aof_rewrite_in_progress", "1"),
    "aof_delayed_fsync": ("aof_enabled", "1"),
}


def sample_of(printout: Printout, time: float) -> Sample:
    fields = dict(each for key, each in _IMPLIED.items() if printout.number(key)) | printout.fields
    for key in impossible_durations(printout):
        del fields[key]
    if fields.keys() & TOPOLOGY_KEYS:
        fields["cluster_enabled"] = "1"
    rows = "".join(f"{key}:{row}\n" for key, row in fields.items() if key.startswith("cmdstat_"))
    return Sample(
        time,
        typed_info(fields),
        _role(fields),
        replicas=tuple(line for _, _, line in replicas_in(printout)),
        stats=stats_in_redis_terms(parse_commandstats(rows), engine_in(fields)),
        replica_clients=replica_clients(client for client, _ in printout.clients),
    )


def impossible_durations(printout: Printout) -> list[str]:
    """Old versions give the Unix time for a link that has never been up, which means something."""

    def longest(key: str) -> int:
        if key == "master_link_down_since_seconds":
            return LATEST_UNIX_TIME
        return LONGEST_LIFE * (10**6 if key.endswith("_usec") else 1)

    durations = {k: v for k, v in printout.fields.items() if _DURATION.search(k) and v.isdecimal()}
    return [key for key, value in durations.items() if int(value) > longest(key)]


def _role(fields: dict[str, str]) -> Role | None:
    if "role" in fields or "master_link_status" in fields:
        return "master" if fields.get("role") in ("master", "primary") else "replica"
    has_replicas = "min_slaves_good_slaves" in fields or any(map(_REPLICA_KEY.fullmatch, fields))
    return "master" if has_replicas else None


def replicas_in(printout: Printout) -> Iterator[tuple[str, str, ReplicaLine]]:
    """Each `slaveN` key, with its address as it was written, which may be masked."""
    engine = engine_in(printout.fields)
    for key in list(filter(_REPLICA_KEY.fullmatch, printout.fields))[:MOST_REPLICAS]:
        parts = printout.fields[key].split(",")
        named = dict(part.split("=", 1) for part in parts if "=" in part)
        named = named or dict(zip(("ip", "port", "state"), parts, strict=False))
        host, port, state = (named.get(name, "") for name in ("ip", "port", "state"))
        if port == "0" or named.get("type") == "rdb-channel":
            continue
        # The line may be cut short: in its state, or in an offset that has no lag after it.
        state = "online" if "online".startswith(state) else state
        lag = amount(named.get("lag"))
        offset = amount(named.get("offset")) if "lag" in named else None
        line = line_in_redis_terms(ReplicaLine(host, 0, state, offset, lag), engine)
        if above(line.lag, LONGEST_LIFE):
            line = replace(line, lag=None)
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        yield key, address, line
