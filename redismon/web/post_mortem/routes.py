"""The routes of the history."""

from typing import Protocol

from aiohttp import web
from msgspec import to_builtins

from redismon.facts.text import printable
from redismon.output.json_report import Document, event_document
from redismon.output.post_mortem import listed, story_of
from redismon.output.post_mortem_report import Markdown, post_mortem
from redismon.output.post_mortem_types import IncidentStory
from redismon.report.history import (
    HistoryUnavailable,
    IncidentRecord,
)
from redismon.report.result import Report
from redismon.web.answers import json_answer
from redismon.web.deployments import SOURCE, UnknownDeployment
from redismon.web.post_mortem.list_page import INCIDENTS_A_PAGE, ListPage
from redismon.web.post_mortem.listing import IncidentSource, check_known, list_incidents
from redismon.web.post_mortem.query import PARAMETERS, cursor_at, read_query
from redismon.web.post_mortem.render import IncidentPage

UNKNOWN = (
    "this daemon has no incident with that id. It may belong to another shard or to the other "
    "daemon of a pair, or be older than the history. Without a state directory, a restart "
    "empties the history"
)
_REFUSALS = (ValueError, UnknownDeployment, HistoryUnavailable)


class HistorySource(IncidentSource, Protocol):
    async def incident(self, incident_id: str) -> IncidentRecord | None:
        """Raises HistoryUnavailable."""

    async def related(self, record: IncidentRecord) -> list[IncidentRecord]: ...


class HistoryRoutes:
    def __init__(self, past: HistorySource) -> None:
        self._past, self._page, self._list_page = past, IncidentPage(), ListPage()

    async def incidents(self, request: web.Request) -> web.Response:
        try:
            found = await list_incidents(self._past, request.query, _report_of(request))
        except _REFUSALS as error:
            return json_answer(_status_of(error), {"error": str(error)})
        document: Document = {
            "incidents": [to_builtins(listed(each)) for each in found.incidents],
            "next_cursor": found.next_cursor,
            "warning": found.warning,
        }
        return json_answer(200, document)

    async def list_page(self, request: web.Request) -> web.Response:
        # A form sends its empty fields too, and a chat program may add its own to a link.
        asked = {k: v for k, v in request.query.items() if v and k in (*PARAMETERS, "q")}
        page, report, status = self._list_page, _report_of(request), 200
        try:
            given = {"limit": str(INCIDENTS_A_PAGE)} | asked
            found = await list_incidents(self._past, given, report)
            html = page.of(asked, found, report)
        except _REFUSALS as error:
            html, status = page.refusal(asked, str(error)), _status_of(error)
        return web.Response(
            status=status,
            text=html,
            content_type="text/html",
            headers=self._page.headers | page.headers,
        )

    async def events(self, request: web.Request) -> web.Response:
        try:
            query = read_query(request.query)
            await check_known(self._past, query.deployment, _report_of(request))
            found = await self._past.events(query._replace(limit=query.limit + 1))
        except _REFUSALS as error:
            return json_answer(_status_of(error), {"error": str(error)})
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
        return json_answer(200, to_builtins(await self._story(found)))

    async def markdown(self, request: web.Request) -> web.Response:
        """As plain text, which every browser shows instead of saving it."""
        status, found = await self._find(request)
        text = (
            found if isinstance(found, str) else post_mortem(await self._story(found), Markdown())
        )
        return web.Response(status=status, text=f"{text}\n", headers=self._page.headers)

    async def page(self, request: web.Request) -> web.Response:
        status, found = await self._find(request)
        page = self._page
        if isinstance(found, str):
            html = page.missing(status, found)
        else:
            html = page.of(found, await self._story(found))
        return web.Response(
            status=status, text=html, content_type="text/html", headers=page.headers
        )

    async def _story(self, record: IncidentRecord) -> IncidentStory:
        return story_of(record, await self._past.related(record))

    async def _find(self, request: web.Request) -> tuple[int, IncidentRecord | str]:
        try:
            record = await self._past.incident(printable(request.match_info["id"]))
        except HistoryUnavailable as error:
            return 503, str(error)
        return (404, UNKNOWN) if record is None else (200, record)


def _report_of(request: web.Request) -> Report:
    return request.app[SOURCE].report()


def _status_of(refusal: Exception) -> int:
    return (
        400
        if isinstance(refusal, ValueError)
        else 404
        if isinstance(refusal, UnknownDeployment)
        else 503
    )


def add_history_routes(app: web.Application, past: HistorySource) -> None:
    routes = HistoryRoutes(past)
    app.router.add_get("/api/v1/incidents", routes.incidents)
    app.router.add_get("/api/v1/incidents/{id}", routes.incident)
    app.router.add_get("/api/v1/events", routes.events)
    app.router.add_get("/incidents", routes.list_page)
    app.router.add_get("/incidents/{id}.md", routes.markdown)
    app.router.add_get("/incidents/{id}", routes.page)
