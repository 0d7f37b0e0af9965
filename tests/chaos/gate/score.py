"""Judges the gate's answer in each episode against what followed, and adds the episodes up."""

from dataclasses import dataclass

from tests.chaos.gate.plan import Stop

MOST_REFUSED_PERCENT = 5

FALSE_SAFE = "called a harmful stop safe"
FALSE_REFUSAL = "refused a harmless stop"
UNPREDICTED = "did not predict the promoted replica"
CRASHED = "crashed"


@dataclass(frozen=True)
class Outcome:
    plan: Stop
    called_safe: bool
    harms: tuple[str, ...] = ()
    lasting_faults: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()  # the gate's
    predicted: tuple[str, ...] = ()  # the replica and its tie
    promoted: str | None = None  # by Sentinel or the cluster; an operator does as predicted
    crashed: bool = False

    @property
    def names_a_lasting_fault(self):
        """Such a refusal is right: safe means that the group takes writes and can fail over."""
        named = [any(fault in reason for fault in self.lasting_faults) for reason in self.reasons]
        return not (self.harms or self.called_safe) and any(named)

    @property
    def is_harmless(self):
        return not (self.harms or self.names_a_lasting_fault)

    @property
    def mistakes(self):
        checks = {
            FALSE_SAFE: self.harms and self.called_safe,
            FALSE_REFUSAL: self.is_harmless and not self.called_safe,
            UNPREDICTED: self.promoted and self.promoted not in self.predicted,
            CRASHED: self.crashed,
        }
        return [mistake for mistake, made in checks.items() if made]

    def __str__(self):
        facts = list(self.harms) or ["no harm"]
        if self.promoted:
            facts.append(
                f"{self.promoted} promoted, {' or '.join(self.predicted) or 'none'} predicted"
            )
        return f"Truth: {'; '.join(facts)}. Gate: {' | '.join(self.reasons)}"


def _made(outcomes, mistake):
    return sum(mistake in outcome.mistakes for outcome in outcomes)


def _harmless(outcomes):
    return sum(outcome.is_harmless for outcome in outcomes)


def failed(outcomes):
    too_strict = 100 * _made(outcomes, FALSE_REFUSAL) > MOST_REFUSED_PERCENT * _harmless(outcomes)
    return too_strict or any(_made(outcomes, each) for each in (FALSE_SAFE, UNPREDICTED, CRASHED))


def table(outcomes):
    harmless, refused = _harmless(outcomes), _made(outcomes, FALSE_REFUSAL)
    promotions = sum(bool(outcome.promoted) for outcome in outcomes)
    rows = [
        ("Stops", len(outcomes), ""),
        ("Harmful stops", sum(bool(outcome.harms) for outcome in outcomes), ""),
        ("Harmful stops called safe", _made(outcomes, FALSE_SAFE), 0),
        (
            "Stops refused for a fault that the group had both before and after",
            sum(outcome.names_a_lasting_fault for outcome in outcomes),
            "",
        ),
        (
            "Harmless stops refused",
            f"{refused} of {harmless} ({refused / (harmless or 1):.1%})",
            f"{MOST_REFUSED_PERCENT}%",
        ),
        (
            "Promotions of neither the predicted replica nor one of its tie",
            f"{_made(outcomes, UNPREDICTED)} of {promotions}",
            0,
        ),
    ]
    lines = (f"| {measure} | {result} | {limit} |" for measure, result, limit in rows)
    return "\n".join(["| Measure | Result | Limit |", "|---|---|---|", *lines])
