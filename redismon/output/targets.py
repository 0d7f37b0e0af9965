"""The discovered nodes, in the format of Prometheus's HTTP service discovery."""

from collections.abc import Iterator
from typing import NotRequired, TypedDict

from redismon.config.schema import Config
from redismon.facts.address import UNIX_PREFIX
from redismon.facts.sample import Role
from redismon.report.result import NodeReport, Report

POLLS_TO_DISCOVER = 2  # the first shows what a node is, and the second asks for its peers

# Prometheus drops a label that starts with __ once the relabeling is done.
TargetLabels = TypedDict(
    "TargetLabels", {"deployment": str, "role": Role, "__meta_redismon_tls": NotRequired[str]}
)


class ScrapeTarget(TypedDict):
    targets: list[str]
    labels: TargetLabels


def target_groups(report: Report, config: Config) -> Iterator[ScrapeTarget]:
    deployments = {each.name: each for each in config.deployments}
    for node in _nodes(report):
        # An exporter sends its password to each target, so a peer's word for one is not enough.
        if node.up is None or node.role is None or node.address.startswith(UNIX_PREFIX):
            continue
        # Sentinel and a cluster make it a replica as soon as they can reach it.
        role = "replica" if node.is_former_master else node.role
        labels: TargetLabels = {"deployment": node.deployment, "role": role}
        if node.deployment in deployments and deployments[node.deployment].uses_tls_to(
            node.address
        ):
            labels["__meta_redismon_tls"] = "true"
        yield {"targets": [node.address], "labels": labels}


def is_discovering(report: Report) -> bool:
    """A node that fails or is slow has a condition, and is not waited for."""
    return any(n.polls < POLLS_TO_DISCOVER and n.condition is None for n in _nodes(report))


def _nodes(report: Report) -> Iterator[NodeReport]:
    return (node for deployment in report.deployments for node in deployment.nodes)
