"""The user names that may be shown."""

from redismon.facts.acl import DEFAULT_USER
from redismon.facts.events import EventKind
from redismon.facts.profile import ABSENT, Section
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def known_users(node: Node, snapshot: Snapshot) -> frozenset[str]:
    """Those that any server of the deployment has, or that this one had until lately."""
    names = {DEFAULT_USER}
    for each in snapshot.nodes.values():
        names.update(each.profile.users or (), (each.survey and each.survey.users) or ())
    for change in node.history.of_kind(EventKind.SETTING_CHANGED):
        if change.new == ABSENT and change.setting and change.setting.startswith(Section.USERS):
            names.add(change.setting.removeprefix(Section.USERS))
    return frozenset(names)
