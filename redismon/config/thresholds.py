"""The `rules` sections: reading them, and writing settings back in the same syntax."""

import json
import textwrap
from collections.abc import Mapping
from enum import Enum
from typing import Any

from msgspec import Struct, structs

from redismon.config import quantities
from redismon.config.decoding import decode, fields_of, known_entries, text_of, unwrap
from redismon.config.document import YamlNode
from redismon.config.rule_limits import mistakes
from redismon.errors import UserError
from redismon.rules.base import RuleSettings
from redismon.rules.registry import RULES

SettingsByRule = Mapping[str, RuleSettings]


class Thresholds(Struct, frozen=True):
    """Settings by rule id. A rule that is absent has its defaults."""

    rules: SettingsByRule = {}
    deployments: Mapping[str, SettingsByRule] = {}  # with the top level merged in

    def of(self, deployment: str) -> SettingsByRule:
        return self.deployments.get(deployment, self.rules)


def merge_rules(node: YamlNode | None, inherited: SettingsByRule) -> SettingsByRule:
    if node is None:
        return inherited
    merged = dict(inherited)
    for rule_id, child in known_entries(node, RULES, "rule").items():
        base = inherited.get(rule_id) or RULES[rule_id].settings()
        if isinstance(child.value, str) and not child.is_null:
            try:
                enabled = quantities.parse_boolean(text_of(child))
            except ValueError:
                raise child.error("expected settings such as {for: 1m}, or false") from None
            merged[rule_id] = structs.replace(base, enabled=enabled)
        else:
            merged[rule_id] = _decode(rule_id, child, base)
        _refuse_mistakes(rule_id, merged[rule_id], child)
    return merged


def _decode(rule_id: str, node: YamlNode, base: RuleSettings) -> RuleSettings:
    given = known_entries(node, fields_of(type(base)))
    try:
        settings = decode(node, type(base), base)
    except UserError as error:
        # Values such as `count: 0`, `window: -1` and `for: never` are often meant as "off".
        raise UserError(f"{error}. {_how_to_turn_off(rule_id)}") from None
    if "keep_firing_for" in given:
        return structs.replace(settings, has_chosen_hold=True)
    return settings


def _refuse_mistakes(rule_id: str, settings: RuleSettings, node: YamlNode) -> None:
    given = node.value if isinstance(node.value, dict) else {}
    for keys, demand in mistakes(rule_id, settings):
        place = next((given[key] for key in keys if key in given), node)
        raise place.error(
            f"{demand}. With this value the rule would miss the problems that it checks for. "
            f"{_how_to_turn_off(rule_id)}"
        )


def _how_to_turn_off(rule_id: str) -> str:
    return f"To turn the rule off, write `{rule_id}: false`, or `enabled: false` among its keys."


def as_yaml(thresholds: Thresholds) -> str:
    """Every rule in full, then what each deployment changes."""
    top = {id_: _written(thresholds.rules.get(id_) or RULES[id_].settings()) for id_ in RULES}
    lines = ["rules:"]
    for rule_id, values in top.items():
        about = RULES[rule_id].about
        lines += textwrap.wrap(about, 80, initial_indent="  # ", subsequent_indent="  # ")
        lines += [f"  {rule_id}:", *(f"    {key}: {text}" for key, text in values.items()), ""]
    overrides = []
    for name, rules in thresholds.deployments.items():
        changes = []
        for rule_id, settings in rules.items():
            changed = [
                pair for pair in _written(settings).items() if pair not in top[rule_id].items()
            ]
            if changed:
                changes += [f"      {rule_id}:", *(f"        {k}: {text}" for k, text in changed)]
        if changes:
            overrides += [f"  - name: {json.dumps(name)}", "    rules:", *changes]
    if overrides:
        lines += ["# Where deployments differ from the above.", "deployments:", *overrides]
    return "\n".join(lines).rstrip()


def _written(settings: Struct) -> dict[str, str]:
    """Each key with its value as YAML."""
    return {
        key: _write(getattr(settings, field.name), unwrap(field.type)[1].get("unit"))
        for key, field in fields_of(type(settings)).items()
    }


def _write(value: Any, unit: str | None) -> str:
    if value is None:
        return "null"
    if isinstance(value, Enum):
        return str(value.value)
    match unit:
        case "duration":
            return quantities.write_duration(value)
        case "size":
            return quantities.write_size(value)
        case "ratio":
            return quantities.write_ratio(value)
    return f"{value:.12g}" if isinstance(value, float) else json.dumps(value)
