"""The metrics of reports and receivers. The names are public; docs/metrics.md lists them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from redismon.config.links import incident_url, runbook_url
from redismon.facts.text import printable
from redismon.output.source import DeliveryStats
from redismon.report.result import (
    DeploymentReport,
    Finding,
    LinkReport,
    NodeReport,
    Page,
    Prediction,
    Severity,
)
from redismon.rules import monitor_degraded

MeasuredT = TypeVar("MeasuredT")
Labels = dict[str, str]
MetricSeries = tuple[Labels, float]


class Metric(NamedTuple, Generic[MeasuredT]):
    """One value for each node, link or receiver. A name that ends in `_total` is a counter's."""

    name: str
    about: str
    read: Callable[[MeasuredT], float | None]


class DeploymentMetric(NamedTuple):
    name: str
    about: str
    series: Callable[[DeploymentReport], Iterable[MetricSeries]]


def alert_labels(finding: Finding, severity: Severity, own: Mapping[str, str]) -> Labels:
    """An alert's labels, less `alertname`. `own` are those of its deployment."""
    labels = {
        **own,
        "rule": finding.rule,
        "severity": severity.value,
        "deployment": finding.deployment,
        "node": finding.node or "",
        "replica": finding.replica or "",
    }
    return {name: printable(value) for name, value in labels.items()}


def page_labels(page: Page, own: Mapping[str, str]) -> Labels:
    repeat = {"incident_repeat": str(page.repeat)} if page.repeat else {}
    return alert_labels(page.finding, page.severity, own) | repeat


def _info(name: str, divisor: int = 1) -> Callable[[NodeReport], float | None]:
    def read(node: NodeReport) -> float | None:
        value: float | None = getattr(node.info, name) if node.info else None
        # The server writes -1 for "never" and "not now".
        return None if value is None or value < 0 else value / divisor

    return read


def _info_is(name: str, good: str) -> Callable[[NodeReport], float | None]:
    def read(node: NodeReport) -> float | None:
        value: str | None = getattr(node.info, name) if node.info else None
        return None if value is None else value == good

    return read


def _cpu_seconds(node: NodeReport) -> float | None:
    info = node.info
    if info is None or info.used_cpu_sys is None or info.used_cpu_user is None:
        return None
    return info.used_cpu_sys + info.used_cpu_user


def _with_aof(read: Callable[[NodeReport], float | None]) -> Callable[[NodeReport], float | None]:
    return lambda node: read(node) if node.info and node.info.aof_enabled else None


