"""Which servers can load a full sync from which."""

import re

from redismon.facts.sample import Sample

# The first Redis release that writes each RDB format. Each release reads the earlier formats too.
_RDB_FORMATS = ((3, 2), (4, 0), (5, 0), (7, 0), (7, 2), (7, 4), (8, 6), (8, 8))
RELAXED = "rdb-version-check"  # a setting of Valkey
_VERSION = re.compile(r"(\d{1,4})\.(\d{1,4})", re.ASCII)


def can_sync(replica: Sample, master: Sample, is_relaxed: bool = False) -> bool | None:
    """Valkey gives its `redis_version` as 7.2, and trades snapshots with Redis on those terms."""
    reads, writes = (_rdb_format(each.info.redis_version) for each in (replica, master))
    if reads is None or writes is None:
        return None
    if reads < writes:
        return is_relaxed and has_only_shared_types(master)
    return not has_expiring_fields_for(replica, master)


def has_only_shared_types(master: Sample) -> bool:
    """Whether Valkey knows all that is in this newer snapshot. INFO can show that only for the
    format of Redis 7.4, whose one new type of data is a hash with expiring fields."""
    may_add_more = master.keys_with_expiring_fields or master.modules or master.info.cluster_enabled
    return _rdb_format(master.info.redis_version) == _rdb_format("7.4") and not may_add_more


def has_expiring_fields_for(replica: Sample, master: Sample) -> bool:
    """Valkey 9 writes the old format for any other server, and that cannot hold such fields."""
    found = _VERSION.match(replica.info.valkey_version or "")
    has_them = bool(master.info.valkey_version and master.keys_with_expiring_fields)
    return has_them and not (found and int(found[1]) >= 9)


def _rdb_format(version: str | None) -> int | None:
    found = _VERSION.match(version or "")
    if found is None:
        return None
    return sum(first <= (int(found[1]), int(found[2])) for first in _RDB_FORMATS)


def product_and_version(sample: Sample) -> str:
    return f"{sample.engine.name} {sample.version}"
