"""Compares the gate's answer and the pages with what followed a mutation, and adds trials up."""

import re
from dataclasses import dataclass

from tests.chaos.gate.score import CRASHED, FALSE_REFUSAL, FALSE_SAFE, MOST_REFUSED_PERCENT
from tests.chaos.mutate.mutations import Mutation
from tests.chaos.mutate.plan import Trial

LEAST_NAMED_PERCENT = 90

NOT_CHECKED = "called a harmful stop safe, and said that it had not checked the cause"
NO_PAGE = "no page for the fault"
ONLY_MENTIONED = "the page has the name, but not that it changed"
UNNAMED = "the page does not name the change"

# Advice about a full server says "maxmemory" whether or not anyone has changed it.
_TELLS_OF_CHANGE = re.compile(
    r"\b(went|changed|no longer|(was|were|been) (set|turned|switched|added|removed|deleted"
    r"|disabled|renamed|loaded|unloaded|raised|lowered)|lost the|gained|is gone)\b",
    flags=re.I,
)


def mentions(text, mutation):
    names = "|".join(map(re.escape, mutation.names))
    return bool(re.search(rf"(?<![\w-])({names})(?![\w-])", text, flags=re.I))


def names_change(page, mutation):
    if mutation.is_hidden:  # redismon can only point at it
        return mentions(page, mutation)
    sentences = re.split(r"\n|(?<=\.) ", page)
    return any(mentions(each, mutation) and _TELLS_OF_CHANGE.search(each) for each in sentences)


@dataclass(frozen=True)
class Outcome:
    plan: Trial
    mutation: Mutation
    faults: tuple[str, ...] = ()  # that the mutation caused by itself
    pages: tuple[str, ...] = ()  # summary and advice
    called_safe: bool = True
    harms: tuple[str, ...] = ()  # that the stop added
    lasting_faults: tuple[str, ...] = ()  # there both before and after the stop
    reasons: tuple[str, ...] = ()
    answer: str = ""  # all that the gate said of the node
    crashed: bool = False

    @property
    def is_refused_during_a_fault(self):
        """Such a refusal is right: safe means that the deployment works afterwards."""
        return bool(self.lasting_faults) and not (self.harms or self.called_safe)

    @property
    def is_harmless(self):
        return not (self.harms or self.is_refused_during_a_fault)

    @property
    def _gate_mistake(self):
        if self.harms and self.called_safe:
            admitted = self.mutation.is_hidden and mentions(self.answer, self.mutation)
            return NOT_CHECKED if admitted else FALSE_SAFE
        return FALSE_REFUSAL if self.is_harmless and not self.called_safe else None

    @property
    def _page_mistake(self):
        if not self.faults or any(names_change(page, self.mutation) for page in self.pages):
            return None
        if any(mentions(page, self.mutation) for page in self.pages):
            return ONLY_MENTIONED
        return UNNAMED if self.pages else NO_PAGE

    @property
    def mistakes(self):
        made = (self._gate_mistake, self._page_mistake, self.crashed and CRASHED)
        return [mistake for mistake in made if mistake]

    def __str__(self):
        parts = [f"Mutation: {self.mutation}"]
        if self.faults:
            summaries = " | ".join(page.partition("\n")[0] for page in self.pages)
            parts += [f"By itself: {_first(self.faults)}", f"Pages: {summaries or 'none'}"]
        verdict = "safe" if self.called_safe else " | ".join(self.reasons)
        parts += [f"Gate: {verdict}", f"The stop: {_first(self.harms) or 'no harm'}"]
        return ". ".join(part.rstrip(".") for part in parts)


def _first(faults):
    return "; ".join(faults[:2]) + f"; and {len(faults) - 2} more" * (len(faults) > 2)


def _made(outcomes, *mistakes):
    return sum(mistake in outcome.mistakes for outcome in outcomes for mistake in mistakes)


def _refused(outcomes):
    return _made(outcomes, FALSE_REFUSAL), sum(outcome.is_harmless for outcome in outcomes)


def _named(outcomes):
    faults = sum(bool(outcome.faults) for outcome in outcomes)
    return faults - _made(outcomes, NO_PAGE, ONLY_MENTIONED, UNNAMED), faults


def failed(outcomes):
    (refused, harmless), (named, faults) = _refused(outcomes), _named(outcomes)
    too_strict = 100 * refused > MOST_REFUSED_PERCENT * harmless
    too_vague = 100 * named < LEAST_NAMED_PERCENT * faults
    return too_strict or too_vague or bool(_made(outcomes, FALSE_SAFE, CRASHED))


def _share(part, whole):
    return f"{part} of {whole} ({part / (whole or 1):.1%})"


def table(outcomes):
    during_a_fault = sum(outcome.is_refused_during_a_fault for outcome in outcomes)
    rows = [
        ("Stops", len(outcomes), ""),
        ("Harmful stops", sum(bool(outcome.harms) for outcome in outcomes), ""),
        ("Harmful stops called safe", _made(outcomes, FALSE_SAFE), 0),
        ("The same, with a hidden cause named as not checked", _made(outcomes, NOT_CHECKED), ""),
        ("Stops refused during a fault that outlasted them", during_a_fault, ""),
        ("Harmless stops refused", _share(*_refused(outcomes)), f"{MOST_REFUSED_PERCENT}%"),
        (
            "Faults of a mutation alone whose page names the change",
            _share(*_named(outcomes)),
            f"at least {LEAST_NAMED_PERCENT}%",
        ),
        ("Pages with the name, but not that it changed", _made(outcomes, ONLY_MENTIONED), ""),
        ("Pages without the name", _made(outcomes, UNNAMED), ""),
        ("Faults with no page", _made(outcomes, NO_PAGE), ""),
    ]
    lines = (f"| {measure} | {result} | {limit} |" for measure, result, limit in rows)
    return "\n".join(["| Measure | Result | Limit |", "|---|---|---|", *lines])
