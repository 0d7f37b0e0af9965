"""A cause, and how sure the evidence makes it."""

from msgspec import Struct

from redismon.report.result import Evidence


class Cause(Struct, frozen=True):
    id: str | None  # None if the evidence does not decide; the advice then has the candidates
    reason: str = ""  # a clause
    advice: tuple[str, ...] = ()
    signs: Evidence = {}
    is_certain: bool = True

    @property
    def sentence(self) -> str:
        """It follows another sentence."""
        if self.id is None:
            return ""
        return f" The {'' if self.is_certain else 'likely '}cause: {self.reason}."

    @property
    def evidence(self) -> Evidence:
        if self.id is None:
            return self.signs
        return {"cause" if self.is_certain else "likely_cause": self.id, **self.signs}
