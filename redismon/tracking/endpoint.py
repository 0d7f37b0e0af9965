"""One address: how its polls go, and the server that last answered there."""

from msgspec import Struct, field

from redismon.facts.address import ip_of, is_loopback, split_address
from redismon.facts.observations import Failure, FailureKind, Origin
from redismon.facts.sample import Role, Sample
from redismon.tracking.contact import Contact
from redismon.tracking.server import Server

MOVES_OFTEN = 3  # a failover and a failback are two
MOVES_COUNT_FOR = 3600.0


class Endpoint(Struct, eq=False):
    """Only the Directory changes these fields. `contact` and `server` look after their own."""

    address: str
    first_seen: float
    origin: Origin = field(default_factory=Origin)
    # Why it is known by hearsay alone and never polled, if so.
    unwatched: str | None = None
    # Other addresses of the same server: what its name resolves to, and tunnels to it.
    resolved: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    # Set on a second address of a server. It is shown nowhere.
    same_as: str | None = None
    own_address_tried: bool = False
    # For a target that is a proxy or a shared name: where its present server really listens.
    own_address: str | None = None
    own_address_answers: bool = False
    moved_at: tuple[float, ...] = ()  # the latest times that it came to lead to another server
    left_by: str | None = None  # the target that led to this master until another took its place
    # The addresses of its server that a trusted node has confirmed.
    confirmed: tuple[str, ...] = ()
    # For a replica that announces a name: the IP addresses that it may really connect from.
    real_hosts: tuple[str, ...] = ()
    contact: Contact = field(default_factory=Contact)
    server: Server | None = None

    @property
    def sample(self) -> Sample | None:
        """The last good one, however old."""
        return self.server.sample if self.server else None

    @property
    def current(self) -> Sample | None:
        """The same, while it can be trusted."""
        return self.server.sample if self.server and self.contact.is_fresh else None

    @property
    def addresses(self) -> tuple[str, ...]:
        """All that are known to lead to its server."""
        own = (self.own_address,) if self.own_address else ()
        return (self.address, *self.resolved, *self.aliases, *own)

    @property
    def failure(self) -> Failure | None:
        return self.contact.failure

    @property
    def confirmed_hosts(self) -> tuple[str, ...]:
        """Its own host, or the IP addresses that its name must lead to."""
        port = split_address(self.address)[1]
        confirmed = (host for host, at in map(split_address, self.confirmed) if at == port)
        return (*confirmed, *self.real_hosts)

    def spreads_connections(self, now: float) -> bool:
        return len(self.moved_at) == MOVES_OFTEN and now - self.moved_at[0] < MOVES_COUNT_FOR

    @property
    def named(self) -> bool:
        return self.origin.target == self.address

    @property
    def role(self) -> Role | None:
        if self.server is None:
            return "sentinel" if self.origin.sentinel else None
        return self.server.sample.role

    @property
    def only_heard_of(self) -> bool:
        """Discovered, and never reached from here, or no longer allowed to be."""
        failure = self.contact.failure
        if self.origin.target is not None:
            return False
        if self.server is not None:
            return failure is not None and failure.kind is FailureKind.NOT_ALLOWED
        return failure is None or not failure.turns_clients_away

    @property
    def is_down(self) -> bool:
        failure = self.contact.failure
        return failure is not None and not failure.blinds and not self.only_heard_of

    @property
    def reached_over_loopback(self) -> bool:
        address = self.resolved[0] if self.resolved else self.address
        if self.resolved and not ip_of(split_address(address)[0]):
            return False
        return is_loopback(address)
