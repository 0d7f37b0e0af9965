"""Simulated servers that answer as Dragonfly, Kvrocks or a managed service, by their sources."""

from msgspec.structs import replace

from redismon.facts.address import split_address
from tests.synthetic import World

RECORD = 100  # bytes of the simulated stream


def _both(server, **more):
    fields = {"tcp_port": split_address(server.address)[1], "connected_clients": 3}
    fields |= {"uptime_in_seconds": int(server.world.now - server.started)}
    fields |= {"total_commands_processed": server.counters["commands"]}
    fields |= {"used_cpu_user": 6 * (server.world.now - server.started)}  # of six busy threads
    fields |= {"used_memory_rss": server.data_bytes, "role": "master", **more}
    if server.upstream:
        host, port = split_address(server.upstream.address)
        fields |= {"role": "slave", "master_host": host, "master_port": port}
        fields |= {"master_link_status": "up" if server.link_up else "down"}
        fields |= {"master_sync_in_progress": int(bool(server.connection) and not server.link_up)}
        fields |= {"slave_repl_offset": server.offset // RECORD, "slave_priority": 100}
    return fields


def _start_and_lag(server, replica):
    on_their_way = 100 + int(server.world.now) * 37 % 300
    host, port = split_address(replica.address)
    return f"ip={host},port={port}", on_their_way + (server.offset - replica.offset) // RECORD


def dragonfly(server):
    fields = _both(server, redis_version="7.4.0", dragonfly_version="df-v1.34.0")
    fields |= {"used_memory": server.data_bytes, "maxmemory": 10**9, "max_clients": 64000}
    fields |= {"maxmemory_policy": "noeviction", "rejected_connections": -1, "cluster_enabled": 1}
    fields |= {"master_replid": (server.upstream or server).run_id}
    if server.upstream:
        fields["master_last_io_seconds_ago"] = int(server.world.now - server.started)
    else:
        fields["connected_slaves"] = len(server.listed)
    for number, replica in enumerate(server.listed):
        start, lag = _start_and_lag(server, replica)
        state = f"stable_sync,lag={lag}" if replica.link_up else "full_sync,lag=0"
        fields[f"slave{number}"] = f"{start},state={state}"
    return fields, f"db0:keys={server.keys},expires=0,hits=0,misses=0,hit_ratio=0.00,avg_ttl=-1\r\n"


def kvrocks(server):
    fields = _both(server, redis_version="4.0.0", kvrocks_version="2.10.0", loading=0)
    online, sequence = [each for each in server.listed if each.link_up], server.offset // RECORD
    fields |= {"connected_slaves": len(online), "master_repl_offset": sequence}
    fields |= {"last_bgsave_status": "ok", "sync_full": server.counters["sync_full"]}
    fields |= {"sync_partial_ok": server.counters["sync_partial_ok"]}
    if server.link_up:
        fields["master_last_io_seconds_ago"] = int(server.world.now - server.connection.heard_at)
    for number, replica in enumerate(online):
        start, lag = _start_and_lag(server, replica)
        fields[f"slave{number}"] = f"{start},offset={sequence - lag},lag={lag}"
    return fields, f"db0:keys={server.keys},expires=0,avg_ttl=0,expired=0\r\n"


def managed(server):
    fields = {"redis_version": "6.0.14", "run_id": server.run_id, "sync_full": 2}
    return _both(server, used_memory=server.data_bytes, **fields), server.keyspace()


def info_of(dialect, server):
    fields, keyspace = dialect(server)
    lines = "".join(f"{name}:{value}\r\n" for name, value in (fields | server.info).items())
    return f"# Server\r\n{lines}\r\n# Keyspace\r\n{keyspace}"


class ForeignWorld(World):
    """Its servers answer INFO, and INFO COMMANDSTATS unless they are terse."""

    def __init__(self, dialect, is_terse=False):
        super().__init__()
        self._dialect, self._known = dialect, ["INFO", *["INFO COMMANDSTATS"] * (not is_terse)]

    def scrape(self, poll):
        scrape = super().scrape(poll)
        if scrape.failure or any(s.monitors and s.address == poll.address for s in self.servers):
            return scrape
        [server] = (each for each in self.servers if each.address == poll.address)
        replies = {c: reply for c, reply in scrape.replies.items() if c in self._known}
        errors = {c: "ERR unknown command" for c in poll.commands if c not in self._known}
        replies["INFO"] = info_of(self._dialect, server)
        return replace(scrape, replies=replies, errors=errors)
