"""A cause that pasted text can name, with the words that name it."""

from typing import Any

from redismon.explain.faults.row import FaultKind
from redismon.rules.diagnosis.row import Diagnosis


class LoggedCause(Diagnosis, frozen=True):
    """Its patterns are regular expressions. Without a reason, it lends them to a live row."""

    words: str = ""  # anywhere in the line of a server's fault
    message: str = ""  # the beginning of a line that is itself the fault `of`
    of: FaultKind = "start"
    socket: str = ""  # in the error of a replica's connection to its master
    reply: str = ""  # in the master's reply to a replica
    transfer: str = ""  # the beginning of a line that ends a full sync
    vagueness: int = 0  # it gives way to any cause with a lower number
    is_a_guess: bool = False  # its advice is left out where the text states a reason


def cause(name: str, reason: str = "", *advice: str, **naming: Any) -> LoggedCause:
    return LoggedCause(name, reason=reason, advice=advice, **naming)
