"""The table of diagnoses, with the rows that only a log line can name."""

from redismon.explain.diagnoses import links, servers
from redismon.rules.diagnosis import table

TABLE = table.Table(*table.TABLE.rows, *links.ROWS, *servers.ROWS)
