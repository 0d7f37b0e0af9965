"""The routes for maintenance, stops and `forget`. Those that make a change need the admin token."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Protocol, TypeVar

import msgspec
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from msgspec import Meta, Struct
from msgspec.structs import replace

from redismon.config.stop_question import parse_question
from redismon.config.targets import parse_target
from redismon.errors import hide_passwords
from redismon.facts.planned import StopQuestion, Window
from redismon.facts.text import printable
from redismon.output.json_report import Document, verdict_document, window_document
from redismon.output.source import Source
from redismon.report.result import StopVerdict
from redismon.web.access import CurrentWebConfig, has_token
from redismon.web.answers import json_answer, status_of

LONGEST_WINDOW = 30 * 86400.0
LONGEST_REASON = 500
STOP_TAKES = 600.0
_NOT_SAVED = "The reservation is not on disk, so a restart of the daemon would end it."

RequestedName = Annotated[str, Meta(min_length=1, max_length=4096)]
OneOrMore = RequestedName | list[RequestedName]
Answerer = Callable[[bytes], Awaitable[web.Response]]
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

    async def reserve(
        self, question: StopQuestion, seconds: float, reason: str
    ) -> tuple[StopVerdict, list[tuple[str, Window]]]: ...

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


class StopRequest(Struct, kw_only=True, forbid_unknown_fields=True):
    node: OneOrMore = []
    run_id: OneOrMore = []
    host: OneOrMore = []
    zone: OneOrMore = []
    for_good: bool = False
    seconds: float = STOP_TAKES
    reason: str = ""

    @property
    def question(self) -> StopQuestion:
        given = (self.node, self.run_id, self.host, self.zone)
        nodes, run_ids, hosts, zones = ([e] if isinstance(e, str) else e for e in given)
        try:
            return parse_question(
                nodes=nodes, run_ids=run_ids, hosts=hosts, zones=zones, for_good=self.for_good
            )
        except ValueError as error:
            raise Refusal(400, str(error)) from None


def _window_of(asked: StartRequest | StopRequest) -> tuple[float, str]:
    """Its seconds and its reason."""
    if not 0 < asked.seconds <= LONGEST_WINDOW:
        raise Refusal(400, "a window must last more than 0 s and at most 30 days")
    if len(asked.reason) > LONGEST_REASON:
        raise Refusal(400, f"the reason is longer than {LONGEST_REASON} characters")
    return asked.seconds, printable(hide_passwords(asked.reason.strip()))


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
        seconds, reason = _window_of(asked)
        begun = self._changes.start(asked.deployment, asked.address, seconds, reason)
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

    async def stops(self, body: bytes) -> web.Response:
        asked = read_request(body, StopRequest)
        verdict, windows = await self._changes.reserve(asked.question, *_window_of(asked))
        is_saved = verdict.safe and await self._changes.save()
        if verdict.safe and not is_saved:
            verdict = replace(verdict, notes=(_NOT_SAVED, *verdict.notes))
        outcome = {"maintenance": [window_document(*each) for each in windows], "saved": is_saved}
        return json_answer(status_of(verdict), {**verdict_document(verdict), **outcome})

    def saving(self, change: Callable[[bytes], Document]) -> Answerer:
        async def answer(body: bytes) -> web.Response:
            return json_answer(200, {**change(body), "saved": await self._changes.save()})

        return answer


def _guarded(answer: Answerer, settings: CurrentWebConfig) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            _check_access(request, settings)
            return await answer(await request.read())
        except Refusal as refusal:
            response = json_answer(refusal.status, {"error": str(refusal)})
            if refusal.status == 401:
                response.headers[hdrs.WWW_AUTHENTICATE] = 'Bearer realm="redismon"'
            return response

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
    for path, answer in (
        ("/api/v1/maintenance/start", routes.saving(routes.start)),
        ("/api/v1/maintenance/end", routes.saving(routes.end)),
        ("/api/v1/stops", routes.stops),
        ("/api/v1/forget", routes.saving(routes.forget)),
    ):
        app.router.add_post(path, _guarded(answer, settings))
