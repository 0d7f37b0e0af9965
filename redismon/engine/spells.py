"""Faults that come and go, and never last long enough at a time for their rule's `for`."""

from redismon.engine.alerts import NEVER, Alert, State, must_last
from redismon.facts.recurrence import WINDOW_TIMES, comes_and_goes
from redismon.report.units import format_seconds
from redismon.rules.base import AlertKey, GraceReason, Problem, RuleSettings

LONGEST_WINDOW = 3600.0


class Spells:
    def __init__(self) -> None:
        # For each pending alert, by its id: when its problem began, and when it was last seen.
        self._seen: dict[AlertKey, dict[str, tuple[float, float]]] = {}

    def note(self, alert: Alert, problem: Problem, settings: RuleSettings, now: float) -> None:
        """Fires the alert if its problem has filled a third of the window, in several spells."""
        needed = must_last(problem, settings)
        is_counted = needed != NEVER and problem.grace is not GraceReason.FADING
        if alert.state is not State.PENDING or not is_counted:
            return
        window = min(WINDOW_TIMES * needed, LONGEST_WINDOW)
        earlier = self._seen.get(alert.key, {}).items()
        spells = {name: (began, end) for name, (began, end) in earlier if now - end < window}
        # An alert can date its problem back into an earlier spell.
        ends = (end for name, (_, end) in spells.items() if name != alert.id)
        self._seen[alert.key] = spells = spells | {alert.id: (max([alert.since, *ends]), now)}
        lengths = [end - began for began, end in spells.values()]
        if comes_and_goes(lengths, window) and sum(lengths) >= needed:
            alert.fire(now)
            span = format_seconds(now - min(began for began, _ in spells.values()))
            alert.summary += f" It has come and gone {len(spells)} times in {span}."

    def forget_old(self, now: float) -> None:
        for key, spells in list(self._seen.items()):
            if all(now - end > LONGEST_WINDOW for _, end in spells.values()):
                del self._seen[key]
