"""Which CLIENT LIST entry carries which link, and whether it is a new connection."""

from collections import defaultdict

from redismon.facts.address import split_address
from redismon.facts.sample import Client, Sample
from redismon.model.link import Link

CONTRADICTION = 256 * 1024  # a buffer this far beyond its link's gap belongs to another link


def assign_clients(links: list[Link], source: Sample) -> None:
    """CLIENT LIST shows no listening port, so go by host, then order, then the buffers' sizes."""
    clients = source.replica_clients
    if not clients or not links:
        return
    if len(links) == len(clients) == 1:
        links[0].client = clients[0]
        return
    by_host: dict[str | None, tuple[list[Link], list[Client]]] = defaultdict(lambda: ([], []))
    hosts = {split_address(client.address)[0] for client in clients}
    order = {id(line): position for position, line in enumerate(source.replicas)}
    for link in sorted(links, key=lambda link: order[id(link.line)]):
        assert link.line is not None
        by_host[link.line.host if link.line.host in hosts else None][0].append(link)
    for client in clients:
        host = split_address(client.address)[0]
        by_host[host if host in by_host else None][1].append(client)

    def gap(link: Link) -> int:
        return (source.offset or 0) - ((link.line.offset if link.line else None) or 0)

    for group, candidates in by_host.values():
        pairs = list(zip(group, candidates, strict=False))
        if len(group) != len(candidates) or any(
            (client.omem or 0) > 2 * gap(link) + CONTRADICTION for link, client in pairs
        ):
            by_size = sorted(candidates, key=lambda client: -(client.omem or 0))
            pairs = list(zip(sorted(group, key=gap, reverse=True), by_size, strict=False))
        for link, client in pairs:
            link.client = client


def note_reconnects(links: list[Link], source: Sample, were_listed: dict[Link, str]) -> None:
    """Set `reconnected` on the links in a new sample. `were_listed` has their earlier states."""
    known = {link.connection for link in links}
    for link in links:
        if link.line is None or source.time <= link.sampled_at:
            continue
        connection = f"{source.info.run_id} {link.client.id}" if link.client else None
        if connection and link.connection:
            link.reconnected = connection not in known
        elif link in were_listed:
            link.reconnected = were_listed[link] == "online" != link.line.state
        else:
            link.reconnected = link.state != "unknown" or not link.sampled_at
        link.connection = connection
