"""Builders of sample reports, for tests of the outputs."""

import asyncio
from dataclasses import dataclass, field
from types import SimpleNamespace

from msgspec.structs import replace

from redismon.config.schema import Config
from redismon.facts.info import Info
from redismon.output.source import HistoryStats
from redismon.report.result import (
    DeploymentReport,
    Finding,
    LinkReport,
    NodeReport,
    Page,
    Report,
    Severity,
    Status,
    StopVerdict,
    Unchecked,
    worst_first,
    worst_status,
)

NOW = 1769828820.0  # 2026-01-31T03:07:00Z
MASTER, REPLICA, THIRD = (f"192.0.2.{n}:6379" for n in (1, 2, 3))
HOSTILE = '\x1b[31m[bold]<b>"a|b"\\\n\u202e\udcff\u00e9'
COMMAND = (
    "redis-cli -h 192.0.2.1 -p 6379 CONFIG SET client-output-buffer-limit "
    "'replica 1073741824 536870912 120'"
)
FULL_INFO = Info(
    **dict.fromkeys(Info.__struct_fields__, 7)
    | {name: "ok" for name in Info.__struct_fields__ if name.endswith("_status")}
    | {"master_link_status": "up", "loading": False, "aof_enabled": True}
)


def node(address=MASTER, role="master", **fields):
    defaults = {"deployment": "default", "up": True, "version": "7.0.15", "product": "redis"}
    return NodeReport(address=address, role=role, **defaults | fields)


def link(upstream=MASTER, replica=REPLICA, state="online", **fields):
    fields = {"deployment": "default"} | fields
    return LinkReport(upstream=upstream, replica=replica, state=state, **fields)


def finding(rule="link_down", node=MASTER, replica=None, severity="critical", **fields):
    defaults = {
        "id": f"{rule}/{node}/{replica}",
        "state": "firing",
        "deployment": "default",
        "summary": f"{rule} is found on {replica or node}.",
        "started_at": NOW,
    }
    return Finding(
        rule=rule, node=node, replica=replica, severity=Severity(severity), **defaults | fields
    )


def unchecked(rule="resync_risk", node=MASTER, reason="CONFIG GET is refused; grant +config|get"):
    return Unchecked(rule, "default", node, reason)


def deployment(nodes=(), links=(), findings=(), name="default", **fields):
    """Moves its parts into the deployment `name`, and derives the status from the findings."""
    nodes, links, findings = (
        tuple(replace(part, deployment=name) for part in parts)
        for parts in (nodes, links, worst_first(findings))
    )
    problems = [f for f in findings if f.state == "firing" and f.severity != "info"]
    defaults = {
        "status": worst_status([Status.OK, *(Status(f.severity.value) for f in problems)]),
        "evaluated_at": NOW,
        "pages": tuple(Page(f, f.severity) for f in problems if not (f.caused_by or f.maintenance)),
    }
    return DeploymentReport(
        name=name, nodes=nodes, links=links, findings=findings, **defaults | fields
    )


def report(*parts, **fields):
    return Report((deployment(*parts, **fields),))


def healthy_pair(**fields):
    nodes = [node(write_bytes_per_second=10_000.0), node(REPLICA, "replica")]
    return report(nodes, [link(lag_bytes=0, lag_seconds=0.0)], **fields)


def slow_chain():
    """A slow, tunnelled link, and a replica further down that lags because of it."""
    cause = finding(
        "output_buffer_growth",
        MASTER,
        REPLICA,
        summary=f"Writes for {REPLICA} pile up on {MASTER}: the link carries 100 KB/s of the "
        "1 MB/s written, and the replica will be dropped in 105 s.",
        evidence={
            "write_bytes_per_second": 1_000_000,
            "link_bytes_per_second": 100_000,
            "buffer_bytes": 23_000_000,
            "disconnect_in_seconds": 105.0,
        },
        advice=("Give the link more bandwidth. A larger buffer only buys time:", COMMAND),
    )
    effect = finding(
        "replica_lag", REPLICA, THIRD, "warning", caused_by=cause.id, evidence={"lag_seconds": 26}
    )
    slow = link(
        lag_bytes=26_000_000,
        lag_seconds=26.0,
        buffer_bytes=23_000_000,
        disconnect_in_seconds=105.0,
        via="127.0.0.1:7000",
    )
    return report(
        [node(write_bytes_per_second=1e6), node(REPLICA, "replica"), node(THIRD, "replica")],
        [slow, link(REPLICA, THIRD, lag_bytes=0, lag_seconds=26.0)],
        [cause, effect],
        unchecked=(unchecked(), unchecked(node=REPLICA), unchecked("fsync_stall")),
    )


