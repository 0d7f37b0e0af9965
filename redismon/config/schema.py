"""The configuration as the rest of the program sees it: complete, checked and resolved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from redismon.config.fields import Allowed, DirectoryPath, HostName, MappedAddress, ReadableFile
from redismon.facts.quantities import MIB, Duration, PositiveCount, Size
from redismon.facts.settings import ServerSettings
from redismon.report.result import Severity
from redismon.rules.base import RuleSettings

LogFormat = Literal["text", "json"]
Purpose = Literal["store", "cache"]  # what a cache loses, its clients can fetch again
ReceiverKind = Literal["alertmanager", "webhook", "slack"]

DEFAULT_ALLOW = (
    *("127.0.0.0/8", "::1", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"),
    *("100.64.0.0/10", "198.18.0.0/15"),  # pod networks
)


class PasswordCommand(Struct, frozen=True):
    words: tuple[str, ...]
    directory: Path  # where it runs

    def __repr__(self) -> str:
        return "PasswordCommand(...)"


class Credentials(Struct, frozen=True):
    username: str | None
    password: str  # with a command, empty until collect/access.py fills it in
    command: PasswordCommand | None = None

    def __repr__(self) -> str:
        return f"Credentials(username={self.username!r}, password=...)"


class Tls(Struct, frozen=True):
    ca_file: ReadableFile | None = None
    cert_file: ReadableFile | None = None
    key_file: ReadableFile | None = None
    server_name: HostName | None = None
    verify: bool = True

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")


class Target(Struct, frozen=True):
    address: str  # as model.address spells it; never holds credentials
    tls: bool = False  # the URL's scheme asked for TLS
    credentials: Credentials | None = None  # from the URL; they win over the deployment's


class Discovery(Struct, frozen=True):
    # Networks, addresses and name patterns such as `*.example.com`. They may get the password.
    # None stands for DEFAULT_ALLOW, which only permits connecting.
    allow: tuple[Allowed, ...] | None = None
    # From a reported `host:port` or `host` to the one to connect to.
    address_map: Mapping[MappedAddress, MappedAddress] = {}
    max_nodes: PositiveCount = 2000
    forget_after: Duration = 60.0  # a node that left on purpose
    forget_lost_after: Duration = 3600.0  # a node that vanished, and that no peer lists


class Deployment(Struct, frozen=True, kw_only=True):
    name: str
    targets: tuple[Target, ...]
    # The addresses of targets that the inventory may be removing. They begin no new alert.
    leaving: frozenset[str] = frozenset()
    credentials: Credentials | None = None
    sentinel_credentials: Credentials | None = None
    tls: Tls | None = None  # set: every TCP connection uses TLS
    labels: Mapping[str, str] = {}
    purpose: Purpose = "store"
    zones: Mapping[str, tuple[str, ...]] = {}  # the networks and name patterns of each
    target_zones: Mapping[str, str] = {}  # by address, from the inventory's labels
    target_machines: Mapping[str, str] = {}  # the same
    discover: bool = True
    discovery: Discovery = field(default_factory=Discovery)
    declared: ServerSettings = field(default_factory=ServerSettings)
    # By rule id, overrides merged. A rule that is absent has its defaults.
    rules: Mapping[str, RuleSettings] = {}

    @property
    def uses_tls(self) -> bool:
        return self.tls is not None or any(target.tls for target in self.targets)

    def uses_tls_to(self, address: str) -> bool:
        """With the `tls` key, always. Otherwise a target's own URL decides for it."""
        if self.tls is not None or not self.uses_tls:
            return self.tls is not None
        return all(target.tls for target in self.targets if target.address == address)


class Inventory(Struct, frozen=True, kw_only=True):
    """Target lists, and the settings of each deployment that they name."""

    files: tuple[Path, ...] = ()  # a name may have wildcards
    url: str | None = None
    refresh: float = 30.0  # of the URL
    name_label: str = "deployment"
    template: Deployment

    def __repr__(self) -> str:
        return f"Inventory(files={self.files!r}, ...)"

    def has_sources_of(self, other: "Inventory") -> bool:
        return (self.files, self.url, self.refresh) == (other.files, other.url, other.refresh)


class Receiver(Struct, frozen=True):
    """One URL to which pages are posted."""

    kind: ReceiverKind
    name: str  # for logs and metrics, since the URL may be a secret
    url: str  # never holds a user or password
    credentials: Credentials | None = None
    tls: Tls = Tls()
    min_severity: Severity = Severity.WARNING
    headers: tuple[tuple[str, str], ...] = ()  # their values may be secrets

    def __repr__(self) -> str:
        return f"Receiver({self.name!r}, ...)"


class ServerTls(Struct, frozen=True):
    cert_file: ReadableFile
    key_file: ReadableFile | None = None  # None: cert_file holds both


class Web(Struct, frozen=True):
    tls: ServerTls | None = None
    credentials: Credentials | None = None  # always with a username
    admin_token: str | None = None
    allowed_hosts: tuple[str, ...] = ()  # further names of a daemon that listens on loopback
    public: bool = False  # other machines may read the report without a password

    def __repr__(self) -> str:
        return f"Web(tls={self.tls!r}, ...)"


class Recorder(Struct, frozen=True):
    directory: DirectoryPath
    before: Duration = 300.0
    after: Duration = 120.0
    max_disk: Size = 1024 * MIB
    max_memory: Size = 64 * MIB


class Retention(Struct, frozen=True):
    max_age: Duration = 90 * 86400.0
    max_size: Size = 256 * MIB

    def __post_init__(self) -> None:
        if self.max_age < 3600:
            raise ValueError("max_age must be at least 1h")
        if self.max_size < MIB:
            raise ValueError("max_size must be at least 1mb")


class Config(Struct, frozen=True, kw_only=True):
    deployments: tuple[Deployment, ...]
    interval: float = 2.0
    timeout: float = 12.0  # of one poll
    listen: str = "127.0.0.1:19121"
    receivers: tuple[Receiver, ...] = ()
    external_url: str | None = None  # without a trailing slash
    state_directory: Path | None = None
    log_format: LogFormat = "text"
    web: Web = Web()
    recorder: Recorder | None = None
    history: Retention = Retention()
    inventory: tuple[Inventory, ...] = ()
    rules: Mapping[str, RuleSettings] = {}  # of the top level, for the rule about the daemon
    # The passwords, tokens and certificates that it names, each as it was when it was read.
    secret_files: Mapping[Path, object] = {}
