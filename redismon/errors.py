"""The one exception that commands show to the user, and the one place that hides passwords."""

import re

HIDDEN = "***"
# In each, the first group stays and the rest of the match is hidden.
_SECRETS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # A URL whose password has a space in it. As a path, a URL has lost one of its slashes.
        r"(\w://?)[^\s/:@\[]{0,256}:(?!\d+(?:[\s/:;,.)]|$)).{0,256}(?=@)",
        # Any word with a colon before an @, but not a socket's path or a cluster's host:port@port.
        r"((?<!\S)[^\s:]*:/{0,2}+)(?!/|\d+@\d+(?![\w.]))\S+(?=@)",
        r"((?:pass|passwd|password|pwd|auth|token|secret|[?&_]key|apikey)=)[^\s'\"]+",
        r"(hooks\.slack\.com/\w+/)[^\s'\"]+",
    )
)
# How our own messages show the syntax.
_HINT = re.compile(r"( (?:write|or|as) (?:user)?:password@host\b)")


def hide_passwords(text: str) -> str:
    """For text that may repeat what a user typed, since a URL can be typed in any place."""
    pieces = _HINT.split(text)
    for pattern in _SECRETS:
        pieces[::2] = [pattern.sub(rf"\1{HIDDEN}", piece) for piece in pieces[::2]]
    return "".join(pieces)


class UserError(Exception):
    """Bad input or surroundings. Printed without a traceback; the exit code is 3."""

    def __init__(self, message: str) -> None:
        super().__init__(hide_passwords(message))
