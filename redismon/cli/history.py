"""`redismon history`."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import click
import msgspec

from redismon.cli.daemon_client import EXIT_FAILED, DaemonClient, NotFound, find_daemons
from redismon.cli.options import daemon_options, format_option
from redismon.config.quantities import parse_duration
from redismon.config.times import parse_time
from redismon.errors import UserError
from redismon.facts.text import printable
from redismon.output.json_report import timestamp
from redismon.output.post_mortem_report import (
    DocumentLayout,
    Markdown,
    Terminal,
    incident_list,
    post_mortem,
)
from redismon.output.post_mortem_types import IncidentStory, ListedIncident, readable
from redismon.report.units import format_seconds, on_calendar

PAGE = 1000
MOST_PAGES = 1000

T = TypeVar("T")
JsonRow = dict[str, Any]


class _Page(msgspec.Struct):
    next_cursor: str | None
    incidents: list[JsonRow] = []
    events: list[JsonRow] = []
    warning: str | None = None


class _Event(msgspec.Struct):
    time: str
    deployment: str
    summary: str


@click.command()
@click.argument("incident", metavar="[ID]", required=False)
@click.option(
    "--since",
    metavar="WHEN",
    default="24h",
    show_default=True,
    help="How far back to list: a duration, or a time such as 2026-01-31T03:00 (UTC).",
)
@click.option("--deployment", metavar="NAME", help="List only this deployment.")
@click.option("--events", is_flag=True, help="List events, such as failovers and restarts.")
@format_option("markdown")
@daemon_options
def command(
    incident: str | None,
    since: str,
    deployment: str | None,
    events: bool,
    output_format: str,
    urls: tuple[str, ...],
    config_path: Path | None,
) -> int:
    """List a daemon's past incidents, or show one of them.

    ID is the last part of the link in an alert.
    """
    start, period = period_of(since)
    daemons = find_daemons(urls, config_path)
    layout = Markdown() if output_format == "markdown" else Terminal()
    if incident is not None:
        if events:
            raise UserError("give an ID or --events, not both; an incident shows its own events")
        document = _find(daemons, incident)
        is_json = output_format == "json"
        print_document(
            json.dumps(document, indent=2)
            if is_json
            else post_mortem(_as(document, IncidentStory), layout)
        )
        return 0
    kind = "events" if events else "incidents"
    given = {"since": start, "deployment": deployment}
    asked = {name: printable(value) for name, value in given.items() if value is not None}
    rows, faults = _list(daemons, kind, asked)
    if output_format == "json":
        print_document(json.dumps({kind: rows}, indent=2))
    elif rows:
        show: Callable[[list[JsonRow], DocumentLayout], str] = (
            _event_table if events else _incident_table
        )
        print_document(show(rows, layout))
    elif not faults:
        print_document(f"No {kind} {period}.")
    for fault in faults:
        click.echo(f"redismon: {printable(fault)}", err=True)
    return EXIT_FAILED if faults else 0


def period_of(since: str) -> tuple[str, str]:
    """As the daemon takes it, and in words. A duration counts back on the daemon's own clock."""
    with suppress(ValueError):
        seconds = parse_duration(since)
        return f"{seconds:.3f}s", f"in the last {format_seconds(seconds)}"
    try:
        start = timestamp(on_calendar(parse_time(since)))
    except ValueError as error:
        raise UserError(f"--since: {error}") from None
    return start, f"since {readable(start)} UTC"


def _find(daemons: Sequence[DaemonClient], incident: str) -> JsonRow:
    """Each daemon of a pair gives its own ids, so only one of them knows it."""
    if not re.fullmatch(r"[\w-]{1,64}", incident, re.ASCII):
        raise UserError("an incident's ID looks like 3f9a1c07b2e4; `redismon history` lists them")
    faults = []
    for daemon in daemons:
        try:
            return daemon.get(f"/api/v1/incidents/{incident}", JsonRow)
        except UserError as error:
            faults.append(str(error))
    raise UserError("\n".join(faults))


def _list(
    daemons: Sequence[DaemonClient], kind: str, asked: dict[str, str]
) -> tuple[list[JsonRow], list[str]]:
    """Newest first, and what could not be read."""
    rows: list[JsonRow] = []
    faults: list[str] = []
    unknown: list[str] = []
    for daemon in daemons:
        query = asked | {"limit": str(PAGE)}
        try:
            for _ in range(MOST_PAGES):
                page = daemon.get(f"/api/v1/{kind}?{urlencode(query)}", _Page)
                rows += [row | {"url": daemon.url} for row in (*page.incidents, *page.events)]
                if page.warning is not None:
                    raise UserError(f"{daemon.url}: {page.warning}")
                if page.next_cursor is None:
                    break
                query["cursor"] = page.next_cursor
            else:
                raise UserError(f"{daemon.url}: the list is too long; give a shorter --since")
        except UserError as error:
            is_elsewhere = isinstance(error, NotFound) and "deployment" in asked
            (unknown if is_elsewhere else faults).append(str(error))
    # Of several shards, only one knows a deployment.
    if len(unknown) == len(daemons):
        raise UserError("\n".join(unknown))
    rows.sort(key=lambda row: str(row.get("started_at") or row.get("time")), reverse=True)
    return rows, faults


def _incident_table(rows: list[JsonRow], layout: DocumentLayout) -> str:
    return incident_list(_as(rows, list[ListedIncident]), layout)


def _event_table(rows: list[JsonRow], layout: DocumentLayout) -> str:
    cells = [(readable(e.time), e.deployment, e.summary) for e in _as(rows, list[_Event])]
    return layout.table(("Time (UTC)", "Deployment", "Event"), cells)


def _as(document: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError:
        raise UserError("the daemon's answer does not match this version of redismon") from None


def print_document(text: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))
