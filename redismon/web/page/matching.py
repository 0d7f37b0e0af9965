"""Which parts of one deployment a search finds."""

from collections import defaultdict
from collections.abc import Sequence

from redismon.output.tree import ShardRows
from redismon.output.wording import badge_of
from redismon.report.history import IncidentSummary
from redismon.report.result import DeploymentReport, Finding
from redismon.report.sentinels import SentinelGroup
from redismon.web.page.search import Search, Trait


class Matcher:
    def __init__(
        self, search: Search, deployment: DeploymentReport, groups: Sequence[SentinelGroup]
    ) -> None:
        self._search = search
        self._inherited = search.met_by(
            [("deployment", deployment.name), *deployment.labels.items()]
        )
        self.everything = search.is_met(self._inherited)
        self._groups_of: dict[str | None, list[Trait]] = defaultdict(list)
        for group in () if self.everything else groups:
            for address in (group.master, *group.replicas, *group.sentinels):
                self._groups_of[address].append(("group", group.name))

    def has(self, *traits: Trait) -> bool:
        return self.everything or self._search.is_met(self._inherited | self._search.met_by(traits))

    def at(self, *addresses: str | None, also: Sequence[Trait] = ()) -> bool:
        """For something that is about these nodes."""
        if self.everything:
            return True
        groups = (trait for address in addresses for trait in self._groups_of.get(address, ()))
        return self.has(*(("node", address) for address in addresses), *groups, *also)

    def shard(self, shard: ShardRows) -> bool:
        return any(self.at(row.address, row.link.via if row.link else None) for row in shard)

    def group(self, group: SentinelGroup) -> bool:
        nodes = (("node", address) for address in (group.master, *group.sentinels))
        return self.has(("group", group.name), *nodes)

    def finding(self, finding: Finding) -> bool:
        return self.everything or self.at(finding.node, finding.replica, also=_traits_of(finding))

    def incident(self, incident: IncidentSummary) -> bool:
        """Through the Sentinel groups of its nodes, too."""
        traits = [("rule", incident.rule), ("severity", incident.severity.value)]
        return self.at(*incident.nodes, also=traits)


def _traits_of(finding: Finding) -> list[Trait]:
    return [
        ("rule", finding.rule),
        ("severity", badge_of(finding)),
        ("state", finding.maintenance and "maintenance"),
        ("state", finding.standing),
    ]
