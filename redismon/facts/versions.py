"""Which servers can load a full sync from which."""

import re

from redismon.facts.sample import Sample

# The first Redis release that writes each RDB format. Each release reads the earlier formats too.
_RDB_FORMATS = ((3, 2), (4, 0), (5, 0), (7, 0), (7, 2), (7, 4), (8, 6), (8, 8))
_VERSION = re.compile(r"(\d{1,4})\.(\d{1,4})", re.ASCII)


def can_sync(replica: Sample, master: Sample) -> bool | None:
    """Valkey gives its `redis_version` as 7.2, and trades snapshots with Redis on those terms."""
    reads, writes = (_rdb_format(each.info.redis_version) for each in (replica, master))
    if reads is None or writes is None:
        return None
    return reads >= writes and not has_expiring_fields_for(replica, master)


def has_expiring_fields_for(replica: Sample, master: Sample) -> bool:
    """Valkey 9 writes the old format for any other server, and that cannot hold such fields."""
    found = _VERSION.match(replica.info.valkey_version or "")
    return bool(master.keys_with_expiring_fields) and not (found and int(found[1]) >= 9)


def _rdb_format(version: str | None) -> int | None:
    found = _VERSION.match(version or "")
    if found is None:
        return None
    return sum(first <= (int(found[1]), int(found[2])) for first in _RDB_FORMATS)


def product_and_version(sample: Sample) -> str:
    return f"{sample.engine.name} {sample.version}"
