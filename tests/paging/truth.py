"""What is really wrong, and what the operator has said. Nothing here reads redismon's report."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

MONITOR = "redismon itself"
# An omission from the inventory that is shorter than this is a gap. A longer one may be a removal.
LONGEST_GAP = 25
DISCOVERED_WITHIN = 5
LIST_IS_READ_WITHIN = 4
SAVED_AGAIN_WITHIN = 20  # after the disk is repaired

_SILENT = r"RedisNodeDown {0}$|{0} (has not (answered|replied)|is down|does not answer)"
_STALLED = _SILENT + r"|RedisServerBlocked {0}$|blocked {0}|{0} (is busy|keeps freezing)"
_WORDS = {
    "dead": _SILENT,
    **dict.fromkeys(("frozen", "stuttering", "blocked", "busy"), _STALLED),
    "replica down": r"{0}",
    "link cut": r"{0}",
    "refusing": r"RedisWritesRefused {0}$|{0} (refuses|has refused [\d,]+) write",
    "inventory": r"(?<!copy of )the inventory",
    "secret": r"password|secret",
    "disk": r"cannot (save|write|keep)",
    "receiver": r"(?i:{0})",
}
_SAYS_IT_IS_DOWN = r"{0} (has not answered|is down|does not answer)|cannot reach any node.*{0}"


class Fault(NamedTuple):
    owner: str  # a deployment, or MONITOR
    kind: str  # a key of _WORDS
    subject: str = ""

    def is_named_in(self, page):
        if (page.labels["rule"] == "monitor_degraded") != (self.owner == MONITOR):
            return False
        return _has(_WORDS[self.kind], self.subject, page.text)

    def is_announced_by(self, page):
        """A master's death must wake the person, and be the first thing that they read."""
        summary = page.first_text.split("\n")[1]
        is_critical = page.labels["severity"] == "critical"
        return is_critical and _has(_SAYS_IT_IS_DOWN, self.subject, summary)


@lru_cache(maxsize=1024)
def _has(pattern, subject, text):
    return bool(re.search(pattern.format(re.escape(subject)), text, re.M))


class Duty(NamedTuple):
    """What redismon owes for a fault at this moment."""

    must_page_within: float | None  # None: it need not page
    may_page: bool = True
    must_stay_open: bool = False  # if it has paged, even though it need not page now


@dataclass
class Window:
    ends_at: float  # true time
    is_certain: bool = True  # that the daemon still has it, and ends it at that time


