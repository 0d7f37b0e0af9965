"""Whether an upstream refuses a replica's credentials. Its counters name no replica."""

from redismon.facts.streaks import Tally
from redismon.rules.why.cause import Cause
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

RECENTLY = 10.0
_KEEP_IT = "Put it in the replica's configuration too, or a restart undoes it."


def refused_login(link: Link, upstream: Node, replica: Node, snapshot: Snapshot) -> Cause | None:
    source, address = upstream.current, upstream.address
    rising = {tally: each.count for tally in Tally if (each := upstream.streak(tally, RECENTLY))}
    if source is None or not rising:
        return None
    # Clients get these errors too, but only replicas send REPLCONF.
    is_counted = source.stats is not None and source.stats.counts_refusals
    is_a_replica = Tally.REFUSED_HANDSHAKES in rising
    is_alone = sum(each.state != "online" for each in snapshot.links_below(address)) == 1
    has_failed_login = Tally.FAILED_LOGINS in rising or Tally.WRONGPASS in rising
    if is_counted and not is_a_replica and not has_failed_login:
        return None
    if Tally.WRONGPASS in rising and (is_a_replica or not is_counted or Tally.NOAUTH not in rising):
        name, error = "wrong_masterauth", Tally.WRONGPASS
        reason = f"{address} refuses its masterauth or masteruser"
        cure = f"Set masterauth on {link.replica} to the password of {address}. {_KEEP_IT}"
    elif Tally.NOPERM in rising and is_a_replica:
        name, error = "replica_not_permitted", Tally.NOPERM
        reason = f"its masteruser may not replicate from {address}"
        cure = f"Grant that user +psync +replconf +ping on {address}, and in its ACL file."
    elif Tally.NOAUTH in rising and (is_a_replica or not is_counted):
        name, error = "missing_masterauth", Tally.NOAUTH
        reason = f"{address} needs a password, and the replica has no masterauth"
        cure = f"Set masterauth on {link.replica} to the password of {address}. {_KEEP_IT}"
    elif Tally.FAILED_LOGINS in rising and Tally.WRONGPASS not in rising:
        name, error = "needless_masterauth", Tally.FAILED_LOGINS
        reason = f"it has a masterauth, and {address} has no password"
        cure = f"Set requirepass on {address}, or clear masterauth on {link.replica}."
    else:
        return None
    signs = {f"{error.lower()}_errors" if error.isupper() else error.value: rising[error]}
    return Cause(name, reason, (cure,), signs, is_certain=is_a_replica and is_alone)
