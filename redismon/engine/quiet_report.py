"""Gives a quiet deployment's report the figures of its latest polls."""

from collections.abc import Mapping
from operator import attrgetter

from msgspec.structs import replace

from redismon.engine.gauges import LinkLag, NodeScreen
from redismon.facts.info import LARGEST, Info
from redismon.parse.screen import Figures
from redismon.report.result import DeploymentReport, LinkReport, NodeReport

# The fields of INFO that the metrics show, and that move on a quiet node.
RENEWED = (
    *("uptime_in_seconds", "connected_clients", "used_memory", "expired_keys", "evicted_keys"),
    *("used_cpu_sys", "used_cpu_user", "total_commands_processed", "master_last_io_seconds_ago"),
    *("latest_fork_usec", "client_recent_max_output_buffer", "aof_pending_bio_fsync"),
    *("rdb_current_bgsave_time_sec", "rdb_last_bgsave_time_sec"),
)
_renewed = attrgetter(*RENEWED)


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
    """Only what the report has is renewed, so a reader that needs no INFO can leave it out."""
    databases = screen.recent[-1].databases.values()
    has_offsets = node.write_bytes_per_second is not None
    return replace(
        node,
        info=node.info and _info(node.info, screen.recent[-1].figures),
        keys=None if node.keys is None else sum([keys for keys, _ in databases]),
        poll_seconds=screen.readings["poll_seconds"],
        ops_per_second=screen.rate("total_commands_processed"),
        write_bytes_per_second=screen.readings["write_rate"] if has_offsets else None,
    )


def _info(info: Info, figures: Figures) -> Info:
    renewed = {
        name: type(old)(new)
        for name, old, new in zip(RENEWED, _renewed(info), _renewed(figures), strict=True)
        if old is not None and old != new and -1 <= new <= LARGEST
    }
    return replace(info, **renewed)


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