class Truth:
    def __init__(self, setup, fleet, files, receivers, process):
        self._setup, self._fleet, self._files = setup, fleet, files
        self._receivers, self._process = receivers, process
        self.windows = {}  # of shop, by node; None stands for the whole deployment
        self.omitted_for = dict.fromkeys(fleet.deployments, 0)
        self.needs_saving = False  # something has happened since the disk failed
        self._seen_for = dict.fromkeys(fleet.replicas, 0)
        self._on_disk = set()  # the discovered replicas that the daemon could save
        self._is_list_known = self._is_list_on_disk = False
        self._disk_works_for = SAVED_AGAIN_WITHIN
        self._is_disk_wiped = False
        self._whole_for = LIST_IS_READ_WITHIN

    def advance(self, seconds=1):
        files, is_running, omitted = self._files, self._process.is_running, self._files.omitted
        self._whole_for = self._whole_for + 1 if files.listing == "whole" and is_running else 0
        is_read = self._whole_for >= LIST_IS_READ_WITHIN
        for name, before in self.omitted_for.items():
            self.omitted_for[name] = 0 if is_read else before + seconds * (name in omitted)
        if self.may_be_removed("shop"):
            self._forget_shop()
        if not is_running:
            return
        self._is_list_known |= is_read
        can_see = self._fleet.master.serves and self.is_watched("shop")
        for replica, seen_for in self._seen_for.items():
            if seen_for < DISCOVERED_WITHIN:
                is_seen = can_see and replica.link_up and replica.serves
                self._seen_for[replica] = seen_for + 1 if is_seen else 0
        self._disk_works_for = 0 if files.disk_fault else self._disk_works_for + 1
        if files.disk_fault == "replaced":
            self._is_disk_wiped = True
        elif self.is_saved:
            self._is_disk_wiped = False
            self._on_disk = set(filter(self._is_discovered, self._fleet.replicas))
            self._is_list_on_disk = self._is_list_known

    @property
    def is_saved(self):
        return not self._files.disk_fault and self._disk_works_for >= SAVED_AGAIN_WITHIN

    def note_stop(self, *, loses_state):
        """The next daemon knows what is on disk, and what it can see for itself."""
        if loses_state or self._is_disk_wiped or self._files.disk_fault == "replaced":
            self._on_disk, self._is_list_on_disk = set(), False
        if loses_state:
            self.windows.clear()
        elif not self.is_saved:
            self.doubt_windows()
        self._is_list_known = self._is_list_on_disk
        self._seen_for = {r: DISCOVERED_WITHIN * (r in self._on_disk) for r in self._seen_for}

    def doubt_windows(self):
        for window in self.windows.values():
            window.is_certain = False

    def _forget_shop(self):
        self._on_disk, self._seen_for = set(), dict.fromkeys(self._seen_for, 0)
        self.doubt_windows()

    def is_frozen(self, address):
        nodes = self._fleet.servers
        return any(n.address == address and n.fault in ("frozen", "stuttering") for n in nodes)

    def is_omitted(self, name):
        return name in self._files.omitted

    def may_be_removed(self, name):
        return self.omitted_for.get(name, 0) > LONGEST_GAP

    def is_watched(self, name):
        is_configured = name == "cache" and self._setup.cache == "configured"
        return is_configured or (self._is_list_known and not self.may_be_removed(name))

    def _is_discovered(self, replica):
        return self._seen_for[replica] >= DISCOVERED_WITHIN

    def faults(self):
        found = {}
        for node in self._fleet.servers:
            if node.fault:
                found |= self._of_replica(node) if node.upstream else self._of_master(node)
        if (master := self._fleet.master).refuses_writes:
            # Writes that get through now and then, or a master that hardly answers, prove little.
            within = None if master.fault else 35
            found[Fault("shop", "refusing", master.address)] = self._duty(master, within, False)
        return found | self._of_monitor()

    def _of_master(self, node):
        within = 64 if node.fault == "stuttering" else 30
        return {Fault(node.deployment, node.fault, node.address): self._duty(node, within)}

    def _of_replica(self, node):
        is_of_the_link = node.fault in ("cut", "flapping")
        if is_of_the_link and not node.is_cut:
            return {}
        is_known = self._setup.names_replicas or self._is_discovered(node)
        # A link to a master that is down is no second fault.
        is_apparent = is_known and not (is_of_the_link and node.upstream.fault)
        duty = self._duty(node, 30 if is_apparent else None)
        if is_of_the_link and self._window_of(node.upstream.address):
            duty = Duty(None, duty.may_page)  # it is the master's link too
        kind = "link cut" if is_of_the_link else "replica down"
        return {Fault("shop", kind, node.address): duty}

    def _duty(self, node, within, is_expected=True):
        """`is_expected` of a node that is worked on."""
        if not self.is_watched(node.deployment):
            return Duty(None)
        if node.deployment == "shop":
            windows = [*filter(None, map(self._window_of, (node.address, None)))]
            if windows:
                return Duty(None, not (is_expected and any(w.is_certain for w in windows)))
        if self.omitted_for[node.deployment]:
            # It may be the start of a removal, and servers are stopped once they are off the list.
            return Duty(None, must_stay_open=within is not None)
        return Duty(within)

    def _window_of(self, address):
        window = self.windows.get(address)
        has_ended = window and window.is_certain and window.ends_at <= self._fleet.now
        return None if has_ended else window

    def _of_monitor(self):
        files, found = self._files, {}
        if files.is_list_unreadable:
            found[Fault(MONITOR, "inventory")] = Duty(90)
        if files.is_secret_missing:
            found[Fault(MONITOR, "secret")] = Duty(90)
        # It learns of these two only when it has something to write or to send.
        if files.disk_fault:
            has_tried = files.is_being_tried or self.needs_saving
            found[Fault(MONITOR, "disk")] = Duty(90 if has_tried else None)
        for each in self._receivers:
            if each.outage:
                found[Fault(MONITOR, "receiver", each.kind)] = Duty(
                    90 if each.is_being_tried else None
                )
        return found
