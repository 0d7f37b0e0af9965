"""Who may ask: basic authentication for readers, and a bearer token for changes."""

import base64
import hashlib
import hmac
from collections.abc import Callable

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from redismon.config.schema import Credentials, Web

OPEN_PATHS = ("/healthz", "/readyz")  # probes carry no credentials, and learn one bit

CurrentWebConfig = Callable[[], Web]  # asked at each request, so that a reload can change them


def readers_only(settings: CurrentWebConfig) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        wanted = None if request.path in OPEN_PATHS else settings().credentials
        if wanted and not _has_login(request, wanted) and not has_token(request, settings()):
            challenge = 'Basic realm="redismon", charset="UTF-8"'
            raise web.HTTPUnauthorized(headers={hdrs.WWW_AUTHENTICATE: challenge})
        return await handler(request)

    return guard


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
