"""INFO and INFO COMMANDSTATS."""

import re
from collections.abc import Mapping, Set
from itertools import groupby

import msgspec
from msgspec.structs import replace

from redismon.facts.address import is_host
from redismon.facts.clients import is_housekeeping
from redismon.facts.engines import OWN_NAMES, REDIS, Engine, engine_in
from redismon.facts.info import Info
from redismon.facts.numbers import amount, port_number
from redismon.facts.sample import CommandStats, ReplicaLine, Role, Sample
from redismon.facts.text import printable
from redismon.parse.removals import expiring_keys, removal_calls
from redismon.parse.write_commands import WRITE_COMMANDS

MOST_REPLICAS = 1024
MOST_GROUPS = 1024
LONGEST_COMMAND = 64
LONGEST_ANNOUNCED = 80
_ROLES: dict[str | None, Role] = {"master": "master", "slave": "replica", "replica": "replica"}
_FIELD_TYPES = {field.name: field.type for field in msgspec.structs.fields(Info)}
# A group's name may hold commas, spaces and equals signs.
_GROUP = re.compile(r"name=(.{1,1024}),status=\w*,address=([^,]*)", re.DOTALL)
_KEYS = re.compile(r"\r\ndb(\d{1,9}):keys=(\d{1,18})\b(?:,expires=(\d{1,18})\b)?", re.ASCII)
_EXPIRING_FIELDS = re.compile(r",(?:subexpiry|keys_with_volatile_items)=(\d{1,18})\b", re.ASCII)
_COMMAND = re.compile(r"\ncmdstat_([^:\s]++):calls=(\d{1,18}),usec=(\d{1,18})\b", re.ASCII)
_OUTCOMES = re.compile(
    r"cmdstat_(auth|replconf|psync|publish|subscribe|select|fcall|fcall_ro):\S*,"
    r"rejected_calls=(\d{1,18}),failed_calls=(\d{1,18})\b",
    re.ASCII,
)
_REJECTIONS = re.compile(
    r"cmdstat_([^:\s]++):calls=\d++,usec=\d++,[^,\s]++,rejected_calls=([1-9]\d{0,15})\b", re.ASCII
)
_ERROR_COUNTS = tuple(name for name in _FIELD_TYPES if name.startswith("errorstat_"))
MODULE = re.compile(r"^module:name=([^,\r]{1,128}),ver=(\d{1,18})", re.ASCII | re.M)
COSTLY_USEC = 100_000
TOPOLOGY_COMMANDS = frozenset(
    {"cluster", "cluster|slots", "cluster|nodes", "cluster|shards"},
)
# Redis 6.2 and earlier count all subcommands as one.
USER_CHANGES = frozenset({"acl", "acl|setuser", "acl|deluser", "acl|load"})
PROFILE_CHANGES = USER_CHANGES | {
    *("config", "config|set", "config|resetstat"),
    *("module", "module|load", "module|loadex", "module|unload"),
}
# What monitors send, and EXEC, whose time is also counted under the commands in it.
_NOT_WORK = ("info", "client", "config", "latency", "exec", "acl", "command", "module")


def _any_of(words: list[str]) -> str:
    """A pattern for sorted words that branches letter by letter, so that others fail fast."""
    if len(words) == 1:
        return words[0]
    groups = groupby(words, key=lambda word: word[:1])
    branches = [first + _any_of([word[1:] for word in group]) for first, group in groups]
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


# Lines end in CRLF alone. Other control characters can come from a script's error name.
_FIELD = re.compile(
    rf"\r\n({_any_of(sorted({*_FIELD_TYPES, *OWN_NAMES}))}|slave\d+|master\d+):([^\r]*+)"
)


class TooManyReplicas(ValueError):
    pass


