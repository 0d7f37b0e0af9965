"""One server, with all that is known of it."""

from msgspec import Struct, field

from redismon.facts.observations import Failure, FailureKind
from redismon.facts.sample import ClientSurvey, Role, Sample
from redismon.facts.settings import ServerSettings
from redismon.model.history import NodeHistory


class Origin(Struct, frozen=True):
    """How an address became known, which decides how it may be dialled."""

    target: str | None = None  # the named target that it is, or that resolved to it
    mapped: bool = False
    loopback_ok: bool = False
    sentinel: bool = False
    server_name: str | None = None


class Asked(Struct):
    """When the occasional questions were last put to a node."""

    settings_at: float | None = None
    clients_at: float | None = None
    view_at: float | None = None
    config_calls: int | None = None
    named_connection: bool = False


class Node(Struct, eq=False):
    address: str
    first_seen: float
    origin: Origin = field(default_factory=Origin)
    # Why it is known by hearsay alone and never polled, if so.
    unwatched: str | None = None
    # Other addresses of this same server: what its name resolves to, and tunnels to it.
    resolved: tuple[str, ...] = ()
    aliases: list[str] = []
    # Set on a second address of a server. It is shown nowhere.
    same_as: str | None = None

    state: Sample | None = None  # the last good sample, however old
    current: Sample | None = None  # the same, while it can be trusted
    failure: Failure | None = None
    failing_since: float | None = None
    waiting_since: float | None = None
    loading_since: float | None = None
    polls: int = 0
    failed_polls: int = 0

    history: NodeHistory = field(default_factory=NodeHistory)
    settings: ServerSettings = field(default_factory=ServerSettings)
    survey: ClientSurvey | None = None
    fsync_latency: float | None = None  # the latest that LATENCY names, in seconds
    refused: dict[str, str] = {}  # from a command to the server's answer
    asked: Asked = field(default_factory=Asked)

    # For discovery: when it last answered or was listed as working, and its neighbours then.
    last_seen: float = 0.0
    neighbours: tuple[str, ...] = ()
    cluster_id: str | None = None
    alone_since: float | None = None
    replaced_another: bool = False
    own_address_tried: bool = False

    @property
    def key(self) -> tuple[str, None]:
        return self.address, None

    @property
    def named(self) -> bool:
        return self.origin.target == self.address

    @property
    def role(self) -> Role | None:
        return self.state.role if self.state else "sentinel" if self.origin.sentinel else None

    @property
    def last_word(self) -> Sample | None:
        """Its last sample, however late, unless a poll has failed since."""
        return None if self.failure else self.state

    @property
    def only_heard_of(self) -> bool:
        """Discovered, and never reached from here."""
        if self.state is not None or self.origin.target is not None:
            return False
        return self.failure is None or not self.failure.turns_clients_away

    @property
    def is_down(self) -> bool:
        return self.failure is not None and not self.failure.blinds and not self.only_heard_of

    @property
    def up(self) -> bool | None:
        failure = self.failure
        if failure is None:
            return True if self.state else None
        if failure.kind in (FailureKind.AUTH, FailureKind.FORBIDDEN, FailureKind.TLS):
            return True
        return None if self.only_heard_of or failure.kind is FailureKind.LOCAL else False

    @property
    def condition(self) -> str | None:
        if self.unwatched:
            return self.unwatched
        if self.failure:
            never = self.only_heard_of and self.failure.kind is not FailureKind.NOT_ALLOWED
            never = never and not self.failure.blinds
            return (
                f"never reached from here ({self.failure.detail})" if never else self.failure.detail
            )
        if self.current is None:
            return "slow to answer" if self.waiting_since is not None else None
        return "loading its data" if self.current.info.loading else None

    def refuses(self, family: str) -> bool:
        return any(command.startswith(family) for command in self.refused)
