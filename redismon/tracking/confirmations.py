"""Finds the discovered addresses that a trusted node confirms, and that may so get the password.

A replica or a member can announce any address, so its own claim confirms nothing.
"""

from collections import Counter

from redismon.facts.address import ip_of, split_address
from redismon.facts.cluster import ClusterView
from redismon.facts.observations import FailureKind
from redismon.facts.sample import Sample
from redismon.facts.sentinel import Group
from redismon.facts.trust import Trust
from redismon.tracking.directory import Directory
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.groups import Groups


class Confirmations:
    """One round. Old samples count too, so that saved state is enough while a master is down."""

    def __init__(self, directory: Directory, groups: Groups, trust: Trust) -> None:
        self._directory = directory
        self._trust = trust
        self._cluster_views = {v.observer: v for each in groups.clusters for v in each.views}
        self._sentinel_views: dict[str, list[Group]] = {}
        for sentinels in groups.sentinels:
            for view in (view for views in sentinels.views.values() for view in views):
                self._sentinel_views.setdefault(view.observer, []).append(view)

    def run(self) -> None:
        """Trust spreads from the targets outwards, and never through a node that has none."""
        waiting = list(self._directory.endpoints.values())
        while witnesses := {each.address: each for each in waiting if self._is_witness(each)}:
            waiting = [each for each in waiting if each.address not in witnesses]
            for witness in witnesses.values():
                self._hear(witness)

    def _is_witness(self, endpoint: Endpoint) -> bool:
        if endpoint.origin.target is not None:
            return True
        if endpoint.failure is not None and endpoint.failure.kind is FailureKind.NOT_ALLOWED:
            return False  # its sample may be from whatever was there before
        address, server_name = endpoint.address, endpoint.origin.server_name
        resolved = split_address(endpoint.resolved[0] if endpoint.resolved else address)[0]
        return self._trust.covers(address, resolved, endpoint.confirmed_hosts, server_name)

    def _hear(self, witness: Endpoint) -> None:
        if (sample := witness.sample) is None:
            return
        # In a cluster, a replica is pointed at whatever address its master announces.
        if sample.master and (sample.link_up or not sample.info.cluster_enabled):
            self._confirm(sample.master, witness)
        if sample.replica_clients:
            self._confirm(sample.replica_clients[0].local_address, witness)  # its own socket
            self._confirm_replicas(witness, sample)
        if cluster_view := self._cluster_views.get(witness.address):
            self._confirm_members(witness, cluster_view)
        for view in self._sentinel_views.get(witness.address, ()):
            self._confirm_instances(witness, view)

    def _confirm_replicas(self, upstream: Endpoint, sample: Sample) -> None:
        """CLIENT LIST has each replica's real host, but does not say which replica that is."""
        connections = Counter(_ip(client.address) for client in sample.replica_clients or ())
        announced = {line.address: _ip(line.address) for line in sample.replicas}
        claims = Counter(announced.values())
        unclaimed = tuple(ip for ip in connections - claims if ip)
        for address, ip in announced.items():
            if ip is None:
                self._directory.note_real_hosts(address, unclaimed, bool(upstream.current))
            elif claims[ip] <= connections[ip]:  # otherwise one of them names another's host
                self._confirm(address, upstream)

    def _confirm_members(self, observer: Endpoint, view: ClusterView) -> None:
        for member in view.members.values():
            if member.address and member.was_reached is not False:
                self._confirm(member.address, observer, if_read=member.was_reached is None)

    def _confirm_instances(self, sentinel: Endpoint, view: Group) -> None:
        for instance in (view.master, *view.replicas, *(view.peers or ())):
            # Where SENTINEL is refused, only the master is known, and an operator has named that.
            is_known = instance.was_reached is not None or instance is view.master
            if instance.was_reached is not False:
                self._confirm(instance.address, sentinel, if_read=not is_known)

    def _confirm(self, reported: str, witness: Endpoint, *, if_read: bool = False) -> None:
        """`if_read` is for a view that an earlier release saved, which says less."""
        address = self._directory.localise(reported, witness)
        if address != reported and _ip(address) is None:
            return  # the witness has said nothing of that name
        endpoint = self._directory.find(address)
        if endpoint is not None and (endpoint.server is not None or not if_read):
            self._directory.confirm(endpoint, address)


def _ip(address: str) -> str | None:
    ip = ip_of(split_address(address)[0])
    return None if ip is None else str(ip)
