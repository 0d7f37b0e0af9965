"""Keeps a server's profile up to date, and tells each change of it as an event."""

from collections.abc import Mapping
from operator import attrgetter

from msgspec.structs import replace

from redismon.facts import commands
from redismon.facts.events import AT_A_RESTART, Event, EventKind
from redismon.facts.observations import Scrape
from redismon.facts.profile import Profile
from redismon.facts.sample import Sample
from redismon.facts.sentinel import Group
from redismon.facts.versions import product_and_version
from redismon.parse.errors import is_refusal
from redismon.parse.questions import Answer
from redismon.parse.setting_names import under_newest_names

# Each poll shows these, also where CONFIG is refused.
_IN_INFO = {
    "maxmemory": "maxmemory",
    "maxmemory-policy": "maxmemory_policy",
    "maxclients": "maxclients",
    "appendonly": "aof_enabled",
    "repl-backlog-size": "repl_backlog_size",
    "replica-priority": "slave_priority",
    "replica-read-only": "slave_read_only",
}
_read_info = attrgetter(*_IN_INFO.values(), "run_id", "loading", "master_link_status")


def with_info(profile: Profile, before: Sample, after: Sample) -> Profile:
    is_the_same = _read_info(before.info) == _read_info(after.info)
    if is_the_same and profile.settings and profile.modules == after.modules:
        return profile
    settings = {**profile.settings, **_settings_in_info(after)}
    return replace(profile, settings=settings, modules=after.modules)


def _settings_in_info(sample: Sample) -> dict[str, str]:
    values = {name: getattr(sample.info, field) for name, field in _IN_INFO.items()}
    if sample.info.loading or (sample.role == "replica" and not sample.link_up):
        del values["appendonly"]  # a server turns it off by itself while it loads
    values["version"] = sample.version and product_and_version(sample)
    return {name: _as_in_config(value) for name, value in values.items() if value is not None}


def _as_in_config(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)


def with_answers(
    profile: Profile, answers: Mapping[str, Answer], scrape: Scrape, sample: Sample
) -> Profile:
    """What the server refuses to show is no longer known. After any other error it stays."""

    def latest(question: str, known: Mapping[str, str] | None) -> Mapping[str, str] | None:
        errors = (text for command, text in scrape.errors.items() if command.startswith(question))
        return answers.get(question, None if any(map(is_refusal, errors)) else known)

    settings = under_newest_names(latest(commands.CONFIG_GET, profile.settings) or {})
    # Every server has a user, so an empty list is from one that does not tell.
    users = answers.get(commands.ACL_LIST) or latest(commands.ACL_USERS, profile.users)
    return replace(
        profile,
        run_id=sample.info.run_id,
        settings=settings | _settings_in_info(sample),
        users=users or None,
        commands=latest(commands.COMMAND_INFO, profile.commands) or None,
    )


def with_groups(profile: Profile, groups: Mapping[str, Group], sample: Sample) -> Profile:
    settings = {f"{g.name} {k}": v for g in groups.values() for k, v in g.settings.items()}
    if (settings, sample.info.run_id) == (profile.groups, profile.run_id):
        return profile
    return replace(profile, groups=settings, run_id=sample.info.run_id)


def changes_between(old: Profile, new: Profile, address: str, sample: Sample) -> list[Event]:
    """Without `replicaof`: a new role or master has events of its own."""
    has_restarted = old.run_id is not None and old.run_id != sample.info.run_id
    return [
        Event(
            EventKind.SETTING_CHANGED,
            sample.time,
            address,
            during=AT_A_RESTART if has_restarted else None,
            setting=change.name,
            old=change.ours,
            new=change.theirs,
        )
        for change in old.differences(new)
        if change.name != "replicaof"
    ]
