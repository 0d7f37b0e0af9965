"""The keys of the configuration file. A new key is one line here, or in schema.py."""

import re
from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct, field, structs

from redismon.config import fields
from redismon.config.addresses import parse_allowed
from redismon.config.daemon_keys import AlertmanagerKeys, SlackKeys, WebhookKeys, WebKeys
from redismon.config.decoding import decode, entries_of, items_of, text_of
from redismon.config.document import YamlNode
from redismon.config.login import ServerLogin
from redismon.config.quantities import parse_boolean, parse_duration, parse_size
from redismon.config.schema import Discovery, LogFormat, Purpose, Recorder, Retention, Target, Tls
from redismon.config.targets import parse_target
from redismon.facts.quantities import KIB
from redismon.facts.settings import BufferLimit, ServerSettings

SMALLEST_RECORDING = 2 * KIB


def _targets(node: YamlNode) -> tuple[Target, ...]:
    targets = []
    for item in items_of(node):
        if isinstance(item.value, dict):
            raise item.error("expected host:port or a URL, with no space after the colon")
        try:
            targets.append(parse_target(text_of(item), item.file.parent))
        except ValueError as error:
            raise item.error(item.hazard or str(error)) from None
    if not targets:
        raise ValueError("the list needs at least one target")
    return tuple(dict.fromkeys(targets))


def _tls(node: YamlNode) -> Tls | None:
    if node.is_null:
        # Read as "off", it would send the password in the clear.
        raise ValueError("the key has no value; write true, false, or keys such as ca_file")
    if isinstance(node.value, str):
        return Tls() if parse_boolean(text_of(node)) else None
    return decode(node, Tls)


def _buffer_limit(node: YamlNode) -> BufferLimit:
    words = text_of(node).split()
    try:
        hard, soft, seconds = words
        return BufferLimit(parse_size(hard), parse_size(soft), parse_duration(seconds))
    except ValueError:
        raise node.error("expected hard limit, soft limit and seconds: 256mb 64mb 60") from None


def _declared(node: YamlNode) -> ServerSettings:
    entries = entries_of(node)
    in_words = {
        key: _buffer_limit(child)
        for key in ("replica_buffer", "pubsub_buffer")
        if (child := entries.get(key)) and isinstance(child.value, str) and not child.is_null
    }
    settings = decode(node.without(in_words), ServerSettings)
    words = (settings.save or "").split()
    if len(words) % 2 or not all(re.fullmatch("[0-9]{1,18}", word) for word in words):
        raise entries["save"].error("expected pairs of seconds and changes, or '' for none")
    return structs.replace(settings, **in_words)


def _zones(node: YamlNode) -> dict[str, tuple[str, ...]]:
    zone_of: dict[str, str] = {}
    for name, entry in entries_of(node).items():
        if not items_of(entry):
            raise entry.error("expected the zone's networks or names, such as [10.1.0.0/16]")
        for item in items_of(entry):
            try:
                zone, place = fields.parse_name(name), parse_allowed(text_of(item))
            except ValueError as error:
                raise item.error(str(error)) from None
            if zone_of.setdefault(place, zone) != zone:
                raise item.error(f"this is already in the zone {zone_of[place]}")
    return {
        zone: tuple(place for place in zone_of if zone_of[place] == zone)
        for zone in zone_of.values()
    }


def _recorder(node: YamlNode) -> Recorder | None:
    if node.is_null:
        return None
    recorder = decode(node, Recorder)
    for key in ("max_disk", "max_memory"):
        if getattr(recorder, key) < SMALLEST_RECORDING:
            raise entries_of(node)[key].error(
                "nothing can be recorded in so little space; write a size with its unit, such as "
                "64mb. To turn the recorder off, remove the `recorder` section."
            )
    return recorder


class SharedKeys(ServerLogin, frozen=True, kw_only=True):
    """Those of a deployment, whether it is written out or comes from an inventory."""

    name: fields.Name | None = None
    sentinel: ServerLogin = field(default_factory=ServerLogin)
    tls: Annotated[Tls, Meta(extra={"decode": _tls})] | None = None
    labels: Mapping[fields.LabelName, fields.LabelValue] = {}
    purpose: Purpose = "store"
    zones: Annotated[Mapping[str, tuple[str, ...]], Meta(extra={"decode": _zones})] = {}
    discover: bool = True
    discovery: Discovery = field(default_factory=Discovery)
    declared: Annotated[ServerSettings, Meta(extra={"decode": _declared})] = ServerSettings()
    rules: YamlNode | None = None


class DeploymentKeys(SharedKeys, frozen=True, kw_only=True):
    targets: Annotated[tuple[Target, ...], Meta(extra={"decode": _targets})]


class InventoryKeys(SharedKeys, frozen=True, kw_only=True):
    files: tuple[fields.FilePattern, ...] = ()
    url: fields.SecretUrl | None = None
    refresh: fields.Period = 30.0
    name_label: fields.Name = "deployment"

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.files) == bool(self.url):
            raise ValueError("give either `files` or `url`")


class FileKeys(Struct, frozen=True, kw_only=True):
    interval: fields.Period | None = None
    timeout: fields.Period | None = None
    listen: fields.Listen | None = None
    deployments: tuple[YamlNode, ...] = ()
    inventory: tuple[YamlNode, ...] = ()
    rules: YamlNode | None = None
    alertmanager: AlertmanagerKeys | None = None
    webhook: WebhookKeys | None = None
    slack: SlackKeys | None = None
    external_url: fields.PublicUrl | None = None
    state_directory: fields.DirectoryPath | None = None
    log_format: LogFormat | None = None
    web: WebKeys | None = None
    recorder: Annotated[Recorder, Meta(extra={"decode": _recorder})] | None = None
    history: Retention | None = None