# fmt: off
NODE_METRICS: tuple[Metric[NodeReport], ...] = (
    Metric("node_up", "1 if the node answered its latest poll.", attrgetter("up")),
    Metric("polls_total", "Polls attempted.", attrgetter("polls")),
    Metric("poll_failures_total", "Polls that failed.", attrgetter("failed_polls")),
    Metric("poll_duration_seconds", "Time that the latest poll took.", attrgetter("poll_seconds")),
    Metric("uptime_seconds", "Time since the server started.", _info("uptime_in_seconds")),
    Metric("loading", "1 while the server loads its data set.", _info("loading")),
    Metric("connected_clients", "Client connections.", _info("connected_clients")),
    Metric("max_clients", "The server's maxclients.", _info("maxclients")),
    Metric("logins_refused_total", "Logins refused with WRONGPASS, once there has been one.",
           _info("errorstat_WRONGPASS")),
    Metric("commands_without_login_total", "Commands refused with NOAUTH, once there has been one.",
           _info("errorstat_NOAUTH")),
    Metric("commands_denied_total", "Commands refused with NOPERM, once there has been one.",
           _info("errorstat_NOPERM")),
    Metric("certificate_remaining_seconds", "Time until the node's TLS certificate ends.",
           attrgetter("certificate_seconds")),
    Metric("memory_used_bytes", "Memory that the server has allocated.", _info("used_memory")),
    Metric("keys", "Keys in all databases.", attrgetter("keys")),
    Metric("expired_keys_total", "Keys that have expired.", _info("expired_keys")),
    Metric("evicted_keys_total", "Keys evicted at maxmemory.", _info("evicted_keys")),
    Metric("cpu_seconds_total", "CPU time of the server, user and system.", _cpu_seconds),
    Metric("commands_total", "Commands processed.", _info("total_commands_processed")),
    Metric("master_link_up", "On a replica, 1 if the link to its upstream is up.",
           _info_is("master_link_status", "up")),
    Metric("master_last_io_seconds", "On a replica, time since it last heard from its upstream.",
           _info("master_last_io_seconds_ago")),
    Metric("connected_replicas", "Replicas that the node lists.", _info("connected_slaves")),
    Metric("safe_replicas", "On a master, replicas that are safe to promote.",
           attrgetter("safe_replicas")),
    Metric("write_bytes_per_second", "Rate at which the replication stream grows.",
           attrgetter("write_bytes_per_second")),
    Metric("backlog_seconds",
           "Longest disconnection that the backlog covers at the current write rate.",
           attrgetter("backlog_seconds")),
    Metric("full_syncs_total", "Full syncs served.", _info("sync_full")),
    Metric("partial_syncs_total", "Partial resyncs served.", _info("sync_partial_ok")),
    Metric("partial_syncs_refused_total", "Partial resyncs refused.", _info("sync_partial_err")),
    Metric("client_longest_output_list", "Longest output list of any client, before Redis 5.",
           _info("client_longest_output_list")),
    Metric("client_max_output_buffer_bytes", "Largest recent output buffer of any client.",
           _info("client_recent_max_output_buffer")),
    Metric("buffer_limit_disconnections_total", "Clients disconnected at an output buffer limit.",
           _info("client_output_buffer_limit_disconnections")),
    Metric("cluster_command_time_ratio",
           "Share of command time spent on CLUSTER SLOTS, NODES and SHARDS.",
           attrgetter("cluster_command_time_ratio")),
    Metric("cluster_calls_per_second", "Rate of CLUSTER SLOTS, NODES and SHARDS calls.",
           attrgetter("cluster_calls_per_second")),
    Metric("cluster_slots", "Hash slots that the node serves.", attrgetter("slots")),
    Metric("bgsave_running_seconds", "Age of the background save, while one runs.",
           _info("rdb_current_bgsave_time_sec")),
    Metric("bgsave_last_duration_seconds", "Time that the last background save took.",
           _info("rdb_last_bgsave_time_sec")),
    Metric("bgsave_ok", "1 unless the last background save failed.",
           _info_is("rdb_last_bgsave_status", "ok")),
    Metric("fork_last_duration_seconds", "Time that the last fork paused the server.",
           _info("latest_fork_usec", 1_000_000)),
    Metric("aof_rewrite_running_seconds", "Age of the AOF rewrite, while one runs.",
           _info("aof_current_rewrite_time_sec")),
    Metric("aof_rewrite_ok", "With AOF on, 1 unless the last rewrite failed.",
           _with_aof(_info_is("aof_last_bgrewrite_status", "ok"))),
    Metric("aof_write_ok", "With AOF on, 1 unless the last write failed.",
           _with_aof(_info_is("aof_last_write_status", "ok"))),
    Metric("aof_pending_fsyncs", "AOF fsyncs that are waiting for the disk.",
           _info("aof_pending_bio_fsync")),
    Metric("aof_delayed_fsyncs_total",
           "AOF writes that were made before the previous fsync had finished.",
           _info("aof_delayed_fsync")),
)

LINK_METRICS: tuple[Metric[LinkReport], ...] = (
    Metric("replica_online", "1 if the link is online; 0 if it is syncing, down or missing.",
           lambda link: None if link.state == "unknown" else link.state == "online"),
    Metric("replica_lag_bytes", "Bytes by which the replica is behind its upstream.",
           attrgetter("lag_bytes")),
    Metric("replica_lag_seconds",
           "Time by which the replica is behind the master at the top of its chain.",
           attrgetter("lag_seconds")),
    Metric("replica_buffer_bytes", "Output buffer that the upstream holds for the replica.",
           attrgetter("buffer_bytes")),
    Metric("replica_link_bytes_per_second",
           "Rate at which the replica receives the replication stream.",
           attrgetter("link_bytes_per_second")),
    Metric("replica_ack_age_seconds", "Time since the replica's last acknowledgement.",
           attrgetter("ack_age_seconds")),
    Metric("replica_disconnect_in_seconds",
           "Forecast time until the upstream disconnects the replica.",
           attrgetter("disconnect_in_seconds")),
    Metric("replica_catch_up_in_seconds", "Forecast time until the replica has caught up.",
           attrgetter("catch_up_in_seconds")),
    Metric("replica_sync_progress_ratio", "Completed share of the current phase of a full sync.",
           attrgetter("sync_progress")),
)

FAILOVER_METRICS: tuple[Metric[Prediction], ...] = (
    Metric("failover_automatic", "On a master, 1 if a failover would happen automatically now.",
           attrgetter("would_happen")),
    Metric("failover_ready",
           "On a master, 1 if a failover now would lose no data and writes would continue.",
           attrgetter("is_ready")),
    Metric("failover_at_risk_bytes", "On a master, the bytes that a failover now would lose.",
           attrgetter("at_risk_bytes")),
)

