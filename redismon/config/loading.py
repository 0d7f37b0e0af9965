"""From a file, flags and the environment to a Config."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from redismon.config.addresses import parse_listen
from redismon.config.daemon_keys import AlertmanagerKeys, SlackKeys, WebhookKeys, WebKeys
from redismon.config.decoding import decode, entries_of, fields_of, items_of, known_entries, text_of
from redismon.config.document import YamlNode
from redismon.config.fields import check_period, parse_name
from redismon.config.files import noting_secret_files
from redismon.config.last_good import is_reload, section_or_last_good
from redismon.config.layout import DeploymentKeys, FileKeys, InventoryKeys, SharedKeys
from redismon.config.login import Login
from redismon.config.schema import Config, Deployment, Inventory, Purpose, Receiver, Web
from redismon.config.targets import parse_target
from redismon.config.thresholds import SettingsByRule, Thresholds, merge_rules
from redismon.errors import UserError

DEFAULT_NAME = "default"
DEFAULT_TARGET = "localhost:6379"
MAX_TARGETS = 100_000
_RECEIVERS: dict[str, type[AlertmanagerKeys | WebhookKeys | SlackKeys]] = {
    "alertmanager": AlertmanagerKeys,
    "webhook": WebhookKeys,
    "slack": SlackKeys,
}

T = TypeVar("T")


def load_config(
    path: Path | None,
    targets: Sequence[str] = (),
    *,
    discover: bool | None = None,
    purpose: Purpose | None = None,
    interval: float | None = None,
    listen: str | None = None,
) -> Config:
    """Flags override the file, and `targets` take the place of its deployments and inventory."""
    return config_loader(
        path, targets, discover=discover, purpose=purpose, interval=interval, listen=listen
    )()


def config_loader(
    path: Path | None,
    targets: Sequence[str] = (),
    *,
    discover: bool | None = None,
    purpose: Purpose | None = None,
    interval: float | None = None,
    listen: str | None = None,
) -> Callable[[], Config]:
    """Reads the file now. Each call of the result reads its passwords and certificates again."""
    root = _read(path) if path else None
    flags = {"discover": discover, "purpose": purpose}
    overrides = {key: value for key, value in flags.items() if value is not None}

    def load() -> Config:
        with noting_secret_files() as secret_files:
            config = _build(root, targets, overrides, interval, listen)
        return structs.replace(config, secret_files=secret_files)

    return load


def _build(
    root: YamlNode | None,
    targets: Sequence[str],
    overrides: Mapping[str, Any],
    interval: float | None,
    listen: str | None,
) -> Config:
    top = known_entries(root, fields_of(FileKeys)) if root else {}
    # Each section that has secrets is read by itself, so that its faults are its own.
    keys = decode(root.without({*_RECEIVERS, "web"}), FileKeys) if root else FileKeys()
    sections = {key: node for key, node in top.items() if not node.is_null}
    rules, inventory = merge_rules(keys.rules, {}), []
    if targets or root is None:
        deployments = [_from_command_line(targets or [DEFAULT_TARGET], rules)]
    elif keys.deployments or keys.inventory:
        deployments = _from_file(keys.deployments, rules)
        inventory = _inventories(keys.inventory, rules, overrides)
    else:
        raise root.error(
            "there is nothing to watch; add `deployments: [{targets: [localhost:6379]}]`"
        )
    deployments = [structs.replace(each, **overrides) for each in deployments]
    given: dict[str, Any] = {
        "interval": keys.interval,
        "timeout": keys.timeout,
        "listen": keys.listen,
        "receivers": tuple(
            receiver
            for kind in _RECEIVERS
            if kind in sections
            for receiver in section_or_last_good(kind, partial(_receivers, kind, top[kind])) or ()
        ),
        "external_url": keys.external_url,
        "state_directory": keys.state_directory,
        "log_format": keys.log_format,
        "web": section_or_last_good("web", partial(_web, sections.get("web"))),
        "recorder": keys.recorder,
        "history": keys.history,
        "rules": rules,
    }
    if interval is not None:
        given["interval"] = _argument("--interval", check_period, interval)
    if listen is not None:
        given["listen"] = _argument("--listen", parse_listen, listen)
    settings = {key: value for key, value in given.items() if value is not None}
    return Config(deployments=tuple(deployments), inventory=tuple(inventory), **settings)


def load_thresholds(path: Path) -> Thresholds:
    """Only the `rules` sections, so the file's secrets and certificates need not be at hand."""
    top = known_entries(_read(path), fields_of(FileKeys))
    rules = merge_rules(top.get("rules"), {})
    nodes = items_of(top["deployments"]) if "deployments" in top else []
    sections = [known_entries(node, fields_of(DeploymentKeys)).get("rules") for node in nodes]
    merged = [merge_rules(section, rules) for section in sections]
    return Thresholds(rules, dict(zip(_names(nodes), merged, strict=True)))


def load_server(path: Path) -> Config:
    """Only `listen` and `web`, for a command that talks to the daemon."""
    root = _read(path)
    others = known_entries(root, fields_of(FileKeys)).keys() - {"listen", "web"}
    keys = decode(root.without(others), FileKeys)
    config = Config(deployments=())
    web = keys.web.web() if keys.web else config.web
    return structs.replace(config, listen=keys.listen or config.listen, web=web)


