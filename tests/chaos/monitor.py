"""The daemon under test, reached only as a user reaches it: config, signals, HTTP and a webhook."""

import http.client
import json
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from redismon.demo.lab.process import LOOPBACK, Child, wait_until
from tests.inbox import Inbox
from tests.live.harness import http_get

# These go on firing for a set time after the repair.
OF_PAST_EVENTS = frozenset({"writes_lost", "keys_vanished"})

READ_EVERY = 0.7


@dataclass
class Watch:
    """What the daemon has said of one deployment."""

    name: str
    targets: list
    settings: dict = field(default_factory=dict)  # more keys of its entry in the configuration
    read_at: float = 0
    nodes_up: int = 0
    findings: list = field(default_factory=list)  # in any state, and of any severity
    firing: list = field(default_factory=list)
    history: list = field(default_factory=list)  # (time, finding), for each new wording

    def read(self, report, asked_at):
        before = set(map(_wording, self.firing))
        self.findings = own = [f for f in report["findings"] if f["deployment"] == self.name]
        firing = [f for f in own if f["state"] == "firing" and f["severity"] != "info"]
        self.history += [(asked_at, f) for f in firing if _wording(f) not in before]
        self.firing = firing
        self.nodes_up = sum(bool(n["up"]) for n in report["nodes"] if n["deployment"] == self.name)
        self.read_at = asked_at


def _wording(finding):
    # Every figure of a loss is checked. Other alerts change theirs on each poll.
    figures = finding["rule"] == "writes_lost" and (finding["summary"], str(finding["evidence"]))
    return finding["id"], finding["severity"], figures


class Monitor:
    """Starts with its first deployment, and takes the others by reloading."""

    def __init__(self, lab, checkout):
        self._checkout = checkout
        self._listen = f"{LOOPBACK}:{lab.port()}"
        self._inbox = lab.enter_context(Inbox())
        self._directory = lab.directory()
        self._config = self._directory / "redismon.yml"
        self.log = self._directory / "redismon.log"
        self._watches = {}
        self._child = None
        self.acts = []  # (Unix time, "stopped" or None when it runs again)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        lab.callback(self._close)

    def add(self, name, targets, **settings):
        with self._lock:
            self._watches[name] = watch = Watch(name, targets, settings)
            self._apply()
        return watch

    def retarget(self, watch, targets):
        with self._lock:
            watch.targets = targets
            self._apply()

    def remove(self, watch):
        with self._lock:
            del self._watches[watch.name]
            if self._watches:  # it would refuse a configuration with none
                self._apply()
            elif self._child:
                self.stop()

    def _apply(self):
        config = {
            "listen": self._listen,
            "deployments": [
                {"name": w.name, "targets": w.targets, **w.settings} for w in self._watches.values()
            ],
            "webhook": {"urls": [self._inbox.url]},
            "state_directory": "state",
            # Long enough for one file to hold a whole episode.
            "recorder": {"directory": "recordings", "before": "10m", "after": "10m"},
        }
        draft = self._config.with_suffix(".new")
        draft.write_text(json.dumps(config))
        draft.replace(self._config)
        if self._child:
            self._child.process.send_signal(signal.SIGHUP)
        else:
            self.start()

    def start(self):
        command = [sys.executable, "-m", "redismon", "run", "--config", self._config]
        self._child = Child(command, self.log, {"PYTHONPATH": str(self._checkout)})

        def listens():
            self.check_alive()
            return self._get("/healthz")

        wait_until(listens, "the daemon to listen")
        self.acts.append((time.time(), None))

    def stop(self):
        self.acts.append((time.time(), "stopped"))
        child, self._child = self._child, None
        child.terminate()

    def check_alive(self):
        if (child := self._child) and not child.running:
            raise RuntimeError(f"the daemon exited:\n{self.log.read_text()[-2000:]}")

    def pages(self, watch):
        return [(at, alert["labels"]) for at, alert in self.new_alerts(watch)]

    def new_alerts(self, watch):
        """Each alert that the webhook was newly told of, with the time."""
        pages, told = [], set()
        for post in list(self._inbox.posts):
            if post.body["groupLabels"]["deployment"] == watch.name:
                firing = [alert for alert in post.body["alerts"] if alert["status"] == "firing"]
                pages += [(post.at, a) for a in firing if a["fingerprint"] not in told]
                told = {alert["fingerprint"] for alert in firing}
        return pages

    def page_texts(self, watch, since):
        """The summary and the advice of each firing alert that the webhook got after a time."""
        return tuple(
            dict.fromkeys(
                f"{alert['annotations']['summary']}\n{alert['annotations'].get('advice', '')}"
                for post in list(self._inbox.posts)
                if post.at > since and post.body["groupLabels"]["deployment"] == watch.name
                for alert in post.body["alerts"]
                if alert["status"] == "firing"
            )
        )

    def incidents(self, watch):
        """For each incident: its rule, and the severities of its pages."""
        told = {}
        for post in list(self._inbox.posts):
            for alert in post.body["alerts"]:
                if alert["labels"]["deployment"] == watch.name and alert["status"] == "firing":
                    labels = alert["labels"]
                    pages = told.setdefault((alert["generatorURL"], labels["rule"]), {})
                    pages[alert["fingerprint"]] = labels["severity"]
        return tuple((rule, tuple(pages.values())) for (_, rule), pages in told.items())

    def is_paging(self, watch):
        """For anything but lost writes."""
        posts = [
            p for p in list(self._inbox.posts) if p.body["groupLabels"]["deployment"] == watch.name
        ]
        firing = (a for post in posts[-1:] for a in post.body["alerts"] if a["status"] == "firing")
        return any(alert["labels"]["rule"] not in OF_PAST_EVENTS for alert in firing)

    def events(self, watch):
        return self._document(f"/api/v1/events?deployment={watch.name}&limit=1000")["events"]

    def post_mortems(self, watch):
        listed = self._document(f"/api/v1/incidents?deployment={watch.name}")["incidents"]
        return [self._document(f"/api/v1/incidents/{each['id']}") for each in reversed(listed)]

    def review(self, watch):
        return self._document(f"/api/v1/review?deployment={watch.name}")["deployments"][0]

    def _document(self, path):
        return json.loads(wait_until(lambda: self._get(path), f"an answer to {path}", timeout=10))

    def recordings(self, watch):
        return sorted(self._directory.glob(f"recordings/*Z-{watch.name}-??????.jsonl.gz"))

    def _get(self, path):
        with suppress(OSError, http.client.HTTPException):
            status, body = http_get(self._listen, path)
            return body if status == 200 else None
        return None

    def _read(self):
        while not self._closed.wait(READ_EVERY):
            asked_at = time.monotonic()
            if body := self._get("/api/v1/report"):
                report = json.loads(body)
                for watch in list(self._watches.values()):
                    watch.read(report, asked_at)

    def _close(self):
        self._closed.set()
        if self._child:
            self._child.kill()
        self._reader.join()
