"""The history for a terminal, or as Markdown to paste into a report."""

import re
import textwrap
from collections.abc import Sequence
from typing import Protocol

from redismon.facts.text import printable
from redismon.output.post_mortem_types import (
    OLD_ADVICE,
    SHORTENED,
    IncidentStory,
    ListedIncident,
    StoryAdvice,
    readable,
    subject,
)
from redismon.output.wording import COMMAND_PREFIX, describe_evidence

WIDTH = 100
# Also what would make a link, a mention or a formula. An underscore inside a word is plain.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#!$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)
_CODE = re.compile(r"(?<!`)(`[^`\s](?:[^`]*[^`\s])?`)(?!`)")
_STARTS_A_BLOCK = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?= |$))")


class DocumentLayout(Protocol):
    """Each gives one block of a document, and keeps any text from a server as text."""

    def heading(self, text: str, level: int) -> str: ...

    def paragraph(self, text: str) -> str: ...

    def command(self, text: str) -> str: ...

    def table(self, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str: ...


class Terminal:
    def heading(self, text: str, level: int) -> str:
        text = printable(text)
        return text if level > 2 else f"{text}\n{'=-'[level - 1] * min(len(text), WIDTH)}"

    def paragraph(self, text: str) -> str:
        return "\n".join(_wrapped(printable(text), WIDTH))

    def command(self, text: str) -> str:
        return f"    {printable(text)}"

    def table(self, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        cells = [
            [printable(cell) for cell in row] for row in (list(map(str.upper, columns)), *rows)
        ]
        widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)][:-1]
        indent, lines = sum(widths), []
        for *first, last in cells:
            lead = "".join(map(str.ljust, first, widths))
            if indent <= WIDTH / 2:
                lines.append(lead + ("\n" + " " * indent).join(_wrapped(last, WIDTH - indent)))
            else:
                lines.append(lead + last)  # one row a line, for grep
        return "\n".join(lines)


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


class Markdown:
    def heading(self, text: str, level: int) -> str:
        return f"{'#' * level} {_escaped(text)}"

    def paragraph(self, text: str) -> str:
        return _STARTS_A_BLOCK.sub(r"\1\\\2", _escaped(text))

    def command(self, text: str) -> str:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"{fence}sh\n{printable(text)}\n{fence}"

    def table(self, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        head, *body = (f"| {' | '.join(map(_cell, row))} |" for row in (columns, *rows))
        return "\n".join([head, "|" + "---|" * len(columns), *body])


def _escaped(text: str) -> str:
    """What is in backticks stays code, in which nothing is markup."""
    parts = _CODE.split(printable(text).strip())
    return "".join(part if at % 2 else _plain(part) for at, part in enumerate(parts))


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text.replace(" -> ", " to "))


def _cell(text: str) -> str:
    """A bar ends a cell even inside code, and renderers differ on a backslash before it."""
    return _plain(printable(text).strip()) if "|" in text else _escaped(text)


def incident_list(incidents: Sequence[ListedIncident], layout: DocumentLayout) -> str:
    columns = "ID", "Began (UTC)", "Ended", "Severity", "Deployment", "Rule", "Summary"
    rows = [
        (
            each.id,
            readable(each.started_at),
            readable(each.ended_at or "open").removeprefix(each.started_at[:10] + " "),
            each.severity,
            each.deployment,
            each.rule,
            each.summary,
        )
        for each in incidents
    ]
    return layout.table(columns, rows)


def post_mortem(story: IncidentStory, layout: DocumentLayout) -> str:
    heading, paragraph = layout.heading, layout.paragraph
    blocks = [
        heading(f"Incident {story.id}: {story.rule} in {story.deployment}", 1),
        paragraph(f"{story.severity.capitalize()}. {story.period()}."),
    ]
    is_told_below = story.summary in (story.cause, story.present and story.present.summary)
    blocks += [paragraph(story.summary)] * (not is_told_below)
    if story.present is not None:
        blocks += [
            heading("Now", 2),
            paragraph(story.present.summary),
            *_advice(story.present, layout),
        ]
    for failover in story.failovers:
        steps = [(step.title, step.summary) for step in failover.steps]
        blocks.append(heading(f"The failover at {story.clock(failover.at)}", 2))
        blocks.append(layout.table(("Step", "What redismon saw"), steps))
    blocks += [heading("Cause", 2), paragraph(story.cause)] * story.has_own_cause()
    blocks.append(heading("What was lost", 2))
    losses = [f"{loss.summary} {loss.whereabouts}".rstrip() for loss in story.losses]
    blocks += map(paragraph, losses or [story.without_losses()])
    if story.related:
        related = [(e.id, story.clock(e.started_at), e.severity, e.title) for e in story.related]
        blocks.append(heading("Related incidents", 2))
        blocks.append(layout.table(("ID", "Began (UTC)", "Severity", "Incident"), related))
    moments = [(story.clock(each.time), each.summary) for each in story.timeline]
    blocks += [heading("What happened", 2), layout.table(("Time (UTC)", "Event"), moments)]
    if story.links:
        peaks = [(link.upstream, link.replica, *link.peaks()) for link in story.links]
        columns = "Upstream", "Replica", "Peak lag", "Peak buffer"
        blocks += [heading("Lag and buffers", 2), layout.table(columns, peaks)]
    blocks += [heading("Findings", 2)] * bool(story.findings)
    for finding in story.findings:
        blocks.append(heading(f"{finding.rule} ({finding.severity}): {subject(finding)}", 3))
        blocks.append(paragraph(finding.summary))
        if evidence := describe_evidence(finding.evidence):
            blocks.append(paragraph(f"Evidence: {'; '.join(evidence)}"))
    if story.advice:
        blocks.append(heading("Advice given at the time", 2))
        blocks += [paragraph(OLD_ADVICE)] * (story.ended_at is not None)
    for advice, is_news in story.advice_with_news():
        blocks.append(heading(f"At {story.clock(advice.time)}", 3))
        blocks += [paragraph(advice.summary)] * is_news + _advice(advice, layout)
    blocks += [paragraph(SHORTENED)] * story.shortened
    return "\n\n".join(blocks)


def _advice(advice: StoryAdvice, layout: DocumentLayout) -> list[str]:
    return [
        layout.command(line) if line.startswith(COMMAND_PREFIX) else layout.paragraph(line)
        for line in advice.advice
    ]
