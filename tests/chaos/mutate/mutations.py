"""Draws one change from what a running server says that it has, and makes it outlast a restart."""

import random
import re
from dataclasses import dataclass

import redis

from tests.chaos.application import APP
from tests.chaos.mutate import values
from tests.chaos.mutate.client import COMMANDS
from tests.chaos.mutate.plan import COPIER, COPIER_COMMANDS, SENTINEL_COMMANDS, WATCHMAN
from tests.chaos.topologies import GROUP, fields

# Most settings do no harm, so half of the draws are among those whose names have these words.
WEIGHTY = re.compile(
    r"^max(memory|clients)(-policy|-clients)?$|auth$|user$|^requirepass|^save|^append(only|.*name)"
    r"|^databases|^dir$|^dbfilename|to-write|priority|no-failover|announce-(ip|port)|sigterm"
)
# No reply shows these, unless it is asked for a password.
HIDDEN = {"masterauth", "primaryauth", "auth-pass", "auth-user", "sentinel-pass"}
# The harness needs these itself, and a node without the first two cannot be read at all.
NEVER_RENAMED = {"info", "cluster", "auth", "keys", "select", "save", "acl", "command"}
NEW_PASSWORD = "rotated-9203"
MODULE, MODULE_COMMAND = "tally", "tally.add"


@dataclass(frozen=True)
class Mutation:
    text: str
    names: tuple[str, ...]  # a page or a verdict names the change if it has one of these

    @property
    def is_hidden(self):
        return bool(HIDDEN.intersection(self.names))

    def __str__(self):
        return self.text


def mutate(stage):
    plan = stage.plan
    node, dice = stage.named[plan.mutated], random.Random(plan.dice_seed)
    return KINDS[plan.kind](stage, node, dice)


def any_setting(stage, node, dice):
    return _one_setting(stage, node, dice, sorted(_settings(node)))


def weighty_setting(stage, node, dice):
    in_cluster = stage.plan.topology == "cluster"
    names = sorted(filter(WEIGHTY.search, _settings(node)))
    in_effect = [name for name in names if in_cluster or not name.startswith("cluster-")]
    return _one_setting(stage, node, dice, in_effect)


def _one_setting(stage, node, dice, names):
    for name in dice.sample(names, len(names)):
        present = _settings(node)[name]
        drawn = values.candidates(dice, name, present, stage.spare_port)
        if mutation := drawn and set_setting(stage, node, dice, name, drawn):
            return mutation
    raise RuntimeError("the server accepts no change")


def set_setting(stage, node, dice, name, drawn):
    """To the first of the drawn values that the server accepts, if there is one."""
    before = _settings(node)
    present = before[name]
    if name == "dir":
        (node.server.directory / values.TEXT).mkdir(exist_ok=True)
        drawn = [str(node.server.directory / values.TEXT)]
    at_run_time = not _refusal(node.config, "SET", name, present)
    if at_run_time:
        value = _first_accepted(dice, drawn, present, node.config, "SET", name)
    else:
        lines = ((each, f'{name} "{each}"') for each in drawn[:3])
        value = next((each for each, line in lines if _restart_with(stage, node, line)), None)
    if value is None:
        return None
    try:
        after = _settings(node)
        node.config("REWRITE")
    except redis.ConnectionError:  # the new value locks the harness out too
        after = {name: value}
    # A setting may have two names, and `requirepass` is the default user's password.
    change = (present, after[name])
    names = [name, *(each for each in after if (before.get(each), after[each]) == change)]
    names += ["default"] * (name == "requirepass")
    where = "" if at_run_time else " in the file, with a restart"
    text = f'{name} from "{present}" to "{value}"{where}'
    return Mutation(text, tuple(dict.fromkeys(names)))


def sentinel_setting(stage, node, dice):
    of_group = fields(node.call("SENTINEL", "MASTER", GROUP))
    setters = dict.fromkeys(of_group, ("SET", GROUP))
    own = fields(node.call("SENTINEL", "CONFIG", "GET", "*"))
    setters |= dict.fromkeys(own, ("CONFIG", "SET"))
    setters |= dict.fromkeys(("auth-user", "auth-pass"), ("SET", GROUP))  # no reply lists them
    for name in dice.sample(sorted(setters), len(setters)):
        present = (of_group | own).get(name) or ""
        drawn = values.candidates(dice, name, present, stage.spare_port)
        if present.isdigit() and int(present) > 0:  # a much longer timer only delays the episode
            drawn = [each for each in drawn if int(each) <= 2 * int(present)]
        value = _first_accepted(dice, drawn, present, node.call, "SENTINEL", *setters[name], name)
        if value is not None:
            old = "" if name in HIDDEN else f' from "{present}"'
            return Mutation(f'Sentinel\'s {name}{old} to "{value}"', (name,))
    raise RuntimeError("the Sentinel accepts no change")


