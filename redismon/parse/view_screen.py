"""The parts of a cluster member's or a Sentinel's view that stay the same while all is well."""

import re

from redismon.facts import commands
from redismon.facts.observations import Scrape
from redismon.parse.sentinel import GROUP_SETTINGS

_PING_AND_PONG = re.compile(r" \d+ \d+(?= \d+ (?:dis)?connected)")
# What `parse_groups` reads, less the ages.
_STEADY = frozenset(
    {"name", "ip", "port", "runid", "flags", "config-epoch", "slave-priority", *GROUP_SETTINGS}
    | {"voted-leader-epoch"}
)


def has_view(scrape: Scrape) -> bool:
    return commands.CLUSTER_NODES in scrape.replies or commands.SENTINEL_MASTERS in scrape.replies


def steady_view(scrape: Scrape) -> int:
    """A hash, since a large cluster's view is too long to keep for each member."""
    if (members := scrape.text(commands.CLUSTER_NODES)) is not None:
        return hash(_PING_AND_PONG.sub("", members))
    lists = (reply for reply in scrape.replies.values() if isinstance(reply, list))
    records = (record for reply in lists for record in reply if isinstance(record, list))
    pairs = (zip(record[::2], record[1::2], strict=False) for record in records)
    return hash(repr([v for each in pairs for k, v in each if type(k) is str and k in _STEADY]))
