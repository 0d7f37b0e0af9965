"""The daemon's HTTP routes. A request reads the latest report, and never touches a server."""

import asyncio
import errno
import logging
import os
import re
import socket
import ssl
import time
import zlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache, partial

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from redismon.config.stop_question import parse_question
from redismon.errors import UserError
from redismon.facts.address import join_address, split_address
from redismon.facts.planned import StopQuestion
from redismon.output import metrics
from redismon.output.json_report import json_pieces, verdict_document
from redismon.output.source import Source
from redismon.output.targets import is_discovering, target_groups
from redismon.output.trends import Trends
from redismon.output.whole_report import whole_report_pieces
from redismon.report.result import Report
from redismon.slicing import in_slices
from redismon.web.access import CurrentWebConfig, readers_only
from redismon.web.answers import PRIVATE, json_answer, json_error, status_of
from redismon.web.connections import LIFETIME_SECONDS, MOST_CONNECTIONS, Listener, received_on
from redismon.web.deployments import SOURCE, UnknownDeployment, only
from redismon.web.hosts import BOUND_HOSTS
from redismon.web.openapi.document import openapi_json
from redismon.web.page import render
from redismon.web.page.runbook import Runbook
from redismon.web.prefix import PUBLIC_URL, accept_proxied_paths, root_of, without_trailing_slash
from redismon.web.repeats import Repeats

_REPEATS = web.AppKey("repeats", Repeats)
LONGEST_DISCOVERY = 60.0  # after the start, for which the targets may be withheld
# Seconds on one body. A pass of a busy loop is long, so a body must not need hundreds of them.
WORKS_AT_A_TIME = 0.04
GZIP_LEVEL = 1  # nearly as small as the default, at a third of the cost
_GZIP_FORMAT = 16 + zlib.MAX_WBITS
_STARTING = "redismon is waiting for its first polls"
_SUBJECTS = ("node", "run_id", "host", "zone")
_YES, _NO = {"true", "yes", "1"}, {"false", "no", "0"}
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(?![.\d]*[1-9]))", re.IGNORECASE)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A client that hangs up or sends rubbish does not earn a traceback in the log."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | ConnectionError)


log = logging.getLogger(__name__)
log.addFilter(_is_our_fault)


