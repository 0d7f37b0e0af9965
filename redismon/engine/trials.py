"""When to try a new connection beside the kept one.

The kept one outlives a change of the port, the password or the certificate, and so hides it.
"""

from collections.abc import Sequence

from redismon.facts import commands
from redismon.facts.clients import DAY
from redismon.facts.events import EventKind
from redismon.facts.sample import Sample
from redismon.facts.unknown import at_least
from redismon.tracking.contact import Contact
from redismon.tracking.endpoint import Endpoint

CHANGE_IS_NEW_FOR = 10.0
WHILE_SHUT_OUT = 3.0
WHILE_FAILING = 60.0  # a refused login lands in the server's ACL log
CERTIFICATE_ENDS_SOON = 15 * DAY
WHILE_IT_ENDS_SOON = 30.0
FOR_THE_CERTIFICATE = 3600.0


def is_trial_due(endpoint: Endpoint, asked: Sequence[str], now: float) -> bool:
    """`asked` are the commands of the same poll."""
    contact, sample = endpoint.contact, endpoint.current
    if sample is None or endpoint.same_as:
        return False
    limit = sample.info.maxclients
    if limit and at_least(sample.connections, limit - 1):
        return False  # it would take a client's place
    reads_a_profile = any(command.startswith(commands.OF_A_PROFILE) for command in asked)
    if (reads_a_profile and _is_reconfigured(contact, sample)) or _has_untried_change(
        endpoint, now
    ):
        return True
    if (trial := contact.trial) and trial.failure:
        return now - trial.time >= (WHILE_SHUT_OUT if trial.is_shut_out else WHILE_FAILING)
    if (certificate := contact.certificate) is None:
        return False
    ends_soon = certificate.seconds_left(now) < CERTIFICATE_ENDS_SOON
    tried_at = max(certificate.seen_at, trial.time if trial else 0.0)
    return now - tried_at >= (WHILE_IT_ENDS_SOON if ends_soon else FOR_THE_CERTIFICATE)


def _is_reconfigured(contact: Contact, sample: Sample) -> bool:
    """The counters also show a change that no setting does, such as a reloaded certificate."""
    stats = sample.stats
    if stats is None or contact.asked.settings_at is None or not contact.has_old_profile(sample):
        return False
    was_reset = "config|resetstat" in stats.used or bool(contact.asked.config_calls)
    return not (was_reset and stats.config_calls == 1)  # that one call is the CONFIG RESETSTAT


def _has_untried_change(endpoint: Endpoint, now: float) -> bool:
    """One that the counters missed, or that a reset of them hid."""
    changes = endpoint.server.history.of_kind(EventKind.SETTING_CHANGED) if endpoint.server else ()
    if not changes or changes[-1].during or now - changes[-1].time > CHANGE_IS_NEW_FOR:
        return False
    trial = endpoint.contact.trial
    return trial is None or trial.time < changes[-1].time
