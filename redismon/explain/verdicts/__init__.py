"""The rules, each with what only pasted text can show of its fault."""

from redismon.explain.verdicts import buffers, cluster, disk, links
from redismon.rules import registry
from redismon.rules.base import AnyRule

_OF_PASTED_TEXT: tuple[AnyRule, ...] = (*buffers.RULES, *cluster.RULES, *disk.RULES, *links.RULES)
RULES = registry.RULES | {rule.id: rule for rule in _OF_PASTED_TEXT}
