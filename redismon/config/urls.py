"""HTTP URLs. Faults raise ValueError, and repeat no part of the URL, which may be a secret."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from redismon.config import files
from redismon.config.addresses import parse_host_port


def parse_http_url(text: str) -> str:
    url = text.strip()
    if not re.match(r"(?i)https?://", url):
        raise ValueError("expected a URL that starts with http:// or https://")
    if not url.isprintable() or re.search(r"\s|,https?://", url):
        raise ValueError(
            "a URL cannot contain a space or a control character; give each one separately"
        )
    authority = re.split(r"[/?#]", url.partition("//")[2])[0]
    parse_host_port(authority.rpartition("@")[2])
    try:
        urlsplit(url)
    except ValueError:
        raise ValueError("this is not a valid URL; percent-encode any password in it") from None
    return url


def parse_base_url(text: str) -> str:
    """A URL to which paths are added."""
    url = parse_http_url(text)
    if re.search("[?#]", url):
        raise ValueError("expected a URL without ? or #")
    return url.rstrip("/")


def parse_public_url(text: str) -> str:
    url = parse_base_url(text)
    if "@" in urlsplit(url).netloc:
        raise ValueError("this URL is shown in every alert, so it must not contain credentials")
    return url


def split_login(url: str) -> tuple[str, tuple[str, str] | None]:
    """The URL without its user and password, and those."""
    parts = urlsplit(url)
    userinfo, _, host = parts.netloc.rpartition("@")
    username, _, password = userinfo.partition(":")
    login = (unquote(username), unquote(password)) if userinfo else None
    return parts._replace(netloc=host).geturl(), login


def read_url(path: Path) -> str:
    return files.read_password(path, "webhook_url", parse_http_url)


def read_url_credential(name: str) -> str:
    return files.read_credential(name, "webhook_url", parse_http_url)
