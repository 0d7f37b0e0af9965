"""Judges the advice that was followed in each episode, and adds the episodes up."""

from collections import Counter
from dataclasses import dataclass, field

from tests.chaos.advice.plan import Repair

SILENT_LOSS = "lost writes without saying so"
REFUSED = "gave a step that was refused"
WEAKENED = "left it less able to fail over"
CRASHED = "crashed"


@dataclass
class Piece:
    """One finding's advice, and what came of following it."""

    rule: str
    actions: list = field(default_factory=list)  # those that were tried
    silently_lost: set = field(default_factory=set)
    knowingly_lost: set = field(default_factory=set)
    refusal: str | None = None
    setbacks: tuple[str, ...] = ()
    cut_short: bool = False

    def __str__(self):
        facts = [
            *[f"{len(self.silently_lost)} writes lost unannounced"] * bool(self.silently_lost),
            *[f"{len(self.knowingly_lost)} writes lost as announced"] * bool(self.knowingly_lost),
            *[f"refused: {self.refusal}"] * bool(self.refusal),
            *self.setbacks,
        ]
        steps = ", ".join(self.actions) + ", stopped" * self.cut_short
        return f"{self.rule} ({steps}): {'; '.join(facts) or 'no harm'}"


class Account:
    """Charges each write that no node holds any more to the steps since the last reckoning."""

    def __init__(self):
        self._held = set()
        self._piece = None  # what goes missing before the first step is the fault's doing
        self.loss_named = False

    def before_step(self, piece, loss_named, held):
        self._piece, self.loss_named = piece, loss_named
        self._held |= held

    def reckon(self, held):
        if piece := self._piece:
            lost = piece.knowingly_lost if self.loss_named else piece.silently_lost
            lost |= self._held - held
        self._held = set(held)


@dataclass(frozen=True)
class Outcome:
    plan: Repair
    pieces: tuple[Piece, ...] = ()
    was_broken: bool = True  # still, when advice was first asked for
    is_broken: bool = True
    unknown_lines: frozenset = frozenset()
    rescued: int = 0  # of the lost writes, how many are in a copy that the advice had made
    crashed: bool = False

    @property
    def mistakes(self):
        checks = {
            SILENT_LOSS: any(piece.silently_lost for piece in self.pieces),
            REFUSED: any(piece.refusal for piece in self.pieces),
            WEAKENED: any(piece.setbacks for piece in self.pieces),
            CRASHED: self.crashed,
        }
        return [mistake for mistake, made in checks.items() if made]

    @property
    def ending(self):
        if not self.was_broken:
            return "The servers had ended the fault by themselves"
        if not self.pieces:
            return "The fault stayed, and the advice had no action"
        if self.is_broken:
            return "The fault stayed after the actions"
        return "The advice ended the fault"

    def __str__(self):
        rescued = f". A copy has {self.rescued} of the lost writes" * bool(self.rescued)
        return f"{' | '.join(map(str, self.pieces)) or 'No action'}{rescued}. {self.ending}"


def failed(outcomes):
    return any(outcome.mistakes for outcome in outcomes)


def table(outcomes):
    def made(mistake):
        return sum(mistake in outcome.mistakes for outcome in outcomes)

    def having(test):
        return sum(any(map(test, outcome.pieces)) for outcome in outcomes)

    pieces = [piece for outcome in outcomes for piece in outcome.pieces]
    broken = [outcome for outcome in outcomes if outcome.was_broken]
    ended = sum(bool(outcome.pieces) and not outcome.is_broken for outcome in broken)
    rows = [
        ("Episodes", len(outcomes), ""),
        ("Findings followed", len(pieces), ""),
        ("Episodes that lost writes without a warning", made(SILENT_LOSS), 0),
        ("Episodes with a refused step", made(REFUSED), 0),
        ("Episodes that ended less able to fail over", made(WEAKENED), 0),
        ("Episodes in which `check` crashed", made(CRASHED), 0),
        ("Episodes that lost writes after a warning", having(lambda p: p.knowingly_lost), ""),
        ("Episodes that stopped between two steps", having(lambda p: p.cut_short), ""),
        ("Episodes with no action", sum(not outcome.pieces for outcome in outcomes), ""),
        ("Episodes whose fault had ended by itself", len(outcomes) - len(broken), ""),
        ("Episodes whose fault the advice ended", f"{ended} of {len(broken)}", ""),
    ]
    lines = ["| Measure | Result | Limit |", "|---|---|---|"]
    lines += (f"| {measure} | {result} | {limit} |" for measure, result, limit in rows)
    if actions := Counter(action for piece in pieces for action in piece.actions):
        lines += ["", "Steps: " + ", ".join(f"{n} {name}" for name, n in actions.most_common())]
    if unknown := Counter(line for outcome in outcomes for line in outcome.unknown_lines):
        lines += ["", "Lines of advice that matched no form, and in how many episodes:", ""]
        lines += (f"{count:4}  {line}" for line, count in sorted(unknown.items()))
    return "\n".join(lines)
