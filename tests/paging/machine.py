"""The random steps of a run. Each one is followed by a wait, in which the invariant is checked."""

import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tests.paging.scenario import Scenario, Setup
from tests.paging.servers import RHYTHMS
from tests.paging.truth import LONGEST_GAP


def one_of(*values):
    return st.sampled_from(values)


@st.composite
def setups(draw):
    replicas = draw(one_of(1, 2))
    return Setup(
        replicas=replicas,
        names_replicas=draw(st.booleans()),
        needs_replicas=draw(one_of(0, 0, 1, replicas)),
        cache=draw(one_of(None, "listed", "configured")),
        inventory=draw(one_of("one file", "one match", "two matches")),
        skew=draw(one_of(0, 0, 0, 0, 360, -360)),
    )


WAITS = one_of(1, 3, 8, 20, 40)
REPLICAS = one_of("replica", "last replica")
RECEIVERS = one_of("alertmanager", "webhook")
MASTER_FAULTS = one_of("dead", "frozen", "blocked", "busy", "stuttering")
REPLICA_FAULTS = one_of("dead", "cut", "frozen", "flapping")
FAULTS = st.one_of(
    st.tuples(one_of("master", "master", "master", "cache"), MASTER_FAULTS),
    st.tuples(REPLICAS, REPLICA_FAULTS),
)
OUTAGES = one_of("refusing", "failing", "hanging")
LISTINGS = one_of("missing", "without shop", "unreadable", "cut off", "empty")


class PagingMachine(RuleBasedStateMachine):
    run = None

    @initialize(setup=setups(), fault=st.none() | FAULTS, wait=WAITS)
    def start(self, setup, fault, wait):
        """Most steps matter only while something is wrong, so most runs begin with a fault."""
        self.run = Scenario(setup)
        self.run.warm_up()
        if fault:
            self.break_node(fault, wait)

    def teardown(self):
        if self.run is not None:
            with self.run:
                if sys.exception() is None:
                    self.run.finish()

    @rule(fault=FAULTS, wait=WAITS)
    def break_node(self, fault, wait):
        self.run.break_node(*fault)
        self.run.wait(wait)

    @rule(first=one_of("blocked", "busy", "frozen"), after=one_of(3, 8, 20), wait=WAITS)
    def master_stalls_and_dies(self, first, after, wait):
        self.break_node(("master", first), after)
        self.break_node(("master", "dead"), wait)

    @rule(name=REPLICAS, cycles=one_of(2, 4), wait=WAITS)
    def link_flaps(self, name, cycles, wait):
        # In its last second the next cut would begin, and end before it could be counted.
        self.break_node((name, "flapping"), cycles * sum(RHYTHMS["flapping"]) - 1)
        self.run.repair_node(name)
        self.run.wait(wait)

    @precondition(lambda self: any(node.fault for node in self.run.fleet.servers))
    @rule(names=st.permutations(["master", "replica", "last replica", "cache"]), wait=WAITS)
    def repair_node(self, names, wait):
        self.run.repair_node(next(name for name in names if self.run.node(name).fault))
        self.run.wait(wait)

    @rule(
        name=one_of("master", "replica", None),
        seconds=one_of(3600, 30),
        stops=st.booleans(),
        wait=WAITS,
    )
    def open_window(self, name, seconds, stops, wait):
        self.run.open_window(name, seconds)
        if name and stops:
            self.run.break_node(name, "dead")
        self.run.wait(wait)

    @precondition(lambda self: self.run.truth.windows)
    @rule(wait=WAITS)
    def end_windows(self, wait):
        self.run.end_windows()
        self.run.wait(wait)

    @rule(change=one_of("labels", "password", "alertmanager", "webhook", "nothing"), wait=WAITS)
    def reload(self, change, wait):
        if change == "labels":
            self.run.change_labels()
        elif change == "password":
            self.run.rotate_password()
        elif change == "nothing":
            self.run.reload()
        else:
            self.run.move_receiver(change)
        self.run.wait(wait)

    @precondition(lambda self: self.run.setup.cache == "configured")
    @rule(rotates_the_other=st.booleans(), wait=WAITS)
    def lose_or_restore_secret(self, rotates_the_other, wait):
        self.run.set_secret_missing(not self.run.files.is_secret_missing)
        if rotates_the_other:
            self.run.rotate_password()
        self.run.wait(wait)

    @precondition(lambda self: self.run.files.listing == "whole")
    @rule(listing=LISTINGS, seconds=one_of(5, LONGEST_GAP), wait=WAITS)
    def inventory_gap(self, listing, seconds, wait):
        self.run.write_inventory(listing)
        self.run.wait(seconds)
        self.run.write_inventory("whole")
        self.run.wait(wait)

    @rule(listing=LISTINGS, wait=WAITS)
    def change_or_restore_inventory(self, listing, wait):
        self.run.write_inventory(listing if self.run.files.listing == "whole" else "whole")
        self.run.wait(wait)

    @precondition(lambda self: self.run.files.is_fit_to_start)
    @rule(
        downtime=one_of(0, 10, 120, 7200),
        kills=st.booleans(),
        loses_state=one_of(False, False, False, True),
        wait=WAITS,
    )
    def restart(self, downtime, kills, loses_state, wait):
        self.run.restart(downtime, kills, loses_state)
        self.run.wait(wait)

    @rule(fault=one_of("full", "replaced"), wait=WAITS)
    def break_or_repair_disk(self, fault, wait):
        self.run.set_disk_fault(None if self.run.files.disk_fault else fault)
        self.run.wait(wait)

    @rule(seconds=one_of(-7200, -360, -30, 30, 360, 7200), wait=WAITS)
    def step_clock(self, seconds, wait):
        self.run.step_clock(seconds)
        self.run.wait(wait)

    @rule(kind=RECEIVERS, outage=OUTAGES, wait=WAITS)
    def begin_or_end_outage(self, kind, outage, wait):
        self.run.set_outage(kind, None if self.run.receivers[kind].outage else outage)
        self.run.wait(wait)
