"""What an operator can tell a running daemon: planned work and stops, and nodes that are gone."""

import secrets
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from redismon.collect.monitor import Monitor
from redismon.engine.core import Core
from redismon.engine.forgetting import why_not_forget
from redismon.engine.reservations import reserved_in
from redismon.engine.selection import Selected, run_id_of
from redismon.facts.planned import Retirement, StopQuestion, Window
from redismon.report.result import StopVerdict
from redismon.report.units import some_of
from redismon.service.gate import Gate
from redismon.snapshot.node import Node
from redismon.web.admin import Refusal

NAMES_LISTED = 10


class Admin:
    def __init__(self, monitor: Monitor, gate: Gate, save: Callable[[], Awaitable[bool]]) -> None:
        self._monitor, self._gate, self.save = monitor, gate, save

    def start(
        self, deployment: str | None, address: str | None, seconds: float, reason: str
    ) -> tuple[str, Window]:
        """It takes the place of an earlier window for the same node or deployment."""
        core, node = self._locate(deployment, address)
        name, place, now = core.deployment.name, _server_of(node), time.time()
        via = address if address != place else None
        window = Window(secrets.token_hex(6), place, reason, now, now + seconds, via)
        for old in core.memory.maintenance.windows:
            if old.node == place and not old.is_reserved:
                window = replace(
                    old, reason=reason or old.reason, ends_at=window.ends_at, via=via or old.via
                )
        self._monitor.tell(name, window)
        return name, window

    async def reserve(
        self, question: StopQuestion, seconds: float, reason: str
    ) -> tuple[StopVerdict, list[tuple[str, Window]]]:
        """No `await` follows the gate's answer, so no other request comes between the two."""
        self._check_ready()
        verdict, selection = await self._gate.ask(question)
        if verdict.safe and (taken := self._already_reserved(selection.whole)):
            # The first to finish would end the reservation, while the other had yet to stop it.
            reasons = (f"a stop of {some_of(taken)} is already reserved",)
            remedies = ("Wait until it is healthy again, or end its maintenance window.",)
            verdict = replace(verdict, safe=False, reasons=reasons, remedies=remedies)
        if not verdict.safe:
            return verdict, []
        now = time.time()
        windows = [
            (core.deployment.name, _reservation(node, reason, now, seconds))
            for core, node, _ in selection.whole
        ]
        for name in dict.fromkeys(name for name, _ in windows):
            self._monitor.tell(name, *(window for each, window in windows if each == name))
        return verdict, windows

    def _already_reserved(self, selected: list[Selected]) -> list[str]:
        windows = [each for core in self._cores(None) for each in core.memory.maintenance.windows]
        reserved = {
            core: reserved_in(core.snapshot, core.memory.maintenance.windows, windows)
            for core in {each.core for each in selected}
        }
        return sorted({name for core, node, name in selected if node.address in reserved[core]})

    def end(self, deployment: str | None, address: str | None) -> list[tuple[str, Window]]:
        ended, now = [], time.time()
        for core in self._cores(deployment):
            node = core.find(address) if address else None
            places = {address, *((node.address, _server_of(node)) if node else ())}
            for window in list(core.memory.maintenance.windows):
                if address is None or window.node in places or window.via == address:
                    ended.append((core.deployment.name, replace(window, ends_at=now)))
                    self._monitor.tell(*ended[-1])
        return ended

    def forget(self, deployment: str | None, address: str) -> tuple[str, str]:
        self._monitor.work_off(self._locate(deployment, address)[0].deployment.name)
        core, node = self._locate(deployment, address)
        assert node is not None
        if reason := why_not_forget(node, core.snapshot):
            raise Refusal(409, reason)
        self._monitor.tell(core.deployment.name, Retirement(node.address))
        return core.deployment.name, node.address

    def _cores(self, deployment: str | None) -> list[Core]:
        cores = self._monitor.cores()
        if deployment is not None and deployment not in cores:
            raise Refusal(404, f"no deployment is named {deployment}; {_names(list(cores))}")
        return [core for name, core in cores.items() if deployment in (None, name)]

    def _check_ready(self) -> None:
        if not self._monitor.ready:
            raise Refusal(503, "redismon is waiting for its first polls; try again")

    def _locate(self, deployment: str | None, address: str | None) -> tuple[Core, Node | None]:
        self._check_ready()
        found = [
            (core, core.find(address) if address else None) for core in self._cores(deployment)
        ]
        found = [(core, node) for core, node in found if node or not address]
        if not found:
            raise Refusal(404, f"{address or 'nothing'} is not among the nodes that are monitored")
        if len(found) > 1:
            names = _names([core.deployment.name for core, _ in found])
            raise Refusal(400, f"say which deployment is meant; {names}")
        return found[0]


def _reservation(node: Node, reason: str, now: float, seconds: float) -> Window:
    place = _server_of(node)
    via = node.address if node.address != place else None
    window = Window(secrets.token_hex(6), place, reason, now, now + seconds, via)
    return replace(window, is_reserved=True, run_id=run_id_of(node))


def _server_of(node: Node | None) -> str | None:
    return (node.own_address or node.address) if node else None


def _names(names: list[str]) -> str:
    return f"choose from {some_of(names, NAMES_LISTED)}"