def acl_rule(stage, node, dice):
    others = [name for name in (*stage.plan.users, "default") if name != APP]
    user = APP if dice.random() < 0.6 else dice.choice(others)
    needed = {APP: COMMANDS, COPIER: COPIER_COMMANDS, WATCHMAN: SENTINEL_COMMANDS}
    categories = sorted(node.call("ACL", "CAT"))
    # Nobody can see which of two passwords is in use. So on a master, the new one must be.
    may_add_password = user == APP or node is not stage.master()
    rules = [
        *("off", f"resetpass >{NEW_PASSWORD}", "resetkeys ~other:*", "resetchannels"),
        *[f">{NEW_PASSWORD}"] * may_add_password,
        f"-{dice.choice(needed.get(user, COMMANDS + COPIER_COMMANDS)).split('|')[0]}",
        f"-{dice.choice(_commands(node))}",
        f"-@{dice.choice(categories)}",
        f"+@{dice.choice(categories)}",
        *[None] * (user != "default"),
    ]
    rule = dice.choice(rules)
    mutation = set_user(node, user, rule)
    if rule == f">{NEW_PASSWORD}" and node is stage.master():
        stage.client.log_in_with(NEW_PASSWORD)
    return mutation


def set_user(node, user, rule):
    """No rule deletes it."""
    words = ("SETUSER", user, *rule.split()) if rule else ("DELUSER", user)
    node.call("ACL", *words)
    node.config("REWRITE")
    return Mutation(f"ACL {' '.join(words)}", (user, *["requirepass"] * (user == "default")))


def module(stage, node, dice):
    line = f"loadmodule {stage.plan.kit.module}"
    if stage.plan.module:
        started = _restart_with(stage, node, without=stage.plan.kit.module)
    else:
        started = _restart_with(stage, node, line)
        stage.client.uses_module = node is stage.master()
    if not started:
        raise RuntimeError(f"{node} did not start after a change of its modules")
    verb = "unload" if stage.plan.module else "load"
    return Mutation(f"{verb} the module {MODULE}, with a restart", (MODULE, MODULE_COMMAND))


def command(stage, node, dice):
    in_use = (*COMMANDS, *COPIER_COMMANDS, *(each.split("|")[0] for each in SENTINEL_COMMANDS))
    among = sorted(set(in_use if dice.random() < 0.65 else _commands(node)) - NEVER_RENAMED)
    for name in dice.sample(among, len(among)):
        # People who take one of these away know of the other.
        names = ("slaveof", "replicaof") if name in ("slaveof", "replicaof") else (name,)
        # Nobody else knows the new name, and the harness uses it only for CONFIG.
        lines = "\n".join(f"rename-command {each} hidden-{each}" for each in names)
        if _restart_with(stage, node, lines):
            if name == "config":
                node.config_command = "hidden-config"
            return Mutation(f"rename-command {' and '.join(names)}, with a restart", names)
    raise RuntimeError(f"{node} did not start with any command renamed")


KINDS = {
    "setting": any_setting,
    "weighty setting": weighty_setting,
    "Sentinel setting": sentinel_setting,
    "ACL rule": acl_rule,
    "module": module,
    "command": command,
}


def _settings(node):
    return {name: value or "" for name, value in fields(node.config("GET", "*")).items()}


def _commands(node):
    """Its own list, without subcommands."""
    listed = (each for c in node.call("ACL", "CAT") for each in node.call("ACL", "CAT", c))
    return sorted({each.split("|")[0] for each in listed if re.fullmatch(r"[a-z|]+", each)})


def _refusal(call, *words):
    try:
        call(*words)
    except redis.ResponseError as error:
        return str(error)
    return ""


def _first_accepted(dice, drawn, present, call, *words):
    for value in drawn:
        if not (refusal := _refusal(call, *words, value)):
            return value
        if listed := values.choices(dice, refusal, present):
            return next((each for each in listed if not _refusal(call, *words, each)), None)
    return None


def _restart_with(stage, node, lines="", without=None):
    """Edit its file and restart it. If it does not start, put the file back and say so."""
    stage.pause_client()
    node.call("SAVE")  # so that the restart alone loses nothing
    stage.stop(node)
    file = node.server.config_file
    before = file.read_text()
    kept = [line for line in before.splitlines() if not (without and without in line)]
    file.write_text("\n".join([*kept, lines, ""]))
    if not stage.start(node):
        return True
    stage.note(f"{node} does not start with: {lines}")
    file.write_text(before)
    node.start()
    return False
