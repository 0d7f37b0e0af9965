"""How lines of advice become steps, and how a step changes a server's files."""

from types import SimpleNamespace

import pytest

from redismon.demo.lab.load import pack
from tests.chaos.advice import files, forms
from tests.chaos.advice.operator import Operator

A, B = "10.0.0.1:6379", "redis-b.example:6380"
IN_FILE = "in its parameters or configuration file."


def actions(*advice):
    return [(step.action, step.node) for step in forms.steps(advice, A)]


@pytest.mark.parametrize(
    ("line", "action", "node"),
    [
        ("redis-cli -h 10.0.0.2 -p 6379 REPLICAOF NO ONE", "command", A),
        (f"Start {B}, and let it sync.", "start", B),
        (f"Restart {B}.", "restart", B),
        (f"Give {B} a full sync: stop it, and move its files away.", "full_sync", B),
        (f"Make {B} the master with a planned failover.", "hand_over", B),
        ("Wait for the sync to end.", "wait", A),
        ("Bring the other Sentinels back, or add one.", "bring_back_sentinels", A),
        ("If it is gone permanently, send CLUSTER FORGET to every other node.", "forget", A),
        (f"Bring {B} back, or fail over.", "bring_back", B),
    ],
)
def test_each_form_gives_its_step(line, action, node):
    assert actions(line) == [(action, node)]
    assert not forms.unknown_lines([line])


def test_operator_can_carry_out_every_form():
    for _, action in forms.FORMS:
        assert hasattr(Operator, "_bring_back" if "bring_back" in action else f"_{action}")


def test_line_with_two_actions_gives_both_in_its_order():
    line = "Bring it back. If it is gone permanently, send CLUSTER FORGET to every other node."
    assert actions(line) == [("bring_back", A), ("forget", A)]


def test_warning_has_no_action_whatever_it_mentions():
    warnings = ["Do not send SENTINEL RESET now.", "Check first, then send SENTINEL RESET."]
    assert actions(*warnings) == []
    assert not forms.unknown_lines(warnings)


def test_loss_is_named_only_for_the_steps_after_it():
    advice = [
        "Check first that it is empty.",
        f"Start {A}.",
        "This can lose data: all.",
        f"Start {B}.",
    ]
    assert [step.loss_named for step in forms.steps(advice)] == [False, True]


def test_setting_left_in_a_file_is_applied_last():
    edits = [f"On {node}, set appendonly to yes {IN_FILE}" for node in (A, B)]
    assert actions(*edits)[2:] == [("apply_file", A), ("apply_file", B)]
    assert actions(*edits, f"Restart {A}.")[2:] == [("restart", A), ("apply_file", B)]
    assert actions(*edits, f"Do not restart {B} yet.")[2:] == [("apply_file", A)]


def test_unknown_lines_are_masked():
    lines = [f"Reboot {A} within 30 s.", f"Reboot {B} within 1.5 min."]
    assert forms.unknown_lines(lines) == {"Reboot ADDR within N."}


@pytest.mark.parametrize(
    ("setting", "kept"),
    [
        ('replicaof to "10.0.0.2 6380"', ["save 10 1", "replicaof 10.0.0.2 6380"]),
        ('replicaof to "no one"', ["save 10 1"]),
        ('save to ""', ["replicaof old 1", 'save ""']),
        ("maxmemory to 8mb", ["replicaof old 1", "save 10 1", "maxmemory 8mb"]),
    ],
)
def test_setting_replaces_its_line_in_the_file(tmp_path, setting, kept):
    path = tmp_path / "redis.conf"
    path.write_text("replicaof old 1\nsave 10 1\n")
    step = forms.steps([f"On {A}, set {setting} {IN_FILE}"])[0]
    node = SimpleNamespace(server=SimpleNamespace(config_file=path))
    files.set_directive(node, step.name, step.value)
    assert path.read_text().splitlines() == kept


def test_files_hold_what_was_written_and_not_deleted(tmp_path):
    (tmp_path / "dump.rdb").write_bytes(b"REDIS0011\x00\x09{b}000001\x01v")
    (aof := tmp_path / "appendonlydir").mkdir()
    (aof / "appendonly.aof.1.base.rdb").write_bytes(b"\x09{b}000002\x01v\x09{b}000003\x01v")
    increment = pack("SET", "{b}000004", "v") + pack("DEL", "{b}000002")
    (aof / "appendonly.aof.1.incr.aof").write_bytes(increment)
    assert files.keys_on_disk(tmp_path) == {"{b}000001", "{b}000003", "{b}000004"}
