"""The two ways in which a user gets advice. Each gives the findings that fire."""

import json
import os
import subprocess
import sys
import time

CHECK_TAKES = 90
HEALTHY_SECONDS = 4
POLLS_TAKE = 3
# Longer than the delay of most rules. One that is still pending then gives no advice.
FIRING_TAKES = 20


def _targets(stage):
    """An inventory lists dead nodes too, and knows where a node has moved."""
    return [node.address for node in stage.sentinels or stage.topology.everyone]


def _firing(findings):
    return [finding for finding in findings if finding["state"] == "firing"]


class Check:
    """A fresh `redismon check` each time, which never saw the deployment healthy."""

    def __init__(self, stage, checkout):
        self._stage, self._checkout = stage, checkout
        self._directory = stage.lab.directory()
        self.crashes = []

    def ask(self):
        stage = self._stage
        config, output, errors = (self._directory / n for n in ("config.yml", "out", "errors"))
        entry = {"name": "main", "targets": _targets(stage), **stage.plan.deployment}
        config.write_text(json.dumps({"deployments": [entry]}))
        command = [
            sys.executable,
            "-m",
            "redismon",
            "check",
            "--format",
            "json",
            "--config",
            config,
        ]
        env = {**os.environ, "PYTHONPATH": str(self._checkout)}
        with output.open("w") as out, errors.open("w") as err:
            check = subprocess.Popen(command, cwd=self._checkout, env=env, stdout=out, stderr=err)
        try:
            if not stage.wait(CHECK_TAKES, lambda: check.poll() is not None):
                raise TimeoutError(f"redismon check ran for over {CHECK_TAKES} s")
        finally:
            check.kill()
            check.wait()
        complaints = errors.read_text()
        if "Traceback" in complaints or "internal error" in complaints or not output.read_text():
            self.crashes.append(complaints or "redismon check printed nothing")
            return []
        return _firing(json.loads(output.read_text())["findings"])


class Daemon:
    """The daemon that all episodes share. It sees the deployment healthy before any fault."""

    crashes = ()  # its log is read once, at the end of the run

    def __init__(self, stage, monitor, name):
        self._stage, self._monitor = stage, monitor
        self._watch = watch = monitor.add(name, _targets(stage), **stage.plan.deployment)
        stage.lab.callback(monitor.remove, watch)
        everyone = len(stage.topology.everyone)
        stage.until("the daemon to read every node", lambda: watch.nodes_up >= everyone)
        stage.wait(HEALTHY_SECONDS)

    def ask(self):
        stage, watch = self._stage, self._watch
        if watch.targets != _targets(stage):
            self._monitor.retarget(watch, _targets(stage))
        fresh_at = time.monotonic() + POLLS_TAKE

        def is_fresh():
            self._monitor.check_alive()
            return watch.read_at > fresh_at

        stage.until("a report", is_fresh)
        stage.wait(FIRING_TAKES, lambda: all(f["state"] != "pending" for f in watch.findings))
        return _firing(watch.findings)
