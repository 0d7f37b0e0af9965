"""What to do about a replica that cannot load a full sync. A version belongs to one engine."""

from redismon.facts.engines import REDIS, VALKEY
from redismon.facts.versions import RELAXED, has_expiring_fields_for, product_and_version
from redismon.snapshot.node import Node


def make_compatible(replica: Node, master: Node) -> str:
    ours, theirs = replica.sample, master.sample
    if ours is None or theirs is None or not (ours.version and theirs.version):
        return (
            "Compare the engines and the versions of the two servers. With the same engine, the "
            "replica's version must not be the older one. Valkey does not load the snapshots of "
            "Redis 7.4 and later."
        )
    needs_valkey_9 = has_expiring_fields_for(ours, theirs)
    if ours.engine is theirs.engine:
        version = f"{VALKEY.name} 9" if needs_valkey_9 else product_and_version(theirs)
        return f"Upgrade {replica.address} to {version} or later."
    if ours.engine is REDIS and not needs_valkey_9:
        return f"Upgrade {replica.address} to Redis 7.2 or later, which loads what Valkey sends."
    same = f"Give {master.address} a replica of its own engine and version."
    if ours.engine is VALKEY and replica.profile.settings.get(RELAXED) == "strict":
        return (
            f"A newer Valkey does not help. {same} To move the data to Valkey, set {RELAXED} to "
            f"relaxed on {replica.address}. It then tries the snapshot, and fails only on a kind "
            "of data that it does not know."
        )
    return f"A newer {ours.engine.name} does not help. {same}"
