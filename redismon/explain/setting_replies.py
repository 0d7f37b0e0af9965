"""The few settings and values that show a fault by themselves, however they were printed."""

import re
from collections.abc import Iterator

from redismon.explain.addresses import why_unusable
from redismon.explain.diagnoses import break_ins
from redismon.explain.diagnoses.row import LoggedCause
from redismon.explain.faults.row import FaultKind
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.provenance import Lines, Speaker
from redismon.explain.quotes import MOST_QUOTES, Quote
from redismon.explain.stated import cause_in

MOST_FAULTS = 256
_ANNOUNCES: dict[str, FaultKind] = {
    "replica-announce-ip": "listed_address",
    "slave-announce-ip": "listed_address",
    "cluster-announce-ip": "member_address",
    "announce-ip": "peer_address",
}
_NAME = f"(dir|dbfilename|path|loadmodule|{'|'.join(_ANNOUNCES)})"
_VALUE = r"""(?:"([^"]{1,300})"|'([^']{1,300})'|([^\s"',]{1,300}))"""
# On one line: a map, a config file, or CONFIG SET as MONITOR shows it. Not in a sentence.
_PAIR = re.compile(
    rf"""(?:["']|^\W{{0,20}}|(?i:set|sentinel) ){_NAME}["']? ?(?:=>|[:,])? {_VALUE}"""
)
_WORTH_READING = re.compile(r"dir|dbfilename|path(?![=/])|loadmodule|announce-ip|\* \* ")
_NAME_ALONE = re.compile(rf"""(?<![^\s"'_]){_NAME}["'*_\s]{{0,9}}$""")
_VALUE_ALONE = re.compile(rf"{_VALUE}[*_\s]{{0,9}}$")


class SettingReplies:
    def __init__(self) -> None:
        self.lines = 0
        self._name: str | None = None  # whose value is the next line
        self._faults: dict[tuple[Speaker, FaultKind], tuple[LoggedCause, str, list[Quote]]] = {}

    def read(self, line: str, file: str, number: int, speaker: Speaker) -> None:
        line = line[:2000]
        if self._name is None and not _WORTH_READING.search(line):
            return
        pairs = [(name, "".join(value)) for name, *value in _PAIR.findall(line)]
        before, alone = self._name, _NAME_ALONE.search(line)
        self._name = alone[1] if alone else None
        if before and not alone and not pairs and (value := _VALUE_ALONE.search(line)):
            pairs = [(before, value[value.lastindex or 0].rstrip("*_"))]
        for name, text in pairs:
            self._take(name, text, Quote(file, number, f"{name} {text}"), speaker)
        if "* * " in line and (cause := cause_in(line)) is break_ins.PLANTED_JOB:
            self._note(speaker, cause.of, cause, "", Quote(file, number, "* * * *"))

    def _take(self, name: str, value: str, quote: Quote, speaker: Speaker) -> None:
        if name in _ANNOUNCES:
            if cause := why_unusable(value, None):
                self._note(speaker, _ANNOUNCES[name], cause, value, quote)
        elif (cause := cause_in(quote.text)) and cause in break_ins.ROWS:
            self._note(speaker, cause.of, cause, "", quote)

    def _note(
        self, speaker: Speaker, kind: FaultKind, cause: LoggedCause, about: str, quote: Quote
    ) -> None:
        self.lines += 1
        if len(self._faults) < MOST_FAULTS:
            _, _, quotes = self._faults.setdefault((speaker, kind), (cause, about, []))
            quotes += [quote] * (len(quotes) < MOST_QUOTES)

    def faults(self) -> Iterator[LoggedFault]:
        for (speaker, kind), (cause, about, quotes) in self._faults.items():
            is_a_setting = not about and cause is not break_ins.PLANTED_JOB
            stated = tuple(dict.fromkeys(quote.text for quote in quotes if is_a_setting))
            yield LoggedFault(kind, about or None, cause, Lines(quotes, stated=stated), speaker)
