"""Reads one source, and blocks while it does. Faults raise ValueError."""

import base64
import http.client
import os
import time
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from redismon import __version__
from redismon.config.files import decode_text, read_text
from redismon.config.urls import split_login
from redismon.facts.quantities import MIB
from redismon.inventory.lists import LARGEST_LIST, TargetGroup, parse_list

HTTP_TAKES = 10.0


def read_file(path: Path) -> tuple[TargetGroup, ...]:
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError("is not a file")
    return parse_list(read_text(path, LARGEST_LIST), path)


def files_matching(pattern: Path) -> list[Path]:
    """As in Prometheus, only the file's name may have a wildcard."""
    if not any(sign in pattern.name for sign in "*?["):
        return [pattern]
    try:
        names = sorted(os.listdir(pattern.parent))
    except OSError as error:
        raise ValueError(f"is in a directory that cannot be read: {error.strerror}") from None
    # Editors and Kubernetes keep their own files under names that begin with a dot.
    return [pattern.parent / n for n in names if n[0] != "." and fnmatchcase(n, pattern.name)]


def matches(path: Path, pattern: Path) -> bool:
    return path.parent == pattern.parent and fnmatchcase(path.name, pattern.name)


def read_url(url: str) -> tuple[TargetGroup, ...]:
    """It follows no redirect, so its credentials go nowhere else."""
    url, login = split_login(url)
    parts, deadline = urlsplit(url), time.monotonic() + HTTP_TAKES
    headers = {"Accept": "application/json", "User-Agent": f"redismon/{__version__}"}
    if login is not None:
        headers["Authorization"] = f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    connection, body = kind(parts.netloc, timeout=HTTP_TAKES), bytearray()
    try:
        connection.request("GET", parts._replace(scheme="", netloc="").geturl(), None, headers)
        response = connection.getresponse()
        if response.status != 200:
            raise ValueError(f"answers with HTTP {response.status}")
        while piece := response.read1(MIB):
            body += piece
            if len(body) > LARGEST_LIST:
                raise ValueError(f"is larger than the limit of {LARGEST_LIST // MIB} MiB")
            if time.monotonic() > deadline:
                raise TimeoutError(0, f"it took more than {HTTP_TAKES:g} s")
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        reason = getattr(error, "strerror", None) or type(error).__name__
        raise ValueError(f"cannot be read: {reason}") from None
    finally:
        connection.close()
    return parse_list(decode_text(bytes(body)))


def title_of(url: str) -> str:
    """Its query and its login may be secrets."""
    parts = urlsplit(split_login(url)[0])
    return f"{parts.scheme}://{parts.netloc}{parts.path}"
