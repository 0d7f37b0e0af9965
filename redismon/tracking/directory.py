"""The endpoints of a deployment, and which of them an address means."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from redismon.facts.address import ip_of, is_loopback, is_unusable, join_address, split_address
from redismon.facts.observations import BAD_ADDRESS, NOT_A_TARGET, Origin, Resolution
from redismon.facts.sample import Sample
from redismon.tracking.counters import has_restarted, is_another_server, ran_side_by_side
from redismon.tracking.endpoint import MOVES_OFTEN, Endpoint
from redismon.tracking.server import Server

MOST_ALIASES = 8

Pools = dict[str, tuple[str, ...]]  # the addresses behind each named target that has several


class Rename(NamedTuple):
    """A server is known by another address from now on."""

    old: str
    new: str


class Directory:
    def __init__(
        self,
        endpoints: dict[str, Endpoint],
        pools: Pools,
        *,
        discover: bool,
        address_map: Mapping[str, str],
        max_nodes: int,
    ) -> None:
        self.endpoints = endpoints
        self.pools = pools
        self._discover = discover
        self._map = address_map
        self._mapped = set(address_map.values())
        self._max_nodes = max_nodes
        self._index: dict[str, Endpoint] = {}
        self._server_ids = self._ids_in_use()  # it may also hold some that have gone
        self._now = 0.0
        # The addresses that some node has named in this round.
        self.mentioned: set[str] = set()
        self.turned_away = 0
        self.renames: list[Rename] = []  # since the last round, in order
        self._were_at: dict[str, str] = {}  # what a name resolved to before its last change

    def begin_round(self, now: float) -> None:
        self._now = now
        self.mentioned = set()
        self.turned_away = 0
        endpoints = self.endpoints
        index = {alias: each for each in endpoints.values() for alias in each.aliases}
        for each in endpoints.values():
            index[each.address] = endpoints.get(each.same_as or "", each)
        for each in endpoints.values():
            for address in each.resolved:
                known = index.get(address)
                if known is None or known.only_heard_of:
                    index[address] = endpoints.get(each.same_as or "", each)
        self._index, self._server_ids = index, self._ids_in_use()

    def _ids_in_use(self) -> set[str]:
        return {each.server.id for each in self.endpoints.values() if each.server}

    def localise(self, address: str, reporter: Endpoint) -> str:
        """A reported address as this monitor must spell it."""
        if self._map:
            host, port = split_address(address)
            if address in self._map:
                return self._map[address]
            if mapped := self._map.get(host):
                return mapped if split_address(mapped)[1] else join_address(mapped, port)
        if is_loopback(address) and not reporter.reached_over_loopback:
            # It means the reporter's machine, not ours.
            host = split_address((reporter.resolved or (reporter.address,))[0])[0]
            neighbour = self._index.get(join_address(host, split_address(address)[1]))
            if neighbour is not None and neighbour is not reporter:
                return neighbour.address
            return f"{address}@{split_address(reporter.address)[0]}"
        return address

    def find(self, address: str) -> Endpoint | None:
        return self._index.get(address)

    def mention(
        self,
        address: str,
        reporter: Endpoint,
        *,
        sentinel: bool = False,
        server_name: str | None = None,
        connect: bool = True,
    ) -> Endpoint | None:
        """The endpoint at a localised address, added if it is new. None past the cap."""
        endpoint = self._index.get(address)
        if endpoint is None:
            if len(self.endpoints) >= self._max_nodes:
                self.turned_away += 1
                return None
            mapped = address in self._mapped or split_address(address)[0] in self._mapped
            origin = Origin(None, mapped, reporter.reached_over_loopback, sentinel, server_name)
            endpoint = Endpoint(address, self._now, origin, self._why_unwatched(address, connect))
            self.endpoints[address] = self._index[address] = endpoint
        elif endpoint.unwatched and connect:
            endpoint.unwatched = self._why_unwatched(address, connect)
        self.mentioned.add(endpoint.address)
        return endpoint

    def _why_unwatched(self, address: str, connect: bool) -> str | None:
        if is_unusable(address):
            return BAD_ADDRESS
        if not self._discover:
            return NOT_A_TARGET
        if not split_address(address)[1] or "@" in address:
            return "a loopback address of another machine is never polled; name it as a target"
        return None if connect else "not listed by CLUSTER NODES"

    def add_target(self, address: str, target: str, now: float) -> None:
        endpoint = self.endpoints.setdefault(address, Endpoint(address, now))
        if not endpoint.named:
            endpoint.origin, endpoint.unwatched = Origin(target, loopback_ok=True), None

    def resolve(self, resolution: Resolution, now: float) -> None:
        name, members = resolution.address, resolution.members
        if not self._discover or (len(members) < 2 and name not in self.pools):
            return
        self.endpoints.pop(name, None)
        room = self._max_nodes - len(self.endpoints)
        new = [address for address in members if address not in self.endpoints]
        left_out = set(new[max(room, 1) :])
        self.pools[name] = tuple(address for address in members if address not in left_out)
        for address in self.pools[name]:
            self.add_target(address, name, now)

    def remove(self, addresses: Iterable[str]) -> None:
        for address in addresses:
            del self.endpoints[address]

    def keep_pools(self, names: Collection[str]) -> None:
        for name in self.pools.keys() - set(names):
            del self.pools[name]

    def note_resolved(self, endpoint: Endpoint, resolved: tuple[str, ...]) -> None:
        if resolved and endpoint.resolved and resolved[0] not in endpoint.resolved:
            self._were_at[endpoint.address] = endpoint.resolved[0]
        endpoint.resolved = resolved or endpoint.resolved

    def confirm(self, endpoint: Endpoint, *addresses: str) -> None:
        """It lasts, so that a replica can still be read while its link or its master is down."""
        for address in addresses:
            # A second address of a server has an endpoint of its own, which the index hides.
            for each in (endpoint, self.endpoints.get(address, endpoint)):
                if address not in each.confirmed:
                    each.confirmed = (*each.confirmed[1 - MOST_ALIASES :], address)

    def note_real_hosts(self, name: str, hosts: tuple[str, ...], is_current: bool) -> None:
        endpoint = self.endpoints.get(name)
        if endpoint is not None and hosts and (is_current or not endpoint.real_hosts):
            endpoint.real_hosts = hosts

    def note_own_address(self, endpoint: Endpoint, address: str) -> None:
        """A peer, or the server itself, has given this as the address of a target's server."""
        sample = endpoint.sample
        is_own_port = sample is not None and split_address(address)[1] == sample.info.tcp_port
        is_elsewhere = address != endpoint.address and address not in endpoint.resolved
        if endpoint.named and is_own_port and is_elsewhere and not endpoint.own_address_answers:
            endpoint.own_address = address

    def server_behind(self, endpoint: Endpoint, sample: Sample) -> Server:
        """The server that has answered at the endpoint: the one from before, or another."""
        server, was_at = endpoint.server, self._were_at.pop(endpoint.address, None)
        if server is not None and has_restarted(server.sample, sample):
            if endpoint.named and ran_side_by_side(server.sample, sample):
                self._move(endpoint, server, sample, was_at)
            elif is_another_server(server.sample, sample):
                endpoint.server = None
            if endpoint.server is server or endpoint.server is None:
                endpoint.aliases, endpoint.own_address_tried = (), not endpoint.named
                endpoint.own_address_answers = False
            # Incidents and windows know a server by that address, so a restart must not lose it.
            if endpoint.server is None:
                endpoint.own_address = None
        if endpoint.server is None:
            endpoint.server = Server(self._new_id(endpoint, sample), sample)
            self._server_ids.add(endpoint.server.id)
        return endpoint.server

    def _new_id(self, endpoint: Endpoint, sample: Sample) -> str:
        """A process that was taken to have restarted is still running, if it answers here."""
        name = sample.info.run_id or endpoint.address
        if name not in self._server_ids:
            return name  # or discovery would search all nodes for each node
        namesakes = (e.server for e in self.endpoints.values() if e.server and e.server.id == name)
        is_taken = any(has_restarted(each.sample, sample) for each in namesakes)
        return f"{name}@{endpoint.address}" if is_taken else name

    def _move(self, target: Endpoint, old: Server, sample: Sample, was_at: str | None) -> None:
        """The target leads to another server. Each of the two keeps its own records."""
        target.moved_at = (*target.moved_at[1 - MOVES_OFTEN :], sample.time)
        if not target.same_as:
            self._leave(target, old, sample, was_at)
        target.server = target.same_as = None
        for home in self.endpoints.values():
            if home.sample and not home.same_as and not has_restarted(home.sample, sample):
                self._arrive(target, home)
                return

    def _leave(self, target: Endpoint, old: Server, new: Sample, was_at: str | None) -> None:
        address = target.own_address or was_at
        taken = self.endpoints.get(address or "")
        if address is None or (taken is not None and taken.server is not None):
            return
        name = split_address(target.address)[0]
        origin = Origin(None, False, target.reached_over_loopback, old.sample.role == "sentinel")
        origin = origin if ip_of(name) else replace(origin, server_name=name)
        home = Endpoint(address, target.first_seen, origin, self._why_unwatched(address, True))
        if address == was_at or address in target.confirmed:
            home.confirmed = (address,)
        if not home.unwatched and (target.own_address_answers or address == was_at):
            home.server, home.contact = old, target.contact.handed_on()
        if old.sample.role == new.role == "master" and new.parent_replid == old.sample.stream:
            home.left_by = target.address
        self.endpoints[address] = home
        self.renames.append(Rename(target.address, address))

    def _arrive(self, target: Endpoint, home: Endpoint) -> None:
        if home.origin.target is not None:
            target.same_as = home.address
            return
        target.server, target.first_seen = home.server, home.first_seen
        target.aliases = (*home.aliases, home.address)
        target.own_address, target.own_address_answers = home.address, True
        self.confirm(target, *home.confirmed)
        del self.endpoints[home.address]
        self.renames.append(Rename(home.address, target.address))

    def follow_member(self, endpoint: Endpoint, member_id: str) -> None:
        """Cluster members that restart together can come back at each other's addresses."""
        server = endpoint.server
        if server is None or server.member_id == member_id or endpoint.same_as:
            return
        for other in self.endpoints.values():
            if other.server and other.server.member_id == member_id and not other.same_as:
                endpoint.server, other.server = other.server, server
                other.contact.go_stale()
                return

    def add_alias(self, endpoint: Endpoint, address: str) -> None:
        endpoint.aliases = (*endpoint.aliases[1 - MOST_ALIASES :], address)

    def merge(self, merged: Endpoint, kept: Endpoint) -> None:
        """Two addresses have turned out to lead to one server."""
        kept.same_as = None
        kept.own_address_tried |= merged.own_address_tried
        self.confirm(kept, *merged.confirmed)
        if not merged.same_as:
            self.renames.append(Rename(merged.address, kept.address))
        if merged.origin.target is None:
            self.note_own_address(kept, merged.address)
            kept.own_address_answers |= kept.own_address == merged.address and bool(merged.server)
        if merged.origin.target is not None:
            merged.same_as = kept.address  # still polled, since a name can move to another server
        else:
            self.add_alias(kept, merged.address)
            del self.endpoints[merged.address]

    def separate(self, alias: Endpoint) -> None:
        alias.same_as = None

    def try_own_address(self, endpoint: Endpoint, own: str) -> None:
        """A server behind a tunnel or a proxy is tried, once, at the address that it gives."""
        endpoint.own_address_tried = True
        origin, port = endpoint.origin, split_address(own)[1]
        is_behind_a_proxy = endpoint.named and own not in (endpoint.address, *endpoint.resolved)
        is_behind_a_tunnel = origin.target is None and port != split_address(endpoint.address)[1]
        if origin.mapped or not port or not (is_behind_a_proxy or is_behind_a_tunnel):
            return
        own = self.localise(own, endpoint)
        if endpoint.own_address is None:
            self.note_own_address(endpoint, own)
        if self._discover and self.find(own) is None and (guess := self.mention(own, endpoint)):
            guess.same_as = endpoint.address
