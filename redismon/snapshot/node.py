"""One node: a server, as it is reached at one address."""

from collections.abc import Mapping

from msgspec import Struct

from redismon.facts.clients import Certificate
from redismon.facts.cluster import Membership
from redismon.facts.commands import HELLO_LISTENERS, SLOW_LOG
from redismon.facts.engines import engine_of
from redismon.facts.events import Event
from redismon.facts.history import NO_HISTORY, History
from redismon.facts.logged import Overflow
from redismon.facts.numbers import amount
from redismon.facts.observations import Failure, FailureKind, Trial
from redismon.facts.profile import NO_PROFILE, Profile
from redismon.facts.sample import ClientSurvey, Role, Sample
from redismon.facts.sentinel import Instance
from redismon.facts.settings import ServerSettings
from redismon.facts.streaks import Streak, Tally
from redismon.facts.timeline import Position
from redismon.facts.unknown import above
from redismon.facts.versions import RELAXED, can_sync
from redismon.snapshot.excerpt import Excerpt

SLOW_ANSWER = 2.0
REFUSALS_END_AFTER = 20.0
_REFUSALS = (Tally.OOM, Tally.NOREPLICAS, Tally.READONLY, Tally.REJECTED_CONNECTIONS)
_OF_A_NEW_CLIENT = ("auth", "hello", "select", "subscribe", "psubscribe")
NO_SETTINGS = ServerSettings()
_ANSWERED = (FailureKind.AUTH, FailureKind.FORBIDDEN, FailureKind.TLS)


