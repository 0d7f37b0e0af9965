"""What one INFO reply says of a server that cannot save, or cannot serve all its clients."""

from collections.abc import Iterator

from msgspec.structs import replace

from redismon.explain.faults.row import FaultKind
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.printouts import Printout
from redismon.facts.engines import engine_in
from redismon.facts.numbers import amount
from redismon.facts.sample import Sample
from redismon.facts.unknown import at_least
from redismon.rules.memory_pressure import FULL

# Below this, pages that were never touched explain a small resident size.
SWAP_SHOWS_FROM = 256 * 2**20
_COUNTED = {
    "errorstat_OOM": "writes at its maxmemory",
    "errorstat_NOREPLICAS": "writes for lack of replicas",
    "rejected_connections": "connections at its maxclients or in protected mode",
}
_STATUSES: dict[str, FaultKind] = {
    "aof_last_write_status": "aof",
    "rdb_last_bgsave_status": "save",
    "aof_last_bgrewrite_status": "rewrite",
}


def limit_faults(printout: Printout, sample: Sample) -> Iterator[LoggedFault]:
    fields, fault = engine_in(printout.fields).in_redis_terms(printout.fields), printout.fault

    def number(key: str) -> int | None:
        return amount(fields.get(key))

    if failed := [key for key in _STATUSES if fields.get(key) == "err"]:
        yield replace(fault(_STATUSES[failed[0]], failed), role=sample.role, info=sample.info)
    used, resident = number("used_memory"), number("used_memory_rss")
    # memory_pressure needs the role, which INFO memory does not give.
    size, evicts_nothing = number("maxmemory"), fields.get("maxmemory_policy") == "noeviction"
    if size and evicts_nothing and "role" not in fields and at_least(used, FULL * size):
        yield fault("oom", ("used_memory", "maxmemory", "maxmemory_policy"))
    if (limit := number("maxclients")) and at_least(number("connected_clients"), limit):
        yield fault("full", ("connected_clients", "maxclients"))
    if used and resident and used >= max(SWAP_SHOWS_FROM, 2 * resident):
        yield fault("swapped", ("used_memory", "used_memory_rss"))
    for key, what in _COUNTED.items():
        if fields.get(key, "0").removeprefix("count=") != "0":
            yield fault("refused_before", (key, "uptime_in_seconds"), what)
