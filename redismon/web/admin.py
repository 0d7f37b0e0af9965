"""The routes for maintenance and `forget`. Those that change something need the admin token."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Protocol, TypeVar

import msgspec
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from msgspec import Meta, Struct

from redismon.config.targets import parse_target
from redismon.errors import hide_passwords
from redismon.facts.planned import Window
from redismon.facts.text import printable
from redismon.output.json_report import Document, window_document
from redismon.output.source import Source
from redismon.web.access import CurrentWebConfig, has_token
from redismon.web.answers import json_answer

LONGEST_WINDOW = 30 * 86400.0
LONGEST_REASON = 500

RequestedName = Annotated[str, Meta(min_length=1, max_length=4096)]
RequestT = TypeVar("RequestT", bound=Struct)


class Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(hide_passwords(reason))
        self.status = status


class Changes(Protocol):
    """Each raises Refusal, and changes nothing then."""

    save: Callable[[], Awaitable[bool]]

    def start(
        self, deployment: str | None, address: str | None, seconds: float, reason: str
    ) -> tuple[str, Window]: ...

    def end(self, deployment: str | None, address: str | None) -> list[tuple[str, Window]]: ...

    def forget(self, deployment: str | None, address: str) -> tuple[str, str]: ...


class Place(Struct, kw_only=True, forbid_unknown_fields=True):
    deployment: RequestedName | None = None
    node: RequestedName | None = None

    @property
    def address(self) -> str | None:
        try:
            return None if self.node is None else parse_target(self.node, Path()).address
        except ValueError:
            raise Refusal(400, "give the node's address in the form 10.0.0.5:6379") from None


class StartRequest(Place, kw_only=True, forbid_unknown_fields=True):
    seconds: float
    reason: str = ""


def read_request(body: bytes, kind: type[RequestT]) -> RequestT:
    try:
        return msgspec.json.decode(body or b"{}", type=kind)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise Refusal(
            400, f"the request is not valid: {printable(hide_passwords(str(error)), 200)}"
        ) from None


class AdminRoutes:
    def __init__(self, changes: Changes, source: Source) -> None:
        self._changes, self._source = changes, source

    async def windows(self, request: web.Request) -> web.Response:
        deployments = self._source.report().deployments
        windows = [window_document(d.name, each) for d in deployments for each in d.windows]
        return json_answer(200, {"maintenance": windows})

    def start(self, body: bytes) -> Document:
        asked = read_request(body, StartRequest)
        if not 0 < asked.seconds <= LONGEST_WINDOW:
            raise Refusal(400, "a window must last more than 0 s and at most 30 days")
        if len(asked.reason) > LONGEST_REASON:
            raise Refusal(400, f"the reason is longer than {LONGEST_REASON} characters")
        reason = printable(hide_passwords(asked.reason.strip()))
        begun = self._changes.start(asked.deployment, asked.address, asked.seconds, reason)
        return {"maintenance": [window_document(*begun)]}

    def end(self, body: bytes) -> Document:
        asked = read_request(body, Place)
        ended = self._changes.end(asked.deployment, asked.address)
        return {"maintenance": [window_document(*each) for each in ended]}

    def forget(self, body: bytes) -> Document:
        asked = read_request(body, Place)
        if asked.address is None:
            raise Refusal(400, "give the address of the node to forget")
        deployment, address = self._changes.forget(asked.deployment, asked.address)
        return {"deployment": deployment, "node": address}

    def guarded(self, change: Callable[[bytes], Document], settings: CurrentWebConfig) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            try:
                _check_access(request, settings)
                outcome = change(await request.read())
            except Refusal as refusal:
                answer = json_answer(refusal.status, {"error": str(refusal)})
                if refusal.status == 401:
                    answer.headers[hdrs.WWW_AUTHENTICATE] = 'Bearer realm="redismon"'
                return answer
            return json_answer(200, {**outcome, "saved": await self._changes.save()})

        return handle


def _check_access(request: web.Request, settings: CurrentWebConfig) -> None:
    if settings().admin_token is None:
        raise Refusal(
            404, "this daemon accepts no changes; set web.admin_token in its configuration"
        )
    # A browser names the page that sends a POST, and redismon's own pages send none.
    if hdrs.ORIGIN in request.headers:
        raise Refusal(403, "requests from a web page cannot change anything")
    if not has_token(request, settings()):
        raise Refusal(401, "the admin token is missing or wrong")


def add_admin_routes(
    app: web.Application, changes: Changes, source: Source, settings: CurrentWebConfig
) -> None:
    routes = AdminRoutes(changes, source)
    app.router.add_get("/api/v1/maintenance", routes.windows)
    app.router.add_post("/api/v1/maintenance/start", routes.guarded(routes.start, settings))
    app.router.add_post("/api/v1/maintenance/end", routes.guarded(routes.end, settings))
    app.router.add_post("/api/v1/forget", routes.guarded(routes.forget, settings))
