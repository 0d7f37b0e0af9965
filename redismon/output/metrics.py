"""Prometheus metrics, collected afresh from the latest report so that no series goes stale."""

import math
import platform
import time
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from typing import TypeVar

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import HistogramMetricFamily, Metric, Sample
from prometheus_client.registry import Collector

from redismon import __version__
from redismon.facts.text import printable
from redismon.output import metric_table
from redismon.output.metric_table import Labels, MeasuredT, MetricSeries
from redismon.output.source import Source
from redismon.report.result import DeploymentReport, Report

PREFIX = "redismon_"
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
SAMPLES_PER_PIECE = 250
# process_start_time_seconds exists only on Linux, and is up to a second early.
STARTED_AT = time.time()

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

LabelsT = TypeVar("LabelsT")


class ReportCollector:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._process = ProcessCollector(registry=None)

    def pieces(self) -> Iterator[bytes]:
        """The text format, in pieces that each take little time to make."""
        report = self._source.report()
        for name, about, series in _report_series(report, self._source.public_url):
            name = PREFIX + name
            head = f"# HELP {name} {about}\n# TYPE {name} {_kind(name)}\n"
            while (lines := _lines(name, islice(series, SAMPLES_PER_PIECE))) or head:
                yield (head + lines).encode()
                head = ""
        yield generate_latest(_Families(self._own_health(report)))

    def _own_health(self, report: Report) -> Iterator[Metric]:
        source = self._source
        versions = {"version": __version__, "python_version": platform.python_version()}
        yield _family("build_info", "Always 1; the labels give the versions.", [(versions, 1)])
        yield _family(
            "daemon_info",
            "Always 1; the label gives the name under which the daemon pages about itself.",
            [({"daemon": printable(report.monitor.name)}, 1)] if report.monitor else [],
        )
        yield _family("start_time_seconds", "When the daemon started.", [({}, STARTED_AT)])
        yield _family(
            "config_reload_ok",
            "1 unless the latest reload of the configuration failed.",
            [({}, source.config_reload_ok)],
        )
        yield _family(
            "input_faults",
            "Inventories, listed targets and secrets that cannot be read or used.",
            [({}, len(report.input_faults))],
        )
        yield _family(
            "recordings_total", "Files that the recorder has started.", [({}, source.recordings)]
        )
        yield _family(
            "recorder_failures_total",
            "Times that the recorder could not save.",
            [({}, source.recorder_failures)],
        )
        yield _family(
            "log_lines_dropped_total",
            "Log lines that were dropped because the log was not read or could not be written.",
            [({}, source.log_lines_dropped)],
        )
        history = source.history_stats()
        for name, about, value in (
            ("history_ok", "1 unless the latest write to the history failed or hangs.", history.ok),
            (
                "history_failures_total",
                "Writes to the history that failed or hung, and damaged files that were renamed.",
                history.failures,
            ),
            (
                "history_dropped_total",
                "Incidents and events that were dropped while waiting for the disk.",
                history.dropped,
            ),
        ):
            yield _family(name, about, [({}, value)])
        receivers = [({"receiver": each.receiver}, each) for each in source.deliveries()]
        for metric in metric_table.RECEIVER_METRICS:
            yield _family(metric.name, metric.about, _known(metric, receivers))
        yield _family("stalled", "1 if polling has stopped advancing.", [({}, source.stalled)])
        yield _family(
            "polls_skipped_total",
            "Polls that were due and were not made.",
            [({}, source.polls_skipped)],
        )
        yield _family(
            "evaluations_total",
            "Times that the rules ran for a deployment.",
            [({}, source.evaluations)],
        )
        bounds = [*(str(float(bound)) for bound in source.lateness.bounds), "+Inf"]
        yield HistogramMetricFamily(
            f"{PREFIX}poll_lateness_seconds",
            "Time by which polls started late.",
            buckets=list(zip(bounds, accumulate(source.lateness.counts), strict=True)),
            sum_value=source.lateness.total,
        )
        yield from self._process.collect()


class _Families(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def _lines(name: str, series: Iterable[tuple[str, float]]) -> str:
    """prometheus_client checks and escapes each label of each sample, at five times the cost."""
    return "".join([f"{name}{labels} {float(value)!r}\n" for labels, value in series])


def _label_text(labels: Labels) -> str:
    pairs = [f'{name}="{value.translate(_ESCAPES)}"' for name, value in sorted(labels.items())]
    return "{" + ",".join(pairs) + "}"


def _kind(name: str) -> str:
    return "counter" if name.endswith("_total") else "gauge"


def _family(name: str, about: str, series: Iterable[MetricSeries]) -> Metric:
    name = PREFIX + name
    family = Metric(name.removesuffix("_total"), about, _kind(name))
    family.samples = [Sample(name, labels, value) for labels, value in series]
    return family


def _report_series(
    report: Report, base_url: str | None
) -> Iterator[tuple[str, str, Iterator[tuple[str, float]]]]:
    deployments, alerting = report.deployments, report.with_monitor
    yield (
        "incident_info",
        "Always 1; the labels give each open incident's id, links and shared cause.",
        _with_text(each for d in alerting for each in metric_table.incident_infos(d, base_url)),
    )
    for name, about, series_of in metric_table.ALERT_METRICS:
        yield name, about, _with_text(each for d in alerting for each in series_of(d))
    for name, about, series_of in metric_table.DEPLOYMENT_METRICS:
        yield name, about, _with_text(each for d in deployments for each in series_of(d))
    nodes = [(_place(d, node=each.address), each) for d in deployments for each in d.nodes]
    for node_metric in metric_table.NODE_METRICS:
        yield node_metric.name, node_metric.about, _known(node_metric, nodes)
    failovers = [(_place(d, node=each.master), each) for d in deployments for each in d.failovers]
    for metric in metric_table.FAILOVER_METRICS:
        yield metric.name, metric.about, _known(metric, failovers)
    links = [
        (_place(d, node=each.upstream, replica=each.replica), each)
        for d in deployments
        for each in d.links
    ]
    for link_metric in metric_table.LINK_METRICS:
        yield link_metric.name, link_metric.about, _known(link_metric, links)


def _place(deployment: DeploymentReport, **labels: str) -> str:
    labels["deployment"] = deployment.name
    return _label_text({name: printable(value) for name, value in labels.items()})


def _with_text(series: Iterable[MetricSeries]) -> Iterator[tuple[str, float]]:
    return ((_label_text(labels), value) for labels, value in series)


def _known(
    metric: metric_table.Metric[MeasuredT], subjects: Iterable[tuple[LabelsT, MeasuredT]]
) -> Iterator[tuple[LabelsT, float]]:
    for labels, subject in subjects:
        value = metric.read(subject)
        if value is not None and math.isfinite(value):
            yield labels, value
