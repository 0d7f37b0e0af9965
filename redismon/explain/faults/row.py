"""What is said of one kind of trouble."""

from msgspec import Struct

from redismon.report.result import Severity
from redismon.rules.base import RuleId

INFO, WARNING, CRITICAL = Severity.INFO, Severity.WARNING, Severity.CRITICAL


class Row(Struct, frozen=True):
    rule: RuleId
    severity: Severity
    wording: str  # `reported` fills in the fields
    advice: tuple[str, ...]  # where the text names no cause
    is_ordinary: bool = False  # it is no finding once it has ended
