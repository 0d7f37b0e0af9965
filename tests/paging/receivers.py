"""An Alertmanager and a webhook, as the person behind each one sees them."""

import asyncio
import errno
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from email.utils import formatdate
from itertools import count
from types import SimpleNamespace

import aiohttp

RETRIES_WITHIN = 20
# The simulated Alertmanager notifies at once, and its status says so.
STATUS = rb'{"config": {"original": "route:\n  group_wait: 0s\n  group_interval: 1s\n"}}'


@dataclass(eq=False)
class Page:
    """One alert, from when its labels are new until it resolves."""

    labels: dict
    first_text: str  # only this woke the person
    text: str
    ends_at: float = float("inf")  # by the receiver's clock

    def __str__(self):
        return f"{self.labels['severity']} {self.text!r}"


class Receiver:
    def __init__(self, loop, log):
        self._loop, self._log, self._hosts = loop, log, count(1)
        self.outage = None  # refusing, failing or hanging
        self.failed_at = float("-inf")  # the last request that it did not take
        self.arrived = []  # the new pages, until the invariant takes them
        self.mentioned = []  # and those that arrived resolved, which wake nobody
        self.requests = 0  # since the invariant last looked
        self.move()

    def move(self):
        """To a new URL, where nothing has been sent yet."""
        self.url = f"http://{self.kind}-{next(self._hosts)}.invalid/"
        self.open = {}
        self.outage = None

    def true_time(self):
        return self._loop.true_time()

    def now(self):
        return self.true_time()

    @property
    def is_being_tried(self):
        return self.true_time() - self.failed_at < RETRIES_WITHIN

    def _fire(self, alert):
        key, text = _identity(alert), _text(alert)
        if key not in self.open:
            self.open[key] = Page(alert["labels"], text, text)
            self.arrived.append(self.open[key])
            self._log(f"{self.kind} pages: {self.open[key]}")
        self.open[key].text = text
        return self.open[key]

    def _resolve(self, key, how="resolves"):
        if page := self.open.pop(key, None):
            self._log(f"{self.kind} {how}: {page}")
        return page


class Alertmanager(Receiver):
    """It knows an alert by its labels, and notifies only while `endsAt` is in its own future."""

    kind = "alertmanager"
    skew = 0.0

    def now(self):
        return super().now() + self.skew

    def take(self, alerts):
        for alert in alerts:
            starts_at, ends_at = (_time(alert[name]) for name in ("startsAt", "endsAt"))
            assert starts_at <= ends_at, "Alertmanager refuses an alert that ends before it starts"
            if ends_at > self.now():
                self._fire(alert).ends_at = ends_at
            else:
                self._resolve(_identity(alert))

    def expire(self):
        now = self.now()
        ended = [key for key, page in self.open.items() if page.ends_at <= now]
        return [self._resolve(key, "lets expire") for key in ended]


class Webhook(Receiver):
    """It shows every message, so an alert that arrives already resolved is told too."""

    kind = "webhook"

    def take(self, body):
        for alert in body["alerts"]:
            if alert["status"] == "firing":
                self._fire(alert)
            else:
                self._resolve(_identity(alert))
                self.mentioned.append(Page(alert["labels"], _text(alert), _text(alert)))

    def expire(self):
        return []


class Network:
    """Takes the place of aiohttp's client session."""

    def __init__(self, receivers, on_bug):
        self._receivers, self._on_bug = receivers, on_bug

    def take_over(self, patch):
        patch.setattr(aiohttp, "TCPConnector", lambda **_: None)
        patch.setattr(aiohttp, "ClientSession", lambda **_: self)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        return None

    def post(self, url, **options):
        return self.request("POST", url, **options)

    @asynccontextmanager
    async def request(self, method, url, *, data, timeout, **_):
        receiver = next((each for each in self._receivers if url.startswith(each.url)), None)
        outage = receiver.outage if receiver else "refusing"
        if receiver:
            receiver.requests += 1
        if outage == "hanging":
            await asyncio.sleep(timeout.total)
        if receiver and receiver.outage and method == "POST":
            receiver.failed_at = receiver.true_time()
        if outage == "hanging":
            raise TimeoutError
        if outage == "refusing":
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        if not outage and method == "POST":
            try:
                receiver.take(json.loads(data))
            except Exception as error:  # the daemon would only log it, and try again
                self._on_bug(error)
        headers = {"Date": formatdate(receiver.now(), usegmt=True)}
        content = asyncio.StreamReader()
        content.feed_data(STATUS if method == "GET" and not outage else b"")
        content.feed_eof()
        content.readany = content.read
        yield SimpleNamespace(status=503 if outage else 200, headers=headers, content=content)


def _identity(alert):
    return tuple(sorted(alert["labels"].items()))


def _text(alert):
    """The first line has the form of the lines of `effects`."""
    labels, notes = alert["labels"], alert["annotations"]
    subject = " -> ".join(labels[name] for name in ("node", "replica") if name in labels)
    lines = f"{labels['alertname']} {subject}", notes["summary"], notes.get("effects")
    return "\n".join(filter(None, lines))


def _time(text):
    return datetime.fromisoformat(text).timestamp()
