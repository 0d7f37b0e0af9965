"""When a server is sent each command that is not part of every poll."""

from collections.abc import Callable
from itertools import islice
from math import inf

from redismon.facts import commands
from redismon.facts.clients import IN_THE_ACL_LOG, count_since
from redismon.facts.events import EventKind
from redismon.facts.history import RATE_WINDOW
from redismon.facts.observations import FailureKind
from redismon.facts.profile import Section
from redismon.facts.sample import Sample
from redismon.facts.unknown import at_least, below
from redismon.parse.setting_names import OLD_PATTERNS, PATTERNS
from redismon.rules.failover.clients import needs_a_client_list
from redismon.rules.failover.migrations import may_hide_a_migration, redis_migrations
from redismon.rules.failover.permissions import cannot_come_back
from redismon.rules.failover.workload import MOST_COMMANDS, has_commands_to_look_up, to_look_up
from redismon.snapshot.node import Node
from redismon.snapshot.sentinel_lists import need_explaining
from redismon.snapshot.snapshot import Snapshot
from redismon.tracking.buffers import LARGE_CLIENT_BUFFER
from redismon.tracking.contact import PROFILE_EVERY_AT_MOST, Contact
from redismon.tracking.endpoint import Endpoint

PROFILE_EVERY = 600.0
PROFILE_EVERY_WITHOUT_COUNTERS = 120.0
PROFILES_IN_A_ROW = 6
LISTENERS_EVERY = 60.0
SLOW_LOG_EVERY = 10.0
READ_SLOW_LOG = commands.SLOW_LOG + "32"
ACL_LOG_EVERY = 10.0
DENIALS_WORTH_NAMING = 4  # in twice that time
MIGRATIONS_EVERY = 5.0
# The full CLIENT LIST costs the server about 3 µs a client.
SURVEY_EVERY = 10.0
SURVEY_MOST_CLIENTS = 2000
SURVEYED_A_SECOND = 40  # for a list that is kept up to date
BLOCKED_SURVEY_EVERY = 3.0
BLOCKED_SURVEYED_A_SECOND = 200
BLOCKED_SURVEYED_IN_EVERY_POLL = 400
ASKERS_SURVEY_EVERY = 60.0
ASKERS_SURVEY_MOST_CLIENTS = 500
ASKERS_CALLS_A_SECOND = 20
SLOW_SURVEY_EVERY = 600.0
REPLICAS_SURVEY_EVERY = 60.0

_SETTINGS_ONE_BY_ONE = tuple(commands.CONFIG_GET + pattern for pattern in OLD_PATTERNS)
_SETTINGS_AT_ONCE = (commands.CONFIG_GET + " ".join(PATTERNS),)

# Each is given the seconds since the command was last sent on this connection.
_IsDue = Callable[[Node, Sample, Snapshot, float], object]


def due_commands(endpoint: Endpoint, sample: Sample, snapshot: Snapshot) -> list[str]:
    node, contact, info = snapshot.node_at(endpoint.address), endpoint.contact, sample.info
    asked, is_new = contact.asked, not contact.asked.named_connection
    due = _profile(node, sample, contact, snapshot)
    if is_new or (info.aof_enabled and sample.latency > 0.5):
        due.append(commands.LATENCY)
    if sample.major >= 5 and (is_new or info.connected_slaves or info.sync_full):
        due.append(commands.REPLICA_CLIENTS)
    for command, is_due in _QUESTIONS.items():
        if is_due(node, sample, snapshot, snapshot.now - asked.questions_at.get(command, -inf)):
            due.append(command)
    if _names_slow_calls(node, asked.questions_at.get(commands.SLOW_LOG, -inf), snapshot.now):
        due.append(READ_SLOW_LOG)
    since = inf if asked.clients_at is None else snapshot.now - asked.clients_at
    can_list = below(info.connected_clients, SURVEY_MOST_CLIENTS)
    if can_list and commands.REPLICA_CLIENTS not in contact.refused:
        surveys = (_finds_writers, *_SURVEYS) if since >= SURVEY_EVERY else (_finds_writers,)
        due += [commands.ALL_CLIENTS] * any(f(node, sample, snapshot, since) for f in surveys)
    return due


def _profile(node: Node, sample: Sample, contact: Contact, snapshot: Snapshot) -> list[str]:
    asked = contact.asked
    every = PROFILE_EVERY if sample.stats else PROFILE_EVERY_WITHOUT_COUNTERS
    is_due = asked.settings_at is None or snapshot.now - asked.settings_at > every
    has_news = contact.has_old_profile(sample) or has_commands_to_look_up(node, snapshot)
    may_ask = asked.profile_debt - snapshot.now < (PROFILES_IN_A_ROW - 1) * PROFILE_EVERY_AT_MOST
    if not (is_due or (has_news and may_ask)):
        return []
    questions = list(_SETTINGS_AT_ONCE if sample.major >= 7 else _SETTINGS_ONE_BY_ONE)
    if sample.major >= 6:
        questions += [commands.ACL_LIST, commands.ACL_USERS]
    # After a restart the counters are empty, and only the earlier names can show a change.
    earlier = (name for name in node.profile.commands or () if "|" not in name)
    names = to_look_up(node, snapshot).union(islice(earlier, MOST_COMMANDS))
    return [*questions, commands.COMMAND_INFO + " ".join(sorted(names))]


def _names_slow_calls(node: Node, asked_at: float, now: float) -> bool:
    """At once after a long block. A busy server's log may show slow calls among the fast ones."""
    history = node.history
    if not (history.blocks or history.busiest_command) or not node.may_show_its_slow_log:
        return False
    unread_from = max(asked_at, history.slow_log_read_at or -inf, now - SLOW_SURVEY_EVERY)
    if any(event.time > unread_from for event in history.of_kind(EventKind.BLOCKED)[-1:]):
        return True
    has_new_blocks = any(block.ended > unread_from for block in history.blocks[-1:])
    return now - asked_at >= SLOW_LOG_EVERY and (has_new_blocks or bool(history.busiest_command))


