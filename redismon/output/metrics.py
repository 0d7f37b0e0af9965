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
from redismon.output.metric_table import Labels, Series
from redismon.output.source import Source

PREFIX = "redismon_"
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
SAMPLES_PER_PIECE = 250
# process_start_time_seconds exists only on Linux, and is up to a second early.
STARTED_AT = time.time()

SubjectT = TypeVar("SubjectT")


class ReportCollector(Collector):
    def __init__(self, source: Source) -> None:
        self._source = source
        self._process = ProcessCollector(registry=None)

    def collect(self) -> Iterator[Metric]:
        for name, about, series in _report_series(self._source):
            yield _family(name, about, series)
        yield from self._own_health()

    def pieces(self) -> Iterator[bytes]:
        """The text that `collect` would give, in pieces that each take little time to make."""
        for name, about, series in _report_series(self._source):
            yield _render(_family(name, about, islice(series, SAMPLES_PER_PIECE)))
            while (family := _family(name, about, islice(series, SAMPLES_PER_PIECE))).samples:
                _help, _type, samples = _render(family).split(b"\n", 2)
                yield samples
        yield _render(*self._own_health())

    def _own_health(self) -> Iterator[Metric]:
        source = self._source
        versions = {"version": __version__, "python_version": platform.python_version()}
        yield _family("build_info", "Always 1; the labels give the versions.", [(versions, 1)])
        yield _family("start_time_seconds", "When the daemon started.", [({}, STARTED_AT)])
        yield _family(
            "config_reload_ok",
            "1 unless the latest reload of the configuration failed.",
            [({}, source.config_reload_ok)],
        )
        yield _family(
            "input_faults",
            "Inventories, listed targets and secrets that cannot be read or used.",
            [({}, len(source.report().input_faults))],
        )
        yield _family(
            "recordings_total", "Files that the recorder has begun.", [({}, source.recordings)]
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
                "Writes to the history that failed or hung, and files that were set aside.",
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


def _render(*families: Metric) -> bytes:
    return generate_latest(_Families(families))


def _family(name: str, about: str, series: Iterable[Series]) -> Metric:
    name = PREFIX + name
    kind = "counter" if name.endswith("_total") else "gauge"
    family = Metric(name.removesuffix("_total"), about, kind)
    family.samples = [Sample(name, labels, value) for labels, value in series]
    return family


def _report_series(source: Source) -> Iterator[tuple[str, str, Iterator[Series]]]:
    deployments, base_url = source.report().deployments, source.public_url
    yield (
        "incident_info",
        "Always 1; the labels give each open incident's id, links and shared cause.",
        (series for d in deployments for series in metric_table.incident_infos(d, base_url)),
    )
    for name, about, series_of in metric_table.DEPLOYMENT_METRICS:
        yield name, about, (series for d in deployments for series in series_of(d))
    nodes = [
        ({"deployment": printable(d.name), "node": printable(node.address)}, node)
        for d in deployments
        for node in d.nodes
    ]
    for node_metric in metric_table.NODE_METRICS:
        yield node_metric.name, node_metric.about, _known(node_metric, nodes)
    failovers = [
        ({"deployment": printable(d.name), "node": printable(each.master)}, each)
        for d in deployments
        for each in d.failovers
    ]
    for metric in metric_table.FAILOVER_METRICS:
        yield metric.name, metric.about, _known(metric, failovers)
    links = [
        (
            {
                "deployment": printable(d.name),
                "node": printable(link.upstream),
                "replica": printable(link.replica),
            },
            link,
        )
        for d in deployments
        for link in d.links
    ]
    for link_metric in metric_table.LINK_METRICS:
        yield link_metric.name, link_metric.about, _known(link_metric, links)


def _known(
    metric: metric_table.Metric[SubjectT], subjects: Iterable[tuple[Labels, SubjectT]]
) -> Iterator[Series]:
    for labels, subject in subjects:
        value = metric.read(subject)
        if value is not None and math.isfinite(value):
            yield labels, value
