"""Gives a quiet deployment's report the figures of its latest polls."""

from collections.abc import Mapping

from msgspec.structs import replace

from redismon.engine.gauges import LinkLag, NodeScreen
from redismon.facts import commands
from redismon.parse.info import parse_info
from redismon.report.result import DeploymentReport, LinkReport, NodeReport


def brought_up_to_date(
    report: DeploymentReport,
    screens: Mapping[str, NodeScreen],
    gaps: Mapping[tuple[str, str], tuple[LinkLag, int | None]],
) -> DeploymentReport:
    """`gaps` has each link's, with the number of its `slaveN` line."""
    nodes = (_node(n, screens[n.address]) if n.address in screens else n for n in report.nodes)
    links = (
        _link(link, screens[link.upstream], *found)
        if (found := gaps.get((link.upstream, link.replica)))
        else link
        for link in report.links
    )
    return replace(report, nodes=tuple(nodes), links=tuple(links))


def _node(node: NodeReport, screen: NodeScreen) -> NodeReport:
    sample = parse_info(screen.scrape.replies[commands.INFO], screen.scrape.finished)
    has_offsets = node.write_bytes_per_second is not None
    return replace(
        node,
        info=sample.info,
        keys=sample.keys,
        poll_seconds=screen.readings["poll_seconds"],
        ops_per_second=screen.rate("total_commands_processed"),
        write_bytes_per_second=screen.readings["write_rate"] if has_offsets else None,
    )


def _link(link: LinkReport, upstream: NodeScreen, gap: LinkLag, line: int | None) -> LinkReport:
    if link.lag_bytes is None:
        return link
    return replace(
        link,
        lag_bytes=int(gap.bytes),
        lag_seconds=gap.seconds,
        link_bytes_per_second=upstream.readings["write_rate"],
        ack_age_seconds=None if line is None else upstream.recent[-1].acks[line][1],
    )
