"""The daemon's log, on standard error."""

import json
import logging
import os
import time
from functools import cache

from redismon.facts.text import printable
from redismon.service.log_writer import LogWriter

_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class LineFormatter(logging.Formatter):
    """One line for each message, so that text from a server cannot forge another."""

    def __init__(self, journal: bool = False) -> None:
        super().__init__()
        self._journal = journal

    def format(self, record: logging.LogRecord) -> str:
        # The journal keeps the time itself, and takes the level from this prefix.
        prefix = f"<{_PRIORITIES.get(record.levelno, 7)}>" if self._journal else ""
        return "\n".join(prefix + line for line in self._lines(record))

    def _lines(self, record: logging.LogRecord) -> list[str]:
        head = "" if self._journal else f"{_when(record)} {record.levelname} "
        lines = [head + record.getMessage()]
        if record.exc_info:
            lines += [f"  {line}" for line in self.formatException(record.exc_info).split("\n")]
        return [printable(line) for line in lines]


class JsonFormatter(LineFormatter):
    """One object for each message, with whatever was passed as `extra={"fields": ...}`."""

    def _lines(self, record: logging.LogRecord) -> list[str]:
        entry = {
            "time": _when(record),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return [json.dumps({key: printable(str(value)) for key, value in entry.items()})]


def _when(record: logging.LogRecord) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))


def _writes_to_journal() -> bool:
    """The variable alone is not enough: children inherit it, wherever their output goes."""
    try:
        stream = os.fstat(2)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


@cache
def standard_error() -> LogWriter:
    return LogWriter(descriptor=2)


def start_logging(log_format: str = "text") -> None:
    handler = standard_error()
    formatter = JsonFormatter if log_format == "json" else LineFormatter
    handler.setFormatter(formatter(_writes_to_journal()))
    logging.getLogger().handlers = [handler]
    logging.getLogger("redismon").setLevel(logging.INFO)
    logging.captureWarnings(True)