def parse_info(text: str, time: float) -> Sample:
    text = "\r\n" + text
    # Of two equal keys the first wins: sections that scripts can write to come last.
    fields = dict(reversed(_FIELD.findall(text)))
    info, engine = typed_info(fields), engine_in(fields)
    is_sentinel = "sentinel" in (info.redis_mode, info.server_mode)
    databases, keys, lasting_keys = _count_keys(text if engine.counts_keys else "")
    return Sample(
        time=time,
        info=info,
        role="sentinel" if is_sentinel else _ROLES.get(info.role),
        replicas=replica_lines(fields),
        hides_replicas="slave0" not in fields and info.connected_slaves != 0 and not is_sentinel,
        keys=keys,
        lasting_keys=lasting_keys,
        keys_with_expiring_fields=_with_expiring_fields(text),
        databases=databases,
        expiring=expiring_keys(text) if engine.counts_keys else None,
        modules=_modules(text),
        groups=_groups(fields) if is_sentinel else (),
    )


def _count_keys(text: str) -> tuple[dict[int, int] | None, int | None, int | None]:
    """In each database, in all, and those without an expiry."""
    keyspace = text.rfind("\r\n# Keyspace")
    if keyspace < 0:
        return None, None, None
    databases, expiring = {}, 0
    for number, in_database, with_expiry in _KEYS.findall(text, keyspace):
        databases[int(number)] = int(in_database)
        expiring += int(with_expiry) if with_expiry else 0
    keys = sum(databases.values())
    return databases, amount(keys), amount(keys - expiring)


def _with_expiring_fields(text: str) -> int:
    counts = _EXPIRING_FIELDS.findall(text, max(text.rfind("\r\n# Keyspace"), 0))
    return amount(sum(map(int, counts))) or 0


def _modules(text: str) -> dict[str, str] | None:
    """The first such section: a later one may be a script's error name."""
    _, found, rest = text.partition("\r\n# Modules\r\n")
    return dict(MODULE.findall(("\r\n" + rest).partition("\r\n# ")[0])) if found else None


