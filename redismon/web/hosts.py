"""Which names lead to this daemon. A web page can point any other name at loopback."""

from urllib.parse import urlsplit

from aiohttp import hdrs, web

from redismon.config.addresses import parse_host, parse_host_port
from redismon.config.schema import Web
from redismon.facts.address import ip_of
from redismon.web.prefix import PUBLIC_URL

BOUND_HOSTS = web.AppKey[list[str]]("bound_hosts")  # filled in once the daemon listens


def listens_on_loopback_only(app: web.Application) -> bool:
    return all(map(_is_loopback, app[BOUND_HOSTS]))


def came_over_loopback(request: web.Request) -> bool:
    """By our end of the connection: a service mesh passes the network on from a loopback source."""
    own_end = request.transport.get_extra_info("sockname") if request.transport else None
    return own_end is not None and _is_loopback(own_end[0])


def names_this_daemon(request: web.Request, settings: Web) -> bool:
    """Any port will do, since a tunnel changes it. A browser never leaves the header out."""
    if (header := request.headers.get(hdrs.HOST)) is None:
        return True
    try:
        host = parse_host_port(header)[0].removesuffix(".")
    except ValueError:
        return False
    own = ("localhost", *request.app[BOUND_HOSTS], *settings.allowed_hosts, _public_host(request))
    return _is_loopback(host) or any(host == name.removesuffix(".") for name in own)


def _public_host(request: web.Request) -> str:
    try:
        return parse_host(urlsplit(request.app[PUBLIC_URL]() or "").hostname or "")
    except ValueError:
        return ""


def _is_loopback(host: str) -> bool:
    ip = ip_of(host)
    return ip is not None and ip.is_loopback
