"""One page of the history's incidents, with or without a search."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

from redismon.facts.text import printable
from redismon.report.history import HistoryUnavailable, IncidentSummary, PastEvent, Query
from redismon.report.result import Report
from redismon.web.deployments import UnknownDeployment
from redismon.web.page.search import Search
from redismon.web.post_mortem.query import cursor_at, read_query

READ_AT_ONCE = 200  # a search reads in parts, so that neither a write nor a poll waits for it


class IncidentSource(Protocol):
    async def incidents(self, query: Query) -> tuple[list[IncidentSummary], str | None]: ...

    async def events(self, query: Query) -> list[PastEvent]:
        """Raises HistoryUnavailable."""


class IncidentList(NamedTuple):
    incidents: list[IncidentSummary]
    next_cursor: str | None
    warning: str | None


async def list_incidents(
    past: IncidentSource, given: Mapping[str, str], report: Report
) -> IncidentList:
    """Raises ValueError for a bad parameter, and UnknownDeployment."""
    query, search = read_query(given, "q"), Search(given, report.deployments)
    await check_known(past, query.deployment, report)
    labels = {printable(each.name): each.labels for each in report.deployments}
    size = READ_AT_ONCE if search.text else query.limit + 1
    part = query._replace(limit=size, with_nodes=search.may_name_a_node)
    found: list[IncidentSummary] = []
    while True:
        read, fault = await past.incidents(part)
        found += (e for e in read if search.finds_incident(e, labels.get(e.deployment, {})))
        if fault or len(read) < size or len(found) > query.limit:
            break
        part = part._replace(after=read[-1].place)
    shown = found[: query.limit]
    cursor = cursor_at(*shown[-1].place) if found != shown else None
    return IncidentList(shown, cursor, fault and f"{fault}; older incidents may be missing")


async def check_known(past: IncidentSource, name: str | None, report: Report) -> None:
    """A deployment that was removed is known for as long as the history has anything of it."""
    if name is None or any(printable(each.name) == name for each in report.with_monitor):
        return
    anything = Query(1, deployment=name)
    incidents, fault = await past.incidents(anything)
    with suppress(HistoryUnavailable):  # the caller's own read then says why
        if not (incidents or fault or await past.events(anything)):
            raise UnknownDeployment(name, (each.name for each in report.deployments))