def typed_info(fields: Mapping[str, str]) -> Info:
    fields = engine_in(fields).in_redis_terms(fields)
    if counts := {name: fields[name] for name in _ERROR_COUNTS if name in fields}:
        fields = {**fields, **{name: text.removeprefix("count=") for name, text in counts.items()}}
    if "config_file" in fields:
        fields = {**fields, "config_file": str(int(bool(fields["config_file"].strip())))}
    try:
        return msgspec.convert(fields, Info, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        possible = {k: v for k, v in fields.items() if k in _FIELD_TYPES and _fits(k, v)}
        return msgspec.convert(possible, Info, strict=False)


def _fits(name: str, value: str) -> bool:
    try:
        msgspec.convert({name: value}, Info, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        return False
    return True


def replica_lines(fields: Mapping[str, str]) -> tuple[ReplicaLine, ...]:
    if "slave0" not in fields:
        return ()
    if f"slave{MOST_REPLICAS}" in fields:
        raise TooManyReplicas(f"INFO lists over {MOST_REPLICAS} replicas, which is the limit")
    engine = engine_in(fields)
    lines: list[ReplicaLine] = []
    snapshot_channels: list[ReplicaLine] = []
    for number in range(MOST_REPLICAS):
        text = fields.get(f"slave{number}")
        if text is None:
            break
        if line := parse_replica_line(text, engine):
            (snapshot_channels if "type=rdb-channel" in text else lines).append(line)
    if snapshot_channels:
        # A two-channel sync lists its replica twice.
        listed = {line.address for line in lines}
        lines += [line for line in snapshot_channels if line.address not in listed]
    return tuple(lines)


def parse_replica_line(text: str, engine: Engine = REDIS) -> ReplicaLine | None:
    """None for a backup tool, which has port 0. A line that cannot be read is still a replica."""
    host, found, rest = text.removeprefix("ip=").rpartition(",port=")
    parts = _pairs(f"port={rest}") | {"ip": host} if found else _pairs(text)
    parts = parts or dict(zip(("ip", "port", "state"), text.split(","), strict=False))
    if parts.get("port") == "0":
        return None
    port = port_number(parts.get("port"))
    host = announced_host(parts.get("ip", "") if port else text)
    state, offset = parts.get("state", "")[:32], amount(parts.get("offset"))
    line = ReplicaLine(host, port or 0, state, offset, amount(parts.get("lag")))
    return line_in_redis_terms(line, engine)


def line_in_redis_terms(line: ReplicaLine, engine: Engine) -> ReplicaLine:
    if engine.works_like_redis:
        return line
    state = engine.states.get(line.state, line.state)
    return ReplicaLine(line.host, line.port, state, records_behind=line.lag)


def stats_in_redis_terms(stats: CommandStats | None, engine: Engine) -> CommandStats | None:
    """Where commands run side by side, the time that one takes holds up no other."""
    if stats is None or engine.works_like_redis:
        return stats
    return replace(stats, work_usec=0, cluster_usec=0, costly=None)


def announced_host(text: str) -> str:
    """A server repeats whatever it was told to announce. Such text is shown, and never used."""
    return text if is_host(text) else f'"{printable(text, LONGEST_ANNOUNCED)}"'


def _pairs(text: str) -> dict[str, str]:
    return dict(part.split("=", 1) for part in text.split(",") if "=" in part)


def _groups(fields: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    groups = []
    for number in range(MOST_GROUPS):
        if (text := fields.get(f"master{number}")) is None:
            break
        if group := _GROUP.match(text):
            groups.append((group[1], group[2]))
    return tuple(groups)


def parse_commandstats(text: str) -> CommandStats | None:
    rows = _COMMAND.findall("\n" + text)
    if not rows and not text.startswith("# Commandstats"):
        return None
    used = {name: int(calls) for name, calls, _ in rows if calls != "0"}
    spent = {name: int(usec) for name, _, usec in rows if not name.startswith(_NOT_WORK)}
    if amount(max(sum(used.values()), work := sum(spent.values()))) is None:
        return None

    def calls(names: Set[str]) -> int:
        return sum(map(used.__getitem__, used.keys() & names))

    outcomes = {name: (int(no), int(failed)) for name, no, failed in _OUTCOMES.findall(text)}
    rejected = {name: int(count) for name, count in _REJECTIONS.findall(text)}
    housekeeping = sum(count for name, count in rejected.items() if is_housekeeping(name))
    others = (
        sum(rejected.values()) - housekeeping - sum(rejected.get(n, 0) for n in ("ping", "exec"))
    )
    return CommandStats(
        work_usec=work,
        cluster_usec=sum(map(spent.__getitem__, spent.keys() & TOPOLOGY_COMMANDS)),
        cluster_calls=calls(TOPOLOGY_COMMANDS),
        backup_calls=used.get("sync", 0),
        config_calls=calls(PROFILE_CHANGES),
        write_calls=calls(WRITE_COMMANDS),
        publish_calls=calls({"publish", "spublish"}),
        pause_calls=used.get("client|pause", 0),
        wait_calls=calls({"wait", "waitaof"}),
        script_loads=calls({"eval", "eval_ro", "script|load", "script"}),
        failed_function_calls=sum(outcomes.get(name, (0, 0))[1] for name in ("fcall", "fcall_ro")),
        repointed="replicaof" in spent or "slaveof" in spent,
        sync_requests=max(used.get("psync", 0) - outcomes.get("psync", (0, 0))[1], 0),
        counts_refusals=",rejected_calls=" in text,
        failed_logins=outcomes.get("auth", (0, 0))[1],
        failed_selects=outcomes.get("select", (0, 0))[1],
        refused_handshakes=outcomes.get("replconf", (0, 0))[0],
        refused_pubsub=sum(outcomes.get(name, (0, 0))[0] for name in ("publish", "subscribe")),
        refused_housekeeping=amount(housekeeping) or 0,
        refused_infos=rejected.get("info", 0),
        refused_pings=rejected.get("ping", 0),
        refused_execs=rejected.get("exec", 0),
        refused_others=amount(others) or 0,
        kills=used.get("client|kill", 0),
        user_changes=calls(USER_CHANGES),
        logins=calls({"auth", "hello"}),
        used=used,
        costly={
            name[:LONGEST_COMMAND]: (used.get(name, 0), usec)
            for name, usec in spent.items()
            if usec >= COSTLY_USEC
        },
        removals=removal_calls(rows, text),
    )
