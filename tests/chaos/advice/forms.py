"""The forms of words in which advice asks for an action, and the steps that each stands for."""

import re
from dataclasses import dataclass

ADDRESS = r"[\w.-]+:\d+"
_NODE = rf"(?P<node>{ADDRESS})"

LOSS = "This can lose data:"
WARNINGS = ("Do not ", "Check first")
# Each pattern with its action, which is a method of Operator. A line may match several.
FORMS = (
    (r"^redis-cli ", "command"),
    (
        rf"^On {_NODE}, set (?P<name>\S+) to (?P<value>.+) in its parameters or configuration file",
        "set_in_file",
    ),
    (rf"^On {_NODE}, remove any replicaof line", "remove_replicaof"),
    (rf"^Start {_NODE}", "start"),
    (rf"^Restart {_NODE}", "restart"),
    (rf"^Give {_NODE} a full sync", "full_sync"),
    (rf"^Make {_NODE} the master with a planned failover", "hand_over"),
    (r"^Wait ", "wait"),
    (r"^Test the network between ", "mend_network"),
    (rf"^Repair the disk of {_NODE}", "mend_disk"),
    (rf"Set (?P<name>masterauth) on {_NODE} to the password of {ADDRESS}", "set_masterauth"),
    (r"Bring the other Sentinels back", "bring_back_sentinels"),
    (r"send CLUSTER FORGET to every other node", "forget"),
    # The sentences of older versions.
    (r"^Bring it back", "bring_back"),
    (rf"^Bring {_NODE} back", "bring_back"),
    (r"^Bring them back", "bring_back_sentinels"),
    (r"^Bring a replica back", "bring_back_replica"),
    (r"^Bring the failed masters back", "bring_back_masters"),
    (r"remove `replicaof` from its configuration and promote it", "promote"),
    (r"send SENTINEL RESET", "reset_sentinels"),
    (r"^When the cause is fixed, try again", "mend_disk"),
)
_STARTS = ("start", "restart", "full_sync")


@dataclass(frozen=True)
class Step:
    action: str
    line: str
    node: str | None = None  # the address in the line, or else the finding's
    name: str | None = None  # of a setting
    value: str | None = None
    loss_named: bool = False


def steps(advice, subject=None):
    """What an obedient operator does, in order. `subject` is what "it" means."""
    found, loss_named = [], False
    for line in advice:
        loss_named |= line.startswith(LOSS)
        for match, action in _matches(line):
            words = {"node": subject, **match.groupdict()}
            found.append(Step(action, line, **words, loss_named=loss_named))
    spared = {each for line in advice for each in re.findall(rf"^Do not restart {_NODE}", line)}
    for node in _left_in_files(found):
        if node not in spared:
            line = f"(Restart {node}, if only its file has the setting.)"
            found.append(Step("apply_file", line, node, loss_named=loss_named))
    return found


def _matches(line):
    if line.startswith((LOSS, *WARNINGS)):
        return []
    matches = ((re.search(pattern, line), action) for pattern, action in FORMS)
    return sorted((each for each in matches if each[0]), key=lambda each: each[0].start())


def _left_in_files(found):
    """A setting in a file does nothing until a restart, so advice that gives one asks for that."""
    nodes = {}
    for step in found:
        if step.name:
            nodes[step.node] = None
        elif step.action in _STARTS:
            nodes.pop(step.node, None)
    return list(nodes)


def unknown_lines(advice):
    """The lines that have no form, masked so that they read the same in every episode."""
    unknown = (
        line for line in advice if not (line.startswith((LOSS, *WARNINGS)) or _matches(line))
    )
    return {_masked(line) for line in unknown}


def _masked(line):
    line = re.sub(r"\b[0-9a-f]{40}\b", "ID", re.sub(ADDRESS, "ADDR", line))
    return re.sub(r"\d+(?:[.,]\d+)*(?: ?(?:[kKMG]i?B|[kmg]b|B|ms|s|min)\b)?", "N", line)
