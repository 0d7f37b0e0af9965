"""Serving behind a proxy that puts redismon under a path, such as /redismon/."""

from collections.abc import Callable
from urllib.parse import urlsplit

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

PUBLIC_URL = web.AppKey[Callable[[], str | None]]("public_url")


def root_of(request: web.Request) -> str:
    """The prefix, for a request to the public address. Others get relative links, which fit any."""
    public = urlsplit(request.app[PUBLIC_URL]() or "")
    host = request.headers.get(hdrs.X_FORWARDED_HOST) or request.headers.get(hdrs.HOST, "")
    is_public = host.lower() in (public.netloc.lower(), public.hostname)
    return f"{public.path}/" if is_public and public.path else ""


def accept_proxied_paths(server: web.Server, app: web.Application) -> None:
    """A proxy may pass the prefix on, or leave two slashes where it has cut it off.

    A middleware would be too late: it runs after the route is chosen.
    """
    route = server.request_handler
    starts = {resource.canonical.split("/")[1] for resource in app.router.resources()}

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        url = request.rel_url
        path = "/" + url.raw_path.lstrip("/")
        prefix = urlsplit(app[PUBLIC_URL]() or "").path
        # Under a prefix such as /metrics, the route of that name must stay reachable.
        if prefix and f"{path}/".startswith(f"{prefix}/") and path.split("/")[1] not in starts:
            path = path.removeprefix(prefix) or "/"
        if path != url.raw_path:
            request = request.clone(rel_url=url.with_path(path, encoded=True).with_query(url.query))
        return await route(request)

    server.request_handler = handle


@web.middleware
async def without_trailing_slash(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The redirect is relative, so that it keeps a prefix that only the proxy knows."""
    url = request.rel_url
    *_, last, tail = url.raw_path.split("/")
    is_unrouted = isinstance(request.match_info.http_exception, web.HTTPNotFound)
    if is_unrouted and last and not tail and request.method in (hdrs.METH_GET, hdrs.METH_HEAD):
        query = f"?{url.raw_query_string}" if url.raw_query_string else ""
        raise web.HTTPFound(f"../{last}{query}")
    return await handler(request)
