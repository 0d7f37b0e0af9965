"""The table of diagnoses, with the rows that only pasted text can name."""

from redismon.explain.diagnoses import break_ins, host, identity, links, peers, start
from redismon.rules.diagnosis import table

# Where the words of two rows are in one line, the earlier row wins.
GROUPS = (break_ins, host, start, peers, identity, links)
CAUSES = {row.id: row for group in GROUPS for row in group.ROWS}
TABLE = table.Table(*table.TABLE.rows, *CAUSES.values())