def shard_address(shard, member=1):
    return f"10.{shard // 250}.{shard % 250}.{member}:6379"


def cluster(shards, hit=0):
    """Pairs in which every signal is known. CLUSTER SLOTS hits the first `hit` masters."""
    nodes, links, findings = [], [], []
    for shard in range(shards):
        master, replica = shard_address(shard), shard_address(shard, 2)
        signals = {
            "cluster": shard_address(0),
            "info": FULL_INFO,
            "polls": 9,
            "poll_seconds": 0.001,
            "ops_per_second": 1000.0 + shard,
            "write_bytes_per_second": 1e5,
            "cluster_calls_per_second": 1.0,
            "backlog_seconds": 10.0,
        }
        share = 0.6 if shard < hit else 0.0
        nodes += [
            node(master, slots=85, safe_replicas=1, cluster_command_time_ratio=share, **signals),
            node(replica, "replica", cluster_command_time_ratio=0.0, **signals),
        ]
        gauges = ("lag_bytes", "lag_seconds", "buffer_bytes", "link_bytes_per_second")
        links.append(link(master, replica, ack_age_seconds=0, **dict.fromkeys(gauges, 0)))
        if shard < hit:
            evidence = {"command_time_ratio": share, "calls_per_second": 1234.5}
            findings.append(
                finding("cluster_slots_cpu", master, None, "warning", evidence=evidence)
            )
    return report(nodes, links, findings)


def hostile():
    """Terminal escapes, markup and undecodable bytes wherever a server or a user can put text."""
    text = HOSTILE
    advice = (text, f"redis-cli {text}")
    return report(
        [node(text, version=text, condition=text), node(REPLICA, "replica")],
        [link(text, via=text, no_forecast_reason=text), link(text, text, lag_bytes=1)],
        [finding(node=text, summary=text, evidence={"a": text, "b": [text]}, advice=advice)],
        unchecked=(unchecked(node=text, reason=text),),
        name=text,
        labels={"team": text},
    )


@dataclass
class FixedMonitor:
    """Stands in for the monitor, with a report that a test chooses."""

    latest: Report = field(default_factory=slow_chain)
    public_url: str | None = "https://redismon.example.com"
    config: Config = field(default_factory=lambda: Config(deployments=()))
    ready: bool = True
    stalled: bool = False
    polls_skipped: int = 0
    evaluations: int = 0
    config_reload_ok: bool = True
    recordings: int = 0
    recorder_failures: int = 0
    log_lines_dropped: int = 0
    receivers: tuple = ()
    incidents: tuple = ()
    verdicts: dict = field(default_factory=dict)
    lateness = SimpleNamespace(bounds=(0.01, 1), counts=[5, 2, 1], total=3.5)

    def report(self):
        return self.latest

    evaluated = report

    def with_latest_figures(self, evaluated):
        return evaluated

    @property
    def polled_at(self):
        return min((each.evaluated_at for each in self.latest.deployments), default=None)

    async def can_stop(self, question):
        unknown = StopVerdict(question.nodes, False, ("not found",), is_unknown=True)
        return self.verdicts.get(question.nodes, unknown)

    def deliveries(self):
        return self.receivers

    def history_stats(self):
        return HistoryStats()

    def recent_incidents(self):
        return self.incidents

    async def run(self):
        await asyncio.Event().wait()