class Routes:
    def __init__(self, source: Source, trends: Trends) -> None:
        self._source = source
        self._page = render.StatusPage(source, trends)
        self._runbook = Runbook()
        self._collector = metrics.ReportCollector(source)
        self._making = asyncio.Lock()  # one slice in each pass, however many clients are asking
        self._discovers_until = time.monotonic() + LONGEST_DISCOVERY

    async def page(self, request: web.Request) -> web.StreamResponse:
        draw = partial(self._page.pieces, request.query, root_of(request))
        headers = _headers(request, render.CONTENT_TYPE, self._page.headers)
        if hdrs.CONTENT_ENCODING in headers:
            return await self._repeatable(request, headers, lambda: _page_gzipped(draw()))
        return await self._repeatable(request, headers, draw)

    async def runbook(self, request: web.Request) -> web.StreamResponse:
        status, html = self._runbook.page(request.match_info.get("rule"))
        headers = self._runbook.headers
        return await self._stream(request, iter([html]), render.CONTENT_TYPE, headers, status)

    async def metrics(self, request: web.Request) -> web.StreamResponse:
        headers, collect = _headers(request, metrics.CONTENT_TYPE), self._collector.pieces
        return await self._repeatable(request, headers, lambda: _encoded(collect(), headers))

    async def report(self, request: web.Request) -> web.StreamResponse:
        return await self._stream(request, json_pieces(self._report(request)), "application/json")

    async def check(self, request: web.Request) -> web.StreamResponse:
        pieces = whole_report_pieces(self._current_report(request))
        return await self._stream(request, pieces, "application/json")

    async def targets(self, request: web.Request) -> web.Response:
        """After an error Prometheus keeps its list. After a partial one, it drops the others."""
        report = self._current_report(request)
        if time.monotonic() < self._discovers_until and is_discovering(self._source.report()):
            raise json_error(web.HTTPServiceUnavailable, _STARTING)
        self._discovers_until = 0.0  # nodes that join later do not hold up the list
        groups = list(target_groups(report, self._source.config))
        if not groups and any(node.role is None for d in report.deployments for node in d.nodes):
            raise json_error(web.HTTPServiceUnavailable, "redismon has not read any node yet")
        return json_answer(200, groups)

    def _current_report(self, request: web.Request) -> Report:
        if self._source.stalled:
            raise json_error(
                web.HTTPServiceUnavailable, "polling has stalled, so the report is old"
            )
        if not self._source.ready:
            raise json_error(web.HTTPServiceUnavailable, _STARTING)
        return self._report(request)

    def _report(self, request: web.Request) -> Report:
        try:
            return only(self._source.report(), request.query.getall("deployment", []))
        except UnknownDeployment as error:
            raise json_error(web.HTTPNotFound, str(error)) from None

    async def can_stop(self, request: web.Request) -> web.Response:
        try:
            question = _question_in(request)
        except ValueError as error:
            return _refusal(400, str(error))
        verdict = await self._source.can_stop(question)
        may_miss_nodes = verdict.is_unknown or question.hosts or question.zones
        if may_miss_nodes and not self._source.ready:
            return _refusal(503, _STARTING)
        return json_answer(status_of(verdict), verdict_document(verdict))

    async def openapi(self, request: web.Request) -> web.StreamResponse:
        return await self._stream(request, iter([openapi_json()]), "application/json")

    async def healthz(self, request: web.Request) -> web.Response:
        if self._source.stalled:
            return web.Response(status=503, text="polling has stalled\n")
        return web.Response(text="ok\n")

    async def readyz(self, request: web.Request) -> web.Response:
        if not self._source.ready:
            return web.Response(status=503, text="waiting for the first polls\n")
        return web.Response(text="ready\n")

    async def _repeatable(
        self, request: web.Request, headers: Mapping[str, str], body: Callable[[], Iterator[bytes]]
    ) -> web.StreamResponse:
        repeats, began = request.app[_REPEATS], time.monotonic()
        received, settings = received_on(request.transport), repeats.settings()
        response = await self._send(request, headers, body())
        is_quick = time.monotonic() - began < WORKS_AT_A_TIME / 2
        if is_quick and received and request.method == hdrs.METH_GET:
            repeats.learn(received, settings, headers, body, WORKS_AT_A_TIME)
        return response

    async def _stream(
        self,
        request: web.Request,
        pieces: Iterator[bytes],
        content_type: str,
        headers: Mapping[str, str] | None = None,
        status: int = 200,
    ) -> web.StreamResponse:
        headers = _headers(request, content_type, headers)
        return await self._send(request, headers, _encoded(pieces, headers), status)

    async def _send(
        self,
        request: web.Request,
        headers: Mapping[str, str],
        pieces: Iterator[bytes],
        status: int = 200,
    ) -> web.StreamResponse:
        """Send a large body without holding up the polls, which share this event loop."""
        response = web.StreamResponse(status=status, headers=headers)
        response.force_close()
        await response.prepare(request)
        if request.method != hdrs.METH_HEAD:
            async for some in in_slices(pieces, WORKS_AT_A_TIME, self._making):
                if data := b"".join(some):
                    await response.write(data)
        return response


def _question_in(request: web.Request) -> StopQuestion:
    query = request.query
    # Left out without a word, such a name would let a yes be about too few nodes.
    if any(key.lower().startswith(_SUBJECTS) and key not in _SUBJECTS for key in query):
        raise ValueError(f"the parameters are {', '.join(_SUBJECTS)} and for_good")
    for_good = {text.lower() for text in query.getall("for_good", ["false"])}
    if not (for_good <= _YES or for_good <= _NO):
        raise ValueError("for_good: expected true or false")
    return parse_question(
        nodes=query.getall("node", []),
        run_ids=query.getall("run_id", []),
        hosts=query.getall("host", []),
        zones=query.getall("zone", []),
        for_good=for_good <= _YES,
    )


def _refusal(status: int, reason: str) -> web.Response:
    return json_answer(status, {"safe": False, "reasons": [reason]})


