"""How a command talks to a running daemon."""

import base64
import http.client
import json
import os
import ssl
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import click
import msgspec

from redismon.config.fields import parse_token
from redismon.config.links import listen_url
from redismon.config.loading import load_server
from redismon.config.schema import Config
from redismon.config.urls import parse_base_url, split_login
from redismon.errors import UserError
from redismon.facts.text import printable

TOKEN_VARIABLE = "REDISMON_ADMIN_TOKEN"
TIMEOUT = 15.0
LARGEST_ANSWER = 64 << 20
EXIT_FAILED = 3

T = TypeVar("T")


class _Failure(msgspec.Struct):
    error: str


class NotFound(UserError):
    """The daemon has answered that it does not know what was asked about."""


class DaemonClient:
    def __init__(self, url: str, config: Config, token: str | None, *, is_local: bool) -> None:
        self.url, login = split_login(url)
        self._token, self._certificate = token, config.web.tls if is_local else None
        if login is None and (reader := config.web.credentials):
            login = reader.username or "", reader.password
        self._login = login
        self.timeout = TIMEOUT  # of each step of a request

    def get(self, path: str, kind: type[T]) -> T:
        if self._login is None:
            return self._ask("GET", path, None, self._token and f"Bearer {self._token}", kind)
        login = base64.b64encode(":".join(self._login).encode()).decode()
        return self._ask("GET", path, None, f"Basic {login}", kind)

    def post(self, path: str, fields: dict[str, object], kind: type[T]) -> T:
        if self._token is None:
            raise UserError(
                f"no admin token; set {TOKEN_VARIABLE}, or give --config with web.admin_token"
            )
        return self._ask("POST", path, json.dumps(fields), f"Bearer {self._token}", kind)

    def _ask(
        self, method: str, path: str, body: str | None, authorization: str | None, kind: type[T]
    ) -> T:
        headers = {"Authorization": authorization} if authorization else {}
        headers |= {"Content-Type": "application/json"} if body else {}
        try:
            connection = self._connection()
            connection.request(method, urlsplit(self.url).path + path, body, headers)
            with connection.getresponse() as response:
                status, answer = response.status, response.read(LARGEST_ANSWER)
        except (OSError, ValueError, http.client.HTTPException) as error:
            reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
            raise UserError(f"no answer from {self.url}: {reason}") from None
        try:
            if status == 200:
                return msgspec.convert(json.loads(answer), kind)
            reason = msgspec.json.decode(answer, type=_Failure).error
            if status == 404:
                raise NotFound(f"{self.url}: {printable(reason)}")
        except (msgspec.MsgspecError, ValueError, RecursionError):
            reason = f"its answer (HTTP {status}) does not match this version of redismon"
            if status == 401:
                reason = "the login or the admin token is missing or wrong"
        raise UserError(f"{self.url}: {printable(reason)}")

    def _connection(self) -> http.client.HTTPConnection:
        """It follows no redirect and uses no proxy, so the token goes nowhere else."""
        parts = urlsplit(self.url)
        if parts.scheme != "https":
            return http.client.HTTPConnection(parts.netloc, timeout=self.timeout)
        context = ssl.create_default_context()
        if self._certificate is not None:
            # Its certificate bears the name that others use, so trust that very certificate.
            context = ssl.create_default_context(cafile=self._certificate.cert_file)
            context.check_hostname = False
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return http.client.HTTPSConnection(parts.netloc, timeout=self.timeout, context=context)


def find_daemons(urls: Sequence[str], config_path: Path | None) -> list[DaemonClient]:
    config = load_server(config_path) if config_path else Config(deployments=())
    token = config.web.admin_token
    try:
        if given := os.environ.get(TOKEN_VARIABLE):
            token = parse_token(given)
    except ValueError as error:
        raise UserError(f"{TOKEN_VARIABLE}: {error}") from None
    try:
        if urls:
            named = dict.fromkeys(map(parse_base_url, urls))
            return [DaemonClient(url, config, token, is_local=False) for url in named]
    except ValueError as error:
        raise UserError(f"--url: {error}") from None
    if (url := listen_url(config, "localhost")) is None:
        raise UserError(f"{config_path} lets the system choose the port, so you must give --url")
    return [DaemonClient(url, config, token, is_local=True)]


def tell_each(daemons: Sequence[DaemonClient], tell: Callable[[DaemonClient], list[str]]) -> int:
    """Prints what `tell` returns. If one daemon fails, the others are still told."""
    code = 0
    for daemon in daemons:
        try:
            lines = tell(daemon)
        except UserError as error:
            click.echo(f"redismon: {printable(str(error))}", err=True)
            code = EXIT_FAILED
            continue
        for line in lines:
            click.echo(printable(f"{daemon.url}: {line}" if len(daemons) > 1 else line))
    return code
