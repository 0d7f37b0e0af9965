"""The faults that only pasted text reports: the rule for each, and what it says."""

from redismon.explain.faults import clients, cluster, identity, sentinel, server

_ROWS = server.ROWS | clients.ROWS | cluster.ROWS | sentinel.ROWS | identity.ROWS
FAULTS = {kind: row for (kind, _), row in _ROWS.items()}
RULE_OF = dict(_ROWS.keys())
