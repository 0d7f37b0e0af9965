"""The rows refer to each other correctly, and their advice is safe without a rehearsal."""

import ast
import re
from collections import Counter
from pathlib import Path
from typing import get_args

import pytest

from redismon import explain
from redismon.explain.diagnoses import CAUSES, GROUPS, TABLE
from redismon.explain.faults import FAULTS
from redismon.explain.faults.row import FaultKind
from redismon.explain.messages.kinds import LogMessageKind
from redismon.explain.messages.matching import MESSAGES
from redismon.facts.logged import LinkFault

# An order at the start of a sentence or a clause.
CHANGE = re.compile(
    r"(?i)(?:^|[.:,;] |\b(?:then|and|or|otherwise) )(?:set|raise|lower|restart|start|stop|reset"
    r"|repair|promote|point|bring|enlarge|remove|delete|move|mount|give|turn|load|install|upgrade"
    r"|correct|add|assign|restore|force|make|let|close|use|run (?!INFO|`redismon check)\S+"
    r"|send (?:[\w ]{1,20} )?(?:CLUSTER|SENTINEL|CONFIG|REPLICAOF)) "
)
CHECK = re.compile(r"(?i)\b(?:check|compare|read|find|look|measure|shows?|send PING)\b")
NEVER = re.compile(
    r"(?i:send|run|use) (?:REPLICAOF|SLAVEOF)|appendonly"
    r"|RESETSTAT|(?:SLOWLOG|LATENCY) RESET|FLUSH|CLUSTER RESET"
)
# What must come before the words, and what must come anywhere.
GUARDS = {
    "SENTINEL RESET": ("Check that the master is up.*keep the output", "while the master is down"),
    "CLUSTER MEET": ("CLUSTER MYID", "port and bus port"),
    "CLUSTER FORGET": ("still has slots", "gone permanently"),
    "CLUSTER FAILOVER": ("compare the replicas' offsets", "copy the files"),
    "--fix|--cluster fix": ("(?i)copy", ""),
    "(?i)reset the node|restore ": ("(?i)copy", ""),
    "bring it back": ("data.{0,7} on disk|copy its files", ""),
    "point the replica": ("check first that it has the data", "in a cluster, which refuses it"),
}


def harms_in(advice):
    harms = NEVER.findall(advice)
    if (change := CHANGE.search(advice)) and not CHECK.search(advice, 0, change.start() + 1):
        harms.append(f"no check before '{change[0]}'")
    for words, (before, anywhere) in GUARDS.items():
        found = re.search(words, advice)
        if found and not (re.search(before, advice[: found.start()]) and anywhere in advice):
            harms.append(f"'{found[0]}' without its guard")
    return harms


def advice_of_the_rows():
    yield from (" ".join(row.advice) for row in CAUSES.values())
    yield from (" ".join((row.if_no_reason, *row.steps)).strip() for row in FAULTS.values())


def sentences_outside_the_rows():
    for path in Path(explain.__file__).parent.rglob("*.py"):
        if (
            path.parent.name not in ("faults", "diagnoses", "messages")
            and path.stem != "safe_steps"
        ):
            nodes = list(ast.walk(ast.parse(path.read_text())))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            texts = (n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings)
            yield from (text for text in texts if isinstance(text, str) and text.endswith("."))


def test_no_advice_changes_a_server_before_it_says_what_to_check():
    texts = [*advice_of_the_rows(), *sentences_outside_the_rows()]
    assert sum(bool(CHANGE.search(text)) for text in texts) > 40
    assert {text: harms for text in texts if (harms := harms_in(text))} == {}


@pytest.mark.parametrize(
    "advice",
    [
        "Raise maxmemory. Then check INFO.",
        "If it has moved, point the replica at it.",
        "Check the peers. Then send SENTINEL RESET.",
        "Check the address. Then send CLUSTER MEET.",
        "Check the file. Then run redis-check-aof --fix.",
        "Check the disk. Then set appendonly yes in the file.",
        "Check the master. Then send REPLICAOF NO ONE.",
    ],
)
def test_harmful_advice_is_found(advice):
    assert harms_in(advice)


def test_every_kind_of_fault_has_a_row():
    assert set(get_args(FaultKind)) == FAULTS.keys()


def test_every_cause_has_one_row_with_a_reason():
    assert max(Counter(row.id for group in GROUPS for row in group.ROWS).values()) == 1
    for name in {*CAUSES, *get_args(LinkFault)} - {"not_logged"}:
        assert TABLE.by_id[name].reason, name
    assert [row.id for row in CAUSES.values() if row.reason and TABLE.by_id[row.id] != row] == []


def test_every_message_is_about_a_row():
    for message in MESSAGES:
        if message.kind in (LogMessageKind.BROKE, LogMessageKind.MENDED):
            assert message.topic in FAULTS
        elif message.topic and message.kind is not LogMessageKind.NEEDS_ALL:
            assert TABLE.by_id[message.topic].reason
