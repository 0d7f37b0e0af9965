"""Tells whose snapshot could not be loaded: the same lines serve a start and a full sync."""

from msgspec.structs import replace

from redismon.explain.log_lines import LogLine
from redismon.explain.messages.kinds import LogMessageKind, Message

MOST_HELD = 8
_OF_A_LINK = (
    LogMessageKind.CONNECTING,
    LogMessageKind.RECEIVING,
    LogMessageKind.STILL_RECEIVING,
    LogMessageKind.RECEIVE_FAILED,
)


class LoadErrors:
    def __init__(self) -> None:
        self._is_starting: bool | None = None
        self._held: list[LogLine] = []  # until a line shows which it is

    def sort(self, line: LogLine, message: Message) -> list[LogLine]:
        """The lines to act on now."""
        if message.kind is LogMessageKind.STARTED:
            earlier, self._is_starting = self.release(), True
            return [*earlier, line]
        if message.kind in _OF_A_LINK:
            self._is_starting = False
        elif message.topic == "start":
            self._is_starting = message.kind is LogMessageKind.BROKE
        elif message.kind is LogMessageKind.UNREADABLE:
            self._held = [*self._held, line][:MOST_HELD]
            return [] if self._is_starting is None else self.release()
        return [line] if self._is_starting is None or not self._held else [*self.release(), line]

    def release(self) -> list[LogLine]:
        held, self._held = self._held, []
        return [self._decided(line, line.message) for line in held if line.message]

    def _decided(self, line: LogLine, message: Message) -> LogLine:
        is_starting = line.role != "S" if self._is_starting is None else self._is_starting
        if is_starting:
            return replace(line, message=replace(message, kind=LogMessageKind.BROKE, topic="start"))
        return replace(line, message=replace(message, kind=LogMessageKind.RECEIVE_FAILED))
