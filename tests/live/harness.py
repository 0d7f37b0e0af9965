"""Drives redismon from outside: its command line, and the daemon's HTTP routes."""

import http.client
import json
import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families

from redismon.demo.lab.process import wait_until

REDISMON = (sys.executable, "-m", "redismon")
PATIENCE = 60

QUICK = {"interval": "500ms", "timeout": "4s"}
QUICK_RULES = {
    "output_buffer_growth": {"for": "1s", "window": "4s"},
    "link_down": {"for": "2s"},
    "full_resync_loop": {"quiet": "6s"},
    "cluster_slots_cpu": {"for": "1s", "window": "3s"},
    "fsync_stall": {"for": "1s", "quiet": "6s"},
    "persistence_failed": {"for": "1s"},
    "node_down": {"for": "3s"},
}


def address(target):
    return getattr(target, "address", target)


def matching(findings, rule, **fields):
    """The findings of a rule with these fields; a server stands for its address."""
    return [
        finding
        for finding in findings
        if finding["rule"] == rule and all(finding[k] == address(v) for k, v in fields.items())
    ]


def subjects(findings, rule):
    return {(finding["node"], finding["replica"]) for finding in matching(findings, rule)}


def http_get(listen, path):
    connection = http.client.HTTPConnection(listen, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def report(self):
        return json.loads(self.stdout)

    @property
    def findings(self):
        return self.report["findings"]


def redismon(*arguments, env=None, program=REDISMON, cwd=None):
    """Run a command to its end. Its output shows if the test fails."""
    words = [str(address(argument)) for argument in arguments]
    done = subprocess.run(
        [*program, *words],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=150,
    )
    print(f"$ redismon {' '.join(words)}\n{done.stdout}{done.stderr}exit code {done.returncode}")
    assert "Traceback" not in done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


def check(*arguments, **options):
    return redismon("check", "--format", "json", *arguments, **options)


class Daemon:
    """`redismon run`, with a record of every alert that it raises.

    Intervals are shortened unless `defaults` is true. `rules` and `deployment` are merged into
    those parts of the configuration, and other keywords into its top level.
    """

    def __init__(
        self, lab, *targets, defaults=False, rules=None, deployment=None, env=None, **settings
    ):
        self.listen = f"127.0.0.1:{lab.port()}"
        self.report = {"status": None, "nodes": [], "links": [], "findings": []}
        # One entry each time a finding starts to fire, kept at the worst severity that it reached.
        self.fired = []
        self._firing = {}
        quick_rules, rules = {} if defaults else QUICK_RULES, rules or {}
        config = {
            **({} if defaults else QUICK),
            "listen": self.listen,
            "deployments": [{"targets": [address(t) for t in targets], **(deployment or {})}],
            "rules": {
                rule: {**quick_rules.get(rule, {}), **rules.get(rule, {})}
                for rule in quick_rules | rules
            },
            **settings,
        }
        self.config_file = lab.directory() / "redismon.yml"
        self.config_file.write_text(json.dumps(config, indent=1))
        self._log = self.config_file.with_suffix(".log")
        env = {"XDG_STATE_HOME": str(self.config_file.with_name("state-home")), **(env or {})}
        self.child = lab.spawn([*REDISMON, "run", "--config", self.config_file], self._log, env)
        self._closed = threading.Event()
        self._seen_at = 0
        self._follower = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self):
        self._follower.start()
        return self

    def __exit__(self, *error):
        self._closed.set()
        self.child.kill()
        self._follower.join()

    def _follow(self):
        while not self._closed.wait(0.2):
            asked_at = time.monotonic()
            try:
                status, body = self.get("/api/v1/report")
            except (OSError, http.client.HTTPException):
                continue
            if status == 200:
                self._record(json.loads(body))
                self._seen_at = asked_at

    def _record(self, report):
        now_firing = {}
        for finding in report["findings"]:
            if finding["state"] == "firing":
                entry = self._firing.get(finding["id"])
                if entry is None:
                    self.fired.append(entry := {**finding, "seen_at": time.monotonic()})
                entry["severity"] = max(
                    entry["severity"],
                    finding["severity"],
                    key=["info", "warning", "critical"].index,
                )
                now_firing[finding["id"]] = entry
        self._firing, self.report = now_firing, report

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def firing(self):
        return [finding for finding in self.report["findings"] if finding["state"] == "firing"]

    def get(self, path):
        return http_get(self.listen, path)

    def metric(self, name, **labels):
        """The values of the samples that have these labels."""
        return [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name
            and all(sample.labels.get(k) == address(v) for k, v in labels.items())
        ]

    def fail(self, reason):
        __tracebackhide__ = True
        report = json.dumps(self.report, indent=1)
        raise AssertionError(f"{reason}\n--- log\n{self.log}--- report\n{report}") from None

    def wait(self, probe, what, timeout=PATIENCE):
        __tracebackhide__ = True

        def while_alive():
            if not self.child.running:
                self.fail(f"the daemon exited while we waited for {what}")
            return probe()

        try:
            return wait_until(while_alive, what, timeout)
        except TimeoutError as error:
            self.fail(str(error))

    def wait_ready(self):
        self.wait(lambda: any(n["up"] is not None for n in self.report["nodes"]), "a first poll")

    def wait_healthy(self):
        def healthy():
            return (
                self.report["status"] == "ok"
                and all(node["up"] is not False for node in self.report["nodes"])
                and all(link["state"] == "online" for link in self.report["links"])
            )

        self.wait(healthy, "a healthy report")

    def wait_firing(self, rule, timeout=PATIENCE, **fields):
        what = f"{rule} to fire {[address(value) for value in fields.values()]}"
        return self.wait(lambda: matching(self.firing, rule, **fields), what, timeout)[0]

    def wait_resolved(self, rule, timeout=PATIENCE, **fields):
        self.wait(lambda: not matching(self.firing, rule, **fields), f"{rule} to resolve", timeout)

    def observe(self, seconds):
        """Let the daemon watch for a while: the only way to show that something does not happen."""
        end = time.monotonic() + seconds
        self.wait(lambda: self._seen_at > end, "a fresh report", seconds + PATIENCE)

    def assert_unbroken(self, rule, **fields):
        """The alert is firing, and has been ever since it first did."""
        __tracebackhide__ = True
        times = len(matching(self.fired, rule, **fields))
        if times != 1 or not matching(self.firing, rule, **fields):
            self.fail(f"{rule} should be one unbroken alert, and has started {times} times")

    def assert_silent(self, seconds=0, but=()):
        """Nothing above `info` has fired since the start, nor does for `seconds` more."""
        __tracebackhide__ = True
        self.observe(seconds)
        for finding in self.fired:
            if finding["severity"] != "info" and finding["rule"] not in but:
                self.fail(f"{finding['rule']} fired: {finding['summary']}")

    def assert_no_traceback(self):
        if "Traceback" in self.log:
            self.fail("the daemon logged a traceback")
