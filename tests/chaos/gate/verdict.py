"""Asks the real `redismon failover-check`, as a rollout script would."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TAKES = 90


@dataclass(frozen=True)
class Verdict:
    code: int
    output: str = ""
    errors: str = ""

    @property
    def safe(self):
        return self.code == 0

    @property
    def _report(self):
        return json.loads(self.output) if self.output else {}

    @property
    def reasons(self):
        if node := self._report.get("node"):
            return node.get("reasons") or [node["reason"]]
        return [f"exit code {self.code}", *self.errors.strip().splitlines()[-1:]]

    @property
    def answer(self):
        """All that it says of the node: reasons, remedies, notes and any later field."""
        return self._report.get("node") or {}

    def successors(self, master):
        """The address of the predicted replica, and then those of its tie."""
        for failover in self._report.get("failovers", ()):
            if failover["master"] == master and failover["replica"]:
                return list(dict.fromkeys([failover["replica"], *failover["tie"]]))
        if "failovers" in self._report:
            return []
        # A version that makes no prediction still ranks the replicas.
        ranked = self._report.get("candidates", ())
        return [each["replica"] for each in ranked if each["master"] == master][:1]


def ask(checkout, node, targets, login=(), for_good=False):
    credentials = dict(zip(("REDISMON_USERNAME", "REDISMON_PASSWORD"), login, strict=False))
    command = ["failover-check", "--format", "json", "--node", node.address]
    # A version without the flag asks only about the stop.
    if for_good and "--for-good" in Path(checkout, "redismon/cli/failover_check.py").read_text():
        command.append("--for-good")
    done = subprocess.run(
        [sys.executable, "-m", "redismon", *command, *(target.address for target in targets)],
        cwd=checkout,
        env={**os.environ, **credentials, "PYTHONPATH": str(checkout)},
        capture_output=True,
        text=True,
        timeout=TAKES,
    )
    return Verdict(done.returncode, done.stdout, done.stderr)
