"""Which CLIENT LIST entry carries which replica."""

from collections import defaultdict

from redismon.facts.address import split_address
from redismon.facts.sample import Client, ReplicaLine, Sample
from redismon.facts.unknown import above, difference, lowest_if_unknown

CONTRADICTION = 256 * 1024  # a buffer this far beyond its link's gap belongs to another link


def clients_of(lines: dict[str, ReplicaLine], source: Sample) -> dict[str, Client]:
    """CLIENT LIST shows no listening port, so go by host, then order, then the buffers' sizes.

    The lines and the result are by the replica's address.
    """
    clients = source.replica_clients
    if not clients or not lines:
        return {}
    if len(lines) == len(clients) == 1:
        return dict.fromkeys(lines, clients[0])
    by_host: dict[str | None, tuple[list[str], list[Client]]] = defaultdict(lambda: ([], []))
    hosts = {split_address(client.address)[0] for client in clients}
    order = {id(line): position for position, line in enumerate(source.replicas)}
    for replica, line in sorted(lines.items(), key=lambda item: order[id(item[1])]):
        by_host[line.host if line.host in hosts else None][0].append(replica)
    # The server keeps rotating its list of clients, so only their ids show who came first.
    for client in sorted(clients, key=lambda client: (len(client.id), client.id)):
        host = split_address(client.address)[0]
        by_host[host if host in by_host else None][1].append(client)
    gaps = {replica: difference(source.offset, line.offset) for replica, line in lines.items()}

    def contradicts(replica: str, client: Client) -> bool:
        gap = gaps[replica]
        return gap is not None and above(client.omem, 2 * gap + CONTRADICTION)

    found: dict[str, Client] = {}
    for replicas, candidates in by_host.values():
        if len(replicas) != len(candidates) or any(map(contradicts, replicas, candidates)):
            replicas.sort(key=lambda replica: -lowest_if_unknown(gaps[replica]))
            candidates.sort(key=lambda client: -lowest_if_unknown(client.omem))
        found.update(zip(replicas, candidates, strict=False))
    return found
