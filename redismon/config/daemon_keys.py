"""The keys that only the daemon reads: its receivers and its HTTP server."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from redismon.config import fields
from redismon.config.login import Login
from redismon.config.schema import Credentials, Receiver, ReceiverKind, ServerTls, Tls, Web
from redismon.config.urls import split_login
from redismon.report.result import Severity

ALERTS_PATH = "/api/v2/alerts"


class _BasicLogin(Login, frozen=True, kw_only=True):
    def __post_init__(self) -> None:
        super().__post_init__()
        login = self.credentials(from_environment=False)
        if login and not login.username:
            raise ValueError("a password needs a username")
        if ":" in (self.username or ""):
            raise ValueError("HTTP basic authentication does not allow a colon in the username")


class _ReceiverKeys(_BasicLogin, frozen=True, kw_only=True):
    urls: tuple[fields.SecretUrl, ...]
    ca_file: fields.ReadableFile | None = None
    min_severity: Severity = Severity.WARNING

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.urls:
            raise ValueError("urls needs at least one URL")

    def _receivers(self, kind: ReceiverKind, urls: Iterable[str]) -> list[Receiver]:
        credentials = self.credentials(from_environment=False)
        tls = Tls(ca_file=self.ca_file)
        return [
            _receiver(kind, f"{kind}-{number}", url, credentials, tls, self.min_severity)
            for number, url in enumerate(dict.fromkeys(urls), 1)
        ]


class AlertmanagerKeys(_ReceiverKeys, frozen=True, kw_only=True):
    urls: tuple[fields.BaseUrl, ...]

    def receivers(self) -> list[Receiver]:
        urls = (url.removesuffix(ALERTS_PATH) + ALERTS_PATH for url in self.urls)
        return self._receivers("alertmanager", urls)


class WebhookKeys(_ReceiverKeys, frozen=True, kw_only=True):
    headers: Mapping[fields.HeaderName, fields.HeaderValue] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        names = {name.lower() for name in self.headers}
        if len(names) < len(self.headers):
            raise ValueError("two of the headers differ only in upper and lower case")
        if "authorization" in names and any(each.credentials for each in self.receivers()):
            raise ValueError("give either an Authorization header, or a username and a password")

    def receivers(self) -> list[Receiver]:
        headers = tuple(self.headers.items())
        return [replace(each, headers=headers) for each in self._receivers("webhook", self.urls)]


class SlackKeys(Struct, frozen=True, kw_only=True):
    webhook_url: fields.SecretUrl | None = None
    webhook_url_file: fields.UrlFile | None = None
    webhook_url_credential: fields.UrlCredential | None = None
    min_severity: Severity = Severity.WARNING

    def __post_init__(self) -> None:
        if len(self.receivers()) != 1:
            raise ValueError("give one of webhook_url, webhook_url_file and webhook_url_credential")

    def __repr__(self) -> str:
        return "SlackKeys(...)"

    def receivers(self) -> list[Receiver]:
        urls = (self.webhook_url, self.webhook_url_file, self.webhook_url_credential)
        return [
            _receiver("slack", "slack", url, None, Tls(), self.min_severity) for url in urls if url
        ]


class WebKeys(_BasicLogin, frozen=True, kw_only=True):
    tls: ServerTls | None = None
    admin_token: fields.Token | None = None
    admin_token_file: fields.TokenFile | None = None
    admin_token_credential: fields.TokenCredential | None = None
    allowed_hosts: tuple[fields.OwnHost, ...] = ()
    public: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self._tokens()) > 1:
            raise ValueError(
                "give only one of admin_token, admin_token_file and admin_token_credential"
            )
        if self.public and self.credentials(from_environment=False):
            raise ValueError("`public` lets everyone read, so give either it or a password")

    def _tokens(self) -> list[str]:
        given = (self.admin_token, self.admin_token_file, self.admin_token_credential)
        return [token for token in given if token]

    def web(self) -> Web:
        token = next(iter(self._tokens()), None)
        login = self.credentials(from_environment=False)
        return Web(self.tls, login, token, self.allowed_hosts, self.public)


def _receiver(
    kind: ReceiverKind,
    name: str,
    url: str,
    credentials: Credentials | None,
    tls: Tls,
    min_severity: Severity,
) -> Receiver:
    url, login = split_login(url)
    credentials = Credentials(*login) if login else credentials
    return Receiver(kind, name, url, credentials, tls, min_severity)
