"""Annotated types for the values of keys. decoding.py explains the extras."""

import re
import unicodedata
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from redismon.config import addresses, files, urls
from redismon.config.quantities import parse_duration, write_duration
from redismon.errors import hide_passwords

MIN_PERIOD = 0.01
MAX_PERIOD = 3600.0
RESERVED_LABELS = ("alertname", "rule", "severity", "deployment", "node", "replica")

# They say where a request goes and where it ends.
_OWN_HEADERS = ("host", "connection", "content-length", "content-encoding", "transfer-encoding")


def check_period(seconds: float) -> float:
    if not MIN_PERIOD <= seconds <= MAX_PERIOD:
        bounds = f"{write_duration(MIN_PERIOD)} to {write_duration(MAX_PERIOD)}"
        raise ValueError(f"the value must be from {bounds}; a number without a unit is seconds")
    return seconds


def _period(text: str) -> float:
    return check_period(parse_duration(text))


def _password(text: str) -> str:
    # A block scalar, or a variable filled from a file, ends in a line break.
    if not (password := text.rstrip("\r\n")):
        raise ValueError("the password is empty; remove the key if the server needs no password")
    return password


def parse_token(text: str) -> str:
    if not re.fullmatch("[!-~]{1,4096}", token := text.strip()):
        raise ValueError(
            "a token may contain only ASCII letters, digits and punctuation, and no spaces"
        )
    return token


def _token_file(path: Path) -> str:
    return files.read_password(path, "admin_token", parse_token)


def _token_credential(name: str) -> str:
    return files.read_credential(name, "admin_token", parse_token)


def _username(text: str) -> str:
    if _has_login(text):
        raise ValueError("expected the name of a user, not a URL")
    return _short_text(text)


def _short_text(text: str) -> str:
    name = text.strip()
    if not name or len(name) > 256 or re.search("[\x00-\x1f\x7f-\x9f]", name):
        raise ValueError("expected 1 to 256 characters, without control characters")
    return name


def parse_name(text: str) -> str:
    return parse_label_value(_short_text(text))


def parse_label_value(text: str) -> str:
    # Queries and silences are typed with composed accents; some editors save them apart.
    text = unicodedata.normalize("NFC", text)
    # Names and labels go into every metric and page, and a label may be a target's URL.
    return hide_passwords(text) if _has_login(text) else text


def _has_login(text: str) -> bool:
    return bool(re.search(r"://[^/@]{0,256}:.{0,256}@", text))


def is_free_label(name: str) -> bool:
    return name not in RESERVED_LABELS and bool(re.fullmatch(r"(?!__)[A-Za-z_][A-Za-z0-9_]*", name))


def _file_pattern(path: Path) -> Path:
    if path.suffix.lower() not in (".json", ".yml", ".yaml"):
        raise ValueError("the name must end in .json, .yml or .yaml")
    if re.search(r"[*?]", str(path.parent)):
        raise ValueError("a wildcard is allowed only in the file name, not in the directory")
    return path


def _label_name(text: str) -> str:
    if text in RESERVED_LABELS:
        raise ValueError(
            f"redismon sets this label itself; the reserved labels are {', '.join(RESERVED_LABELS)}"
        )
    if not is_free_label(text):
        raise ValueError(
            "a label name may contain only letters, digits and _, "
            "and cannot start with a digit or with __"
        )
    return text


def _header_name(text: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]{1,256}", text, flags=re.ASCII):
        raise ValueError("expected the name of an HTTP header, such as X-Team, without spaces")
    if text.lower() in _OWN_HEADERS:
        raise ValueError("this header is a part of how redismon sends the request; remove it")
    return text


def _header_value(text: str) -> str:
    # A block scalar, or a variable filled from a file, ends in a line break.
    if not re.fullmatch("[\t -~]{1,8192}", value := text.strip()):
        raise ValueError("expected one line of 1 to 8,192 ASCII characters")
    return value


Period = Annotated[float, Meta(extra={"parse": _period})]
Name = Annotated[str, Meta(extra={"parse": parse_name})]
Username = Annotated[str, Meta(extra={"parse": _username})]
LabelValue = Annotated[str, Meta(extra={"parse": parse_label_value})]
LabelName = Annotated[str, Meta(extra={"parse": _label_name})]
HostName = Annotated[str, Meta(extra={"parse": addresses.parse_host})]
OwnHost = Annotated[str, Meta(extra={"parse": addresses.parse_own_host})]
Listen = Annotated[str, Meta(extra={"parse": addresses.parse_listen})]
Allowed = Annotated[str, Meta(extra={"parse": addresses.parse_allowed})]
MappedAddress = Annotated[str, Meta(extra={"parse": addresses.parse_mapped_address})]
ReadableFile = Annotated[Path, Meta(extra={"parse": files.readable_file, "path": True})]
DirectoryPath = Annotated[Path, Meta(extra={"parse": files.directory, "path": True})]
FilePattern = Annotated[Path, Meta(extra={"parse": _file_pattern, "path": True})]
PublicUrl = Annotated[str, Meta(extra={"parse": urls.parse_public_url})]
BaseUrl = Annotated[str, Meta(extra={"parse": urls.parse_base_url, "secret": True})]
SecretUrl = Annotated[str, Meta(extra={"parse": urls.parse_http_url, "secret": True})]
Password = Annotated[str, Meta(extra={"parse": _password, "secret": True})]
Token = Annotated[str, Meta(extra={"parse": parse_token, "secret": True})]
HeaderName = Annotated[str, Meta(extra={"parse": _header_name})]
HeaderValue = Annotated[str, Meta(extra={"parse": _header_value, "secret": True})]
# These decode to the secret itself.
TokenFile = Annotated[str, Meta(extra={"parse": _token_file, "path": True})]
TokenCredential = Annotated[str, Meta(extra={"parse": _token_credential})]
UrlFile = Annotated[str, Meta(extra={"parse": urls.read_url, "path": True})]
UrlCredential = Annotated[str, Meta(extra={"parse": urls.read_url_credential})]
PasswordFile = Annotated[str, Meta(extra={"parse": files.read_password, "path": True})]
PasswordCredential = Annotated[str, Meta(extra={"parse": files.read_credential})]
