"""Requests to an Alertmanager, whose own clock and timers decide whether a person is paged."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import aiohttp

from redismon.config.schema import Receiver
from redismon.facts.quantities import MIB
from redismon.notify.post import BodyMaker, ReceiverClient

STATUS_TAKES = 1.5
ASKS_EVERY = 60.0
LARGEST_STATUS = 8 * MIB
CLOCKS_AGREE_WITHIN = 4.0  # the Date header has whole seconds, and takes time to arrive
DEFAULT_TIMERS = {"group_wait": 30.0, "group_interval": 300.0}
FLUSH_TAKES = 10.0  # a new Alertmanager first waits for its peers
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000}


class AlertmanagerClient(ReceiverClient):
    def __init__(self, receiver: Receiver) -> None:
        super().__init__(receiver)
        self.pages_within = max(DEFAULT_TIMERS.values()) + FLUSH_TAKES
        self._skew = 0.0
        self._asked_at: tuple[float, float] | None = None  # on the steady clock, and in Unix time

    async def send(self, session: aiohttp.ClientSession, make_body: BodyMaker) -> None:
        # Asked first, since an alert with wrong times would delay the right one by group_interval.
        if not self._knows_status():
            await self._ask_status(session)
        asked_at, self._asked_at = self._asked_at, None  # if this fails, it may have restarted
        assumed = self._skew
        self._note_date(await self.post(session, make_body(assumed)))
        if abs(self._skew - assumed) > CLOCKS_AGREE_WITHIN:
            await self.post(session, make_body(self._skew))
        self._asked_at = asked_at

    def _knows_status(self) -> bool:
        if self._asked_at is None:
            return False
        age, on_the_wall = time.monotonic() - self._asked_at[0], time.time() - self._asked_at[1]
        return age < ASKS_EVERY and abs(on_the_wall - age) < CLOCKS_AGREE_WITHIN

    async def _ask_status(self, session: aiohttp.ClientSession) -> None:
        """A proxy may refuse this request and still pass on alerts, so a failure is no fault."""
        self._asked_at = time.monotonic(), time.time()
        url = self.receiver.url.removesuffix("alerts") + "status"
        with suppress(aiohttp.ClientError, OSError, ValueError, LookupError, TypeError):
            async with self._request(session, "GET", url, STATUS_TAKES) as response:
                self._note_date(response.headers.get("Date"))
                text = bytearray()
                while len(text) < LARGEST_STATUS and (piece := await response.content.readany()):
                    text += piece
            config = json.loads(text)["config"]["original"]
            wait, interval = (longest_timer(config, key) for key in DEFAULT_TIMERS)
            self.first_wait = wait and wait + FLUSH_TAKES
            self.pages_within = max(wait, interval) + FLUSH_TAKES

    def _note_date(self, header: str | None) -> None:
        with suppress(ValueError, OverflowError):
            skew = parsedate_to_datetime(header or "").timestamp() - time.time()
            self._skew = skew if abs(skew) > CLOCKS_AGREE_WITHIN else 0.0


def longest_timer(config: str, key: str) -> float:
    """Its highest value in any route of the configuration."""
    written = re.findall(rf"^[ -]+{key}: (\w+)$", config, flags=re.M)
    # Alertmanager prints its configuration with the root route's keys at this depth.
    at_the_root = 0.0 if f"\n  {key}: " in config else DEFAULT_TIMERS[key]
    return max([at_the_root, *map(_seconds, written)])


def _seconds(duration: str) -> float:
    return sum(int(n) * _SECONDS[unit] for n, unit in re.findall(r"(\d+)(ms|[smhdwy])", duration))


def client_for(receiver: Receiver) -> ReceiverClient:
    """Raises UserError for an unusable ca_file."""
    return (AlertmanagerClient if receiver.kind == "alertmanager" else ReceiverClient)(receiver)
