"""The report as the outputs see it, from which `check --url` makes each of its formats."""

import json
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from redismon.facts.info import NO_FIELDS
from redismon.report.result import DeploymentReport, Report, Unchecked


def whole_report_pieces(report: Report) -> Iterator[bytes]:
    yield b'{"deployments":['
    for number, deployment in enumerate(report.deployments):
        yield (b"," if number else b"") + _encode(_for_a_check(deployment))
    yield b'],"input_faults":%b,"monitor":%b}' % (
        _encode(report.input_faults),
        _encode(report.monitor),
    )


def _for_a_check(report: DeploymentReport) -> DeploymentReport:
    # After a restart, these are why the status is unknown while a node's first poll hangs.
    unconfirmed = tuple(
        Unchecked("node_down", report.name, node.address, node.silence)
        for node in report.nodes
        if node.up and node.silence and not node.polls
    )
    return replace(
        report,
        unchecked=unconfirmed + report.unchecked,
        nodes=tuple(replace(node, info=node.info and NO_FIELDS) for node in report.nodes),
    )


def _encode(value: object) -> bytes:
    # msgspec's own JSON has neither an infinity nor the bytes of a text that is not UTF-8.
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()
