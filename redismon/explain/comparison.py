"""What the replies of several nodes show only together."""

from collections.abc import Iterator, Sequence

from redismon.explain.addresses import is_masked, is_name_of, is_own, is_plain_ip, why_unusable
from redismon.explain.faults.row import FaultKind
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.pod_list import PodList
from redismon.explain.printouts import Printout
from redismon.explain.provenance import Lines
from redismon.explain.samples import sample_of
from redismon.facts.address import split_address
from redismon.facts.logged import LinkFault
from redismon.facts.sample import Sample
from redismon.facts.versions import can_sync

MASTERS_NAMED = 5
_MASTER = ("master", "primary")


class Comparison:
    def __init__(self, printouts: Sequence[Printout], pods: PodList) -> None:
        """The latest printout of each node."""
        self._pods = pods
        self._nodes = [(printout, sample_of(printout, 0.0)) for printout in printouts]
        self._masters = [node for node in self._nodes if node[0].fields.get("role") in _MASTER]

    def fault_above(self, printout: Printout, sample: Sample) -> LinkFault | None:
        """Why this replica's link is down, if the replies show that."""
        connected_to = printout.master
        if connected_to is None or sample.info.master_link_status != "down":
            return None
        if why_unusable(connected_to, None):
            return "no_address" if sample.info.cluster_enabled else "unusable_master"
        asked_at = split_address(printout.address or "")[1]
        port = sample.info.tcp_port or asked_at
        is_its_port = port in (0, sample.info.master_port)
        if is_own(connected_to, printout.address, port) or (
            is_its_port and _leads_to(connected_to, printout)
        ):
            return "follows_itself"
        if is_masked(connected_to):
            return None
        for other, upstream in self._nodes:
            if _leads_to(connected_to, other) and other is not printout:
                if upstream.info.master_link_status == "down":
                    is_mutual = other.master and _leads_to(other.master, printout)
                    return "ring" if is_mutual else "upstream_has_no_master"
                if upstream.info.loading:
                    return "master_loading"
                return "rdb_too_new" if can_sync(sample, upstream) is False else None
        return self._fault_by_history(connected_to, sample)

    def _fault_by_history(self, connected_to: str, sample: Sample) -> LinkFault | None:
        """A name, or a prompt on the loopback, may lead to the same server as the address does."""
        for other, master in self._masters:
            is_heir = sample.stream and sample.stream in (master.stream, master.parent_replid)
            if is_heir and is_plain_ip(other.address) and is_plain_ip(connected_to):
                return "stale_address"
        if len(self._masters) == 1 and can_sync(sample, self._masters[0][1]) is False:
            return "rdb_too_new"
        return "no_pod" if self._pods.lacks(connected_to) else None

    def faults(self) -> Iterator[LoggedFault]:
        yield from self._forked_masters()
        yield from self._unrelated_masters()

    def _forked_masters(self) -> Iterator[LoggedFault]:
        """Only for nodes that the text names, since one node may be pasted twice."""
        named = [(p, s) for p, s in self._masters if s.stream and (p.title or p.address)]
        by_stream = {sample.stream: printout for printout, sample in named}
        for new, sample in named:
            old = by_stream.get(sample.parent_replid)
            if old is not None and _name(old) != _name(new):
                yield _masters_fault("forked_masters", [old, new])

    def _unrelated_masters(self) -> Iterator[LoggedFault]:
        parents = {sample.parent_replid for _, sample in self._masters} - {None}
        distinct = {
            sample.stream or printout.address or printout.title or _bare_role(printout): printout
            for printout, sample in self._masters
            if sample.stream not in parents
        }
        distinct.pop(None, None)
        is_cluster = any(
            sample.info.cluster_enabled or printout.members or "cluster_state" in printout.fields
            for printout, sample in self._nodes
        )
        masters = list(distinct.values())[:MASTERS_NAMED]
        if len(masters) > 1 and not is_cluster:
            yield _masters_fault("masters", masters)


def _masters_fault(kind: FaultKind, masters: list[Printout]) -> LoggedFault:
    quotes = [quote for each in masters for quote in each.quotes_of("role", "master_replid")]
    return LoggedFault(kind, " and ".join(map(_name, masters)), lines=Lines(quotes))


def _leads_to(connected_to: str, printout: Printout) -> bool:
    is_its_address = connected_to == printout.address and not is_masked(connected_to)
    return is_its_address or is_name_of(connected_to, printout.title)


def _bare_role(printout: Printout) -> str | None:
    """A list of roles, as grep gives it, has one line for each node."""
    is_bare = printout.fields.keys() <= {"role", "connected_slaves"}
    return str(printout.quotes["role"]) if is_bare else None


def _name(printout: Printout) -> str:
    return printout.title or printout.address or f"the one at line {printout.quotes['role'].number}"
