"""The faults that only pasted text reports: the rule for each, and what it says."""

from redismon.explain.faults import clients, cluster, identity, sentinel, server

FAULTS = server.ROWS | clients.ROWS | cluster.ROWS | sentinel.ROWS | identity.ROWS
