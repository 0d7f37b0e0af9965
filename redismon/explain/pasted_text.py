"""Deals each line of the files to the reader of its kind of text."""

import re
from collections.abc import Sequence

from redismon.errors import UserError
from redismon.explain.identities import Identities
from redismon.explain.log_lines import LogLine, bare_line, config_error, headed_line
from redismon.explain.logs import Logs
from redismon.explain.open_slots import OpenSlots
from redismon.explain.pod_list import PodList
from redismon.explain.printouts import Printouts
from redismon.explain.provenance import Speaker
from redismon.explain.sentinel_replies import SentinelReplies
from redismon.explain.setting_replies import SettingReplies
from redismon.explain.source import read_lines
from redismon.explain.unknown_warnings import ERROR, UnknownWarnings
from redismon.explain.unwrap import address_asked, heading_in, is_command, unwrap

_WORD = re.compile("[a-z]{2}")
_GROUP = re.compile(r"(?i)sentinel failover ([\w.-]{1,100})")


class PastedText:
    def __init__(self, paths: Sequence[str]) -> None:
        self.logs, self.printouts, self.identities = Logs(), Printouts(), Identities()
        self.sentinel_replies, self.open_slots = SentinelReplies(), OpenSlots()
        self.settings = SettingReplies()
        self.unknown_warnings, self.pods = UnknownWarnings(), PodList()
        self._command: str | None = None  # whose reply is the next line
        self._bad_setting: LogLine | None = None  # whose error is the next line
        for path in paths:
            for number, wrapped in read_lines(path):
                for line in unwrap(wrapped):
                    self._read(line, path if len(paths) > 1 else "", number)
            self.logs.end_log()
            self.printouts.ask(None)
            self.printouts.heading = self._command = self._bad_setting = None
        counts = {
            "log": self.logs.lines,
            **self.printouts.lines,
            "SENTINEL": self.sentinel_replies.lines,
            "cluster check": self.open_slots.lines,
            "other reply": self.settings.lines + self.identities.lines,
        }
        self.lines = {kind: count for kind, count in counts.items() if count}
        self._refuse_if_empty()

    def _refuse_if_empty(self) -> None:
        errors = self.unknown_warnings.quotes
        if not self.lines:
            raise UserError(
                "found nothing to evaluate: the text has no line of INFO, CLIENT LIST, CLUSTER "
                "NODES, SENTINEL or a Redis or Valkey log"
                + "".join(
                    f". It has an error that redismon does not recognise: {e}" for e in errors[:1]
                )
            )
        if self.lines.keys() == {"log"} and not self.logs.understood and not errors:
            raise UserError(
                "the log has no message that tells redismon whether the server is healthy; paste "
                "more of the log, or paste INFO"
            )

    def _read(self, line: str, file: str, number: int) -> None:
        if logged := headed_line(line, file, number):
            self._command = self._bad_setting = None
            self._read_logged(logged, line)
        elif is_command(line):
            self.logs.end_log()
            self.printouts.ask(address_asked(line))
            self._command = self._bad_setting = None
            self._read_bare(line, file, number, is_typed=True)
            self._command = line
        elif _WORD.search(line) or (line.strip() and self._bad_setting is None):
            self._read_bare(line, file, number, is_typed=False)
            self._command = None

    def _read_logged(self, logged: LogLine, line: str) -> None:
        self.logs.add(logged)
        if logged.message is None:
            file, number = logged.quote.file, logged.quote.number
            # A log line that was cut before its end may still show a client's buffer.
            if "# Client " in line:
                self.printouts.read(line, file, number)
            if logged.is_warning:
                self.unknown_warnings.add(file, number, logged.words)

    def _read_bare(self, line: str, file: str, number: int, is_typed: bool) -> None:
        self.printouts.heading = heading_in(line) or self.printouts.heading
        logged, setting, self._bad_setting = bare_line(line, file, number), self._bad_setting, None
        if setting is not None:
            logged = config_error(setting, logged, line, number)
        if logged is None:
            if not self._read_reply(line, file, number) and (error := ERROR.search(line)):
                words = "a command" if is_typed else line[error.start() :]
                self.unknown_warnings.add(file, number, words)
            return
        if logged.words.startswith(">>> '"):
            self._bad_setting = logged
        if self._command is not None:
            logged.asked_at = self.printouts.address
            if logged.topic == "no_candidate" and (group := _GROUP.search(self._command)):
                logged.about = group[1]
        self.logs.add(logged)

    def _read_reply(self, line: str, file: str, number: int) -> bool:
        self.pods.read(line)
        heading = self.printouts.heading
        speaker = Speaker(heading, self.printouts.address, heading)
        self.sentinel_replies.read(line, file, number, speaker)
        self.settings.read(line, file, number, speaker)
        return (
            self.identities.read(line, file, number, speaker)
            or self.open_slots.read(line, file, number)
            or self.printouts.read(line, file, number)
        )
