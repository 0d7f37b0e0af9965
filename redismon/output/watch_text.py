"""One frame of `check --watch`: what the status page shows, cut to fit a window."""

import heapq
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from redismon.output.findings_text import FindingsText
from redismon.output.headline import headline_of
from redismon.output.recent import RecentEvents, show_events
from redismon.output.screen import BLANK, Screen, Span
from redismon.output.sparkline import sparkline
from redismon.output.topology_text import show_topology
from redismon.output.trends import Trend, Trends
from redismon.output.wording import format_clock
from redismon.report.result import LinkReport, Report
from redismon.report.units import format_seconds, plural

MOST_TRENDS = 8
MOST_EVENTS = 8
FEWEST_ROWS = 4  # a gap, a heading, one line, and how many more there are
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def frame(
    blank: Screen,
    height: int,
    report: Report,
    trends: Trends,
    *,
    now: float,
    stalled: bool = False,
    full_tree: bool = False,
) -> list[str]:
    """Lines that fill at most `height` rows, once the terminal has wrapped the long ones."""
    head, findings, topology, charts, unchecked, events, foot = (
        replace(blank, lines=[]) for _ in range(7)
    )
    show_headline(head, report, now=now, stalled=stalled)
    text = FindingsText(findings, report, full_lists=full_tree)
    text.show_findings(brief=not full_tree)
    FindingsText(unchecked, report, full_lists=full_tree).show_unchecked()
    show_topology(topology, report, full_tree=full_tree)
    _show_trends(charts, report, trends)
    recent = RecentEvents(MOST_EVENTS)
    for deployment in report.deployments:
        recent.add(deployment)
    if recent.newest_first:
        events.line(("Recent events (UTC)", "bold"))
        show_events(events, recent.newest_first, now, several=len(report.deployments) > 1)
    foot.line((f"{format_clock(now, now)} UTC. Ctrl-C prints the whole report and exits.", "dim"))

    width = blank.width or 80
    room = height - _rows(head.lines, width) - _rows(foot.lines, width)
    sections = [["", *s.lines] for s in (findings, topology, charts, unchecked, events) if s.lines]
    shares = _share([_rows(section, width) for section in sections], room)
    lines = list(head.lines)
    for section, share in zip(sections, shares, strict=True):
        lines += _cut(section, share, blank)
    lines += [""] * (height - _rows(lines + foot.lines, width))
    return _first_rows(lines + foot.lines, height, width)


def show_headline(screen: Screen, report: Report, *, now: float, stalled: bool) -> None:
    word, tone, verdict, facts = headline_of(report)
    if stalled:
        age = now - min(deployment.evaluated_at for deployment in report.deployments)
        warning = f"polling has stalled; the data below is up to {format_seconds(max(age, 0))} old"
        screen.paragraph(warning, lead=("STALE  ", "critical"))
    lead: Span = (f"was {word}  ", "dim") if stalled else (f"{word}  ", tone)
    screen.paragraph("; ".join([verdict, *facts]), lead=lead)


def cells_of(line: str) -> int:
    text = _COLOUR.sub("", line)
    if text.isascii():
        return len(text)
    return sum(
        1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c)
    )


def _show_trends(screen: Screen, report: Report, trends: Trends) -> None:
    def concern(link: LinkReport) -> tuple[bool, int, int]:
        # Coarse, so that healthy links keep their order from frame to frame.
        behind = max(link.lag_bytes or 0, link.buffer_bytes or 0)
        return link.state != "online", int(link.lag_seconds or 0) // 2, behind // 1_000_000

    links = (link for deployment in report.deployments for link in deployment.links)
    worst = heapq.nlargest(MOST_TRENDS, links, key=concern)
    several = len(report.deployments) > 1
    names = [f"{link.deployment}/" * several + link.replica for link in worst]
    width = min(max(((screen.width or 80) - max(map(len, names), default=0)) // 2 - 17, 6), 40)

    def cell(trend: Trend) -> Span:
        if trend.peak is None:
            return BLANK
        line = sparkline(trend.values, width, least_scale=trend.scale, unicode=screen.unicode)
        return f"{line:>{width}} peak {trend.describe(trend.peak)}", "plain"

    rows: list[list[Span]] = [
        [(name, "plain"), cell(trends.lag(link)), cell(trends.buffer(link)), BLANK]
        for name, link in zip(names, worst, strict=True)
    ]
    if rows:
        screen.table(("REPLICA", "RECENT LAG", "RECENT BUFFER", ""), rows)


def _share(needs: Sequence[int], room: int) -> list[int]:
    """Rows for each section. The first may take most of the window; the rest share what is left."""
    shares = [0] * len(needs)
    for caps in ([room * 3 // 5, 5, 4, 4, 4], [room] * 5):
        for index, (need, cap) in enumerate(zip(needs, caps, strict=False)):
            share = min(need, max(cap, shares[index]), shares[index] + room)
            if share >= min(need, FEWEST_ROWS):
                room -= share - shares[index]
                shares[index] = share
    return shares


def _cut(lines: list[str], rows: int, blank: Screen) -> list[str]:
    width = blank.width or 80
    if _rows(lines, width) <= rows:
        return lines
    if not rows:
        return []
    kept = _first_rows(lines, rows - 1, width)
    note = replace(blank, lines=[])
    note.line((f"... {plural(len(lines) - len(kept), 'more line')}", "dim"))
    return kept + note.lines


def _first_rows(lines: list[str], rows: int, width: int) -> list[str]:
    """Whole lines only: half a command must never be on the screen to copy."""
    for count, line in enumerate(lines):
        rows -= _rows([line], width)
        if rows < 0:
            return lines[:count]
    return lines


def _rows(lines: Sequence[str], width: int) -> int:
    return sum(max(-(-cells_of(line) // width), 1) for line in lines)
