"""Judges what the daemon said in each episode against the truth, and adds the episodes up."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from tests.chaos.ledger import WRITE_BYTES, Truth
from tests.chaos.plan import Plan
from tests.chaos.stories.chronicle import Chronicle
from tests.chaos.stories.compare import MISMATCHES, claims_in, mismatches

NO_REPLY = "may not have received a reply"
LONG_OUTAGE = 30
PAGE_ALONE = ("writes_lost", "split_brain")
CLIENTS_MOVE_WITHIN = 12  # seconds

MISSED = "missed a loss that polls saw"
INVENTED = "reported a loss that did not happen"
INVENTED_UNANSWERED = "reported writes without a reply, and none was dropped"
NEEDLESS_PAGE = "paged with no fault"
STUCK = "an alert stuck after healing"
OVERSTATED = '"at least N" was above the truth'
SILENT = f"no page in an outage of over {LONG_OUTAGE} s"
REPEATED = "a fault paged more often than it may"
FAILING = {MISSED, INVENTED, INVENTED_UNANSWERED, NEEDLESS_PAGE, STUCK, SILENT, REPEATED}
FAILING |= set(MISMATCHES)


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    truth: Truth
    losses: tuple[dict, ...] = ()  # each wording of a writes_lost finding
    pages: tuple[str, ...] = ()  # the rule of each
    incidents: tuple[tuple[str, tuple[str, ...]], ...] = ()  # rule, and each page's severity
    pages_before_faults: int = 0
    outage_seconds: float = 0
    misdirected_seconds: float = 0  # for which a demoted master refused a stale client's writes
    stuck: tuple[str, ...] = ()
    post_mortems: tuple[dict, ...] = ()  # as the API gives them
    events: tuple[dict, ...] = ()  # also those of no incident
    review: dict | None = None  # of its deployment
    chronicle: Chronicle = field(default_factory=Chronicle)

    @property
    def faultless(self):
        return all(fault.kind == "monitor_restart" for fault in self.plan.faults)

    @property
    def only_unanswered(self):
        """No acknowledged write was lost, and no alert said that one was."""
        hedged = all(NO_REPLY in finding["summary"] for finding in self.losses)
        return bool(self.losses) and hedged and not self.truth.acknowledged

    @property
    def came_back(self):
        excused = self.truth.acknowledged or self.only_unanswered
        return bool(self.losses and self.truth.came_back and not excused)

    @property
    def paged_too_often(self):
        """Each fault may page once, and an incident may page again on becoming critical."""
        has_repeated = len(self.pages) > sum(len(pages) for _, pages in self.incidents)
        paged = 0
        for rule, pages in self.incidents:
            became_critical = pages[:2] == ("warning", "critical")
            has_repeated |= "warning" in pages[1:] and "critical" in pages
            paged += len(pages) - became_critical - (rule in PAGE_ALONE)
        # A client that stays on the demoted master is a second fault, with a cure of its own.
        paged -= self.misdirected_seconds > CLIENTS_MOVE_WITHIN and "writes_refused" in self.pages
        return has_repeated or paged > max(len(self.plan.faults), 1)

    @property
    def claimed(self):
        """The largest "at least N", in writes."""
        evidence = [finding["evidence"] for finding in self.losses]
        return max(map(_writes_claimed, evidence), default=0)

    def claims_over(self, factor):
        return 0 < self.truth.at_most * factor < self.claimed

    @cached_property
    def mismatches(self):
        most_lost = self.truth.at_most
        return mismatches(self.post_mortems, self.events, self.chronicle, most_lost, self.review)

    @property
    def mistakes(self):
        truth = self.truth
        unfounded = self.losses and not truth.acknowledged and not truth.came_back
        checks = {
            MISSED: truth.seen and not self.losses,
            INVENTED: unfounded and not self.only_unanswered,
            INVENTED_UNANSWERED: unfounded and self.only_unanswered and not truth.late,
            NEEDLESS_PAGE: self.pages_before_faults or (self.faultless and self.pages),
            STUCK: self.stuck,
            OVERSTATED: self.claims_over(1),
            SILENT: self.outage_seconds > LONG_OUTAGE and not self.pages,
            REPEATED: self.paged_too_often,
        }
        checks |= {kind: True for kind, _ in self.mismatches}
        return [mistake for mistake, made in checks.items() if made]

    def __str__(self):
        said = f"claimed {math.ceil(self.claimed)} of at most {self.truth.at_most}"
        return (
            f"{self.truth}; {said if self.losses else 'no writes_lost'}; "
            f"pages: {', '.join(self.pages) or 'none'}"
            + (f"; stuck: {', '.join(self.stuck)}" if self.stuck else "")
            + "".join(f"; {text}" for _, text in self.mismatches)
        )


def _writes_claimed(evidence):
    if evidence.get("lost_writes") is not None:
        return evidence["lost_writes"]
    return (evidence.get("lost_bytes") or 0) / WRITE_BYTES


def failed(outcomes):
    return any(FAILING.intersection(outcome.mistakes) for outcome in outcomes)


def table(outcomes):
    def count(test):
        return sum(bool(test(outcome)) for outcome in outcomes)

    def made(mistake):
        return count(lambda o: mistake in o.mistakes)

    lossy = count(lambda o: o.truth.acknowledged)
    unseen = count(lambda o: o.truth.acknowledged and not o.truth.seen and not o.losses)
    stories = [story for outcome in outcomes for story in outcome.post_mortems]
    events = sum(len(claims_in(story)) for story in stories)
    failovers = sum(len(story["failovers"]) for story in stories)
    rows = {
        "Episodes; those with no fault": f"{len(outcomes)}; {count(lambda o: o.faultless)}",
        "Episodes that lost acknowledged writes": (
            f"{lossy}; {made(MISSED)} missed although polls saw the writes, "
            f"{unseen} between two polls"
        ),
        "`writes_lost` with no acknowledged write lost": (
            f"{made(INVENTED)} of {len(outcomes) - lossy}"
        ),
        f"`writes_lost` only of writes that {NO_REPLY}": (
            f"{count(lambda o: o.only_unanswered)}; {made(INVENTED_UNANSWERED)} wrong"
        ),
        "`writes_lost` of writes that later came back": count(lambda o: o.came_back),
        '"At least N" was above the truth': f"{made(OVERSTATED)} of {count(lambda o: o.losses)}",
        '"At least N" was over twice the truth': count(lambda o: o.claims_over(2)),
        f"A fault of over {LONG_OUTAGE} s with no page": (
            f"{made(SILENT)} of {count(lambda o: o.outage_seconds > LONG_OUTAGE)}"
        ),
        "A fault paged more often than it may": f"{made(REPEATED)} of {count(lambda o: o.pages)}",
        "A page with no fault; an alert stuck after healing": (
            f"{made(NEEDLESS_PAGE)}; {made(STUCK)}"
        ),
        "Post-mortems; their events; their failovers": f"{len(stories)}; {events}; {failovers}",
        **{kind.capitalize(): made(kind) for kind in MISMATCHES},
    }
    lines = (f"| {measure} | {result} |" for measure, result in rows.items())
    return "\n".join(["| Measure | Result |", "|---|---|", *lines])
