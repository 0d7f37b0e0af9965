"""What a log says of slow saves and delayed fsyncs."""

from collections import deque
from collections.abc import Callable, Iterator

from redismon.explain.claims import Claim, sentence
from redismon.explain.log_lines import Fact
from redismon.explain.messages import Sign
from redismon.explain.streak import Tally, elapsed
from redismon.report.result import Severity
from redismon.report.units import format_seconds, plural
from redismon.rules import bgsave_stall
from redismon.rules.fsync_stall import CHECK_THE_DISK

_SAVES = bgsave_stall.Settings()
_SAVE_LESS = "Save less often, save on a replica instead, or use a faster disk."


class DiskLog:
    def __init__(self) -> None:
        self.child: Fact | None = None  # the start of the save or rewrite under way
        self._for_sync = False
        self._longest: tuple[float, Fact, Fact, str] | None = None
        self._saves: deque[tuple[float, Fact, Fact]] = deque(maxlen=bgsave_stall.SAVES_COUNTED)
        self._busiest: tuple[float, list[Fact]] | None = None
        self._delays: Tally | None = None
        self._delays_in_saves = 0
        self.handlers: dict[Sign, Callable[[Fact], None]] = {
            Sign.STARTED: self._forget,
            Sign.CHILD_ENDED: self._forget,
            Sign.NEEDS_ALL: self._sync_asked,
            Sign.SAVING: self._begun,
            Sign.REWRITING: self._begun,
            Sign.CHILD_KILLED: lambda fact: self._ended(fact, "was killed after"),
            Sign.BROKE: self._outcome,
            Sign.MENDED: self._outcome,
            Sign.FSYNC_DELAYED: self._delayed,
        }

    def _forget(self, fact: Fact) -> None:
        self.child, self._for_sync = None, False

    def _sync_asked(self, fact: Fact) -> None:
        self._for_sync = True

    def _begun(self, fact: Fact) -> None:
        self.child = fact

    def _outcome(self, fact: Fact) -> None:
        if fact.message and fact.message.topic in ("save", "rewrite"):
            self._ended(fact, "ended only after")

    def _ended(self, fact: Fact, how: str) -> None:
        began, for_sync = self.child, self._for_sync
        took = elapsed(began, fact) if began else None
        self._forget(fact)
        if began is None or took is None:
            return
        if took > (self._longest[0] if self._longest else _SAVES.max_duration):
            self._longest = took, began, fact, how
        if not for_sync:
            self._saves.append((took, began, fact))
            self._weigh_saves()

    def _weigh_saves(self) -> None:
        saves = list(self._saves)
        if len(saves) < bgsave_stall.SAVES_COUNTED:
            return
        span = elapsed(saves[0][2], saves[-1][2])
        if span and min(took for took, _, _ in saves) >= bgsave_stall.SHORT_SAVE:
            busy = min(sum(took for took, _, _ in saves[1:]) / span, 1.0)
            if busy >= (self._busiest[0] if self._busiest else _SAVES.max_busy_ratio):
                self._busiest = busy, [fact for _, *facts in saves for fact in facts]

    def _delayed(self, fact: Fact) -> None:
        self._delays = self._delays or Tally(fact)
        self._delays.add(fact, self.child)
        self._delays_in_saves += self.child is not None

    def claims(self, name: str | None, end: Fact) -> Iterator[Claim]:
        server = name or "this server"
        self._ended(end, "has no end in the log, which goes on for")
        if self._longest:
            took, began, ended, how = self._longest
            what = "An AOF rewrite" if "rewriting" in began.quote.text else "A BGSAVE"
            yield Claim(
                "bgsave_stall",
                Severity.WARNING,
                f"{what} on {server} {how} {format_seconds(took)}. No other save or full sync "
                "can start while one runs.",
                [began.quote, *([ended.quote] if ended.message else [])],
                bgsave_stall.FIND_THE_CHILD,
                {"running_seconds": took},
                started_at=began.date,
            )
        elif self._busiest and not self._delays:
            busy, facts = self._busiest
            summary = f"Saves kept the disk of {server} busy {busy:.0%} of the time."
            yield Claim(
                "bgsave_stall", Severity.WARNING, summary, [fact.quote for fact in facts],
                (_SAVE_LESS,), {"busy_ratio": busy}, started_at=facts[0].date,
            )  # fmt: skip
        if self._delays:
            yield self._fsync_claim(server, self._delays)

    def _fsync_claim(self, server: str, delays: Tally) -> Claim:
        during = self._delays_in_saves
        advice = [CHECK_THE_DISK] * (during < delays.count) + [_SAVE_LESS] * (during > 0)
        return Claim(
            "fsync_stall",
            Severity.WARNING,
            sentence(
                f"the disk of {server} held up AOF fsync {plural(delays.count, 'time')}"
                f"{delays.within}; the log shows a save or rewrite running during "
                f"{f'{during:,} of them' if during else 'none of them'}."
            ),
            delays.quotes,
            tuple(advice),
            {"delayed_fsyncs": delays.count, "during_saves": during},
            started_at=delays.first.date,
        )
