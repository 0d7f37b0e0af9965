"""Counts the polls that a deployment's latest report does not, as it has not been given them."""

from collections.abc import Container

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.observations import Scrape
from redismon.report.result import DeploymentReport


class _Polls(Struct, gc=False):
    made: int = 0
    failed: int = 0


class PollCounts:
    def __init__(self) -> None:
        self._unreported: dict[str, _Polls] = {}  # by address

    def add(self, scrape: Scrape, change: int = 1) -> None:
        address = scrape.address
        polls = self._unreported.get(address) or self._unreported.setdefault(address, _Polls())
        polls.made += change
        if scrape.failure is not None:
            polls.failed += change

    def keep_only(self, addresses: Container[str]) -> None:
        for address in [each for each in self._unreported if each not in addresses]:
            del self._unreported[address]

    def added_to(self, report: DeploymentReport) -> DeploymentReport:
        nodes = [
            replace(
                node, polls=node.polls + more.made, failed_polls=node.failed_polls + more.failed
            )
            if (more := self._unreported.get(node.address)) and more.made > 0
            else node
            for node in report.nodes
        ]
        return replace(report, nodes=tuple(nodes))