RECEIVER_METRICS: tuple[Metric[DeliveryStats], ...] = (
    Metric("receiver_up", "1 if the receiver accepted the latest request.",
           attrgetter("up")),
    Metric("notifications_sent_total", "Requests that the receiver accepted.",
           attrgetter("sent")),
    Metric("notifications_failed_total", "Requests that failed.",
           attrgetter("failed")),
    Metric("notifications_waiting", "Pages and resolutions that are waiting to be delivered.",
           attrgetter("waiting")),
    Metric("notifications_dropped_total",
           "Resolutions and missed pages dropped from a full queue.",
           attrgetter("dropped")),
    Metric("receiver_knows_degraded",
           "1 if the receiver is up and has the open page of monitor_degraded.",
           attrgetter("knows_degraded")),
)
# fmt: on


def _labels(deployment: DeploymentReport, **others: str) -> Labels:
    return {**others, "deployment": deployment.name}


def _firing(deployment: DeploymentReport) -> Iterable[MetricSeries]:
    # A repeated series would make Prometheus drop samples.
    seen = set()
    for finding in deployment.findings:
        key = (finding.rule, finding.node, finding.replica, finding.severity)
        if finding.state == "firing" and key not in seen:
            seen.add(key)
            yield alert_labels(finding, finding.severity, deployment.labels), 1


def _standings(deployment: DeploymentReport) -> Iterable[MetricSeries]:
    for finding in deployment.findings:
        if finding.state == "firing" and finding.standing != "current":
            yield alert_labels(finding, finding.severity, {}) | {"standing": finding.standing}, 1


def incident_infos(deployment: DeploymentReport, base_url: str | None) -> Iterable[MetricSeries]:
    for page in deployment.pages:
        about = {"incident": page.finding.id, "shared_cause": page.shared_cause or ""}
        if base_url is not None:
            is_in_history = page.finding.rule != monitor_degraded.RULE.id
            about["url"] = incident_url(base_url, page.finding.id) if is_in_history else base_url
            about["runbook"] = runbook_url(base_url, page.finding.rule)
        yield page_labels(page, {}) | about, 1


def _node_infos(deployment: DeploymentReport) -> Iterable[MetricSeries]:
    for node in deployment.nodes:
        facts = {
            "role": node.role or "",
            "product": node.product or "",
            "version": node.version or "",
        }
        yield _labels(deployment, node=node.address, **facts), 1


def _failover_infos(deployment: DeploymentReport) -> Iterable[MetricSeries]:
    for each in deployment.failovers:
        for replica in sorted(each.tie) or [""]:
            yield _labels(deployment, node=each.master, manager=each.manager, replica=replica), 1


def _by_rule(deployment: DeploymentReport, counts: Mapping[str, int]) -> Iterable[MetricSeries]:
    return ((_labels(deployment, rule=rule), count) for rule, count in counts.items())


# The daemon's findings about itself are among these.
ALERT_METRICS = (
    DeploymentMetric("alert_firing", "1 for each alert that is firing.", _firing),
    DeploymentMetric(
        "alert_not_current",
        "1 for each firing alert that is only held, or unconfirmed.",
        _standings,
    ),
    DeploymentMetric(
        "page_firing",
        "1 for each open incident, with its present labels and its highest severity.",
        lambda d: [(page_labels(page, d.labels), 1) for page in d.pages],
    ),
)

DEPLOYMENT_METRICS = (
    DeploymentMetric(
        "maintenance_end_timestamp_seconds",
        "When each maintenance window ends. A window for a whole deployment has no node.",
        lambda d: [(_labels(d, node=each.node or ""), each.ends_at) for each in d.windows],
    ),
    DeploymentMetric(
        "deployment_status",
        "0 for ok, 1 for warning, 2 for critical, 3 for unknown.",
        lambda d: [({**d.labels, **_labels(d)}, d.status.exit_code)],
    ),
    DeploymentMetric(
        "last_judgement_timestamp_seconds",
        "When the deployment was last evaluated.",
        lambda d: [(_labels(d), d.evaluated_at)],
    ),
    DeploymentMetric(
        "unchecked",
        "Nodes and links that the rule cannot check. Absent when there are none.",
        lambda d: _by_rule(d, Counter(entry.rule for entry in d.unchecked)),
    ),
    DeploymentMetric(
        "rule_errors_total",
        "Internal errors in the rule. Absent until the first one.",
        lambda d: _by_rule(d, d.rule_errors),
    ),
    DeploymentMetric("node_info", "Always 1; the labels describe the node.", _node_infos),
    DeploymentMetric(
        "failover_info",
        "Always 1; the labels say what manages the master's failover, and which replicas it may "
        "promote.",
        _failover_infos,
    ),
)
