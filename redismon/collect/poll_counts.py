"""Counts each address's polls. The core sees only some of them, and is replaced at a reload."""

from collections import Counter
from collections.abc import Set

from msgspec.structs import replace

from redismon.facts.observations import Scrape
from redismon.report.result import DeploymentReport


class PollCounts:
    def __init__(self) -> None:
        self._made: Counter[str] = Counter()
        self._failed: Counter[str] = Counter()

    def add(self, scrape: Scrape) -> None:
        self._made[scrape.address] += 1
        if scrape.failure is not None:
            self._failed[scrape.address] += 1

    def keep_only(self, addresses: Set[str]) -> None:
        for address in self._made.keys() - addresses:
            del self._made[address], self._failed[address]

    def put_in(self, report: DeploymentReport) -> DeploymentReport:
        """A poll can be answered and still fail, and only the core, which parses it, knows that."""
        nodes = [
            replace(
                node,
                polls=self._made[node.address],
                failed_polls=max(self._failed[node.address], node.failed_polls),
            )
            for node in report.nodes
        ]
        return replace(report, nodes=tuple(nodes))
