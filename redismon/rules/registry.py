"""Every rule, in the order of `RuleId`. Each is the `RULE` of the module that has its name."""

from importlib import import_module
from typing import get_args

from redismon.rules.base import AnyRule, RuleId

RULES: dict[str, AnyRule] = {
    name: import_module(f"redismon.rules.{name}").RULE for name in get_args(RuleId)
}
