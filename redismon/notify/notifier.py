"""Keeps every receiver told of the pages that fire."""

import asyncio
import json
import logging
import time
from hashlib import sha256

import msgspec

from redismon.config.schema import Config, Receiver
from redismon.notify.board import Board
from redismon.notify.channel import Channel, Ledger
from redismon.notify.formats import format_for
from redismon.notify.notification import Notification
from redismon.notify.post import ReceiverClient
from redismon.output.source import DeliveryStats
from redismon.report.result import DeploymentReport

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
        self._configure(config, state.ledgers)

    def note(self, report: DeploymentReport) -> None:
        try:
            if report.name in self._forget_after:
                self._announce(*self._board.note(report, self._forget_after[report.name]))
        except Exception:
            log.exception("cannot pass on the pages of %s", report.name)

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
        self._configure(config, {})

    def save(self) -> bytes:
        ledgers = {key: channel.ledger for key, channel in self._channels.items()}
        # msgspec's own encoder refuses the surrogates that stand for a server's stray bytes.
        return json.dumps(msgspec.to_builtins(_Saved([*self._board.firing()], ledgers))).encode()

    def stats(self) -> list[DeliveryStats]:
        return [channel.stats() for channel in self._channels.values()]

    def _configure(self, config: Config, ledgers: dict[str, Ledger]) -> None:
        endpoints = {_key(receiver): ReceiverClient(receiver) for receiver in config.receivers}
        channels = {}
        for key, endpoint in endpoints.items():
            format = format_for(endpoint.receiver, config)
            if channel := self._channels.get(key):
                channel.endpoint, channel.format = endpoint, format
            else:
                ledger = ledgers.get(key) or Ledger()
                channel = Channel(endpoint, format, self._board, ledger, self.changed.set)
            channels[key] = channel
        self._channels = channels
        self._forget_after = {d.name: d.discovery.forget_lost_after for d in config.deployments}
        self._announce([], self._board.keep_only(self._forget_after, time.time()))
        self._reconfigured.set()

    def _announce(self, begun: list[Notification], ended: list[Notification]) -> None:
        if begun or ended:
            self.changed.set()
            for channel in self._channels.values():
                channel.note(begun, ended)


def _key(receiver: Receiver) -> str:
    """Stands for the receiver in saved state, where its URL may not appear."""
    return sha256(f"{receiver.kind} {receiver.url}".encode()).hexdigest()[:16]


def _load(saved: bytes | None) -> _Saved:
    try:
        return msgspec.convert(json.loads(saved), _Saved) if saved else _Saved()
    except (ValueError, RecursionError, msgspec.ValidationError):
        log.warning("the record of delivered pages is unreadable; a page may be repeated")
        return _Saved()
