"""The application's clients. Each one notes when it was not served."""

import itertools
import time

import redis

from tests.chaos.application import APP, connection_to, password, work
from tests.chaos.ledger import KEY_PREFIX
from tests.chaos.outcomes.experience import SLOW, Trouble

SAMPLE = 50
READ_BACK_EVERY = 10  # orders
SLOW_ANSWER = "no answer in time"


def stored_keys(plan):
    return [f"{KEY_PREFIX}item:{number}" for number in range(plan.stored_keys)]


class Client:
    name = ""

    def __init__(self, stage):
        self._stage = stage
        self._node = self._connection = None
        self._numbers = itertools.count()
        self._troubles = []
        self._open = None  # (since, what), of a request that is under way or has failed

    @property
    def troubles(self):
        troubles, (now, still_open) = list(self._troubles), (time.monotonic(), self._open)
        if still_open and now - still_open[0] > SLOW:
            troubles.append(Trouble(still_open[0], now, still_open[1]))
        return troubles

    @property
    def is_busy(self):
        return self._open is not None

    def attempt(self):
        began = time.monotonic()
        if self._open:  # a failure lasts until the next try
            (since, what), self._open = self._open, None
            self._troubles.append(Trouble(since, began, what))
        self._open = (began, SLOW_ANSWER)
        if self._stage.clients_rest:
            self._open = None
            return
        try:
            self._request()
        except redis.TimeoutError:
            self.disconnect()
        except redis.RedisError as error:
            self._open = (began, f"{type(error).__name__}: {error}"[:140])
        else:
            self._open = None
            if (ended := time.monotonic()) - began > SLOW:
                self._troubles.append(Trouble(began, ended, SLOW_ANSWER))

    def disconnect(self):
        if self._connection:
            self._connection.disconnect()

    def _request(self):
        raise NotImplementedError

    def _send(self, *commands):
        """Gives the last reply. Like a pool, it tries again if a kept connection was closed."""
        if (node := self._stage.serving) is not self._node:
            self.disconnect()
            self._node = node
            self._connection = connection_to(node, APP, password(APP), self._stage.plan.patience)
        was_connected = self._connection.is_connected
        try:
            return self._exchange(commands)
        except redis.ConnectionError:
            self.disconnect()
            if was_connected and not self._stage.is_over:
                return self._exchange(commands)
            raise

    def _exchange(self, commands):
        connection, replies = self._connection, []
        connection.send_packed_command(connection.pack_commands(commands))
        for _ in commands:
            try:
                replies.append(connection.read_response())
            except redis.ResponseError as error:
                replies.append(error)
        errors = [reply for reply in replies if isinstance(reply, Exception)]
        if commands[-1] == ("EXEC",) and _leaves_transaction_open(replies[-1]):
            self.disconnect()
        if errors:
            raise errors[0]
        return replies[-1]


def _leaves_transaction_open(reply):
    return isinstance(reply, Exception) and not isinstance(reply, redis.exceptions.ExecAbortError)


class Writer(Client):
    name = "a writer with a kept connection"

    def __init__(self, stage):
        super().__init__(stage)
        self._orders = []  # that the server has acknowledged
        self.most_lost = 0

    def _request(self):
        commands = work(next(self._numbers))
        self._send(*commands)
        self._orders.append(commands[0][1])
        if len(self._orders) % READ_BACK_EVERY == 0:
            lost = len(self._orders) - self._send(("EXISTS", *self._orders))
            self.most_lost = max(self.most_lost, lost)


class Visitor(Client):
    name = "a client that connects for each request"

    def _request(self):
        try:
            self._send(("INCR", f"{KEY_PREFIX}visits"))
        finally:
            self.disconnect()


class Reader(Client):
    name = "a reader with a kept connection"

    def __init__(self, stage):
        super().__init__(stage)
        self._keys = stored_keys(stage.plan)
        self._sample = self._keys[:: max(len(self._keys) // SAMPLE, 1)]
        self.gone = []  # (time, how many of the stored keys)

    def _request(self):
        if self._send(("EXISTS", *self._sample)) == len(self._sample):
            self.gone.append((time.monotonic(), 0))
        else:
            held = self._send(("EXISTS", *self._keys))
            self.gone.append((time.monotonic(), len(self._keys) - held))
