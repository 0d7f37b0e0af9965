"""The routes of the review."""

import time
from collections.abc import Collection, Sequence
from typing import Protocol

import msgspec
from aiohttp import web

from redismon.facts.text import printable
from redismon.report.review import Review
from redismon.web.answers import json_answer
from redismon.web.deployments import UnknownDeployment
from redismon.web.post_mortem.query import read_since
from redismon.web.review.render import ReviewPage

DEFAULT_PERIOD = "30d"
PARAMETERS = ("since", "deployment")


class ReviewSource(Protocol):
    def deployments(self) -> Collection[str]: ...

    async def review(self, deployments: Sequence[str], since: float) -> Review: ...


class ReviewRoutes:
    def __init__(self, source: ReviewSource) -> None:
        self._source, self._page = source, ReviewPage()

    async def document(self, request: web.Request) -> web.Response:
        status, found = await self._review(request)
        document = {"error": found} if isinstance(found, str) else msgspec.to_builtins(found)
        return json_answer(status, document)

    async def page(self, request: web.Request) -> web.Response:
        status, found = await self._review(request)
        since = request.query.get("since", DEFAULT_PERIOD) if status != 400 else DEFAULT_PERIOD
        deployment = request.query.get("deployment") if status == 200 else None
        html = self._page.of(found, printable(since), deployment)
        return web.Response(
            status=status, text=html, content_type="text/html", headers=self._page.headers
        )

    async def _review(self, request: web.Request) -> tuple[int, Review | str]:
        query = request.query
        if unknown := [printable(name, 40) for name in query if name not in PARAMETERS]:
            names = ", ".join(PARAMETERS)
            return 400, f"there is no parameter `{unknown[0]}`; the parameters are {names}"
        try:
            since = read_since(query.get("since", DEFAULT_PERIOD))
        except ValueError as error:
            return 400, str(error)
        if since > time.time():
            return 400, "since: that time is in the future"
        known = self._source.deployments()
        wanted = list(dict.fromkeys(query.getall("deployment", known)))
        if missing := [name for name in wanted if name not in known]:
            return 404, str(UnknownDeployment(missing[0], known))
        return 200, await self._source.review(wanted, since)


def add_review_routes(app: web.Application, source: ReviewSource) -> None:
    routes = ReviewRoutes(source)
    app.router.add_get("/api/v1/review", routes.document)
    app.router.add_get("/review", routes.page)
