"""All is well now, but the settings would turn a blip into a loop or a wipe."""

from collections.abc import Iterator
from math import inf

from redismon.facts.gauges import Bound, under
from redismon.facts.quantities import Duration
from redismon.facts.sample import Sample
from redismon.report.result import Severity
from redismon.report.units import format_bytes, format_seconds
from redismon.rules.advice import sizes
from redismon.rules.advice.saves import turn_on_aof
from redismon.rules.base import CLEAR, WAITING, Problem, Rule, RuleSettings, Verdict
from redismon.snapshot.full_sync import fastest_writes_in_a_sync, sync_seconds
from redismon.snapshot.load import IDLE_BYTES_A_SECOND, backlog_seconds, sustained_write_rate
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 60.0
    min_backlog: Duration = 30.0


def upstreams(snapshot: Snapshot) -> Iterator[Node]:
    for node in snapshot.servers:
        # Some links are known from its replica list alone, which a failed poll does not bring.
        last_had_replicas = node.current is None and node.sample and node.sample.replicas
        if node.address in snapshot.below or last_had_replicas:
            yield node


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    sample = node.current
    if sample is None:
        return WAITING
    risks: list[str] = []
    advice: list[str] = []
    evidence: dict[str, float | bool | None] = {}
    if (rate := sustained_write_rate(node)) is not None:
        covers, links = backlog_seconds(node), snapshot.links_below(node.address)
        takes, measured = sync_seconds(node, links)
        evidence = {
            "write_bytes_per_second": rate,
            "backlog_seconds": covers,
            "sync_seconds": takes,
        }
        needs = max(2 * takes, 60)
        fastest = fastest_writes_in_a_sync(node, snapshot, takes)
        fits = None if fastest is None else rate < fastest
        # No size helps a link that does not keep up.
        keeps_up = any(link.working and not link.lag.is_behind for link in links)
        if covers is not None and covers < settings.min_backlog:
            risks.append(f"its backlog covers a disconnection of only {format_seconds(covers)}")
            should_cover = max(2 * settings.min_backlog, sizes.BACKLOG_SHOULD_COVER)
            beside = sizes.buffer_size(node, rate, needs) if fits is False else 0
            if keeps_up:
                advice += sizes.backlog_cure(node, snapshot, rate, should_cover, beside)
        evidence["sync_fits_buffer"] = fits
        if fits is False:
            risks.append(
                f"the {format_bytes(rate * takes)} written during a full sync "
                f"({'' if measured else 'about '}{format_seconds(takes)}) would overflow its "
                "buffer limit"
            )
            if keeps_up:
                advice += sizes.buffer_cure(node, snapshot, rate, needs)
    if _would_start_empty(node, sample):
        risks.append("it has no persistence, so a restart would erase the data on its replicas")
        advice += turn_on_aof(node, snapshot)
    if not risks:
        return CLEAR
    summary = f"{node.address} is at risk: {'; '.join(risks)}."
    return Problem(Severity.INFO, summary, evidence, tuple(advice))


def _would_start_empty(node: Node, sample: Sample) -> bool:
    return sample.role == "master" and node.has_no_persistence


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    sample = node.current
    if sample is None or node.address not in snapshot.below or _would_start_empty(node, sample):
        return
    # The data may double before a sync's length is estimated again.
    yield under("memory", 2 * (sample.info.used_memory or inf))
    takes = sync_seconds(node, snapshot.links_below(node.address))[0]
    backlog = sample.info.repl_backlog_size
    too_fast = backlog / settings.min_backlog if backlog and settings.min_backlog else inf
    rate = sustained_write_rate(node) or 0.0
    if rate > too_fast:
        yield Bound("write_rate", low=max(too_fast, IDLE_BYTES_A_SECOND))
    else:
        fastest = fastest_writes_in_a_sync(node, snapshot, 2 * takes) or inf
        yield under("write_rate", max(min(too_fast, fastest), IDLE_BYTES_A_SECOND))


RULE = Rule(
    "resync_risk",
    "A backlog, buffer limit or persistence setting could turn a short outage into a resync loop "
    "or data loss.",
    Settings,
    upstreams,
    evaluate,
    uses=("CONFIG GET",),
    bounds=bounds,
    describes_the_setup=True,
)
