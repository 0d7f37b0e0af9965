"""How the polls of one address have gone, and what it has been asked."""

from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from redismon.facts import commands
from redismon.facts.clients import Certificate
from redismon.facts.observations import Failure, FailureKind, Scrape, Trial
from redismon.facts.sample import Sample
from redismon.facts.text import printable
from redismon.facts.unknown import lowest_if_unknown
from redismon.parse.errors import is_refusal
from redismon.parse.questions import question_of

PROFILE_EVERY_AT_MOST = 20.0  # on average, however often the counters show a change


class Asked(Struct):
    """When the occasional questions were last put to a node."""

    settings_at: float | None = None  # its whole profile
    profile_debt: float = 0.0  # until this time, earlier reads have used up their share
    questions_at: dict[str, float] = {}
    clients_at: float | None = None
    view_at: float | None = None
    config_calls: int | None = None
    named_connection: bool = False


def _family(command: str) -> str:
    question = question_of(command)
    return question.begins if question else command


class Contact(Struct):
    polls: int = 0
    failed_polls: int = 0
    is_fresh: bool = False  # the latest poll succeeded, and not long ago
    failure: Failure | None = None
    failing_since: float | None = None
    stopped_since: float | None = None  # since when nothing listens there
    waiting_since: float | None = None
    tried_at: float | None = None  # when the latest poll that failed began
    refused: Mapping[str, str] = {}  # from a command to the server's answer
    hides_config: bool = False  # unlike `refused`, it holds while the server is being asked again
    asked: Asked = field(default_factory=Asked)
    trial: Trial | None = None  # the latest on this connection
    certificate: Certificate | None = None

    def wait(self, started: float) -> None:
        self.waiting_since = started

    def fail(self, failure: Failure, started: float) -> None:
        self.polls += 1
        self.failed_polls += 1
        self.tried_at = started
        if self.failure is None or self.failure.blinds != failure.blinds:
            self.failing_since = started
        stopped = failure.kind is FailureKind.REFUSED
        self.stopped_since = (self.stopped_since or started) if stopped else None
        self.failure, self.is_fresh, self.waiting_since = failure, False, None

    def succeed(self, scrape: Scrape) -> None:
        self.polls += 1
        self.failure = self.failing_since = self.stopped_since = self.waiting_since = None
        self.is_fresh = True
        if scrape.new_connection:
            self.refused, self.asked = {}, Asked()

    def note_handshakes(self, scrape: Scrape) -> None:
        earlier, trial = self.trial, scrape.trial
        if scrape.new_connection:
            self.trial = self.certificate = None
        elif trial is not None:
            goes_on = earlier is not None and earlier.is_shut_out == trial.is_shut_out
            self.trial = replace(trial, since=earlier.since) if earlier and goes_on else trial
        self.certificate = scrape.certificate or self.certificate

    def stalled_for(self, now: float) -> float:
        """For how long a server that still had its connection has not served the polls."""
        stalls = self.failure and self.failure.kind in (FailureKind.TIMEOUT, FailureKind.BUSY)
        return now - self.failing_since if stalls and self.failing_since else 0.0

    def note_extras(self, scrape: Scrape, sample: Sample) -> None:
        answered = set(map(_family, scrape.replies))
        for command, error in scrape.errors.items():
            if is_refusal(error) and _family(command) not in answered:
                kind = printable(error.partition(" ")[0], 20)  # the rest can echo the arguments
                self.refused = {**self.refused, _family(command): kind}
        asked, sent = self.asked, scrape.replies.keys() | scrape.errors.keys()
        asked.named_connection |= commands.SET_NAME in sent
        asked.questions_at |= {each.begins: sample.time for each in map(question_of, sent) if each}
        if commands.ACL_LOG in scrape.replies and sample.major < 7 and asked.config_calls:
            asked.config_calls += 1  # it counts every ACL subcommand as one that may change users
        if scrape.has_sent(commands.OF_A_PROFILE):
            self.hides_config = commands.CONFIG_GET in self.refused
            asked.settings_at = sample.time
            asked.profile_debt = max(asked.profile_debt, sample.time) + PROFILE_EVERY_AT_MOST
            errors = (e for c, e in scrape.errors.items() if c.startswith(commands.OF_A_PROFILE))
            is_whole = all(map(is_refusal, errors))
            asked.config_calls = sample.stats.config_calls if sample.stats and is_whole else None
        if commands.ALL_CLIENTS in sent:
            asked.clients_at = sample.time
        if commands.CLUSTER_NODES in sent or self.has_listed_groups(scrape, sample):
            asked.view_at = sample.time

    def has_listed_groups(self, scrape: Scrape, sample: Sample) -> bool:
        """Where SENTINEL is refused, INFO is all that a Sentinel will ever give."""
        command = commands.SENTINEL_MASTERS
        return sample.role == "sentinel" and (scrape.has_sent(command) or command in self.refused)

    def refuses(self, command: str) -> bool:
        return _family(command) in self.refused

    def has_old_profile(self, sample: Sample) -> bool:
        """It was not read on this connection, or the counters show that it may have changed."""
        asked = commands.OF_A_PROFILE if sample.major >= 6 else commands.OF_AN_OLD_PROFILE
        if self.refused and all(each in self.refused for each in asked):
            return False
        has_changed = sample.stats and sample.stats.config_calls != self.asked.config_calls
        return self.asked.settings_at is None or bool(has_changed)

    def old_profile_at(self, sample: Sample | None) -> float | None:
        if sample is None or sample.role == "sentinel" or not self.has_old_profile(sample):
            return None
        return lowest_if_unknown(self.asked.settings_at)

    def allow_a_profile(self) -> None:
        """However often it has been read lately."""
        self.asked.profile_debt = 0.0

    def handed_on(self) -> "Contact":
        """For the server's own address. It has not been asked yet, so it is polled at once."""
        return Contact(failure=self.failure, failing_since=self.failing_since)

    def go_stale(self) -> None:
        self.is_fresh = False

    def ask_again(self) -> None:
        self.asked.settings_at = None
        if self.refused:
            self.refused, self.asked = {}, Asked()

    def start_afresh(self, *, keep_failure: bool) -> None:
        """After a restart of redismon, only a poll says how things stand."""
        self.is_fresh, self.waiting_since, self.trial = False, None, None
        # Prometheus takes a counter that comes back a little lower for a burst.
        self.polls = self.failed_polls = 0
        if not keep_failure:
            # Or the time that nobody watched would count as time down.
            self.failure = self.failing_since = self.stopped_since = None
