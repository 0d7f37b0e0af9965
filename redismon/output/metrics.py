"""Prometheus metrics, collected afresh from the latest report so that no series goes stale."""

import math
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import Any, TypeVar

from prometheus_client import ProcessCollector, generate_latest

from redismon import __version__
from redismon.facts.text import printable
from redismon.output import metric_table
from redismon.output.metric_table import DeploymentMetric, Labels, MeasuredT, Metric, MetricSeries
from redismon.output.source import Distribution, Source
from redismon.report.result import Report

PREFIX = "redismon_"
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
SAMPLES_PER_PIECE = 250
# process_start_time_seconds exists only on Linux, and is up to a second early.
STARTED_AT = time.time()

_VERSIONS = {"version": __version__, "python_version": platform.python_version()}

T = TypeVar("T")


class ReportCollector:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._process = ProcessCollector(registry=None)
        self._made: dict[str, tuple[object, Any]] = {}

    def pieces(self) -> Iterator[bytes]:
        """The text format, in pieces that each take little time to make."""
        source, report = self._source, self._source.report()
        deployments = report.deployments
        incidents = DeploymentMetric(
            "incident_info",
            "Always 1; the labels give each open incident's id, links and shared cause.",
            partial(metric_table.incident_infos, base_url=source.public_url),
        )
        for name, about, series_of in (incidents, *metric_table.ALERT_METRICS):
            yield from self._family(name, about, map(series_of, report.with_monitor))
        for name, about, series_of in metric_table.DEPLOYMENT_METRICS:
            yield from self._family(name, about, map(series_of, deployments))
        yield from self._table(
            metric_table.NODE_METRICS,
            [({"deployment": d.name, "node": n.address}, n) for d in deployments for n in d.nodes],
        )
        yield from self._table(
            metric_table.FAILOVER_METRICS,
            [
                ({"deployment": d.name, "node": each.master}, each)
                for d in deployments
                for each in d.failovers
            ],
        )
        yield from self._table(
            metric_table.LINK_METRICS,
            [
                ({"deployment": d.name, "node": each.upstream, "replica": each.replica}, each)
                for d in deployments
                for each in d.links
            ],
        )
        yield from self._own_health(report)
        yield generate_latest(self._process)

    def _own_health(self, report: Report) -> Iterator[bytes]:
        source, own = self._source, report.monitor
        yield from self._family(
            "build_info", "Always 1; the labels give the versions.", [[(_VERSIONS, 1)]]
        )
        yield from self._family(
            "daemon_info",
            "Always 1; the label gives the name under which the daemon pages about itself.",
            [[({"daemon": own.name}, 1)]] if own else [],
        )
        yield from self._table(
            metric_table.RECEIVER_METRICS,
            [({"receiver": each.receiver}, each) for each in source.deliveries()],
        )
        history = source.history_stats()
        yield "".join(
            f"{_head(name, about)}{PREFIX}{name} {float(value)!r}\n"
            for name, about, value in (
                ("start_time_seconds", "When the daemon started.", STARTED_AT),
                (
                    "config_reload_ok",
                    "1 unless the latest reload of the configuration failed.",
                    source.config_reload_ok,
                ),
                (
                    "input_faults",
                    "Inventories, listed targets and secrets that cannot be read or used.",
                    len(report.input_faults),
                ),
                ("recordings_total", "Files that the recorder has started.", source.recordings),
                (
                    "recorder_failures_total",
                    "Times that the recorder could not save.",
                    source.recorder_failures,
                ),
                (
                    "log_lines_dropped_total",
                    "Log lines that were dropped because the log was not read or could not be "
                    "written.",
                    source.log_lines_dropped,
                ),
                (
                    "history_ok",
                    "1 unless the latest write to the history failed or hangs.",
                    history.ok,
                ),
                (
                    "history_failures_total",
                    "Writes to the history that failed or hung, and damaged files that were "
                    "renamed.",
                    history.failures,
                ),
                (
                    "history_dropped_total",
                    "Incidents and events that were dropped while waiting for the disk.",
                    history.dropped,
                ),
                ("stalled", "1 if polling has stopped advancing.", source.stalled),
                (
                    "polls_skipped_total",
                    "Polls that were due and were not made.",
                    source.polls_skipped,
                ),
                (
                    "evaluations_total",
                    "Times that the rules ran for a deployment.",
                    source.evaluations,
                ),
            )
        ).encode()
        yield _histogram(
            "poll_lateness_seconds", "Time by which polls started late.", source.lateness
        )

    def _family(
        self, name: str, about: str, series: Iterable[Iterable[MetricSeries]]
    ) -> list[bytes]:
        found = list(chain.from_iterable(series))
        labels = self._kept(f"labels of {name}", _label_texts, [each for each, _ in found])
        return self._kept(name, _pieces, name, about, labels, [value for _, value in found])

    def _table(
        self, metrics: Sequence[Metric[MeasuredT]], rows: list[tuple[Labels, MeasuredT]]
    ) -> Iterator[bytes]:
        labels = self._kept(
            f"labels of {metrics[0].name}", _label_texts, [each for each, _ in rows]
        )
        subjects = [subject for _, subject in rows]
        for name, about, read in metrics:
            yield from self._kept(name, _pieces, name, about, labels, list(map(read, subjects)))

    def _kept(self, key: str, make: Callable[..., T], *inputs: object) -> T:
        """Most labels and values are those of the scrape before, and comparing costs little."""
        kept = self._made.get(key)
        if kept is None or kept[0] != inputs:
            kept = self._made[key] = inputs, make(*inputs)
        result: T = kept[1]
        return result


def _head(name: str, about: str, kind: str | None = None) -> str:
    kind = kind or ("counter" if name.endswith("_total") else "gauge")
    return f"# HELP {PREFIX}{name} {about}\n# TYPE {PREFIX}{name} {kind}\n"


def _pieces(name: str, about: str, labels: list[str], values: list[float | None]) -> list[bytes]:
    """prometheus_client checks and escapes each label of each sample, at five times the cost."""
    whole_name = PREFIX + name
    lines = [_head(name, about)] + [
        f"{whole_name}{text} {float(value)!r}\n"
        for text, value in zip(labels, values, strict=True)
        if value is not None and math.isfinite(value)
    ]
    starts = range(0, len(lines), SAMPLES_PER_PIECE)
    return ["".join(lines[start : start + SAMPLES_PER_PIECE]).encode() for start in starts]


def _histogram(name: str, about: str, spread: Distribution) -> bytes:
    bounds, counts = [*map(float, spread.bounds), "+Inf"], list(accumulate(spread.counts))
    samples = [(f'bucket{{le="{le}"}}', count) for le, count in zip(bounds, counts, strict=True)]
    lines = [
        f"{PREFIX}{name}_{ending} {float(value)!r}\n"
        for ending, value in (*samples, ("count", counts[-1]), ("sum", spread.total))
    ]
    return "".join([_head(name, about, "histogram"), *lines]).encode()


def _label_texts(series: list[Labels]) -> list[str]:
    return [
        "{" + ",".join([f'{name}="{_escaped(each[name])}"' for name in sorted(each)]) + "}"
        for each in series
    ]


def _escaped(value: str) -> str:
    return printable(value).replace("\\", r"\\").replace('"', r"\"")
