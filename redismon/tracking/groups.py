"""The clusters and Sentinel groups of a deployment, and the nodes that they list."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.address import is_loopback
from redismon.facts.cluster import VIEWS_KEPT, Cluster, ClusterView, Member, Membership
from redismon.facts.events import Event, id_change
from redismon.facts.sentinel import Group, Instance, SentinelSet, by_likelihood
from redismon.tracking.directory import Directory
from redismon.tracking.endpoint import Endpoint

GROUP_LASTS = 60.0


class Listings(Struct, frozen=True):
    """What the clusters and the Sentinels say of each address in one round."""

    memberships: dict[str, Membership]
    sentinel_says: dict[str, Instance]
    left_cluster: frozenset[str]
    # The masters that a cluster or Sentinel has put in charge, each with its id or group's name.
    in_charge: dict[str, str]


class Groups(Struct):
    clusters: list[Cluster] = []
    sentinels: list[SentinelSet] = []
    ever_in_cluster: set[str] = set()
    # Addresses that were replaced or forgotten, and that a Sentinel still lists as down.
    retired: set[str] = set()

    def add_cluster_view(
        self, observer: Endpoint, members: dict[str, Member], time: float, directory: Directory
    ) -> None:
        myself = next((member for member in members.values() if "myself" in member.flags), None)
        if myself is None:
            return
        address = observer.address
        self.ever_in_cluster.add(address)
        if myself.address is None:
            members[myself.id] = replace(myself, address=address)
        elif myself.address not in (address, *observer.aliases) and (
            not is_loopback(myself.address) or observer.reached_over_loopback
        ):
            directory.add_alias(observer, myself.address)

        in_a_cluster = len(members) > 1 or myself.slots > 0
        kin = [c for c in self.clusters if in_a_cluster and any(i in c.members for i in members)]
        if kin and myself.id not in kin[0].members and len(kin[0].views) >= VIEWS_KEPT - 1:
            return  # a node that the others have forgotten still remembers them
        if in_a_cluster and not kin:
            kin = [Cluster(address)]
            self.clusters.append(kin[0])
        view = ClusterView(address, time, members)
        updated = (
            each.with_view(view) if each in kin else _without_view(each, address)
            for each in self.clusters
            if each not in kin[1:]
        )
        self.clusters = [cluster for cluster in updated if cluster.views]

    def add_sentinel_view(
        self, observer: str, groups: dict[str, Group], time: float
    ) -> list[Event]:
        """Returns an event for each Sentinel that has a new id."""
        masters = {group.master.address for group in groups.values()}
        kin = [
            each
            for each in self.sentinels
            if observer in each.addresses or any(g.master.address in masters for g in each.groups)
        ]
        if not kin:
            kin = [SentinelSet(observer, addresses=(observer,))]
            self.sentinels.append(kin[0])
        earlier = [view for each in kin for group in each.views.values() for view in group]
        own = {view.name: view for view in earlier if view.observer == observer}
        views = {name: [group.following(own.get(name))] for name, group in groups.items()}
        for view in earlier:
            if view.observer != observer and time - view.time < GROUP_LASTS:
                views.setdefault(view.name, []).append(view)
        self.sentinels = [
            replace(each, views={name: tuple(v) for name, v in views.items()})
            if each in kin
            else each
            for each in self.sentinels
            if each not in kin[1:]
        ]
        return [
            id_change("Sentinel id", kin[0].places.get(address, address), old, new, time)
            for address, old, new in _new_ids(groups.values(), earlier)
        ]

    def list_nodes(self, directory: Directory) -> Listings:
        """Adds the nodes that are listed to the directory."""
        memberships = self._list_members(directory)
        in_charge = {a: each.member.id for a, each in memberships.items() if each.serves_slots}
        says = self._list_instances(directory, in_charge)
        self.ever_in_cluster &= directory.endpoints.keys()
        self.ever_in_cluster |= memberships.keys()
        left = frozenset(self.ever_in_cluster - memberships.keys())
        return Listings(memberships, says, left, in_charge)

    def _list_members(self, directory: Directory) -> dict[str, Membership]:
        memberships: dict[str, Membership] = {}
        clusters, self.clusters = self.clusters, []
        for cluster in clusters:
            observers = (directory.endpoints.get(view.observer) for view in cluster.views[::-1])
            reporter = next(filter(None, observers), None)
            found: dict[str, Member] = {}
            # Where a failed member's address has gone to another member, the living one has it.
            gone = cluster.failed | cluster.unaddressed
            for member in sorted(cluster.members.values(), key=lambda m: m.id in gone):
                if member.address is None or reporter is None:
                    endpoint = directory.endpoints.get(cluster.addresses.get(member.id, ""))
                else:
                    address = directory.localise(member.address, reporter)
                    endpoint = directory.mention(address, reporter, server_name=member.hostname)
                if endpoint is not None and endpoint.address not in memberships:
                    found.setdefault(endpoint.address, member)
            if found:
                opinions = {a: each for a, each in cluster.opinions.items() if a in found}
                addresses = {member.id: address for address, member in found.items()}
                placed = replace(cluster, addresses=addresses, opinions=opinions)
                self.clusters.append(placed)
                memberships |= {a: Membership(placed, member) for a, member in found.items()}
        return memberships

    def _list_instances(
        self, directory: Directory, in_charge: dict[str, str]
    ) -> dict[str, Instance]:
        says: dict[str, Instance] = {}
        retired, self.retired = self.retired, set()
        sets, self.sentinels = self.sentinels, []
        for sentinels in sets:
            views = {name: _current(each, directory) for name, each in sentinels.views.items()}
            views = {name: each for name, each in views.items() if each}
            addresses: list[str] = []
            places: dict[str, str] = {}
            for name, group in views.items():
                for view in group:
                    addresses += self._place(view, directory, retired, places, says)
                if master := places.get(group[0].chosen.address):
                    in_charge[master] = name
            if addresses:
                unique = tuple(dict.fromkeys(addresses))
                self.sentinels.append(SentinelSet(sentinels.anchor, views, unique, places))
        return says

    def _place(
        self,
        view: Group,
        directory: Directory,
        retired: set[str],
        places: dict[str, str],
        says: dict[str, Instance],
    ) -> list[str]:
        """Finds the node of each instance in the view. Returns the Sentinels' addresses."""
        reporter, peers = directory.endpoints[view.observer], view.peers or ()
        directory.mention(reporter.address, reporter)
        for instance in (view.master, *view.replicas, *peers):
            address = directory.localise(instance.address, reporter)
            if address in retired and not instance.is_reachable:
                self.retired.add(address)
            elif found := directory.mention(address, reporter, sentinel=instance in peers):
                places[instance.address] = found.address
                says.setdefault(found.address, instance)
        listed = (places[peer.address] for peer in peers if peer.address in places)
        return [reporter.same_as or reporter.address, *listed]

    def retire(self, addresses: set[str]) -> None:
        self.retired |= addresses

    def keep_only(self, addresses: set[str]) -> None:
        self.clusters = [c for c in self.clusters if not addresses.isdisjoint(c.addresses.values())]
        self.sentinels = [s for s in self.sentinels if not addresses.isdisjoint(s.addresses)]


def _new_ids(views: Iterable[Group], earlier: list[Group]) -> list[tuple[str, str, str]]:
    """An address and its two ids, the first time that any Sentinel lists the new one there."""
    known = {(peer.address, peer.id) for view in earlier for peer in view.peers or ()}
    listed = {(peer.address, peer.id) for view in views for peer in view.peers or ()}
    if listed <= known:
        return []
    latest_last = sorted(earlier, key=lambda view: view.time)
    old = {peer.address: peer.id for view in latest_last for peer in view.peers or ()}
    changes = ((address, old.get(address), new) for address, new in listed - known)
    return sorted((address, was, new) for address, was, new in changes if was and new)


def _current(views: tuple[Group, ...], directory: Directory) -> tuple[Group, ...]:
    """The views of the Sentinels that answer; or, while none does, their last words."""
    endpoints = directory.endpoints
    known = [view for view in views if view.observer in endpoints]
    answering = [view for view in known if endpoints[view.observer].failure is None]
    return by_likelihood(answering or known)


def _without_view(cluster: Cluster, observer: str) -> Cluster:
    return replace(cluster, views=tuple(v for v in cluster.views if v.observer != observer))
