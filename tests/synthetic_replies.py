"""What a simulated server answers, in the words of Redis 7.0 unless it adds its own."""

from fnmatch import fnmatchcase
from functools import cache

from redismon.facts.address import split_address


class ErrorReply(str):
    pass


def answer(server, command):
    if command.startswith(server.refuses):
        return ErrorReply("NOPERM this user has no permissions to run that command")
    match command.split():
        case ["INFO"]:
            return info(server)
        case ["INFO", "COMMANDSTATS"]:
            rows = [
                f"cmdstat_{name}:calls={server.counters['calls', name]},"
                f"usec={server.counters['usec', name]},usec_per_call=1.00,"
                f"rejected_calls=0,failed_calls={server.counters['failed', name]}\r\n"
                for name in server.calls
            ]
            return "# Commandstats\r\n" + "".join(rows)
        case ["CONFIG", "GET", *_]:
            limit = "normal 0 0 0 slave {} {} {} pubsub 33554432 8388608 60".format(*server.limit)
            values = {**server.config, "client-output-buffer-limit": limit}
            names = (name for name in values if _matches(name, command))
            return [word for name in names for word in (name, values[name])]
        case ["ACL", "LIST"]:
            return [f"user {name} {rules}" for name, rules in server.users.items()]
        case ["ACL", "LOG", _]:
            return []
        case ["ACL", "USERS"]:
            return list(server.users)
        case ["COMMAND", "INFO", *names]:
            return [None if name in server.renamed else _command(name) for name in names]
        case ["PUBSUB", "NUMSUB", channel]:
            return [channel, sum(each.alive for each in _sentinels_of(server))]
        case ["CLIENT", "LIST", *kind]:
            return client_list(server, everyone=not kind)
        case ["CLIENT", "SETNAME", _]:
            return "OK"
        case ["LATENCY", "LATEST"]:
            return []
        case ["CLUSTER", "NODES"]:
            listed = (s for s in server.world.servers if s.member and s not in server.forgotten)
            return "".join(member_line(each, server) for each in listed)
        case ["SENTINEL", what, *_]:
            return sentinel_records(server, what)
    raise AssertionError(f"{command} is not a command that a monitor may send")


@cache
def _matches(name, command):
    return any(fnmatchcase(name, pattern) for pattern in command.split()[2:])


def _command(name):
    kinds = {"get": "@read", "set": "@write", "publish": "@pubsub", "config": "@admin"}
    kinds |= {"keys": "@dangerous", "append": "@write"}
    return [name, -1, [], 0, 0, 0, [kinds.get(name, "@slow")]]


def _sentinels_of(server):
    return [each for each in server.world.servers if each.monitors is server]


def info(server):
    now, counters = server.world.now, server.counters
    fields = {
        "redis_version": "7.0.15",
        "redis_mode": "sentinel" if server.monitors else "standalone",
        "run_id": server.run_id,
        "tcp_port": split_address(server.address)[1],
        "uptime_in_seconds": int(now - server.started),
        "connected_clients": 3,
    }
    if server.monitors:
        fields["master0"] = f"name=main,status=ok,address={server.monitors.address}"
        return "# Server\r\n" + _lines(fields | {"sentinel_tilt": 0} | server.info)
    unread = server.client[1] if server.client else 0
    fields |= {
        "client_recent_max_output_buffer": max([unread, *(r.buffer for r in server.listed)]),
        "mem_clients_normal": 60_000 + unread,
        "used_memory": server.data_bytes,
        "used_memory_rss": server.data_bytes,
        "total_system_memory": 128 << 30,
        "total_commands_processed": counters["commands"],
        "used_cpu_user": sum(counters["usec", name] for name in server.calls) / 1e6,
        **{n: counters[n] for n in ("sync_full", "sync_partial_ok", "sync_partial_err")},
        "cluster_enabled": int(server.member or bool(server.slots)),
        **_persistence(server),
        **_replication(server),
        **server.further_info(),
        **server.info,
    }
    return f"# Server\r\n{_lines(fields)}\r\n# Keyspace\r\n{server.keyspace()}"


def _lines(fields):
    return "".join(f"{name}:{value}\r\n" for name, value in fields.items() if value is not None)