def _counts_sentinels(node: Node, sample: Sample, snapshot: Snapshot, since: float) -> bool:
    return since >= LISTENERS_EVERY and node.may_have_unknown_sentinels


def _counts_migrations(node: Node, sample: Sample, snapshot: Snapshot, since: float) -> bool:
    """The source of a migration forks as soon as it begins."""
    may_be_under_way = sample.saving or redis_migrations(node)
    return may_hide_a_migration(sample) and (since >= MIGRATIONS_EVERY or bool(may_be_under_way))


def _names_the_denied(node: Node, sample: Sample, snapshot: Snapshot, since: float) -> bool:
    slices = (node.history.fates.get(fate, ()) for fate in IN_THE_ACL_LOG)
    return since >= ACL_LOG_EVERY and any(
        count_since(each, sample.time - 2 * ACL_LOG_EVERY) >= DENIALS_WORTH_NAMING
        for each in slices
        if each and each[-1].last == sample.time
    )


def _names_sentinels(node: Node, sample: Sample, snapshot: Snapshot, since: float) -> bool:
    """A master does not name its Sentinels, but they name their connections."""
    has_no_master = sample.role == "master" or not sample.link_up
    is_due = since >= SLOW_SURVEY_EVERY and node.sentinel_count != 0
    return is_due and has_no_master and node.may_have_unknown_sentinels


def _confirms_replicas(node: Node, sample: Sample, snapshot: Snapshot, since: float) -> bool:
    """Before Redis 5, only the full CLIENT LIST shows where the replicas connect from."""
    if sample.major >= 5 or since < REPLICAS_SURVEY_EVERY:
        return False
    replicas = (snapshot.nodes[link.replica] for link in snapshot.links_below(node.address))
    return any(each.failure and each.failure.kind is FailureKind.NOT_ALLOWED for each in replicas)


def _explains_a_buffer(node: Node, sample: Sample, snapshot: Snapshot, since: float) -> bool:
    buffer, survey = node.history.client_buffer, node.survey
    if not at_least(buffer.last, LARGE_CLIENT_BUFFER):
        return False
    # A look that failed to explain this buffer is repeated less often.
    found = survey and survey.largest and survey.largest.omem
    was_small = survey and buffer.ago(snapshot.now - survey.time) < LARGE_CLIENT_BUFFER
    return bool(found or was_small) or since >= 3 * SURVEY_EVERY


def _finds_writers(node: Node, sample: Sample, snapshot: Snapshot, since: float) -> bool:
    """INFO does not tell a writer that hangs from a worker that waits for a job."""
    history, clients = node.history, sample.info.connected_clients or 0
    if history.hang.may_return(snapshot.now) and clients <= BLOCKED_SURVEYED_IN_EVERY_POLL:
        return True  # a short pause is over before a later poll could ask
    if history.hang.suspected_since is None:
        return False
    is_pressing = history.hang.hold is not None or history.wrote_at != sample.time
    is_cheap = since * BLOCKED_SURVEYED_A_SECOND >= clients
    return is_cheap and since >= BLOCKED_SURVEY_EVERY * (1 if is_pressing else 2)


def _names_askers(node: Node, sample: Sample, snapshot: Snapshot, since: float) -> bool:
    calls = node.history.cluster_calls
    return (
        since >= ASKERS_SURVEY_EVERY
        and calls.span > 1
        and below(sample.info.connected_clients, ASKERS_SURVEY_MOST_CLIENTS + 1)
        and at_least(calls.rate(RATE_WINDOW), ASKERS_CALLS_A_SECOND)
    )


def _is_cheap(sample: Sample, since: float) -> bool:
    return since * SURVEYED_A_SECOND >= (sample.info.connected_clients or 0)


def _judges_a_promotion(node: Node, sample: Sample, snapshot: Snapshot, since: float) -> bool:
    is_due = since >= SLOW_SURVEY_EVERY or (_is_cheap(sample, since) and node.has_new_clients)
    return is_due and sample.role == "master" and needs_a_client_list(node, snapshot)


def _finds_stranded_clients(node: Node, sample: Sample, snapshot: Snapshot, since: float) -> bool:
    """They can only be from before a change of the users, so one list after each will do."""
    if sample.role != "master" or not (sample.stats and sample.stats.user_changes):
        return False
    changes = node.history.changed_while_running(snapshot.now - since)
    has_news = since == inf or any((e.setting or "").startswith(Section.USERS) for e in changes)
    return has_news or (_is_cheap(sample, since) and any(cannot_come_back(node)))


def _explains_sentinels(node: Node, sample: Sample, snapshot: Snapshot, since: float) -> bool:
    """Their connections show their ids, their user, and when they last lost the master."""
    if node.sentinel_says is None or sample.role != "master":
        return False
    groups = (views for _, views in snapshot.sentinel_views(node.address))
    return _is_cheap(sample, since) and any(
        need_explaining(views, node, snapshot) for views in groups
    )


_QUESTIONS: dict[str, _IsDue] = {
    commands.HELLO_LISTENERS: _counts_sentinels,
    commands.ACL_LOG: _names_the_denied,
    commands.CLUSTER_INFO: _counts_migrations,
}
_SURVEYS: tuple[_IsDue, ...] = (
    _explains_a_buffer,
    _names_askers,
    _names_sentinels,
    _confirms_replicas,
    _judges_a_promotion,
    _finds_stranded_clients,
    _explains_sentinels,
)
