"""Which two nodes a link joins, and what each of them says of it in this round."""

from msgspec import Struct

from redismon.facts.sample import Client, ReplicaLine, Sample


class Pair(Struct, eq=False):
    """Only the Pairing changes it."""

    upstream: str
    replica: str
    connected_to: str | None = None  # the replica's master_host and master_port
    via: str | None = None  # the same, if it is a tunnel or a proxy
    listed_as: str | None = None  # the address in the upstream's slaveN line
    line: ReplicaLine | None = None
    client: Client | None = None
    connection: str | None = None  # names the last client seen, across gaps in the samples
    reconnected: bool = False  # in the upstream's latest sample
    # The replica's current sample, if it says that it follows this upstream.
    replica_sample: Sample | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.upstream, self.replica