def _persistence(server):
    now, began = server.world.now, server.save_began
    progress = (now - began) / server.save_takes if began else 0
    for replica in server.listed:
        if replica.connection.phase == "saving":
            began, progress = replica.connection.since, replica.connection.progress
    return {
        "loading": 0,
        "rdb_changes_since_last_save": server.counters["changes"],
        "rdb_bgsave_in_progress": int(bool(began)),
        "rdb_current_bgsave_time_sec": int(now - began) if began else -1,
        "rdb_last_bgsave_time_sec": server.last_save_took,
        "rdb_last_bgsave_status": "ok",
        "current_save_keys_processed": int(progress * server.keys) // 1024 * 1024,
        "current_save_keys_total": server.keys if began else 0,
        "aof_enabled": 0,
        "aof_last_write_status": "ok",
        "aof_delayed_fsync": server.counters["delayed_fsyncs"],
    }


def _replication(server):
    now, link = server.world.now, server.connection
    fields = {"role": "slave" if server.upstream else "master"}
    if server.upstream:
        host, port = split_address(server.dials or server.upstream.address)
        phase = link.phase if link else None
        fields |= {
            "master_host": host,
            "master_port": port,
            "master_link_status": "up" if server.link_up else "down",
            "master_last_io_seconds_ago": int(now - link.heard_at) if server.link_up else -1,
            "master_sync_in_progress": int(phase not in (None, "online")),
            "slave_repl_offset": server.offset or 1,
        }
        if not server.link_up:
            since = server.down_since
            fields["master_link_down_since_seconds"] = int(now - since) if since else -1
        size = server.upstream.data_bytes // 2
        if phase == "transferring":
            read = int(size * link.progress)
            fields |= {"master_sync_total_bytes": size, "master_sync_read_bytes": read}
        elif phase == "loading":
            fields |= {"loading": 1, "loading_total_bytes": size}
            fields |= {"loading_loaded_bytes": int(size * link.progress)}
    fields["connected_slaves"] = len(server.listed)
    for number, replica in enumerate(server.listed):
        host, port = split_address(replica.listed_as or replica.address)
        link = replica.connection
        state = {"saving": "wait_bgsave", "transferring": "send_bulk"}.get(link.phase, "online")
        lag = int(now - link.acked_at) if state == "online" else 0
        fields[f"slave{number}"] = (
            f"ip={host},port={port},state={state},offset={link.acked},lag={lag}"
        )
    return fields | {
        "master_replid": server.replid,
        "master_replid2": server.replid2,
        "master_repl_offset": server.offset,
        "second_repl_offset": server.second_offset,
        "repl_backlog_size": server.backlog,
    }


def client_list(server, everyone):
    lines = [
        f"id={r.connection.id} addr={split_address(r.listed_as or r.address)[0]}:"
        f"{40000 + r.connection.id % 20000} laddr={server.address} name= "
        f"age={int(server.world.now - r.connection.since)} flags=S omem={r.buffer} cmd=replconf"
        + (f" user={r.link_user}\n" if r.link_user else "\n")
        for r in server.listed
    ]
    if everyone:
        flags, unread = server.client or ("N", 0)
        lines.append(
            f"id=7 addr=10.9.9.9:50000 name=feed age=9 flags={flags} sub={int(flags == 'P')} "
            f"omem={unread} cmd=get user={server.client_user}\n"
        )
    return "".join(lines)


def member_line(server, observer):
    flags = ["myself"] * (server is observer) + ["slave" if server.upstream else "master"]
    flags += ["fail"] * server.failed + ["nofailover"] * server.never_stands
    master = server.upstream.node_id if server.upstream else "-"
    slots = f" 0-{server.slots - 1}" if server.slots else ""
    if server is observer:
        slots += "".join(f" [{slot}->-{'0' * 40}]" for slot in server.migrating)
    bus = observer.bus_to.get(server, f"0 {1_800_000_000_000 * bool(observer.bus_to)} 1 connected")
    return f"{server.node_id} {server.address}@16379 {','.join(flags)} {master} {bus}{slots}\n"


def sentinel_records(sentinel, what):
    master = sentinel.monitors
    peers = (s for s in sentinel.world.servers if s.monitors and s not in sentinel.forgotten)
    role, listed = {
        "MASTERS": ("master", [master]),
        "REPLICAS": ("slave", sentinel.known_replicas),
        "SENTINELS": ("sentinel", [s for s in peers if s is not sentinel]),
    }[what.replace("SLAVES", "REPLICAS")]
    records = []
    for server in listed:
        host, port = split_address(server.address)
        flags = role if sentinel.sees(server) else f"s_down,{role}"
        record = {"name": "main", "ip": host, "port": port, "flags": flags}
        record |= {"quorum": sentinel.quorum, "down-after-milliseconds": 5000}
        record |= sentinel.config if role == "master" else {}
        records.append([str(word) for item in record.items() for word in item])
    return records
