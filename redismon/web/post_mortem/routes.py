"""The routes of the history."""

from typing import Protocol

from aiohttp import web
from msgspec import to_builtins

from redismon.facts.text import printable
from redismon.output.json_report import Document, event_document
from redismon.output.post_mortem import listed, story_of
from redismon.report.history import (
    HistoryUnavailable,
    IncidentRecord,
    IncidentSummary,
    PastEvent,
    Query,
)
from redismon.web.answers import json_answer
from redismon.web.post_mortem.query import cursor_at, read_query
from redismon.web.post_mortem.render import IncidentPage

UNKNOWN = (
    "this daemon has no incident with that id. It may belong to another shard or to the other "
    "daemon of a pair, or be older than the history. Without a state directory, a restart "
    "empties the history"
)


class HistorySource(Protocol):
    """The last two raise HistoryUnavailable."""

    async def incidents(self, query: Query) -> tuple[list[IncidentSummary], str | None]: ...

    async def incident(self, incident_id: str) -> IncidentRecord | None: ...

    async def events(self, query: Query) -> list[PastEvent]: ...


class HistoryRoutes:
    def __init__(self, past: HistorySource) -> None:
        self._past, self._page = past, IncidentPage()

    async def incidents(self, request: web.Request) -> web.Response:
        try:
            query = read_query(request.query)
        except ValueError as error:
            return json_answer(400, {"error": str(error)})
        found, fault = await self._past.incidents(query._replace(limit=query.limit + 1))
        shown = found[: query.limit]
        document: Document = {
            "incidents": [to_builtins(listed(each)) for each in shown],
            "next_cursor": cursor_at(*shown[-1].place) if found != shown else None,
            "warning": fault and f"{fault}; older incidents may be missing",
        }
        return json_answer(200, document)

    async def events(self, request: web.Request) -> web.Response:
        try:
            query = read_query(request.query)
            found = await self._past.events(query._replace(limit=query.limit + 1))
        except (ValueError, HistoryUnavailable) as error:
            return json_answer(400 if isinstance(error, ValueError) else 503, {"error": str(error)})
        shown = found[: query.limit]
        document: Document = {
            "events": [event_document(each.deployment, each.event) for each in shown],
            "next_cursor": cursor_at(shown[-1].number) if found != shown else None,
        }
        return json_answer(200, document)

    async def incident(self, request: web.Request) -> web.Response:
        status, found = await self._find(request)
        if isinstance(found, str):
            return json_answer(status, {"error": found})
        return json_answer(200, to_builtins(story_of(found)))

    async def page(self, request: web.Request) -> web.Response:
        status, found = await self._find(request)
        page = self._page
        html = page.missing(status, found) if isinstance(found, str) else page.of(found)
        return web.Response(
            status=status, text=html, content_type="text/html", headers=page.headers
        )

    async def _find(self, request: web.Request) -> tuple[int, IncidentRecord | str]:
        try:
            record = await self._past.incident(printable(request.match_info["id"]))
        except HistoryUnavailable as error:
            return 503, str(error)
        return (404, UNKNOWN) if record is None else (200, record)


def add_history_routes(app: web.Application, past: HistorySource) -> None:
    routes = HistoryRoutes(past)
    app.router.add_get("/api/v1/incidents", routes.incidents)
    app.router.add_get("/api/v1/incidents/{id}", routes.incident)
    app.router.add_get("/api/v1/events", routes.events)
    app.router.add_get("/incidents/{id}", routes.page)
