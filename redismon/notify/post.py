"""One HTTP request to a receiver. No error repeats its URL, which may be a secret."""

import json
import math
import os
import re
import socket
import ssl
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult

from redismon import __version__
from redismon.collect.resolver import LookupFailed, Resolver
from redismon.config.schema import Receiver
from redismon.config.tls import receiver_context
from redismon.facts.text import printable

TIMEOUT = 8.0
LONGEST_RETRY_AFTER = 600.0
_HINTS = {
    401: "check the username and password",
    403: "check the credentials and the URL",
    404: "check the URL",
}

BodyMaker = Callable[[float], object]  # given the seconds by which the receiver's clock is ahead


class Undelivered(Exception):
    def __init__(self, reason: str, retry_after: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class _Lookups(AbstractResolver):
    """aiohttp's own share a few threads, which the process waits for when it ends."""

    def __init__(self) -> None:
        self._resolver = Resolver()

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        try:
            found = await self._resolver.resolve(host)
        except LookupFailed as error:
            raise OSError(None, str(error)) from None
        return [
            ResolveResult(
                hostname=host,
                host=ip,
                port=port,
                family=socket.AF_INET6 if ":" in ip else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for ip in found
        ]

    async def close(self) -> None:
        pass


def new_session() -> aiohttp.ClientSession:
    # A kept connection that the other end has closed would pass for a failure.
    connector = aiohttp.TCPConnector(force_close=True, resolver=_Lookups(), use_dns_cache=False)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


class ReceiverClient:
    # How long an alert must fire for the receiver to tell a person: at least, and at most.
    first_wait = pages_within = 0.0

    def __init__(self, receiver: Receiver) -> None:
        """Raises UserError for an unusable ca_file."""
        self.receiver = receiver
        parts = urlsplit(receiver.url)
        self._tls = receiver_context(receiver) if parts.scheme == "https" else None
        self._proxy = _proxy(parts.scheme, parts.hostname or "")
        defaults = ("Content-Type", "application/json"), ("User-Agent", f"redismon/{__version__}")
        given = {name.lower() for name, _ in receiver.headers}
        self._headers = {name: value for name, value in defaults if name.lower() not in given}
        self._headers.update(receiver.headers)
        if login := receiver.credentials:
            pair = f"{login.username or ''}:{login.password}".encode()
            self._headers["Authorization"] = f"Basic {b64encode(pair).decode()}"
        # A webhook's host can be its secret.
        place = f" ({parts.netloc})" if receiver.kind == "alertmanager" else ""
        self.title = receiver.name + place

    async def send(self, session: aiohttp.ClientSession, make_body: BodyMaker) -> None:
        """Raises Undelivered."""
        await self.post(session, make_body(0.0))

    async def post(self, session: aiohttp.ClientSession, body: object) -> str | None:
        """Gives the answer's Date header. Raises Undelivered."""
        try:
            data = json.dumps(body).encode()
            async with self._request(session, "POST", self.receiver.url, TIMEOUT, data) as response:
                if not 200 <= response.status < 300:
                    wait = retry_after(response.headers.get("Retry-After"), time.time())
                    raise Undelivered(await self._refusal(response), wait)
                return response.headers.get("Date")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Undelivered(_describe(error)) from None

    def _request(
        self,
        session: aiohttp.ClientSession,
        method: str,
        url: str,
        timeout: float,
        data: bytes | None = None,
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        return session.request(
            method,
            url,
            data=data,
            headers=self._headers,
            ssl=self._tls or True,
            proxy=self._proxy,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=timeout, ceil_threshold=math.inf),
        )

    async def _refusal(self, response: aiohttp.ClientResponse) -> str:
        status, kind = response.status, self.receiver.kind
        hint = "redirects are not followed" if 300 <= status < 400 else _HINTS.get(status)
        # Other answers may repeat the URL.
        if kind == "slack" or (kind == "alertmanager" and status in (400, 422)):
            answer = (await response.content.read(300)).decode(errors="replace").strip()
            if kind == "alertmanager" or re.fullmatch("[a-z_]{1,50}", answer):
                hint = printable(answer)
        return f"HTTP {status}: {hint}" if hint else f"HTTP {status}"


def retry_after(header: str | None, now: float) -> float:
    text = (header or "").strip()
    try:
        seconds = int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - now
    except (ValueError, OverflowError):
        return 0.0
    return min(max(seconds, 0.0), LONGEST_RETRY_AFTER)


def _proxy(scheme: str, host: str) -> str | None:
    if re.fullmatch(r"localhost|::1|127\.[0-9.]+", host) or proxy_bypass(host):
        return None
    proxy = getproxies().get(scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _describe(error: Exception) -> str:
    match error:
        case TimeoutError():
            return f"no answer within {TIMEOUT:g} s"
        case aiohttp.ClientConnectorCertificateError():
            cause = error.certificate_error
            # OpenSSL's words for a mismatch name the host.
            detail = getattr(cause, "verify_message", "").partition(",")[0]
            return f"its certificate is not trusted ({detail}); check ca_file"
        case aiohttp.ClientSSLError() | ssl.SSLError():
            return "the TLS handshake failed; check that the port uses HTTPS"
        case aiohttp.ClientProxyConnectionError() | aiohttp.ClientHttpProxyError():
            return "the proxy cannot be reached, or refuses the request"
        case aiohttp.ClientConnectorDNSError():
            return "its host name does not resolve"
        case aiohttp.ServerDisconnectedError():
            return "it closed the connection without an answer"
        case aiohttp.ClientResponseError():
            return "its answer is not HTTP"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
    return f"the request failed ({type(error).__name__})"
