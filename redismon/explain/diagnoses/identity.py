"""Why others cannot use an address that a node announces. The fault's row has the advice."""

from redismon.explain.diagnoses.row import cause

ROWS = (
    WILDCARD := cause(
        "wildcard", "that is an address to listen on, at which no other host can reach it"
    ),
    LOOPBACK := cause(
        "loopback", "that is the loopback, which leads each other node to its own host"
    ),
    PORT_ZERO := cause(
        "port_zero",
        "nothing can connect to port 0, which a server with only a tls-port may announce",
    ),
    NO_HOST := cause("no_host", "the host is empty"),
    UNKNOWN_OWNER := cause(
        "unknown_owner",
        "it knows no address for the master of that slot",
        "CLUSTER NODES shows that master with the flag noaddr.",
    ),
    VARIABLE := cause("variable", "that is a variable which was not expanded"),
)