def _read(path: Path) -> YamlNode:
    from redismon.config.syntax import read_document

    if re.match(r"\w+:/", str(path)) and not os.path.exists(path):
        # Not repeated, since it may hold a password.
        raise UserError("--config takes a file; give a URL as a target, without the flag")
    root = read_document(path)
    entries = entries_of(root)
    for key in entries:
        if key in fields_of(DeploymentKeys) and key not in fields_of(FileKeys):
            raise entries[key].error("this key belongs in an entry of `deployments`")
    # As in Compose files, `x-` keys are a home for anchors.
    return root.without({key for key in entries if key.startswith("x-")})


def _argument(name: str, parse: Callable[[Any], T], value: object) -> T:
    try:
        return parse(value)
    except ValueError as error:
        raise UserError(f"{name}: {error}") from None


def _from_command_line(texts: Sequence[str], rules: SettingsByRule) -> Deployment:
    if len(texts) > MAX_TARGETS:
        raise UserError(f"there are more than {MAX_TARGETS:,} targets, which is the limit")
    # Named by position, since one that cannot be parsed cannot be rid of its password.
    targets = [_argument(f"target {n}", parse_target, text) for n, text in enumerate(texts, 1)]
    try:
        credentials = Login().credentials(from_environment=True)
    except ValueError as error:
        raise UserError(str(error)) from None
    return Deployment(
        name=DEFAULT_NAME,
        targets=tuple(dict.fromkeys(targets)),
        credentials=credentials,
        rules=rules,
    )


def _from_file(nodes: Sequence[YamlNode], rules: SettingsByRule) -> list[Deployment]:
    count = 0
    for node in nodes:
        if targets := known_entries(node, fields_of(DeploymentKeys)).get("targets"):
            count += len(items_of(targets))
            if count > MAX_TARGETS:
                raise targets.error(f"there are more than {MAX_TARGETS:,} targets in total")
    deployments = (
        section_or_last_good(f"deployment {name}", partial(_deployment, node, name, rules))
        for node, name in zip(nodes, _names(nodes), strict=True)
    )
    return [each for each in deployments if each is not None]


def _names(nodes: Sequence[YamlNode]) -> list[str]:
    lines: dict[str, int] = {}
    for node in nodes:
        given = entries_of(node).get("name")
        if given is None or given.is_null:
            if len(nodes) > 1:
                raise node.error("the key `name` is required when there are several deployments")
            return [DEFAULT_NAME]
        try:
            name = parse_name(text_of(given))
        except ValueError as error:
            raise given.error(str(error)) from None
        if name in lines:
            raise given.error(f"the deployment on line {lines[name]} has the same name")
        lines[name] = given.line
    return list(lines)


def _deployment(node: YamlNode, name: str, rules: SettingsByRule) -> Deployment:
    keys = decode(node, DeploymentKeys)
    return structs.replace(_template(node, keys, name, rules), targets=keys.targets)


def _inventories(
    nodes: Sequence[YamlNode], rules: SettingsByRule, overrides: Mapping[str, Any]
) -> list[Inventory]:
    inventories = (
        section_or_last_good(
            f"inventory entry {number}",
            partial(_inventory, node, rules, overrides),
            key=_sources_of(node),
        )
        for number, node in enumerate(nodes, 1)
    )
    return [each for each in inventories if each is not None]


def _sources_of(node: YamlNode) -> tuple[str, ...]:
    """An entry has no name, and its number changes when another is put before it."""
    entries = known_entries(node, fields_of(InventoryKeys))
    given = (entries[key] for key in ("files", "url", "name", "name_label") if key in entries)
    return tuple(str(item.value) for each in given for item in items_of(each))


def _inventory(node: YamlNode, rules: SettingsByRule, overrides: Mapping[str, Any]) -> Inventory:
    keys = decode(node, InventoryKeys)
    template = _template(node, keys, keys.name or DEFAULT_NAME, rules)
    return Inventory(
        files=keys.files,
        url=keys.url,
        refresh=keys.refresh,
        name_label=keys.name_label,
        template=structs.replace(template, **overrides),
    )


def _template(node: YamlNode, keys: SharedKeys, name: str, rules: SettingsByRule) -> Deployment:
    place = node
    try:
        credentials = keys.credentials(from_environment=True)
        place = entries_of(node).get("sentinel", node)
        sentinel_credentials = keys.sentinel.credentials(from_environment=False)
    except ValueError as error:
        raise place.error(str(error)) from None
    deployment = Deployment(
        name=name,
        targets=(),
        credentials=credentials,
        sentinel_credentials=sentinel_credentials,
        tls=keys.tls,
        labels=keys.labels,
        purpose=keys.purpose,
        zones=keys.zones,
        discover=keys.discover,
        discovery=keys.discovery,
        declared=keys.declared,
        rules=merge_rules(keys.rules, rules),
    )
    _check_on_reload(Config(deployments=(deployment,)))
    return deployment


def _receivers(kind: str, node: YamlNode) -> list[Receiver]:
    receivers = decode(node, _RECEIVERS[kind]).receivers()
    _check_on_reload(Config(deployments=(), receivers=tuple(receivers)))
    return receivers


def _web(node: YamlNode | None) -> Web:
    web = decode(node, WebKeys).web() if node else Web()
    _check_on_reload(Config(deployments=(), web=web))
    return web


def _check_on_reload(part: Config) -> None:
    """Checked with the whole, one part's certificate would fail the reload for all."""
    if is_reload():
        from redismon.config.tls import check_certificates

        check_certificates(part)
