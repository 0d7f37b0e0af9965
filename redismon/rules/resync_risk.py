"""All is well now, but the settings would turn a blip into a loop or a wipe."""

from collections.abc import Iterator

from redismon.facts.quantities import Duration
from redismon.model.forecast import effective_limit
from redismon.model.load import backlog_seconds, sustained_write_rate
from redismon.model.node import Node
from redismon.model.view import View
from redismon.report.result import Severity
from redismon.report.units import format_bytes, format_seconds
from redismon.rules import cures
from redismon.rules.base import CLEAR, WAITING, Problem, Rule, RuleSettings, Verdict


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 60.0
    min_backlog: Duration = 30.0


def upstreams(view: View) -> Iterator[Node]:
    return (node for node in view.servers if node.address in view.below)


def judge(node: Node, view: View, settings: Settings) -> Verdict:
    state = node.current
    if state is None:
        return WAITING
    risks: list[str] = []
    advice: list[str] = []
    evidence: dict[str, float | bool | None] = {}
    if (rate := sustained_write_rate(node)) is not None:
        covers = backlog_seconds(node)
        takes, measured = cures.sync_seconds(node, view.links_below(node.address))
        evidence = {
            "write_bytes_per_second": rate,
            "backlog_seconds": covers,
            "sync_seconds": takes,
        }
        if covers is not None and covers < settings.min_backlog:
            risks.append(f"its backlog covers a break of only {format_seconds(covers)}")
            should_cover = max(2 * settings.min_backlog, cures.BACKLOG_SHOULD_COVER)
            advice += cures.backlog_cure(node, view, rate, should_cover)
        fits = _sync_fits(node, rate, takes)
        evidence["sync_fits_buffer"] = fits
        if fits is False:
            risks.append(
                f"the {format_bytes(rate * takes)} written during a full sync "
                f"({'' if measured else 'about '}{format_seconds(takes)}) would overflow its "
                "buffer limit"
            )
            advice += cures.buffer_cure(node, view, rate, max(2 * takes, 60))
    if state.role == "master" and node.settings.save == "" and state.info.aof_enabled is False:
        risks.append("it has no persistence, so a restart would wipe its replicas")
        advice += [
            "Keep it from restarting by itself, or turn on AOF, which costs disk and a fork now:",
            cures.set_config(node, view, "appendonly", "yes"),
        ]
    if not risks:
        return CLEAR
    summary = f"{node.address} is at risk: {'; '.join(risks)}."
    return Problem(Severity.INFO, summary, evidence, tuple(advice))


def _sync_fits(node: Node, rate: float, takes: float) -> bool | None:
    limit = effective_limit(node)
    if limit is None:
        return None
    over_soft = limit.soft and limit.soft / rate + limit.soft_seconds < takes
    return not (over_soft or (limit.hard and rate * takes >= limit.hard))


RULE = Rule(
    "resync_risk",
    "The backlog, buffer limit or persistence setting would turn a blip into a loop or a wipe.",
    Settings,
    upstreams,
    judge,
    uses=("CONFIG GET",),
)
