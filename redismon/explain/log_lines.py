"""One line of a server's log with its parts told apart, in any of the log and timestamp formats."""

import re
from calendar import timegm
from functools import lru_cache

from msgspec import Struct

from redismon.explain.messages.kinds import LogMessageKind, Message
from redismon.explain.messages.matching import message_at, message_in
from redismon.explain.messages.process import CONFIG_ERROR, FILE_ERROR
from redismon.explain.quotes import Quote
from redismon.explain.unwrap import label_of

LONGEST_KEPT = 1200
LONGEST_PREFIX = 4000  # an export can put a pod's labels before the message
NO_YEAR = 1972  # a leap year, so that 29 February is a date
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_STAMP = (
    rf"\d\d? [A-Z][a-z]{{2}} (?:\d{{4}} )?{_CLOCK}"
    rf"|\d{{4}}-\d\d-\d\d[T ]{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?|\d{{13}}\b"
)
_TAG = r"(?:(?:Dual channel replication:|<Dual Channel>|Replica bio thread:|\(Non critical\)) )?"
_HEADER = re.compile(
    rf"(?:(?<!\d)(\d{{1,7}}(?::\d{{1,7}})?):([MSCX])|\[(\d{{1,7}})\]) {{1,4}}({_STAMP})"
    rf" {{0,4}}(?:([.*#•-]) {{1,8}})?{_TAG}"
)
# Valkey's logfmt and JSON.
_FIELDS = re.compile(
    r'\bpid"?[=:] ?(\d{1,7})[, ]{1,2}"?role"?[=:] ?"?([\w/ ]{1,20}?)"?[, ]{1,2}"?timestamp"?[=:] ?'
    rf'"?({_STAMP}).{{0,40}}?message"?[=:] ?"{_TAG}'
)
_ROLES = {"primary": "M", "master": "M", "replica": "S", "slave": "S", "sentinel": "X"}
_ANY_STAMP = re.compile(rf"(?<!\d)(?:{_STAMP})|[A-Z][a-z]{{2}} {{1,2}}\d\d? {_CLOCK}")
_TIME = re.compile(r"(\d\d):(\d\d):(\d\d)(?:[.,](\d+))?(?:([+-]\d\d):?(\d\d))?")

_OF_A_CLIENT = re.compile(r"\b(?:[a-z-]{2,12}=|[ps]?subscribe $)")
_NOT_OF_A_LINK = (LogMessageKind.BROKE, LogMessageKind.MENDED, LogMessageKind.NEEDS_ALL)
_PREFIX = re.compile(r"^.{0,200}(?: \| |\]: |\dZ (?:std\w{3} F )?)")
_FILE_ERROR = re.compile(FILE_ERROR.pattern)


class LogLine(Struct, gc=False):
    message: Message | None  # None: a log line that only shows that time has passed
    about: str | None
    quote: Quote
    label: str | None
    pid: str | None
    role: str | None  # M, S, C for a child, or X for Sentinel
    time: float | None  # in NO_YEAR where the log gives none
    is_warning: bool = False
    begins: int = 0  # where the message begins in the quote
    before: "LogLine | None" = None  # the line before it, if that may give its reason
    asked_at: str | None = None  # the server that gave this reply

    @property
    def words(self) -> str:
        return self.quote.text[self.begins :]

    @property
    def topic(self) -> str:
        return self.message.topic if self.message else ""

    @property
    def fault(self) -> str | None:
        """The cause that it gives for a broken link."""
        return (
            (self.message.topic or None)
            if self.message and self.message.kind not in _NOT_OF_A_LINK
            else None
        )

    @property
    def date(self) -> float | None:
        return self.time if self.time and self.time > 1e9 else None


def headed_line(line: str, file: str, number: int) -> LogLine | None:
    role: str | None
    if header := _HEADER.search(line, 0, LONGEST_PREFIX):
        pid, role, old_pid, stamp, level = header.groups()
        # Two numbers are KeyDB's process and thread, or grep's line number and the process.
        pid = old_pid or (None if ":" in pid else pid)
    elif "timestamp" in line and (header := _FIELDS.search(line, 0, 600)):
        pid, role, stamp = header[1], _ROLES.get(header[2], "C"), header[3]
        level = "#" if "warning" in header[0] else None
    else:
        return None
    start, end = header.span()
    known = message_at(line, end)
    if known is None and "addr=" in line and (later := message_in(line, end)):
        known = later[1:]
    if known is None and level == "#" and _FILE_ERROR.match(line, end):
        known = FILE_ERROR, None
    message, about = known or (None, None)
    quote = Quote(file, number, line[start : start + LONGEST_KEPT])
    label = label_of(line[:start]) if start else None
    if label is None and start and line.endswith(("}", "},", "}]")):
        label = label_of(line[end:].partition('",')[2])
    return LogLine(
        message, about, quote, label, pid, role, time_of(stamp), level == "#", end - start
    )


def bare_line(line: str, file: str, number: int) -> LogLine | None:
    """A message whose header was cut off, or that syslog gave a header of its own."""
    found = message_in(line)
    if found is None:
        return None
    start, message, about = found
    stamps = _ANY_STAMP.findall(line, 0, start)
    begins = start
    if message.topic == "buffer" and (client := _OF_A_CLIENT.search(line, 0, start)):
        begins = client.start()
    quote = Quote(file, number, line[begins : begins + LONGEST_KEPT])
    time = time_of(stamps[-1]) if stamps else None
    return LogLine(message, about, quote, label_of(line[:begins]), None, None, time)


def config_error(setting: LogLine, known: LogLine | None, line: str, number: int) -> LogLine:
    """A server prints the line of its configuration that it refuses, and then its reason."""
    words = _PREFIX.sub("", line)[:LONGEST_KEPT]
    quote = Quote(setting.quote.file, number, words, may_hold_data=True)
    error = known or LogLine(CONFIG_ERROR, None, quote, setting.label, None, None, setting.time)
    error.before = setting
    return error


@lru_cache(maxsize=16)
def time_of(stamp: str) -> float | None:
    """A stamp without a zone is read as UTC. An impossible one is unknown."""
    clock = _TIME.search(stamp)
    if clock is None:
        return int(stamp) / 1000
    day = _day(stamp[: clock.start()])
    hours, minutes, seconds, fraction, zone, zone_minutes = clock.groups()
    if day is None or hours > "23" or minutes > "59" or seconds > "60":
        return None
    time = day + int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction or 0}")
    return time - int(zone) * 3600 - int(zone[0] + zone_minutes) * 60 if zone else time


@lru_cache(maxsize=64)
def _day(text: str) -> int | None:
    words = text.rstrip("T").replace("-", " ").split()
    if "-" in text:
        year, month, day = map(int, words)
    else:
        name, number = words[:2] if words[0].isalpha() else words[1::-1]
        year, day = int(words[2]) if words[2:] else NO_YEAR, int(number)
        month = _MONTHS.index(name) + 1 if name in _MONTHS else 0
    valid = 1970 <= year <= 2200 and 1 <= month <= 12 and 1 <= day <= 31
    return timegm((year, month, day, 0, 0, 0)) if valid else None
