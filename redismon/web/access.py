"""Who may ask: basic authentication for readers, and a bearer token for changes."""

import base64
import hashlib
import hmac
from collections.abc import Callable

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from redismon.config.schema import Credentials, Web
from redismon.web.answers import json_answer
from redismon.web.hosts import came_over_loopback, listens_on_loopback_only, names_this_daemon

OPEN_PATHS = ("/healthz", "/readyz")  # probes carry no credentials, and learn one bit
# Without a password, the network still gets these: scrapers and stop hooks run on other machines,
# the targets are a part of what the metrics say, and the rest says nothing of the servers.
NETWORK_ROUTES = (
    *("/metrics", "/api/v1/targets", "/api/v1/can-stop"),
    *("/runbook", "/runbook/{rule}", "/api/v1/openapi.json"),
)

_OTHER_HOST = (
    "the Host header of this request is not a name of this daemon; "
    "add the name to web.allowed_hosts, or set external_url"
)
_NOT_PUBLIC = (
    "without a password, this daemon shows its report only on its own machine; set web.username "
    "and web.password_file, or send the admin token, or set web.public to true"
)

CurrentWebConfig = Callable[[], Web]  # asked at each request, so that a reload can change them


def readers_only(settings: CurrentWebConfig) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in OPEN_PATHS:
            return await handler(request)
        config = settings()
        if listens_on_loopback_only(request.app) and not names_this_daemon(request, config):
            return json_answer(403, {"error": _OTHER_HOST})
        if has_token(request, config):
            return await handler(request)
        if config.credentials is None:
            if reason := _objection_to_anonymous(request, config):
                return json_answer(403, {"error": reason})
        elif not _has_login(request, config.credentials):
            challenge = 'Basic realm="redismon", charset="UTF-8"'
            raise web.HTTPUnauthorized(headers={hdrs.WWW_AUTHENTICATE: challenge})
        return await handler(request)

    return guard


def _objection_to_anonymous(request: web.Request, settings: Web) -> str | None:
    resource = request.match_info.route.resource
    # Without a route there is only an error or a redirect. Each POST asks for the token itself.
    if resource is None or request.method == hdrs.METH_POST:
        return None
    if settings.public or resource.canonical in NETWORK_ROUTES:
        return None
    if not came_over_loopback(request):
        return _NOT_PUBLIC
    return None if names_this_daemon(request, settings) else _OTHER_HOST


def has_token(request: web.Request, settings: Web) -> bool:
    given, wanted = _credentials(request, "bearer"), settings.admin_token
    return wanted is not None and _same(given.encode(errors="replace"), wanted.encode())


def _has_login(request: web.Request, wanted: Credentials) -> bool:
    try:
        given = base64.b64decode(_credentials(request, "basic"), validate=True)
    except ValueError:
        return False
    expected = f"{wanted.username or ''}:{wanted.password}"
    return _same(given, expected.encode(errors="surrogateescape"))


def _credentials(request: web.Request, scheme: str) -> str:
    given, _, credentials = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    return credentials.strip() if given.lower() == scheme else ""


def _same(given: bytes, expected: bytes) -> bool:
    # Digests, so that the time taken does not tell the length either.
    return hmac.compare_digest(hashlib.sha256(given).digest(), hashlib.sha256(expected).digest())