class Node(Struct, frozen=True, eq=False, gc=False, kw_only=True):
    address: str
    host: str = ""  # the machine, as far as its address shows
    zone: str | None = None  # by its own word, or else by the inventory or the configuration
    first_seen: float = 0.0
    named: bool = False  # it is a target
    unwatched: str | None = None  # why it is never polled, if so
    only_heard_of: bool = False  # discovered, and never reached from here
    own_address: str | None = None  # where its server listens, if this is a proxy or shared name
    spreads_connections: bool = False  # it keeps coming to lead to another server
    left_by: str | None = None  # the target that led to this master until another took its place

    role: Role | None = None  # by its own last word
    sample: Sample | None = None  # the last good one, however old
    current: Sample | None = None  # the same, while it can be trusted
    history: History = NO_HISTORY
    settings: ServerSettings = NO_SETTINGS
    profile: Profile = NO_PROFILE
    old_profile_at: float | None = None  # when it was read, if the server may have changed since
    answers: Mapping[str, Mapping[str, str]] = {}  # by command; see parse/questions.py
    survey: ClientSurvey | None = None
    fsync_latency: float | None = None
    loading_since: float | None = None
    member_id: str | None = None  # in its cluster, by its own word
    member_id_is_current: bool = False  # it has given that since it last started
    bus_port: int | None = None
    host_uses: int | None = None  # the memory of all the servers on its machine

    polls: int = 0
    failed_polls: int = 0
    failure: Failure | None = None
    failing_since: float | None = None
    tried_at: float | None = None  # when the latest poll that failed began
    is_down: bool = False
    waiting_for: float = 0.0  # seconds for which a poll has been unanswered
    refused: Mapping[str, str] = {}
    hides_config: bool = False  # at its last answer, even if that was on an earlier connection
    trial: Trial | None = None
    certificate: Certificate | None = None

    membership: Membership | None = None
    left_cluster: bool = False
    sentinel_says: Instance | None = None

    position: Position | None = None  # what it holds, if that is known
    holds_nothing: bool = False
    successor: str | None = None  # a later master of its data, which answers
    standby_for: str | None = None  # it is an idle master, and that one has all its data
    is_replaced: bool = False  # Sentinel or the cluster has put a later master in charge
    uncopied_since: float | None = None  # it had a working replica, and has had none since
    lost_replicas: tuple[str, ...] = ()  # those that worked until then

    excerpt: Excerpt | None = None  # None if it is polled
    # From its log:
    client_overflow: Overflow | None = None

    @property
    def key(self) -> tuple[str, None]:
        return self.address, None

    @property
    def is_polled(self) -> bool:
        return self.excerpt is None

    @property
    def lists_every_replica(self) -> bool:
        return self.excerpt.lists_every_replica if self.excerpt else not self.hides_replicas

    @property
    def hides_replicas(self) -> bool:
        """A cluster lists them itself."""
        return self.sample is not None and self.sample.hides_replicas and self.membership is None

    @property
    def events_within(self) -> float | None:
        """Set if its events are only known to lie within these last seconds."""
        return self.excerpt.span if self.excerpt else None

    def seconds_since(self, event: Event) -> float | None:
        """Not known for pasted text, which does not say when it is read."""
        return self.sample.time - event.time if self.sample and self.is_polled else None

    @property
    def last_word(self) -> Sample | None:
        """Its last sample, however late, unless a poll has failed or redismon has restarted."""
        is_restored = self.is_polled and not self.polls
        return None if self.failure or is_restored else self.sample

    @property
    def is_managed(self) -> bool:
        return self.membership is not None or self.sentinel_says is not None

    @property
    def is_in_cluster_mode(self) -> bool:
        return self.membership is not None or bool(self.sample and self.sample.info.cluster_enabled)

    @property
    def may_be_managed(self) -> bool:
        """Also where its cluster or its Sentinels are not watched."""
        return self.is_managed or self.is_in_cluster_mode or bool(self.sentinel_count)

    @property
    def sentinel_count(self) -> int | None:
        """Those that are connected to it, or at least 1 if their number is not known."""
        if count := self.answers.get(HELLO_LISTENERS, {}).get("count"):
            return amount(count)
        return len(self.survey.sentinel_hosts) if self.survey else None

    @property
    def may_have_unknown_sentinels(self) -> bool:
        """A Sentinel subscribes to one channel of each server, and publishes to it."""
        if self.sample is None or self.is_managed or self.is_in_cluster_mode:
            return False
        stats, channels = self.sample.stats, self.sample.info.pubsub_channels
        return bool(stats.publish_calls and channels != 0 if stats else channels)

    @property
    def has_new_clients(self) -> bool:
        """Some have arrived since its clients were listed, or they never were."""
        times = (self.history.last_run.get(command) for command in _OF_A_NEW_CLIENT)
        return self.survey is None or any(above(time, self.survey.time) for time in times)

    @property
    def may_show_its_slow_log(self) -> bool:
        """Without the server's clock, which it gives from 6.2, an entry may be of any age."""
        has_a_clock = self.sample is not None and self.sample.info.server_time_usec is not None
        return has_a_clock and SLOW_LOG not in self.refused

    @property
    def has_no_persistence(self) -> bool:
        return self.settings.save == "" and not (self.sample and self.sample.info.aof_enabled)

    @property
    def declared_dead(self) -> bool:
        """By its cluster or by Sentinel, which both wait out a quick restart first."""
        membership, says = self.membership, self.sentinel_says
        return bool((membership and membership.failed) or (says and says.is_down))

    @property
    def has_stopped(self) -> bool:
        return self.failure is not None and self.failure.kind is FailureKind.REFUSED

    @property
    def is_silent(self) -> bool:
        if self.failure is None:
            return self.waiting_for >= SLOW_ANSWER
        return not self.failure.blinds and not self.failure.turns_clients_away

    @property
    def disk_stops_writes(self) -> bool:
        """As a master. Unknown settings are taken to be the defaults, which stop them."""
        info, settings = self.sample.info if self.sample else None, self.settings
        if info is None or not engine_of(info).works_like_redis:
            return False
        saves_matter = settings.stop_writes_on_bgsave_error is not False and settings.save != ""
        save_failed = info.rdb_last_bgsave_status == "err"
        return info.aof_last_write_status == "err" or (save_failed and saves_matter)

    @property
    def is_in_tilt(self) -> bool:
        return self.current is not None and bool(self.current.info.sentinel_tilt)

    @property
    def serves_no_slots(self) -> bool:
        return self.left_cluster or (
            self.membership is not None and not self.membership.member.slots
        )

    @property
    def is_out_of_office(self) -> bool:
        """If it was a master, clients have left it, even if redismon never saw its successor."""
        return bool(self.successor) or self.serves_no_slots or self.sentinel_calls_it("slave")

    @property
    def up(self) -> bool | None:
        if self.failure is None:
            return True if self.sample else None
        if self.failure.kind in _ANSWERED:
            return True
        return None if self.only_heard_of or self.failure.kind is FailureKind.LOCAL else False

    @property
    def condition(self) -> str | None:
        failure = self.failure
        if self.unwatched:
            return self.unwatched
        if failure is not None:
            was_tried = failure.kind is not FailureKind.NOT_ALLOWED and not failure.blinds
            never = self.only_heard_of and was_tried
            return f"never reached from here ({failure.detail})" if never else failure.detail
        if self.current is None:
            return "slow to answer" if self.waiting_for else None
        return "loading its data" if self.current.info.loading else None

    def cannot_sync_from(self, source: "Node") -> bool:
        """Its version is known not to load that node's snapshot."""
        if self.sample is None or source.sample is None:
            return False
        is_relaxed = self.profile.settings.get(RELAXED) == "relaxed"
        return can_sync(self.sample, source.sample, is_relaxed) is False

    def streak(self, tally: Tally, within: float) -> Streak | None:
        """If the counter has risen in so many seconds before its last sample."""
        streak = self.history.streaks.get(tally)
        return (
            streak if streak and self.sample and self.sample.time - streak.last <= within else None
        )

    def refusal(self, within: float = REFUSALS_END_AFTER) -> Tally | None:
        """How it has lately turned its clients away."""
        return next((tally for tally in _REFUSALS if self.streak(tally, within)), None)

    def refuses(self, family: str) -> bool:
        return any(command.startswith(family) for command in self.refused)

    def sentinel_calls_it(self, flag: str) -> bool:
        return self.sentinel_says is not None and flag in self.sentinel_says.flags
