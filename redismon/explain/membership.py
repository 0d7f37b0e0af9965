"""What one printout says of its cluster, of its replicas' addresses, or of Sentinel's groups."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from redismon.explain.addresses import is_masked, is_plain_ip, why_unusable
from redismon.explain.deployment import PastedDeployment
from redismon.explain.diagnoses.peers import NO_REPLICA, UNASSIGNED, UNFORMED
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.printouts import Printout
from redismon.explain.provenance import Lines
from redismon.explain.samples import replicas_in
from redismon.facts.cluster import SLOTS, Cluster, ClusterView
from redismon.facts.unknown import above, below

MEMBERS_NAMED = 5
_CLUSTER_INFO = ("cluster_state", "cluster_slots_assigned", "cluster_slots_fail")


def group_faults(printout: Printout) -> Iterator[LoggedFault]:
    for find in (_of_the_members, _of_a_cluster, _of_a_sentinel, _of_the_replicas):
        yield from find(printout)


def _of_the_members(printout: Printout) -> Iterator[LoggedFault]:
    members, unlinked = printout.members, dict(printout.unlinked)
    if _hears_no_peer(printout):
        yield printout.fault("isolated", members)
        return
    remote = next((each.address for each in members.values() if is_plain_ip(each.address)), None)
    for key, member in members.items():
        # Only a reply from another id takes a member's address away.
        if "noaddr" in member.flags and member.slots:
            unlinked.pop(key, None)
            yield replace(printout.fault("lost_id", [key], key[:8]), count=member.slots)
        address = printout.endpoints[key]
        # A node that has met no other does not know its own address yet.
        is_unknown = "noaddr" in member.flags or ("myself" in member.flags and address[0] == ":")
        if not is_unknown and (cause := why_unusable(address, remote)):
            yield printout.fault("member_address", [key], address, cause)
    if unlinked:
        names = ", ".join(list(unlinked.values())[:MEMBERS_NAMED])
        yield printout.fault(
            "unlinked", unlinked, names + " and more" * (len(unlinked) > MEMBERS_NAMED)
        )


def _of_a_cluster(printout: Printout) -> Iterator[LoggedFault]:
    if printout.fields.get("cluster_state") != "fail":
        return
    known = printout.number("cluster_known_nodes")
    if known == 1:
        yield printout.fault("cluster", (*_CLUSTER_INFO, "cluster_known_nodes"), cause=UNFORMED)
    elif above(known, 1) and printout.number("cluster_stats_messages_received") == 0:
        yield printout.fault("isolated", ("cluster_state", "cluster_stats_messages_received"))
    elif below(printout.number("cluster_slots_assigned"), SLOTS):
        yield printout.fault("uncovered", _CLUSTER_INFO, cause=UNASSIGNED)
    else:
        yield printout.fault("cluster", _CLUSTER_INFO)


def _hears_no_peer(printout: Printout) -> bool:
    """A member that is cut off only suspects the others, since none can confirm it."""
    peers = [each.flags for each in printout.members.values() if "myself" not in each.flags]
    are_silent = all(flags & {"fail?", "fail", "noaddr"} for flags in peers)
    is_suspected = any("fail?" in flags for flags in peers)
    return 2 <= len(peers) < len(printout.members) and are_silent and is_suspected


def _of_a_sentinel(printout: Printout) -> Iterator[LoggedFault]:
    if printout.fields.get("sentinel_tilt") == "1":
        yield printout.fault("tilt", ["sentinel_tilt"])
    for key, row in printout.sentinel_groups():
        group, address = row.get("name", "a group"), row.get("address")
        if address and (cause := why_unusable(address, printout.address)):
            yield printout.fault("master_address", [key], address, cause)
        if row.get("slaves") == "0":
            yield printout.fault("no_replica", [key], group, NO_REPLICA)
        if row.get("status") in ("odown", "sdown"):
            down = printout.fault("master", [key], f"{group} ({address or 'no address'})")
            yield replace(down, target=address, group=group)
        elif row.get("sentinels") == "1":
            yield printout.fault("no_peer", [key], group)


def _of_the_replicas(printout: Printout) -> Iterator[LoggedFault]:
    online = {key: at for key, at, line in replicas_in(printout) if line.state == "online"}
    for address, count in Counter(online.values()).items():
        keys = [key for key in online if online[key] == address]
        # A replica on the loopback may share the master's host.
        if cause := why_unusable(address, None):
            yield printout.fault("listed_address", keys, address, cause)
        elif count > 1 and not is_masked(address):
            yield printout.fault("shared_address", keys, address)


def cluster_views(printout: Printout) -> Iterator[PastedDeployment]:
    if not printout.members or _hears_no_peer(printout):
        return
    deployment, members = PastedDeployment(0.0), printout.members
    anchor = deployment.name(None, "the node that produced this output")
    names = {key: deployment.name(member.address, key[:8]) for key, member in members.items()}
    cluster = Cluster(anchor, addresses=names).with_view(ClusterView(anchor, 0.0, members))
    quotes = {name: printout.quotes_of(key) for key, name in names.items()}
    quotes[anchor] = printout.quotes_of(*(key for key in members if members[key].is_master))
    deployment.lines["cluster_degraded"] = Lines(by_name=quotes)
    yield deployment.close(clusters=[cluster])
