"""Keeps every receiver told of the pages that fire."""

import asyncio
import json
import logging
import time
from hashlib import sha256

import msgspec

from redismon.config.schema import Config, Receiver
from redismon.notify.alertmanager import client_for
from redismon.notify.board import Board
from redismon.notify.channel import Channel
from redismon.notify.formats import format_for
from redismon.notify.ledger import Ledger
from redismon.notify.notification import Notification
from redismon.output.source import DeliveryStats
from redismon.report.result import DeploymentReport
from redismon.rules import monitor_degraded

log = logging.getLogger(__name__)


class _Saved(msgspec.Struct):
    unresolved: list[Notification] = []
    ledgers: dict[str, Ledger] = {}


class Notifier:
    def __init__(self, config: Config, saved: bytes | None = None) -> None:
        self.changed = asyncio.Event()  # set when `save` has something new to keep
        state = _load(saved)
        self._board = Board(state.unresolved)
        self._channels: dict[str, Channel] = {}
        self._reconfigured = asyncio.Event()
        self._forget_after: dict[str, float] = {}  # by deployment
        self._unclaimed = state.ledgers  # they wait while there is no receiver at all
        self.reconfigure(config)

    def note(self, report: DeploymentReport) -> None:
        try:
            if report.name in self._forget_after:
                self._announce(*self._board.note(report, self._forget_after[report.name]))
        except Exception:
            log.exception("cannot pass on the pages of %s", report.name)

    def note_own(self, report: DeploymentReport) -> None:
        """The daemon's report about itself."""
        self._announce(*self._board.note(report))

    async def run(self) -> None:
        """Until cancelled. Stopping resolves nothing: the incidents go on."""
        running: dict[Channel, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._reconfigured.clear()
                for channel in running.keys() - self._channels.values():
                    running.pop(channel).cancel()
                for channel in self._channels.values():
                    if channel not in running:
                        running[channel] = tasks.create_task(channel.run())
                await self._reconfigured.wait()

    def reconfigure(self, config: Config) -> None:
        """Raises UserError, and changes nothing, if a ca_file cannot be used."""
        self.change_receivers(config)
        self.retain(config)

    def change_receivers(self, config: Config) -> None:
        endpoints = {_key(receiver): client_for(receiver) for receiver in config.receivers}
        before, ledgers = self._channels, self._ledgers()
        self._channels = {}
        for key, endpoint in endpoints.items():
            format = format_for(endpoint.receiver, config)
            channel = self._channels[key] = before.get(key) or Channel(
                endpoint, format, self._board, ledgers.get(key) or Ledger(), self.changed.set
            )
            channel.endpoint, channel.format = endpoint, format
        channels = list(self._channels.values())
        group = [channel for channel in channels if channel.format.urls_are_one_receiver]
        for channel in group:
            channel.peers = [each for each in group if each is not channel]
        added = [channel for key, channel in self._channels.items() if key not in ledgers]
        for channel in channels:
            if not channel.ledger.receiver:
                _find_missed(channel.ledger, [each.ledger for each in channel.peers])
        for key in ledgers.keys() - endpoints.keys():
            if not ledgers[key].receiver:
                _find_missed(ledgers[key], [])
            for channel in _successors(ledgers[key], added):
                channel.ledger.take_over(ledgers[key])
        self._unclaimed = {} if channels else ledgers
        for channel in channels:
            channel.ledger.receiver = channel.endpoint.receiver.name
            channel.take_stock()
        self._reconfigured.set()

    def retain(self, config: Config) -> None:
        """Ends the pages of the deployments that are no longer listed."""
        self._forget_after = {d.name: d.discovery.forget_lost_after for d in config.deployments}
        names = set(self._forget_after)
        if own_alert := self.own_alert():
            names.add(own_alert.page.finding.deployment)
        self._announce([], self._board.keep_only(names, time.time()))

    def save(self) -> bytes:
        state = _Saved([*self._board.firing()], self._ledgers())
        # msgspec's own encoder refuses the surrogates that stand for a server's stray bytes.
        return json.dumps(msgspec.to_builtins(state)).encode()

    def stats(self) -> list[DeliveryStats]:
        own_alert = self.own_alert()
        return [channel.stats(own_alert) for channel in self._channels.values()]

    def own_alert(self) -> Notification | None:
        """The one that fires about the daemon's own faults."""
        alerts = self._board.firing()
        return next((a for a in alerts if a.page.finding.rule == monitor_degraded.RULE.id), None)

    def faults(self) -> dict[str, str]:
        """The name of each receiver that cannot be reached, and why."""
        channels = self._channels.values()
        return {each.endpoint.receiver.name: each.fault for each in channels if each.fault}

    def _ledgers(self) -> dict[str, Ledger]:
        return self._unclaimed | {key: channel.ledger for key, channel in self._channels.items()}

    def _announce(self, begun: list[Notification], ended: list[Notification]) -> None:
        if not (begun or ended):
            return
        self.changed.set()
        keys = {alert.fingerprint for alert in ended}
        for channel in self._channels.values():
            taken = {key for each in (channel, *channel.peers) for key in keys & each.ledger.told}
            channel.note(begun, ended, taken)
        for ledger in self._unclaimed.values():
            ledger.note(begun, ended, ledger.told)


def _successors(ledger: Ledger, added: list[Channel]) -> list[Channel]:
    """The new receivers that take a removed one's place: by name, else by kind, else all."""
    kind = ledger.receiver.partition("-")[0]
    by_name = [each for each in added if each.endpoint.receiver.name == ledger.receiver]
    return by_name or [each for each in added if each.endpoint.receiver.kind == kind] or added


def _find_missed(ledger: Ledger, peers: list[Ledger]) -> None:
    """Older state has a missed page only as an ending that no URL has been told of."""
    for key, alert in list(ledger.ended.items()):
        if all(key in each.ended and key not in each.told for each in (ledger, *peers)):
            ledger.note_missed(alert)


def _key(receiver: Receiver) -> str:
    """Stands for the receiver in saved state, where its URL may not appear."""
    return sha256(f"{receiver.kind} {receiver.url}".encode()).hexdigest()[:16]


def _load(saved: bytes | None) -> _Saved:
    try:
        return msgspec.convert(json.loads(saved), _Saved) if saved else _Saved()
    except (ValueError, RecursionError, msgspec.ValidationError):
        log.warning("the record of delivered pages is unreadable; a page may be repeated")
        return _Saved()
