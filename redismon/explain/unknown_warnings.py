"""The warnings and errors that redismon does not know. They are shown, and never called healthy."""

import re
from collections.abc import Iterator

from redismon.explain.deployment import DEPLOYMENT
from redismon.explain.quotes import Quote
from redismon.report.result import Unchecked
from redismon.report.units import plural

MOST_SHOWN = 8
_MAY_BE_MISSED = ("link_down", "node_down", "persistence_failed")
# Outside a server's log: redis-cli, a start-up script, or Kubernetes.
ERROR = re.compile(
    r"(?=[(\[CEFNPTWep])(?:"  # makes the search several times faster
    r"\(error\) |\[(?:ERR|WARNING)\]|\b(?:ERROR|FATAL|CrashLoopBackOff)\b|Could not connect to "
    # An application's exception, or the reply in it.
    r"|(?:Error|Exception|\berror): |\bE(?:CONNRE|NOTFOUND|TIMEDOUT|HOSTUNREACH)"
    r"|\b(?:ERR(?! unknown command)|NOAUTH|WRONGPASS|NOPERM|CROSSSLOT|TRYAGAIN) \w"
    r"|\bprobe failed|Permission denied)"
)
_NO_DIGITS = str.maketrans("", "", "0123456789")


class UnknownWarnings:
    def __init__(self) -> None:
        self.count = 0
        self._quotes: dict[str, Quote] = {}  # the first of each that differs in more than numbers

    def add(self, file: str, number: int, words: str) -> None:
        self.count += 1
        if len(self._quotes) < MOST_SHOWN:
            quote = Quote(file, number, words[:1000], may_hold_data=True)
            self._quotes.setdefault(quote.text[:60].translate(_NO_DIGITS), quote)

    @property
    def quotes(self) -> list[str]:
        return [str(quote) for quote in self._quotes.values()]

    def unchecked(self) -> Iterator[Unchecked]:
        if self.count:
            lines = "; ".join(q if self._has_files else f"line {q}" for q in self.quotes)
            reason = (
                f"the text has {plural(self.count, 'warning')} that redismon does not recognise, "
                f"which may indicate a problem; read {lines}"
            )
            yield from (Unchecked(rule, DEPLOYMENT, None, reason) for rule in _MAY_BE_MISSED)

    @property
    def _has_files(self) -> bool:
        return any(quote.file for quote in self._quotes.values())
