"""Targets: `host`, `host:port`, `[v6]:port` and URLs.

urllib cannot split these: people paste passwords with a raw `@`, `#`, `/` or `%`.
Faults raise ValueError, and repeat no part of the target.
"""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from redismon.config.addresses import parse_host_port
from redismon.config.schema import Credentials, Target
from redismon.facts.address import UNIX_PREFIX, join_address

DEFAULT_PORT = 6379
_TLS_BY_SCHEME = {"redis": False, "rediss": True, "valkey": False, "valkeys": True}
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def parse_target(text: str, directory: Path = Path()) -> Target:
    """The target. A relative socket path starts from `directory`."""
    text = text.strip()
    if not text.isprintable():
        raise ValueError("the target contains a control or invisible character, or is not UTF-8")
    if len(re.findall(r"(?:^|[\s,;])(?:rediss?|valkeys?|unix)://", text)) > 1:
        raise ValueError("the target contains several URLs; give each one separately")
    match = _SCHEME.match(text)
    scheme, rest = (match[1].lower(), text[match.end() :]) if match else ("redis", text)
    if scheme == "unix" or text.startswith("/"):
        return _socket_target(rest, directory)
    if scheme not in _TLS_BY_SCHEME:
        raise ValueError("the scheme must be redis, rediss, valkey, valkeys or unix")
    userinfo, _, location = rest.rpartition("@")
    authority, _, database = _without_query(location).partition("/")
    host, port = parse_host_port(authority)
    if not re.fullmatch(r"[0-9]*/?", database):
        raise ValueError("only a database number may follow the port")
    address = join_address(host, port or DEFAULT_PORT)
    return Target(address, _TLS_BY_SCHEME[scheme], _credentials(userinfo))


def _socket_target(rest: str, directory: Path) -> Target:
    userinfo = ""
    # A path may hold an @ too, as in /run/redis@cache/redis.sock.
    if "@" in rest and not rest.startswith("/"):
        cut = rest.rindex("@/") if "@/" in rest else rest.rindex("@")
        userinfo, rest = rest[:cut], rest[cut + 1 :]
    path = _unquoted(_without_query(rest))
    if not path or "\0" in path or (":" in path and not path.startswith("/")):
        raise ValueError("expected the socket's path, as in unix:///run/redis/redis.sock")
    return Target(UNIX_PREFIX + os.path.abspath(directory / path), False, _credentials(userinfo))


def _without_query(location: str) -> str:
    location, _, query = location.partition("?")
    if not re.fullmatch(r"(db=[0-9]+)?", query):
        raise ValueError(
            "options after ? are not supported; write credentials as user:password@host, "
            "and TLS settings in a config file"
        )
    return location


def _credentials(userinfo: str) -> Credentials | None:
    if userinfo in ("", ":"):
        return None
    username, colon, password = userinfo.partition(":")
    if not colon:
        # redis-cli reads such a word as the password, and redis-py as the user.
        raise ValueError(
            "one word before @ could be a user or a password; "
            "write user:password@host or :password@host"
        )
    return Credentials(_unquoted(username) or None, _unquoted(password))


def _unquoted(text: str) -> str:
    """Text that cannot be percent-encoded was typed raw."""
    try:
        return text if _STRAY_PERCENT.search(text) else unquote(text, errors="strict")
    except UnicodeDecodeError:
        return text
