"""The real daemon on the virtual loop: its start, its signals, its death and its admin routes."""

import asyncio
import fcntl
import json
import logging
import os
import signal
from contextlib import suppress
from functools import cache, partial
from types import SimpleNamespace
from unittest.mock import AsyncMock

import jinja2

from redismon.config.loading import config_loader
from redismon.facts.address import split_address
from redismon.service.daemon import serve
from redismon.service.settings import DaemonSettings
from redismon.service.shard import Shard
from redismon.web import http
from tests.paging.files import ADMIN_TOKEN, LISTEN

STARTS_IN = 0.4  # so that its polls fall between the ticks of the servers

# Preparing the web pages, which no run asks for, would take as long as the rest of a run.
_one_runbook = cache(http.Runbook)
_compiled = {}


def _compile_once(environment, source, *arguments, real=jinja2.Environment.compile):
    if source not in _compiled:
        _compiled[source] = real(environment, source, *arguments)
    return _compiled[source]


class Process:
    def __init__(self, loop, config, log):
        self._loop, self._config, self._log = loop, config, log
        self._task = None
        self._locks = {}  # the inode of each locked descriptor
        self.bugs = []  # exceptions that were logged or swallowed

    def take_over(self, patch):
        def flock(descriptor, operation, real=fcntl.flock):
            real(descriptor, operation)
            self._locks[descriptor] = os.fstat(descriptor).st_ino

        patch.setattr(fcntl, "flock", flock)
        patch.setattr(jinja2.Environment, "compile", _compile_once)
        patch.setattr(http, "Runbook", _one_runbook)
        patch.setattr(http, "Listener", self._listener)
        patch.setattr(logging.Logger, "handle", lambda _, record: self._logged(record))

    def _listener(self, make_protocol, *_):
        """It has no socket. `_ask` gives a request to the protocol."""
        self._make_protocol = make_protocol
        socket = SimpleNamespace(getsockname=lambda: split_address(LISTEN))
        return SimpleNamespace(sockets=[socket], listen=AsyncMock(), close=lambda: None)

    def _logged(self, record):
        self._log(f"redismon logs: {record.getMessage()}")
        if record.exc_info:
            self.bugs.append(record.exc_info[1])

    @property
    def is_running(self):
        return self._task is not None

    def start(self):
        self._task = self._loop.create_task(self._run())

    async def _run(self):
        await asyncio.sleep(STARTS_IN)
        read = partial(config_loader, self._config)
        await serve(DaemonSettings.read(read, Shard.parse("0/1"), None))

    def check_alive(self):
        if self._task is not None and self._task.done():
            raise AssertionError("the daemon has ended by itself") from self._task.exception()
        if self.bugs:
            raise AssertionError("an exception was swallowed") from self.bugs[0]

    def send(self, number):
        self._loop.signal_handlers[number]()

    def stop(self, *, kills):
        """A daemon that is killed saves nothing more."""
        task, self._task = self._task, None
        if kills:
            task.cancel()
        else:
            self.send(signal.SIGTERM)
            self._loop.run_until_complete(task)
        # What the kernel does when a process ends.
        while tasks := asyncio.all_tasks(self._loop):
            for each in tasks:
                each.cancel()
            self._loop.run_until_complete(asyncio.wait(tasks))
        for descriptor, inode in self._locks.items():
            with suppress(OSError):
                if os.fstat(descriptor).st_ino == inode:
                    os.close(descriptor)
        self._locks.clear()

    def post(self, route, **fields):
        """The status of the answer."""
        body = json.dumps(fields)
        request = (
            f"POST /api/v1/{route} HTTP/1.1\r\nHost: {LISTEN}\r\nConnection: close\r\n"
            f"Authorization: Bearer {ADMIN_TOKEN}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        )
        answer = self._loop.run_until_complete(self._ask(request.encode()))
        self._log(f"redismon answers: {answer.splitlines()[-1]}")
        return int(answer.split()[1])

    async def _ask(self, request):
        protocol, client = self._make_protocol(), _Client()
        protocol.connection_made(client)
        protocol.data_received(request)
        await client.closed.wait()
        protocol.connection_lost(None)
        return client.received.decode()


class _Client(asyncio.Transport):
    def __init__(self):
        host, port = LISTEN.split(":")
        super().__init__({"sockname": (host, int(port)), "peername": (host, 50000)})
        self.received, self.closed = b"", asyncio.Event()

    def write(self, data):
        self.received += data

    def get_protocol(self):
        return None

    def is_closing(self):
        return self.closed.is_set()

    def close(self):
        self.closed.set()

    abort = close
