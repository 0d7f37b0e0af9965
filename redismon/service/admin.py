"""What an operator can tell a running daemon: planned work, and nodes that are gone."""

import secrets
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from redismon.collect.monitor import Monitor
from redismon.engine.core import Core
from redismon.engine.forgetting import why_not_forget
from redismon.facts.planned import Retirement, Window
from redismon.snapshot.node import Node
from redismon.web.admin import Refusal

NAMES_LISTED = 10


class Admin:
    def __init__(self, monitor: Monitor, save: Callable[[], Awaitable[bool]]) -> None:
        self._monitor, self.save = monitor, save

    def start(
        self, deployment: str | None, address: str | None, seconds: float, reason: str
    ) -> tuple[str, Window]:
        """It takes the place of an earlier window for the same node or deployment."""
        core, node = self._locate(deployment, address)
        name, place, now = core.deployment.name, _server_of(node), time.time()
        via = address if address != place else None
        window = Window(secrets.token_hex(6), place, reason, now, now + seconds, via)
        for old in core.memory.maintenance.windows:
            if old.node == place:
                window = replace(
                    old, reason=reason or old.reason, ends_at=window.ends_at, via=via or old.via
                )
        self._monitor.tell(name, window)
        return name, window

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

    def _locate(self, deployment: str | None, address: str | None) -> tuple[Core, Node | None]:
        if not self._monitor.ready:
            raise Refusal(503, "redismon is waiting for its first polls; try again")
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


def _server_of(node: Node | None) -> str | None:
    return (node.own_address or node.address) if node else None


def _names(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_LISTED:,} more" if len(names) > NAMES_LISTED else ""
    return f"choose from {', '.join(names[:NAMES_LISTED])}{more}"
