"""Carries out the steps of advice, and asks no questions."""

import itertools
import os
import re
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import redis

from redismon.errors import UserError
from tests.chaos.advice import files
from tests.chaos.advice.forms import ADDRESS
from tests.chaos.advice.handover import RefusedError, hand_over
from tests.chaos.advice.unrest import NOTICING_TAKES, SYNC_TAKES
from tests.chaos.gate.probes import running
from tests.chaos.topologies import GROUP

COMMAND_TAKES = 30
UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "kb": 2**10, "mb": 2**20, "gb": 2**30}


class Operator:
    def __init__(self, stage):
        self._stage = stage
        self._directory = stage.lab.directory()
        self._edits = {}  # for each node, the settings put in its file since it started

    def feasible(self, steps):
        """Without those whose condition is false, and up to one that needs a node that is gone."""
        kept = []
        for step in steps:
            if (
                step.action in ("start", "restart")
                and self._stage.at(step.node) in self._stage.gone
            ):
                break
            if self._applies(step):
                kept.append(step)
        return kept if any(step.action != "wait" for step in kept) else []

    def _applies(self, step):
        stage = self._stage
        if step.action.startswith("bring_back"):
            return bool(self._to_bring_back(step))
        if step.action == "forget":
            return stage.at(step.node) in stage.gone
        if step.action == "reset_sentinels":
            retired = stage.gone & set(stage.sentinels) or stage.at(step.node) in stage.gone
            is_forbidden = "while the master is up" in step.line and not stage.state.masters
            return bool(retired) and not is_forbidden
        if step.action == "promote":  # "if it is meant to be the master"
            return stage.at(step.node) is stage.master
        return True

    def do(self, step):
        """Raises RefusedError if a server will not have it."""
        action = "bring_back" if step.action.startswith("bring_back") else step.action
        try:
            getattr(self, f"_{action}")(step)
        except redis.ResponseError as error:
            raise RefusedError(str(error)) from error

    def rescued(self):
        """The writes in the copies that commands have made."""
        return files.keys_in(self._directory.iterdir())

    def _node(self, step, must_run=False):
        node = self._stage.at(step.node)
        if node is None or (must_run and not node.alive):
            raise RefusedError(f"no server runs at {step.node}")
        return node

    def _command(self, step):
        stage, words = self._stage, shlex.split(step.line)
        options = dict(itertools.pairwise(words))
        # Without this, a line with no address would reach whatever has the default port.
        node = stage.at(f"{options.get('-h')}:{options.get('-p')}")
        if node is None:
            raise RefusedError("it is not addressed to a server of the deployment")
        # Only on a terminal does redis-cli mark an error reply as one.
        env = {**os.environ, "FAKETTY": "1"}
        env["PATH"] = f"{Path(stage.plan.program).parent}{os.pathsep}{env['PATH']}"
        env.pop("REDISCLI_AUTH", None)
        if node.password:
            env["REDISCLI_AUTH"] = node.password
        try:
            done = subprocess.run(
                words,
                cwd=self._directory,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=COMMAND_TAKES,
            )
        except subprocess.TimeoutExpired as error:
            raise RefusedError(f"no reply in {COMMAND_TAKES} s") from error
        reply = " ".join(done.stdout.split())
        stage.note(f"  {reply[-200:]}")
        if done.returncode or "(error)" in reply:
            raise RefusedError(reply[-200:])
        if "SHUTDOWN" in words:
            node.stop()

    def _set_in_file(self, step):
        self._edit(self._node(step), step.name, step.value)

    def _remove_replicaof(self, step):
        files.set_upstream(self._node(step), None)

    def _set_masterauth(self, step):
        node = self._node(step)
        self._edit(node, "masterauth", node.password or '""')
        if node.alive and not self._stage.plan.config_hidden:
            node.config("SET", "masterauth", node.password or "")

    def _edit(self, node, name, value):
        files.set_directive(node, name, value)
        self._edits.setdefault(node, {})[name] = files.words(value)

    def _apply_file(self, step):
        node = self._node(step)
        edits = self._edits.get(node, {}).items()
        if node.alive and not all(_is_in_force(node, *edit) for edit in edits):
            self._restart(step)

    def _start(self, step):
        """A disk that keeps it from starting is repaired: the advice says to find the cause."""
        files.mend_saves(node := self._node(step))
        self._boot(node)

    def _restart(self, step):
        self._shut_down(node := self._node(step))
        self._boot(node)

    def _full_sync(self, step):
        self._shut_down(node := self._node(step))
        files.move_data_away(node)
        self._boot(node)

    def _shut_down(self, node):
        # A server that cannot save does not stop, and a service manager then kills it.
        with suppress(subprocess.TimeoutExpired):
            node.stop()
        node.kill()

    def _boot(self, *nodes):
        stage = self._stage
        for node in nodes:
            if node.alive or node in stage.gone:
                continue
            self._edits.pop(node, None)
            try:
                node.start()
            except (UserError, redis.ConnectionError) as error:
                node.kill()
                last_words = node.server.log.read_text().strip().splitlines()[-1]
                raise RefusedError(f"{node} does not start: {last_words}") from error
        servers = [node for node in running(nodes) if node not in stage.sentinels]
        stage.wait(SYNC_TAKES, lambda: all(node.is_master or node.synced for node in servers))

    def _hand_over(self, step):
        stage, was_writing = self._stage, self._stage.writing
        stage.writing = was_writing and "Stop the writes" not in step.line
        try:
            hand_over(stage, self._node(step, must_run=True))
        finally:
            stage.writing = was_writing

    def _wait(self, step):
        self._stage.settle(at_most=NOTICING_TAKES)

    def _bring_back(self, step):
        self._boot(*self._to_bring_back(step))

    def _to_bring_back(self, step):
        stage = self._stage
        views = stage.state.clusters.values()
        meant = {
            "bring_back": [stage.at(step.node)],
            "bring_back_sentinels": stage.sentinels,
            "bring_back_replica": [node for node in stage.nodes if node is not stage.master],
            "bring_back_masters": [stage.at(m.address) for view in views for m in view if m.slots],
        }[step.action]
        stopped = (node for node in stage.topology.everyone if not node.alive)
        return [node for node in stopped if node in meant and node not in stage.gone]

    def _forget(self, step):
        for address, members in self._stage.look().clusters.items():
            for member in members:
                if member.address == step.node:
                    _forget(self._stage.at(address), member.id)

    def _reset_sentinels(self, step):
        """The pause between two resets is for the first to find the others again."""
        for sentinel in running(self._stage.sentinels):
            sentinel.call("SENTINEL", "RESET", GROUP)
            self._stage.settle(at_most=NOTICING_TAKES)

    def _promote(self, step):
        node = self._node(step, must_run=True)
        files.set_upstream(node, None)
        node.call("REPLICAOF", "NO", "ONE")

    def _mend_network(self, step):
        one, other = map(self._stage.at, re.findall(ADDRESS, step.line))
        if self._stage.network.is_impaired(one, other):
            self._stage.network.restore()

    def _mend_disk(self, step):
        files.mend_saves(self._node(step))


def _forget(node, identity):
    try:
        node.call("CLUSTER", "FORGET", identity)
    except redis.ResponseError as error:
        # From Redis 7.2 on, one member's FORGET reaches the others by gossip.
        if "Unknown node" not in str(error):
            raise


def _is_in_force(node, name, value):
    present = "".join(node.config("GET", name)[1:2])
    wanted = re.sub(r"\b(\d+)([kmg]b?)\b", lambda m: str(int(m[1]) * UNITS[m[2]]), value.lower())
    if name == files.REPEATED:
        return f" {wanted.replace('replica', 'slave')} " in f" {present} "
    return present.lower() == ("" if (name, wanted) == ("replicaof", "no one") else wanted)
