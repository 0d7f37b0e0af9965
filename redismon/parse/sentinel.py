"""SENTINEL MASTERS, REPLICAS and SENTINELS."""

from redismon.facts import commands
from redismon.facts.address import join_address
from redismon.facts.numbers import amount, port_number
from redismon.facts.observations import Scrape
from redismon.facts.sample import Sample
from redismon.facts.sentinel import Group, Instance
from redismon.parse.info import MOST_REPLICAS, announced_host

# Every setting that SENTINEL MASTERS shows. The rest of its fields are identities and figures.
GROUP_SETTINGS = (
    *("quorum", "down-after-milliseconds", "failover-timeout", "parallel-syncs"),
    *("notification-script", "client-reconfig-script"),
)
LONGEST_SETTING = 512


def parse_groups(scrape: Scrape, sample: Sample) -> dict[str, Group]:
    """Where SENTINEL is refused, INFO still gives each group's master."""
    replies = scrape.replies
    masters = {r.get("name"): r for r in _records(replies.get(commands.SENTINEL_MASTERS))}
    groups = {}
    for name, address in sample.groups:
        host, _, port = address.rpartition(":")
        record = masters.get(name) or {"ip": host, "port": port}
        master = _instance(record)
        if master is None:
            continue
        replicas = replies.get(commands.SENTINEL_REPLICAS + name) or replies.get(
            commands.SENTINEL_SLAVES + name
        )
        peers = replies.get(commands.SENTINEL_PEERS + name)
        groups[name] = Group(
            name=name,
            observer=scrape.address,
            time=sample.time,
            master=master,
            quorum=amount(record.get("quorum")),
            replicas=_instances(replicas),
            peers=None if peers is None else _instances(peers),
            epoch=amount(record.get("config-epoch")),
            down_after=_seconds(record.get("down-after-milliseconds")),
            failover_timeout=_seconds(record.get("failover-timeout")),
            settings={k: record[k][:LONGEST_SETTING] for k in GROUP_SETTINGS if k in record},
        )
    return groups


def _records(reply: object) -> list[dict[str, str]]:
    rows = reply[:MOST_REPLICAS] if isinstance(reply, list) else []
    return [
        {k: v for k, v in zip(row[::2], row[1::2], strict=False) if type(k) is type(v) is str}
        for row in rows
        if isinstance(row, list)
    ]


def _instances(reply: object) -> tuple[Instance, ...]:
    return tuple(instance for record in _records(reply) if (instance := _instance(record)))


def _instance(record: dict[str, str]) -> Instance | None:
    host, port = record.get("ip", ""), port_number(record.get("port"))
    if port is None or not host:
        return None
    return Instance(
        join_address(announced_host(host), port),
        frozenset(record.get("flags", "")[:128].split(",")),
        amount(record.get("slave-priority")),
        _seconds(record.get("master-link-down-time")),
        _seconds(record.get("last-ok-ping-reply")),
        _was_reached(record),
        record.get("runid", "")[:64] or None,
        amount(record.get("voted-leader-epoch")),
    )


def _was_reached(record: dict[str, str]) -> bool | None:
    """The flags do not tell: whatever accepts a connection is not called down for a while."""
    if "last-ping-sent" not in record:
        return None
    flags = record.get("flags", "").split(",")
    # A server's run id is from its reply to INFO, but a Sentinel's is from its own announcement.
    has_given_info = bool(record.get("runid")) and "sentinel" not in flags
    return has_given_info or (record["last-ping-sent"] == "0" and "disconnected" not in flags)


def _seconds(milliseconds: str | None) -> float | None:
    count = amount(milliseconds)
    return None if count is None else count / 1000
