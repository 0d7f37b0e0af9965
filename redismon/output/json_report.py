"""The report as JSON. Its fields are public, so each is named here and none is derived."""

import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from redismon.facts.events import Event
from redismon.facts.planned import Window
from redismon.output.wording import describe_event
from redismon.report.result import (
    UNDATED,
    Finding,
    LinkReport,
    NodeReport,
    Prediction,
    Report,
    StopVerdict,
    Unchecked,
)

SCHEMA = 1
ITEMS_PER_PIECE = 100

Document = dict[str, object]


def report_document(report: Report) -> Document:
    return {**_head(report), **{name: list(items) for name, items in _lists(report)}}


def render_json(report: Report) -> str:
    # ASCII only: safe in any locale, and no control character reaches a terminal.
    return json.dumps(report_document(report), indent=2, allow_nan=False)


def json_pieces(report: Report) -> Iterator[bytes]:
    """The same document, compact, in pieces that each take little time to make."""
    encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
    yield encode(_head(report)).removesuffix("}").encode()
    for name, items in _lists(report):
        yield f',"{name}":['.encode()
        separator = ""
        while batch := list(islice(items, ITEMS_PER_PIECE)):
            yield (separator + encode(batch)[1:-1]).encode()
            separator = ","
        yield b"]"
    yield b"}\n"


def timestamp(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _head(report: Report) -> Document:
    return {
        "schema": SCHEMA,
        "status": report.status.value,
        "input_faults": list(report.input_faults),
    }


def _lists(report: Report) -> Iterator[tuple[str, Iterator[Document]]]:
    deployments = report.deployments
    yield "nodes", (_node(node) for d in deployments for node in d.nodes)
    yield "links", (_link(link) for d in deployments for link in d.links)
    yield "failovers", (_failover(each) for d in deployments for each in d.failovers)
    yield "findings", map(_finding, report.findings)
    yield "maintenance", (window_document(d.name, each) for d in deployments for each in d.windows)
    yield "unchecked", (_unchecked(entry) for d in deployments for entry in d.unchecked)
    yield "events", (event_document(d.name, event) for d in deployments for event in d.events)


def _node(node: NodeReport) -> Document:
    return {
        "deployment": node.deployment,
        "address": node.address,
        "role": node.role,
        "up": node.up,
        "version": node.version,
        "product": node.product,
        "condition": node.condition,
        "ops_per_second": _finite(node.ops_per_second),
        "write_bytes_per_second": _finite(node.write_bytes_per_second),
    }


def _link(link: LinkReport) -> Document:
    return {
        "deployment": link.deployment,
        "upstream": link.upstream,
        "replica": link.replica,
        "state": link.state,
        "via": link.via,
        "lag_bytes": link.lag_bytes,
        "lag_seconds": _finite(link.lag_seconds),
        "buffer_bytes": link.buffer_bytes,
        "disconnect_in_seconds": _finite(link.disconnect_in_seconds),
        "catch_up_in_seconds": _finite(link.catch_up_in_seconds),
        "sync_done_in_seconds": _finite(link.sync_done_in_seconds),
    }


def _failover(prediction: Prediction) -> Document:
    return {
        "deployment": prediction.deployment,
        "master": prediction.master,
        "manager": prediction.manager,
        "would_happen": prediction.would_happen,
        "replica": prediction.replica,
        "tie": list(prediction.tie),
        "at_risk_bytes": prediction.at_risk_bytes,
        "at_risk_seconds": _finite(prediction.at_risk_seconds),
        "loses_data": prediction.loses_data,
        "accepts_writes": prediction.accepts_writes,
        "strands": list(prediction.strands),
        "reasons": list(prediction.reasons),
    }


def verdict_document(verdict: StopVerdict) -> Document:
    return {
        "address": verdict.address,
        "addresses": list(verdict.nodes),
        "safe": verdict.safe,
        "reason": verdict.reason,
        "reasons": list(verdict.reasons),
        "remedies": list(verdict.remedies),
        "notes": list(verdict.notes),
        "unchecked": list(verdict.unchecked),
        "successor": verdict.successor,
    }


def _finding(finding: Finding) -> Document:
    return {
        "id": finding.id,
        "rule": finding.rule,
        "severity": finding.severity.value,
        "state": finding.state,
        "standing": finding.standing,
        "last_seen_at": None if finding.seen_at is None else timestamp(finding.seen_at),
        "deployment": finding.deployment,
        "node": finding.node,
        "replica": finding.replica,
        "summary": finding.summary,
        "started_at": None if finding.started_at == UNDATED else timestamp(finding.started_at),
        "ended_at": None if finding.ended_at is None else timestamp(finding.ended_at),
        "evidence": {key: _finite(value) for key, value in finding.evidence.items()},
        "advice": list(finding.advice),
        "caused_by": finding.caused_by,
        "incident": finding.incident,
        "maintenance": finding.maintenance,
    }


def window_document(deployment: str, window: Window) -> Document:
    return {
        "id": window.id,
        "deployment": deployment,
        "node": window.node,
        "reason": window.reason,
        "started_at": timestamp(window.started_at),
        "ends_at": timestamp(window.ends_at),
        "reserved": window.is_reserved,
    }


def event_document(deployment: str, event: Event) -> Document:
    return {
        "time": timestamp(event.time),
        "deployment": deployment,
        "kind": event.kind.value,
        "node": event.node or None,
        "replica": event.replica,
        "summary": describe_event(event),
        "setting": event.setting,
        "old": event.old,
        "new": event.new,
    }


def _unchecked(entry: Unchecked) -> Document:
    return {
        "rule": entry.rule,
        "deployment": entry.deployment,
        "node": entry.node,
        "replica": entry.replica,
        "reason": entry.reason,
    }


def _finite(value: object) -> object:
    """JSON has no NaN or infinity. Six decimals keep a microsecond and drop the noise."""
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else None
    return value
