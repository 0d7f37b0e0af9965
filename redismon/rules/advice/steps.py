"""An action as a command that can be pasted, or as a sentence."""

from collections.abc import Iterator, Sequence
from glob import escape
from shlex import quote

from redismon.facts.address import UNIX_PREFIX, is_loopback, split_address
from redismon.rules.rehearsal.actions import (
    Action,
    Follow,
    HandOver,
    Promote,
    ResetSentinel,
    Restart,
    Resync,
    Run,
    Set,
    Start,
    TakeOver,
)
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def is_in_the_file(action: Action, node: Node) -> bool:
    if isinstance(action, Follow):
        return action.in_file or node.current is None
    return isinstance(action, Set) and (node.hides_config or node.current is None)


def lines_of(action: Action, snapshot: Snapshot) -> list[str]:
    node, address = snapshot.node_at(action.node), action.node
    match action:
        case Set() | Follow() if is_in_the_file(action, node):
            name, value = _setting(action, snapshot)
            return [f"On {address}, set {name} to {value} in its parameters or configuration file."]
        case Follow() | Promote() if _has_renamed_replicaof(action, node):
            words = _command(action, snapshot).removeprefix("REPLICAOF ")
            return [
                f"REPLICAOF is renamed or disabled on {address}. If it has a new name, send that, "
                f"followed by: {words}"
            ]
        case Start():
            return [f"Start {address} again, when you know why it stopped."]
        case Restart():
            return [f"Restart {address}, and wait until it has synced."]
        case Resync():
            return [
                f"Give {address} a full sync: stop it, move its RDB and AOF files away, and start "
                "it."
            ]
        case HandOver():
            pause = " Stop the writes meanwhile, or the old master may accept and lose some."
            return [
                f"Make {address} the master with a planned failover. Change `replicaof` in the "
                "files of all nodes to match, and move the clients. Every node must be able to "
                f"reach it.{pause * (not node.is_in_cluster_mode)}"
            ]
    start = _redis_cli(node, snapshot)
    lines = [f"{start} {_command(action, snapshot)}"]
    if _must_be_kept(action) and _can_rewrite(node):
        lines.append(f"{start} CONFIG REWRITE")
    if isinstance(action, ResetSentinel):
        lines.append("Wait 30 s, so that it finds the others again.")
    return lines


def _has_renamed_replicaof(action: Action, node: Node) -> bool:
    return not isinstance(action, TakeOver) and node.profile.lacks_command("replicaof")


def _setting(action: Set | Follow, snapshot: Snapshot) -> tuple[str, str]:
    if isinstance(action, Set):
        return action.name, _word(action.value)
    # A tunnel on this machine is no address for a server elsewhere.
    own = snapshot.node_at(action.master).own_address or action.master
    is_a_tunnel = is_loopback(action.master) and not is_loopback(own)
    host, port = split_address(own if is_a_tunnel else action.master)
    return "replicaof", f"{quote(host)} {port}"


def _command(action: Action, snapshot: Snapshot) -> str:
    match action:
        case Set():
            return f"CONFIG SET {' '.join(_setting(action, snapshot))}"
        case Follow():
            return f"REPLICAOF {_setting(action, snapshot)[1]}"
        case TakeOver():
            return "CLUSTER FAILOVER TAKEOVER"
        case Promote():
            return "REPLICAOF NO ONE"
        case ResetSentinel():
            return f"SENTINEL RESET {_word(escape(action.group))}"
        case Run():
            return action.command
    raise TypeError(f"{action} is not advice")


def _word(text: str) -> str:
    """Double quotes where they are enough, since Windows knows no others."""
    return f'"{text}"' if " " in text and text.replace(" ", "").isalnum() else quote(text)


def _redis_cli(node: Node, snapshot: Snapshot) -> str:
    if node.excerpt is not None and not node.excerpt.has_address:
        return "redis-cli"
    if node.address.startswith(UNIX_PREFIX):
        return f"redis-cli -s {quote(node.address.removeprefix(UNIX_PREFIX))}"
    host, port = split_address(node.address)
    return f"redis-cli {'--tls ' * snapshot.tls}-h {quote(host)} -p {port}"


def _must_be_kept(action: Action) -> bool:
    """A restart undoes it, unless it is written to the file."""
    return type(action) in (Set, Follow, Promote)


def _can_rewrite(node: Node) -> bool:
    return bool(node.sample and node.sample.info.config_file) and not node.hides_config


def how_to_keep(actions: Sequence[Action], snapshot: Snapshot) -> Iterator[str]:
    steps = ((each, snapshot.node_at(each.node)) for each in actions if _must_be_kept(each))
    nodes = [node for action, node in steps if not is_in_the_file(action, node)]
    if without := [node.address for node in nodes if not _can_rewrite(node)]:
        yield (
            f"A restart undoes this on {', '.join(without)}, where redismon knows no file that "
            "the server can rewrite. Make the same change in its file, its command line, its "
            "systemd unit or its Helm values."
        )
    if len(without) < len(nodes):
        yield "If the configuration file is read-only or generated, change its source too."