def _headers(
    request: web.Request, kind: str, more: Mapping[str, str] | None = None
) -> dict[str, str]:
    takes_gzip = _ACCEPTS_GZIP.search(request.headers.get(hdrs.ACCEPT_ENCODING, ""))
    return {
        hdrs.CONTENT_TYPE: kind,
        hdrs.VARY: "Accept-Encoding",
        **PRIVATE,
        **({hdrs.CONTENT_ENCODING: "gzip"} if takes_gzip else {}),
        **(more or {}),
    }


def _encoded(pieces: Iterator[bytes], headers: Mapping[str, str]) -> Iterator[bytes]:
    return _gzipped(pieces) if hdrs.CONTENT_ENCODING in headers else pieces


def _page_gzipped(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Only its last piece is not empty, and that is mostly the same as the time before."""
    return (piece and _whole_gzipped(piece) for piece in pieces)


@lru_cache(maxsize=1)
def _whole_gzipped(body: bytes) -> bytes:
    return b"".join(_gzipped(iter([body])))


def _gzipped(pieces: Iterator[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(GZIP_LEVEL, wbits=_GZIP_FORMAT)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()


@web.middleware
async def _one_request_a_connection(request: web.Request, handler: Handler) -> web.StreamResponse:
    """With keep-alive, a connection's fixed lifetime could end in the middle of a scrape."""
    try:
        response = await handler(request)
    except web.HTTPException as refusal:
        refusal.force_close()
        raise
    response.force_close()
    return response


def make_app(source: Source, trends: Trends, settings: CurrentWebConfig) -> web.Application:
    routes = Routes(source, trends)
    app = web.Application(
        middlewares=[_one_request_a_connection, readers_only(settings), without_trailing_slash]
    )
    app[PUBLIC_URL] = lambda: source.public_url
    app[BOUND_HOSTS] = []
    app[SOURCE] = source
    app[_REPEATS] = Repeats(lambda: (settings(), source.config))
    app.router.add_get("/", routes.page)
    app.router.add_get("/runbook", routes.runbook)
    app.router.add_get("/runbook/{rule}", routes.runbook)
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_get("/api/v1/report", routes.report)
    app.router.add_get("/api/v1/check", routes.check)
    app.router.add_get("/api/v1/targets", routes.targets)
    app.router.add_get("/api/v1/can-stop", routes.can_stop)
    app.router.add_get("/api/v1/openapi.json", routes.openapi)
    app.router.add_get("/healthz", routes.healthz)
    app.router.add_get("/readyz", routes.readyz)
    return app


@asynccontextmanager
async def serving(
    app: web.Application,
    listen: str,
    ssl_context: ssl.SSLContext | None = None,
    *,
    most_connections: int = MOST_CONNECTIONS,
    lifetime: float = LIFETIME_SECONDS,
) -> AsyncIterator[list[str]]:
    """Serve while the block runs. Gives the addresses bound, with their real ports."""
    runner = web.AppRunner(
        app, access_log=None, logger=log, handler_cancellation=True, shutdown_timeout=1
    )
    await runner.setup()
    try:
        assert runner.server is not None
        accept_proxied_paths(runner.server, app)
        answer = app[_REPEATS].answer
        listener = Listener(runner.server, answer, ssl_context, most_connections, lifetime)
        try:
            await _bind(listener, listen)
            app[BOUND_HOSTS].extend(sock.getsockname()[0] for sock in listener.sockets)
            yield [join_address(*sock.getsockname()[:2]) for sock in listener.sockets]
        finally:
            listener.close()
    finally:
        await runner.cleanup()


async def _bind(listener: Listener, listen: str) -> None:
    host, port = split_address(listen)
    try:
        return await listener.listen(host or None, port)
    except (socket.gaierror, UnicodeError):
        reason = f"the name {host} does not resolve"
    except OSError as error:
        # asyncio raises without a number when it could bind none of the host's addresses.
        number = error.errno or errno.EADDRNOTAVAIL
        reason = {
            errno.EADDRINUSE: "the port is in use, perhaps by another redismon",
            errno.EADDRNOTAVAIL: "this machine has no such address",
        }.get(number, os.strerror(number).lower())
    raise UserError(f"cannot listen on {listen}: {reason}. Choose another address with --listen.")
