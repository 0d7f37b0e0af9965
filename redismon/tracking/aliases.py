"""Finds the addresses that lead to the same process."""

from redismon.facts.address import join_address, split_address
from redismon.tracking.directory import Directory
from redismon.tracking.endpoint import Endpoint

SAME_ROUND = 1.0


def merge_aliases(directory: Directory) -> None:
    endpoints = directory.endpoints
    first: dict[tuple[str, int | None], Endpoint] = {}
    for endpoint in list(endpoints.values()):
        if endpoint.same_as:
            _review_alias(endpoint, directory)
        sample = endpoint.current
        if sample is None or not sample.info.run_id or endpoint.address not in endpoints:
            continue
        identity = sample.info.run_id, sample.info.tcp_port
        other = first.setdefault(identity, endpoint)
        if other is not endpoint and sample.info.run_id.strip("0"):
            kept, merged = sorted((other, endpoint), key=_preference)
            first[identity] = kept
            directory.merge(merged, kept)
    unreached = [each for each in endpoints.values() if each.only_heard_of and not each.same_as]
    if unreached:
        for endpoint in endpoints.values():
            _note_other_port(endpoint, directory)
        _merge_by_address(unreached, directory)


def _preference(endpoint: Endpoint) -> tuple[bool, bool, bool, bool, float]:
    sample = endpoint.sample
    own_port = sample is not None and split_address(endpoint.address)[1] == sample.info.tcp_port
    is_target = endpoint.origin.target is not None
    stands_aside = endpoint.same_as is not None and is_target
    indirect = not (own_port or is_target)
    return not endpoint.named, not is_target, stands_aside, indirect, endpoint.first_seen


def _review_alias(alias: Endpoint, directory: Directory) -> None:
    original = directory.endpoints.get(alias.same_as or "")
    ours, theirs = alias.current, original.current if original else None
    differs = (
        ours is not None
        and theirs is not None
        and abs(ours.time - theirs.time) < SAME_ROUND
        and ours.info.run_id != theirs.info.run_id
    )
    if alias.origin.target is None:
        if original is None or differs or alias.failure:
            directory.remove([alias.address])  # a wrong guess at a server's own address
    elif original is None or differs:
        directory.separate(alias)


def _note_other_port(endpoint: Endpoint, directory: Directory) -> None:
    """A server with a plain and a TLS port is announced at the one that replication uses."""
    server = endpoint.server
    if server is None or not server.settings.tls_port or not server.sample.info.tcp_port:
        return
    ports = {server.settings.tls_port, server.sample.info.tcp_port}
    for host, port in map(split_address, (endpoint.address, *endpoint.resolved)):
        for other in ports - {port} if port in ports else ():
            if join_address(host, other) not in endpoint.aliases:
                directory.add_alias(endpoint, join_address(host, other))


def _merge_by_address(unreached: list[Endpoint], directory: Directory) -> None:
    """An address that never answered is no new node if another node is known to have it."""
    known = {
        address: endpoint
        for endpoint in directory.endpoints.values()
        if not endpoint.only_heard_of
        for address in (
            endpoint.address,
            *endpoint.resolved,
            *endpoint.aliases,
            endpoint.own_address,
        )
    }
    for endpoint in unreached:
        for address in (endpoint.address, *endpoint.resolved):
            if address in known:
                directory.merge(endpoint, known[address])
                break


def try_own_addresses(directory: Directory) -> None:
    for endpoint in list(directory.endpoints.values()):
        sample = endpoint.current
        if sample and sample.replica_clients and not endpoint.own_address_tried:
            directory.try_own_address(endpoint, sample.replica_clients[0].local_address)
