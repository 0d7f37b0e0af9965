"""One run: the daemon in its simulated world, and the steps that can happen to it.

with Scenario(Setup(replicas=2)) as run:
    run.break_node("master", "busy")
    run.wait(20)
    run.break_node("master", "dead")
    run.finish()
"""

import asyncio
import os
import random
import signal
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pytest

from redismon.collect import dialler
from tests.paging.files import Files
from tests.paging.invariant import Invariant
from tests.paging.process import Process
from tests.paging.receivers import Alertmanager, Network, Webhook
from tests.paging.servers import Fleet, Wires
from tests.paging.truth import DISCOVERED_WITHIN, Truth, Window
from tests.paging.virtual_time import VirtualLoop

IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # SQLite waits for a real disk
LONGEST_BOUND = 110
RESOLVES_WITHIN = 900  # a page that is held open for 10 minutes, and Alertmanager's 5
QUIET_AT_THE_END = 10
ENDS_UNHEARD_WITHIN = 16  # so that an incident is over before its receiver returns


class Setup(NamedTuple):
    replicas: int = 1
    names_replicas: bool = False  # or else they are discovered
    needs_replicas: int = 0  # min-replicas-to-write
    cache: str | None = None  # a second deployment: listed in the inventory, or configured
    inventory: str = "one file"  # or a wildcard, with "one match" or "two matches"
    skew: int = 0  # how far Alertmanager's clock is ahead


