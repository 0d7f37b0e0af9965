"""Runs the commands that a finding prints, as a user would paste them."""

import re
import subprocess

import pytest

from redismon.demo.lab.process import wait_until
from redismon.rules.advice import catalogue as cures

COMMANDS = {
    **{
        each: f"CONFIG SET {each.id} {{value}}"
        for each in (
            *(cures.BACKLOG, cures.BUFFER_LIMIT, cures.REPL_TIMEOUT, cures.MAXMEMORY),
            *(cures.TURN_ON_AOF, cures.SAVE_LESS, cures.READ_ONLY, cures.LINK_LIMIT),
            *(cures.SKIP_FSYNC_IN_SAVES, cures.FSYNC_EVERY_SECOND, cures.MAXCLIENTS),
            cures.OUTLIVE_THE_DISK,
        )
    },
    cures.SAVE_AGAIN: "BGSAVE",
    cures.REWRITE_AGAIN: "BGREWRITEAOF",
    cures.KILL_CLIENT: "CLIENT KILL ID {id}",
    cures.UNPAUSE: "CLIENT UNPAUSE",
    cures.ABORT_FAILOVER: "FAILOVER ABORT",
    cures.ABORT_SHUTDOWN: "SHUTDOWN ABORT",
    cures.KILL_SCRIPT: "SCRIPT KILL",
    cures.KILL_FUNCTION: "FUNCTION KILL",
    cures.COPY_DATA: "--rdb rescued.rdb",
    cures.SWAP_BACK: "SWAPDB {one} {other}",
    cures.DETACH: "REPLICAOF NO ONE",
    cures.PROMOTE: "REPLICAOF NO ONE",
    cures.REPOINT: "REPLICAOF {host} {port}",
    cures.TAKE_OVER: "CLUSTER FAILOVER TAKEOVER",
    cures.MEET: "CLUSTER MEET {host} {port}",
    cures.ALLOW_HELLOS: "ACL SETUSER {user} {rules}",
    cures.RESET: "SENTINEL RESET {group}",
}


def proves(*cures):
    """Marks the test that runs these kinds of command."""
    return pytest.mark.proves([cure.id for cure in cures])


def printed(finding, cure):
    """The cure's command lines, each with the CONFIG REWRITE that follows it."""
    pattern = re.sub(r"\\\{\w+\\\}", ".+", re.escape(COMMANDS[cure]))
    lines, is_ours = [], False
    for line in finding["advice"]:
        is_ours = bool(re.fullmatch(rf"redis-cli .* {pattern}", line)) or (
            is_ours and line.endswith(" CONFIG REWRITE")
        )
        lines += [line] * is_ours
    return lines


def apply(finding, cure, cwd=None):
    lines = printed(finding, cure)
    assert lines, finding
    for line in lines:
        done = subprocess.run(line, shell=True, cwd=cwd, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, (line, done.stderr)
        assert not re.match(r"\(error\)|ERR|[A-Z]{4,} ", done.stdout), (line, done.stdout)
    return lines


def wait_advice(daemon, rule, cure, **fields):
    """Advice waits for its figures, so it can come after the alert."""
    daemon.wait_firing(rule, **fields)

    def advised():
        finding = daemon.wait_firing(rule, **fields)
        return finding if printed(finding, cure) else None

    return daemon.wait(advised, f"the advice {cure.id}")


def assert_survives_a_restart(setting, *servers):
    for server in servers:
        value = server.client.config_get(setting)
        server.restart()
        wait_until(lambda server=server: not server.info()["loading"], "the data to load")
        assert server.client.config_get(setting) == value
