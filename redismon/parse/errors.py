"""What an error reply means. Only the first word is stable between versions."""

from redismon.facts.observations import BUSY_WITH, PROTECTED_MODE, Failure, FailureKind
from redismon.facts.text import printable

_PASSING = ("LOADING", "BUSY", "MASTERDOWN", "TRYAGAIN", "CLUSTERDOWN", "MISCONF", "ERR No such")


def is_refusal(error: str) -> bool:
    """Whether asking again on this connection would get the same answer."""
    return not error.startswith(_PASSING)


def failure_of_info(error: str) -> Failure:
    quoted = printable(error.partition(", with args")[0], 160)
    if error.startswith("BUSY"):
        kind = "script" if "SCRIPT KILL" in error else "other"
        return Failure(
            FailureKind.BUSY, BUSY_WITH["function" if "FUNCTION KILL" in error else kind]
        )
    if error.startswith("LOADING"):
        return Failure(FailureKind.BUSY, "loading its data")
    if error.startswith("ERR max number of clients"):
        return Failure(FailureKind.MAX_CLIENTS, "out of connections (maxclients)")
    if error.startswith(("NOAUTH", "ERR operation not permitted")):
        return Failure(FailureKind.AUTH, "it needs a password, and none was given")
    if error.startswith("DENIED"):
        return Failure(FailureKind.AUTH, PROTECTED_MODE)
    if error.startswith("NOPERM"):
        return Failure(FailureKind.FORBIDDEN, "the ACL user may not run INFO")
    return Failure(FailureKind.FORBIDDEN, f"INFO is refused: {quoted}")