class Scenario(ExitStack):
    def __init__(self, setup):
        super().__init__()
        self.setup, self.log = setup, []
        self._loop = loop = self.enter_context(closing(VirtualLoop()))
        self.fleet = Fleet(setup.replicas, setup.needs_replicas, setup.cache is not None)
        self.receivers = {each.kind: each(loop, self._note) for each in (Alertmanager, Webhook)}
        self.receivers["alertmanager"].skew = setup.skew
        receivers = list(self.receivers.values())
        root = Path(self.enter_context(TemporaryDirectory(dir=IN_MEMORY)))
        self.files = Files(root, setup, self.fleet, receivers)
        self.process = Process(loop, self.files.config, self._note)
        self.truth = Truth(setup, self.fleet, self.files, receivers, self.process)
        self._invariants = {r.kind: Invariant(r, self.truth, self.process) for r in receivers}
        self._faults, self._ticks, self._passwords = {}, 0, 0

        patch = self.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(dialler, "Wire", Wires(self.fleet, loop))
        patch.setattr(random, "random", random.Random(0).random)
        for part in loop, self.files, self.process, Network(receivers, self.process.bugs.append):
            part.take_over(patch)
        self.callback(lambda: self.process.is_running and self.process.stop(kills=True))
        if setup.cache == "configured":
            self.fleet.cache.password = "of-the-cache"
            self.files.set_secret_missing(False)
        self._set_password()
        self.process.start()

    def _note(self, text):
        self.log.append(f"{self._loop.elapsed:7.1f}  {text}")

    def node(self, name):
        """`master`, `replica`, `last replica` or `cache`."""
        fleet = self.fleet
        named = {"replica": fleet.replicas[0], "last replica": fleet.replicas[-1]}
        return (named | {"master": fleet.master, "cache": fleet.cache or fleet.master})[name]

    def warm_up(self):
        self.wait(DISCOVERED_WITHIN + 1)

    def wait(self, seconds, until=lambda: False):
        """Checks the invariant once a second."""
        try:
            self._loop.run_until_complete(self._wait(seconds, until))
        except AssertionError as error:
            self._note("the invariant is broken")
            error.add_note("\n".join([repr(self.setup), *self.log]))
            raise

    async def _wait(self, seconds, until):
        for _ in range(seconds):
            self._ticks += 1
            await asyncio.sleep(self._ticks - self._loop.elapsed)
            self.process.check_alive()
            self.truth.needs_saving |= any(each.arrived for each in self.receivers.values())
            self.truth.advance()
            before, self._faults = self._faults, self.truth.faults()
            if before.keys() != self._faults.keys():
                self._note(f"faults: {[' '.join(each[1:]) for each in self._faults]}")
            for invariant in self._invariants.values():
                invariant.check(self._faults)
            self.fleet.advance()
            if until():
                return

    def _tell(self, note):
        for invariant in self._invariants.values():
            note(invariant)

    def break_node(self, name, fault):
        if (node := self.node(name)).alive:
            node.suffer(fault)

    def repair_node(self, name):
        self.node(name).recover()

    def open_window(self, name, seconds):
        """For a node of shop, or with None for all of it."""
        address = name and self.node(name).address
        asked = {"deployment": "shop", "node": address, "seconds": seconds}
        if self._ask("maintenance/start", asked):
            self.truth.windows[address] = Window(self.fleet.now + seconds)
            if not self.truth.is_watched("shop"):
                self.truth.doubt_windows()

    def end_windows(self):
        if self._ask("maintenance/end", {}):
            self.truth.windows.clear()

    def _ask(self, route, fields):
        """It refuses before its first polls, and for a node that it does not know."""
        self._note(f"the operator asks for {route} {fields}")
        status = self.process.post(route, **fields)
        assert status in (200, 404, 503)
        self._tell(Invariant.note_window_change)
        return status == 200

    def reload(self):
        self._note("the operator reloads")
        self.files.write_config()
        self.process.send(signal.SIGHUP)

    def change_labels(self):
        self.files.team += 1
        self._tell(Invariant.note_new_labels)
        self.reload()

    def move_receiver(self, kind):
        self._note(f"{kind} moves")
        self._invariants[kind].note_move()
        self.receivers[kind].move()
        self.reload()

    def _set_password(self):
        self._passwords += 1
        password = f"number-{self._passwords}"
        self.files.write_secret("shop", password)
        for node in self.fleet.servers:
            if node.deployment == "shop" or self.setup.cache == "listed":
                node.password, node.logins = password, node.logins + 1

    def rotate_password(self):
        """In the file and on the servers, which also close their connections."""
        self._set_password()
        self._tell(Invariant.note_new_connections)
        self.reload()

    def set_secret_missing(self, is_missing):
        self.files.set_secret_missing(is_missing)
        self.reload()

    def write_inventory(self, listing):
        self._note(f"the inventory is {listing}")
        self.files.write_list(listing)

    def set_disk_fault(self, fault):
        self.files.set_disk_fault(fault)
        self.truth.needs_saving = False

    def set_outage(self, kind, outage):
        self.receivers[kind].outage = outage

    def step_clock(self, seconds):
        self._note(f"the daemon's clock steps by {seconds} s")
        self._loop.clock_error += seconds
        self.truth.doubt_windows()  # their ends are times of day

    def restart(self, downtime=0, kills=False, loses_state=False):
        self._note(f"the daemon is {'killed' if kills else 'stopped'} for {downtime} s")
        self.process.stop(kills=kills)
        if loses_state:
            self._note("its state is lost")
            self.files.delete_state()
        if loses_state or not self.truth.is_saved:
            self._tell(Invariant.note_lost_state)
        self.truth.note_stop(loses_state=loses_state)
        # Nothing watches, so the time can pass in one step.
        self._ticks += downtime
        self._loop.elapsed += downtime
        self.fleet.skip(downtime)
        self.truth.advance(downtime)
        self._tell(lambda invariant: invariant.note_downtime(downtime))
        self.process.start()
        self.wait(1)

    def finish(self):
        """Gives each lasting fault its time to page. Then all is repaired, and must resolve."""
        invariants = self._invariants.values()
        self.wait(
            LONGEST_BOUND, lambda: not any(i.awaits_a_verdict(self._faults) for i in invariants)
        )
        self._note("everything is repaired")
        for node in self.fleet.servers:
            node.recover()
        if any(each.outage for each in self.receivers.values()):
            self.wait(ENDS_UNHEARD_WITHIN)
        for kind in self.receivers:
            self.set_outage(kind, None)
        self.set_disk_fault(None)
        if self.files.listing != "whole":
            self.write_inventory("whole")
        if self.files.is_secret_missing:
            self.set_secret_missing(False)
        self.wait(QUIET_AT_THE_END)
        self.wait(RESOLVES_WITHIN, lambda: all(each.is_settled for each in invariants))
        left = [str(page) for each in invariants for page in each.unresolved()]
        assert not left, "\n".join([f"never resolved: {left}", repr(self.setup), *self.log])
