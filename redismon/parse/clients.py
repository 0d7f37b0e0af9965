"""CLIENT LIST."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from redismon.facts.address import split_address
from redismon.facts.numbers import amount
from redismon.facts.sample import Client, ClientSurvey
from redismon.facts.unknown import known, lowest_if_unknown

MOST_CLIENTS = 5000
_SENTINEL_ID = re.compile(r"sentinel-(\w{8})-cmd", re.ASCII)
_SET_BY = {"db": "select", "sub": "subscribe", "psub": "psubscribe", "ssub": "ssubscribe"}
_FIELD = re.compile(
    r" (id|l?addr|flags|omem|age|idle|name|cmd|lib-name|user|db|[ps]?sub)=(\S{0,128})"
)


def parse_clients(text: str, most: int = MOST_CLIENTS) -> list[Client]:
    lines = text.split("\n", most)[:most]
    return [client for line in lines if (client := parse_client(line))]


def parse_client(line: str) -> Client | None:
    fields = dict(reversed(_FIELD.findall(" " + line[:4096])))
    if "addr" not in fields or "flags" not in fields:
        return None
    set_up_with = tuple(_SET_BY[each] for each in _SET_BY if fields.get(each, "0") != "0")
    return Client(
        id=fields.get("id") or fields["addr"],
        address=fields["addr"],
        flags=fields["flags"],
        omem=amount(fields.get("omem")),
        age=amount(fields.get("age")),
        idle=amount(fields.get("idle")),
        name=fields.get("name", ""),
        command=fields.get("cmd", ""),
        library=fields.get("lib-name", ""),
        local_address=fields.get("laddr", ""),
        subscribed=any(command.endswith("subscribe") for command in set_up_with),
        user=fields.get("user"),
        database=amount(fields.get("db")),
        set_up_with=set_up_with,
    )


def replica_clients(clients: Iterable[Client]) -> tuple[Client, ...]:
    """Without backup tools, and without the snapshot channel of a two-channel sync."""
    return tuple(c for c in clients if c.is_replica and c.command != "sync" and "C" not in c.flags)


def survey(clients: Sequence[Client], time: float) -> ClientSurvey:
    others = [c for c in clients if not c.is_replica and "M" not in c.flags]
    users = [c for c in others if c.name != "redismon" and not c.command.startswith("client")]
    askers = [c for c in users if c.command.startswith("cluster")] or users
    sentinels = [c for c in others if c.is_sentinel]
    served = [c for c in others if c.name != "redismon" and not c.is_sentinel]
    names_users = any(client.user is not None for client in clients)
    return ClientSurvey(
        time=time,
        largest=max(users, key=lambda client: lowest_if_unknown(client.omem), default=None),
        hosts=_commonest(split_address(client.address)[0] for client in askers),
        libraries=_commonest(client.library for client in askers if client.library),
        sentinel_hosts=_commonest(split_address(c.address)[0] for c in sentinels),
        sentinel_users=_commonest(c.user for c in sentinels if c.user),
        sentinel_ids=tuple(m[1] for c in sentinels if (m := _SENTINEL_ID.fullmatch(c.name))),
        youngest_sentinel=min(known(*(c.age for c in sentinels)), default=None),
        users=dict(Counter(c.user for c in served if c.user)) if names_users else None,
        databases=tuple(sorted({c.database for c in served if c.database})),
        subscribers=sum(c.subscribed for c in served),
        set_ups=tuple(sorted({(c.user, each) for c in served if c.user for each in c.set_up_with})),
    )


def _commonest(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name, _ in Counter(names).most_common(3))
