"""The replies that are not part of every poll, less what moves in them while all is well."""

import re
from typing import Any

from redismon.facts import commands
from redismon.facts.numbers import amount
from redismon.parse.sentinel import GROUP_SETTINGS

_PING_AND_PONG = re.compile(r" \d+ \d+(?= \d+ (?:dis)?connected)")
# What `parse_groups` reads, less the ages.
_STEADY = (
    *("name", "ip", "port", "runid", "flags", "config-epoch", "slave-priority"),
    *("voted-leader-epoch", "master-link-down-time", *GROUP_SETTINGS),
)
_OF_REPLICAS = (commands.SENTINEL_REPLICAS, commands.SENTINEL_SLAVES)


def steady_part(command: str, reply: Any) -> tuple[object, float]:
    """With the longest time since a Sentinel heard from a replica, if the reply shows that."""
    if command == commands.CLUSTER_NODES and isinstance(reply, str):
        return hash(_PING_AND_PONG.sub("", reply)), 0.0  # too long to keep for each member
    if not (command.startswith("SENTINEL ") and isinstance(reply, list)):
        return reply, 0.0
    try:
        records = [dict(zip(each[::2], each[1::2], strict=True)) for each in reply]
        ages = [amount(each.get("last-ok-ping-reply")) or 0 for each in records]
    except (TypeError, ValueError, AttributeError):
        return reply, 0.0
    unheard = max(ages, default=0) / 1000 if command.startswith(_OF_REPLICAS) else 0.0
    return [list(map(each.get, _STEADY)) for each in records], unheard
