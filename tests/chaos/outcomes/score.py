"""Compares the pages with what the clients went through, and adds episodes up."""

from dataclasses import dataclass

from tests.chaos.outcomes.causes import Cause
from tests.chaos.outcomes.experience import Harm
from tests.chaos.outcomes.plan import Service

PAGE_WITHIN = 30
# The manual says that these never join another finding's incident.
NEVER_GROUPED = ("writes_lost", "split_brain")

NO_PAGE = "no page"
LATE = "a late page"
REPEATED = "more than one page"
FALSE_PAGE = "a page with no harm or fault"
ONLY_A_RISK = "a page for a change that did no harm"


@dataclass(frozen=True)
class Page:
    at: float
    incident: str
    rule: str
    severity: str
    summary: str

    @classmethod
    def of(cls, at, alert):
        labels, summary = alert["labels"], alert["annotations"]["summary"]
        return cls(at, alert["generatorURL"], labels["rule"], labels["severity"], summary)

    def __str__(self):
        return f"{self.severity} {self.rule}: {self.summary.rstrip('.')}"


def without_escalations(pages):
    """A warning that becomes critical is one page."""
    severities, counted = {}, []
    for page in pages:
        if (severities.get(page.incident), page.severity) != ("warning", "critical"):
            counted.append(page)
        severities[page.incident] = page.severity
    return counted


@dataclass(frozen=True)
class Outcome:
    plan: Service
    cause: Cause
    caused_at: float = 0
    harm: Harm | None = None  # one that lasted
    loss: Harm | None = None  # of over half the keys
    lesser: tuple[str, ...] = ()  # any other trouble of a client, or fault of a server
    pages: tuple[Page, ...] = ()

    @property
    def must_page(self):
        return [each for each in (self.harm, self.loss) if each]

    @property
    def _pages_since_cause(self):
        return [page for page in self.pages if page.at >= self.caused_at]

    @property
    def delay(self):
        """From the start of the first harm or loss to the first page."""
        if not (self.must_page and self._pages_since_cause):
            return None
        return self._pages_since_cause[0].at - min(each.began for each in self.must_page)

    @property
    def _is_repeated(self):
        pages = without_escalations(self._pages_since_cause)
        rules = [page.rule for page in pages]
        # Beside a harm, each of those is other news. Beside a loss alone, it is the same news.
        apart = {rule for rule in rules if rule in NEVER_GROUPED} if self.harm else ()
        return len(rules) - len(apart) > 1

    @property
    def mistakes(self):
        made = [FALSE_PAGE] * (len(self._pages_since_cause) < len(self.pages))
        if self.must_page and self.delay is None:
            made.append(NO_PAGE)
        elif self.must_page:
            made += [LATE] * (self.delay > PAGE_WITHIN) + [REPEATED] * self._is_repeated
        elif self.pages and not (self.lesser or made):
            made.append(ONLY_A_RISK if self.cause.changes_configuration else FALSE_PAGE)
        return made

    def __str__(self):
        seen = [f"from {self._time(each.began)}, {each.text}" for each in self.must_page]
        said = [f"at {self._time(page.at)}, {page}" for page in self.pages]
        return (
            f"\n    Cause: {self.cause}"
            f"\n    Seen: {'; '.join(seen or self.lesser[:3]) or 'nothing wrong'}"
            f"\n    Pages: {' | '.join(said) or 'none'}"
        )

    def _time(self, at):
        return f"{at - self.caused_at:.0f} s"


def _made(outcomes, *mistakes):
    return sum(any(each in outcome.mistakes for each in mistakes) for outcome in outcomes)


def failed(outcomes):
    return bool(_made(outcomes, NO_PAGE, LATE, REPEATED, FALSE_PAGE))


def table(outcomes):
    def paged_well(some):
        return f"{len(some) - _made(some, NO_PAGE, LATE, REPEATED)} of {len(some)}"

    lesser = [each for each in outcomes if each.lesser and not each.must_page]
    delays = [each.delay for each in outcomes if each.delay is not None]
    rows = [
        ("Episodes", len(outcomes), ""),
        ("Different commands", len({each.cause.name for each in outcomes}), ""),
        (
            "Harms of 20 s that paged in time, once",
            paged_well([o for o in outcomes if o.harm]),
            "all",
        ),
        (
            "Large losses that paged in time, once",
            paged_well([o for o in outcomes if o.loss]),
            "all",
        ),
        ("Harms and losses with no page", _made(outcomes, NO_PAGE), 0),
        ("With a late page", _made(outcomes, LATE), 0),
        ("With more than one page", _made(outcomes, REPEATED), 0),
        ("Longest time to a page", f"{max(delays):.0f} s" if delays else "-", f"{PAGE_WITHIN} s"),
        (
            "Lesser harms and faults that paged",
            f"{sum(bool(each.pages) for each in lesser)} of {len(lesser)}",
            "",
        ),
        (
            "Episodes with no harm or fault",
            sum(not (o.must_page or o.lesser) for o in outcomes),
            "",
        ),
        ("Pages with no harm or fault", _made(outcomes, FALSE_PAGE), 0),
        ("The same, after a change to a setting or a user", _made(outcomes, ONLY_A_RISK), ""),
    ]
    lines = (f"| {measure} | {result} | {limit} |" for measure, result, limit in rows)
    return "\n".join(["| Measure | Result | Limit |", "|---|---|---|", *lines])
