"""The paging invariant, checked every second for the person at one receiver."""

from collections import Counter
from dataclasses import dataclass

from tests.paging.truth import MONITOR

NOTICED_WITHIN = 14  # a fault that is younger may not be the reason why a page is open
NEW_FAULT_AFTER = 60  # one that was away for longer has ended, and may page again
AFTERMATH = 150  # a finding about a past event lasts 120 s
TOLD_AFTER_OUTAGE_WITHIN = 25
REMOVED_WITHIN = 100
MOST_REQUESTS = 20  # in a second
BRIEF_GAP = 5  # in the monitor's own input, which pages nobody
# Alertmanager lets an alert expire after 5 minutes without word from the daemon.
EXPIRES_UNLESS_HEARD_EVERY = 240


@dataclass
class Spell:
    """One unbroken stretch of a fault."""

    age: int = 0
    due_for: int = 0  # how long the daemon has had to page for it
    deliverable_for: int = 0  # and how long this receiver could be reached meanwhile
    is_told: bool = False
    is_held: bool = False  # a page names it, and so must stay open
    named_under: tuple = ()  # the labels of the pages that last named it
    is_allowed_for: bool = False
    has_company: bool = False  # another fault of its deployment, at some time


class Invariant:
    def __init__(self, receiver, truth, process):
        self._receiver, self._truth, self._process = receiver, truth, process
        self._spells = {}
        self._now = self._contact_for = self._silent_at = self._silent_for = 0
        self._untold = {}  # the spell of each fault that was due while the receiver was away
        self._orphans = set()  # pages that the daemon cannot know of
        self._allowed = Counter()  # new pages, by owner
        self._troubled_at = {}  # by owner
        self._series = {}  # by fault: its spells in quick succession, and when the last was seen
        self._warnings = set()
        self._removed_for = Counter()

    def check(self, faults):
        self._now += 1
        is_running = self._process.is_running
        in_contact = is_running and not self._receiver.outage
        self._contact_for = self._contact_for + 1 if in_contact else 0
        if self._receiver.requests > MOST_REQUESTS:
            self._fail(f"it got {self._receiver.requests} requests in one second")
        self._receiver.requests = 0
        self._note_expiry()
        arrived, self._receiver.arrived = self._receiver.arrived, []
        read, self._receiver.mentioned = arrived + self._receiver.mentioned, []
        self._spells = {fault: self._spells.get(fault) or Spell() for fault in faults}
        for fault, duty in faults.items():
            spell = self._spells[fault]
            is_due = is_running and duty.must_page_within is not None
            spell.age += 1
            spell.has_company |= sum(each.owner == fault.owner for each in faults) > 1
            spell.due_for = spell.due_for + 1 if is_due else 0
            spell.deliverable_for = spell.deliverable_for + 1 if is_due and in_contact else 0
            self._allow_for(fault, duty, spell)
            self._check_paged(fault, duty, spell, read)
        for page in arrived:
            self._check_warranted(page)
        self._check_told_after_outage(read)
        self._check_removals()
        self._withdraw_allowances()

    def _fail(self, what):
        pages = "".join(f"\n  {page}" for page in self._receiver.open.values()) or " none"
        raise AssertionError(f"{self._receiver.kind}: {what}. Its open pages:{pages}")

    def _pages_naming(self, fault):
        pages = (p for p in self._receiver.open.values() if "already_ended" not in p.labels)
        return [page for page in pages if fault.is_named_in(page)]

    def _check_paged(self, fault, duty, spell, read):
        pages = self._pages_naming(fault)
        spell.is_told |= bool(pages) or any(map(fault.is_named_in, read))
        spell.is_held &= duty.must_stay_open or duty.must_page_within is not None
        # One page stands for all of the daemon's own faults, and it finds each again in its turn.
        is_own = fault.owner == MONITOR and self._has_own_page()
        # The text may lose an effect for a moment. The time limit below says for how long.
        spell.named_under = tuple(page.labels for page in pages) or spell.named_under
        is_open = any(page.labels in spell.named_under for page in self._receiver.open.values())
        if spell.is_held and not (is_open or is_own):
            self._fail(f"no page is open any more, but {fault} goes on")
        if duty.must_page_within is None:
            return
        spell.is_held |= spell.deliverable_for > NOTICED_WITHIN and bool({*pages} - self._orphans)
        if spell.deliverable_for > duty.must_page_within:
            if not pages:
                self._fail(f"no page within {duty.must_page_within} s for {fault}")
            # Without its state, the daemon cannot know which labels a receiver still shows.
            is_reused = any(page.labels == old.labels for page in pages for old in self._orphans)
            if fault.kind == "dead" and not (is_reused or any(map(fault.is_announced_by, pages))):
                self._fail(f"no new labels came with the news of {fault}")
        is_missed = spell.due_for > duty.must_page_within and not spell.is_told
        # With a page open there, the fault may be a part of an incident that was told.
        if is_missed and fault.owner != MONITOR and not self._open_of(fault.owner):
            self._untold[fault] = spell

    def _check_told_after_outage(self, read):
        for fault, spell in list(self._untold.items()):
            # Faults that overlap may be one incident, which is told by its last text.
            is_part = spell.has_company and fault.owner in map(_owner, read)
            if is_part or any(map(fault.is_named_in, read)) or self._pages_naming(fault):
                del self._untold[fault]
            elif self._contact_for > TOLD_AFTER_OUTAGE_WITHIN and fault not in self._spells:
                self._fail(f"it was never told of {fault}, which came and went while it was away")

    def _allow_for(self, fault, duty, spell):
        """A fault may page once, and once more when it returns, but not at each return."""
        self._troubled_at[fault.owner] = self._now
        returns, seen_at = self._series.get(fault, (0, 0))
        is_a_brief_gap = fault.kind in ("inventory", "secret") and spell.age <= BRIEF_GAP
        if duty.may_page and not spell.is_allowed_for and not is_a_brief_gap:
            spell.is_allowed_for = True
            returns = 1 if self._now - seen_at > NEW_FAULT_AFTER else returns + 1
            self._allowed[fault.owner] += returns <= 2
        if spell.due_for >= NOTICED_WITHIN:
            seen_at = self._now
        self._series[fault] = returns, seen_at

    def _check_warranted(self, page):
        owner, labels = _owner(page), {**page.labels, "severity": None, "already_ended": None}
        incident = tuple(sorted(labels.items()))
        has_risen = page.labels["severity"] == "critical" and incident in self._warnings
        self._warnings.discard(incident)
        if page.labels["severity"] == "warning":
            self._warnings.add(incident)
        if has_risen:
            return
        if self._allowed[owner] <= 0:
            what = "one page too many" if owner in self._troubled_at else "a page without a fault"
            self._fail(f"{what}: {page}")
        self._allowed[owner] -= 1

    def _withdraw_allowances(self):
        for owner, at in list(self._troubled_at.items()):
            if min(self._now - at, self._contact_for) > AFTERMATH and not self._open_of(owner):
                del self._troubled_at[owner], self._allowed[owner]

    def _has_own_page(self):
        return MONITOR in map(_owner, self._receiver.open.values())

    def _open_of(self, owner):
        return [page for page in self.unresolved() if _owner(page) == owner]

    def _check_removals(self):
        for name in self._truth.omitted_for:
            is_removing = self._truth.is_omitted(name) and self._contact_for
            self._removed_for[name] = self._removed_for[name] + 1 if is_removing else 0
            if self._removed_for[name] > REMOVED_WITHIN and self._open_of(name):
                self._fail(f"{name} was removed {REMOVED_WITHIN} s ago, and still pages")
            if self._truth.may_be_removed(name):
                self._start_over(name)

    def _note_expiry(self):
        if self._contact_for > NOTICED_WITHIN:
            self._silent_for = 0
        else:
            self._silent_for += 1
        expired = self._receiver.expire()
        was_cut_off = self._silent_for > EXPIRES_UNLESS_HEARD_EVERY
        if expired and (was_cut_off or self._orphans.issuperset(expired)):
            self._release(expired)

    def _release(self, pages):
        """These need not stay open, and may be sent again."""
        self._allowed.update(map(_owner, pages))
        for fault, spell in self._spells.items():
            spell.is_held &= not any(fault.is_named_in(page) for page in pages)

    def _start_over(self, owner):
        """What is still wrong, or was a moment ago, may page as a new incident."""
        faults = [fault for fault in self._series if fault.owner == owner]
        self._allowed[owner] = max(self._allowed[owner], len(faults) * (owner in self._troubled_at))
        self._series |= dict.fromkeys(faults, (0, 0))

    def note_downtime(self, seconds):
        self._now += seconds
        self._silent_for += seconds
        self._removed_for.clear()  # the manual says that a restart begins the wait again
        self._contact_for = 0
        for spell in self._spells.values():
            spell.due_for = spell.deliverable_for = 0
        self.note_new_connections()

    def note_new_connections(self):
        """The first poll of a frozen node takes 16 s to fail. A master's links may page first."""
        for fault, spell in self._spells.items():
            if self._truth.is_frozen(fault.subject) and not spell.is_told:
                spell.due_for = spell.deliverable_for = 0
                self._allowed[fault.owner] += 1

    def note_window_change(self):
        waiting = self._allowed["shop"]  # a page may still be on its way
        self._allowed["shop"] = 0
        self._start_over("shop")
        self._allowed["shop"] += waiting

    def note_new_labels(self):
        """Each open page comes once more, since the receiver knows an alert by its labels."""
        self._allowed.update(map(_owner, self._receiver.open.values()))
        self._warnings.clear()

    def note_move(self):
        """Call it before the receiver moves."""
        self._release(self._receiver.open.values())
        self._contact_for = 0
        for spell in self._spells.values():
            spell.is_told, spell.deliverable_for = False, 0

    def note_lost_state(self):
        """The next daemon cannot know what this one sent, or had yet to send."""
        self._orphans.update(self._receiver.open.values())
        self._untold.clear()
        for owner in list(self._troubled_at):
            self._start_over(owner)

    def unresolved(self):
        return [page for page in self._receiver.open.values() if page not in self._orphans]

    def awaits_a_verdict(self, faults):
        """Whether a lasting fault, or a removal, has not had its time yet."""
        if any(seconds and self._open_of(name) for name, seconds in self._removed_for.items()):
            return True
        for fault, duty in faults.items():
            spell = self._spells[fault]
            waited = spell.due_for if self._receiver.outage else spell.deliverable_for
            is_decided = spell.is_held and fault.kind != "dead"
            if duty.must_page_within and waited <= duty.must_page_within and not is_decided:
                return True
        return False

    @property
    def is_settled(self):
        return not self.unresolved() and not self._untold


def _owner(page):
    return MONITOR if page.labels["rule"] == "monitor_degraded" else page.labels["deployment"]
