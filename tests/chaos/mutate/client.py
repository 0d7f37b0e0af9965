"""The application: a pool of connections as its own ACL user, which does ordinary work."""

import itertools
import threading

import redis

from tests.chaos import application
from tests.chaos.application import APP, CHANNEL, connection_to, password, work
from tests.chaos.ledger import KEY_PREFIX
from tests.chaos.mutate.plan import BACKLOG_BYTES, CACHE_BYTES

LOGIN = "a login"
# Like most applications, it tries again sooner when something fails.
PAUSE, PAUSE_AFTER_FAILURE = 0.5, 0.15
REPLY_TAKES = 4
FIRST_KEYS = 300
BULK = b"x" * 2000
BATCH = 100


COMMANDS = (*application.COMMANDS, "subscribe")


class Client:
    """Works on its node in the background. A failure is an entry of {what failed: the error}."""

    def __init__(self, plan):
        self.uses_module = plan.module
        self._plan, self._password = plan, password(APP)
        self._numbers = itertools.count()
        self._acknowledged = set()  # (database, key)
        self._node = self._visitor = self._subscriber = None
        self._pool, self._subscribed = {}, False
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_working, daemon=True)
        self._thread.start()

    def close(self):
        self._closed.set()
        self._thread.join()
        self.turn_to(None)

    def turn_to(self, node):
        """None closes its connections and pauses it."""
        with self._lock:
            if node is self._node:
                return
            if self._node:
                for each in (*itertools.chain(*self._pool.values()), self._subscriber):
                    each.disconnect()
            self._node, self._subscribed = node, False
            if node:
                size = self._plan.connections // len(self._plan.databases)
                self._pool = {
                    database: [self._connection(database) for _ in range(size)]
                    for database in self._plan.databases
                }
                self._visitor, self._subscriber = self._connection(0), self._connection(0)

    def log_in_with(self, new_password):
        with self._lock:
            node, self._password = self._node, new_password
            self.turn_to(None)
            self.turn_to(node)

    def _connection(self, database):
        return connection_to(self._node, APP, self._password, REPLY_TAKES, database)

    def fill(self):
        keys = CACHE_BYTES // len(BULK) if self._plan.cache else FIRST_KEYS
        with self._lock:
            for database in self._pool:
                if failures := self._write_many(database, keys // len(self._pool)):
                    return failures
        return {}

    def finish(self):
        """A last round, so that the newest keys are in no snapshot yet, and then a pause."""
        with self._lock:
            if self._node:
                self._round()
            self.turn_to(None)

    def try_everything(self):
        """A round, and then more bytes than the backlog or a full cache has room for."""
        with self._lock:
            return self._round() or self._burst()

    def settle_up(self, keys_of):
        """Counts the keys that are gone, acknowledged and held. Each loss is told only once."""
        with self._lock:
            held = {(database, key) for database in self._pool for key in keys_of(database)}
            acknowledged, self._acknowledged = self._acknowledged, self._acknowledged & held
            return len(acknowledged - held), len(acknowledged), len(self._acknowledged)

    def _keep_working(self):
        failures = {}
        while not self._closed.wait(PAUSE_AFTER_FAILURE if failures else PAUSE):
            with self._lock:
                failures = self._round() if self._node else {}

    def _round(self):
        failures = self._log_in() | self._subscribe()
        for database, connections in self._pool.items():
            if connected := [each for each in connections if each.is_connected]:
                number = next(self._numbers)
                commands = work(number)
                if self.uses_module:
                    commands.insert(1, ("TALLY.ADD", f"{KEY_PREFIX}tally"))
                failures |= self._send(connected[number % len(connected)], database, commands)
        return failures

    def _log_in(self):
        try:
            for connection in (*itertools.chain(*self._pool.values()), self._visitor):
                connection.connect()
        except redis.RedisError as error:
            return {LOGIN: str(error)}
        finally:
            self._visitor.disconnect()
        return {}

    def _subscribe(self):
        try:
            while self._subscribed and self._subscriber.can_read():
                self._subscriber.read_response()
        except redis.RedisError:
            self._subscribed = False
        try:
            if not self._subscribed:
                self._subscriber.send_command("SUBSCRIBE", CHANNEL)
                self._subscriber.read_response()
                self._subscribed = True
        except redis.RedisError as error:
            return {"SUBSCRIBE": str(error)}
        return {}

    def _burst(self):
        if self._plan.cache:
            return self._write_many(0, CACHE_BYTES // 8 // len(BULK))
        scratch = [("SET", f"{KEY_PREFIX}scratch", BULK)] * (BACKLOG_BYTES * 3 // 2 // len(BULK))
        return self._send_in_batches(0, scratch)

    def _write_many(self, database, count):
        value = BULK if self._plan.cache else "small"
        keys = (f"{KEY_PREFIX}item:{next(self._numbers)}" for _ in range(count))
        return self._send_in_batches(database, [("SET", key, value) for key in keys])

    def _send_in_batches(self, database, commands):
        for start in range(0, len(commands), BATCH):
            batch = commands[start : start + BATCH]
            if failures := self._send(self._pool[database][0], database, batch):
                return failures
        return {}

    def _send(self, connection, database, commands, may_retry=True):
        failures = {}
        try:
            connection.send_packed_command(connection.pack_commands(commands))
            for name, *arguments in commands:
                try:
                    connection.read_response()
                except redis.ResponseError as error:
                    failures[name] = str(error)
                else:
                    if name == "SET":
                        self._acknowledged.add((database, arguments[0]))
        except redis.RedisError as error:
            connection.disconnect()
            if may_retry:  # a server may close an idle connection
                return self._send(connection, database, commands, may_retry=False)
            return {"a connection": str(error)}
        if "EXEC" in failures:  # it may still be in the transaction
            connection.disconnect()
        return failures
