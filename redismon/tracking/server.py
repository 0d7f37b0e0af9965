"""One server, across its restarts. It is not its address: that may lead to another tomorrow."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from redismon.facts import commands
from redismon.facts.cluster import Member
from redismon.facts.events import Event, id_change
from redismon.facts.history import NO_HISTORY, History
from redismon.facts.observations import Scrape
from redismon.facts.profile import NO_PROFILE, Profile
from redismon.facts.sample import ClientSurvey, Sample
from redismon.facts.sentinel import Group
from redismon.facts.settings import ServerSettings
from redismon.parse.clients import parse_clients, survey
from redismon.parse.questions import Answer, answers_in
from redismon.parse.settings import parse_fsync_latency, parse_settings
from redismon.tracking.blocks import with_slow_calls, with_slow_log
from redismon.tracking.clients import Retrying, fates_after
from redismon.tracking.contact import Contact
from redismon.tracking.counters import Interval
from redismon.tracking.hangs import with_client_list
from redismon.tracking.history import advanced, events_in, with_events
from redismon.tracking.outages import WriteStop, outage_after
from redismon.tracking.pressure import blocking_event, costliest
from redismon.tracking.profiles import changes_between, with_answers, with_groups, with_info


class NewSyncs(Struct, frozen=True, gc=False):
    """What a server's sync counters, which name no replica, have shown since a moment."""

    since: float
    full: int = 0
    partial: int = 0
    refused_partial: bool = False


class Server(Struct, eq=False):
    id: str  # the first run_id seen, or else the first address
    sample: Sample  # the latest, however old
    member_id: str | None = None  # in its cluster, where it outlasts a restart
    member_id_is_current: bool = False  # this process has given it
    bus_port: int | None = None
    history: History = NO_HISTORY
    settings: ServerSettings = field(default_factory=ServerSettings)
    survey: ClientSurvey | None = None
    fsync_latency: float | None = None  # the latest that LATENCY names, in seconds
    loading_since: float | None = None
    new_syncs: NewSyncs | None = None  # None unless it was sampled in this round
    profile: Profile = NO_PROFILE
    answers: dict[str, Answer] = {}  # to the questions that are no part of its profile
    outage: WriteStop | None = None  # the latest time in which, as a master, it took no writes

    def take_sample(
        self, sample: Sample, address: str, own_cluster_calls: int, unanswered_for: float = 0.0
    ) -> list[Event]:
        """Returns what has happened since the sample before."""
        interval = Interval(self.sample, sample)
        self.sample = sample
        self.loading_since = (self.loading_since or sample.time) if sample.info.loading else None
        if interval.restarted:
            self.survey = self.fsync_latency = None
            self.answers, self.member_id_is_current = {}, False
        self.history = advanced(self.history, interval, own_cluster_calls)
        self._count_syncs(interval)
        cost = costliest(interval)
        blocked = blocking_event(interval, cost, address, unanswered_for)
        self.history = with_slow_calls(self.history, interval, cost, blocked)
        events = self.record([*events_in(interval, address), *filter(None, [blocked])])
        return events + self._take_profile(
            with_info(self.profile, interval.before, sample), address
        )

    def count_clients(
        self, before: Sample, is_new_connection: bool, retrying: Callable[[], Retrying]
    ) -> None:
        """After `take_sample`."""
        old = self.history.fates
        fates = fates_after(old, Interval(before, self.sample), is_new_connection, retrying)
        if fates is not old:
            self.history = replace(self.history, fates=fates)

    def note_outage(self, before: Sample, contact: Contact) -> None:
        """After `take_sample`, and before the contact learns of that poll."""
        interval, hang = Interval(before, self.sample), self.history.hang
        self.outage = outage_after(self.outage, interval, contact, self.settings, hang)

    def _count_syncs(self, interval: Interval) -> None:
        before, after, rise = interval.before, interval.after, interval.rise
        old, new = before.info, after.info
        full = rise(old.sync_full, new.sync_full)
        if before.stats and after.stats:
            backups = after.backups if interval.reset else max(after.backups - before.backups, 0)
            full = max(full - backups, 0)
        so_far = self.new_syncs or NewSyncs(before.time)
        self.new_syncs = NewSyncs(
            so_far.since,
            so_far.full + full,
            so_far.partial + rise(old.sync_partial_ok, new.sync_partial_ok),
            rise(old.sync_partial_err, new.sync_partial_err) > 0,
        )

    def take_extras(self, scrape: Scrape, declared: ServerSettings) -> list[Event]:
        """Returns what has changed in its profile."""
        changes, answers = [], answers_in(scrape)
        if scrape.has_sent(commands.OF_A_PROFILE):
            profile = with_answers(self.profile, answers, scrape, self.sample)
            changes = self._take_profile(profile, scrape.address)
            self.settings = parse_settings(profile.settings, declared)
        if (slow_log := answers.pop(commands.SLOW_LOG, None)) is not None:
            self.history = with_slow_log(self.history, slow_log, self.sample)
        self.answers |= {k: v for k, v in answers.items() if k not in commands.OF_A_PROFILE}
        if commands.LATENCY in scrape.replies:
            self.fsync_latency = parse_fsync_latency(scrape.replies[commands.LATENCY])
        if (text := scrape.text(commands.ALL_CLIENTS)) is not None:
            clients = parse_clients(text)
            self.survey = survey(clients, scrape.finished)
            hang = with_client_list(self.history.hang, clients, self.sample)
            self.history = replace(self.history, hang=hang)
        return changes

    def take_groups(self, groups: Mapping[str, Group], address: str) -> list[Event]:
        return self._take_profile(with_groups(self.profile, groups, self.sample), address)

    def _take_profile(self, profile: Profile, address: str) -> list[Event]:
        if profile is self.profile:
            return []
        old, self.profile = self.profile, profile
        return self.record(changes_between(old, profile, address, self.sample))

    def collect_syncs(self) -> NewSyncs | None:
        syncs, self.new_syncs = self.new_syncs, None
        return syncs

    def record(self, events: Sequence[Event]) -> list[Event]:
        if events:
            self.history = with_events(self.history, events)
        return list(events)

    def mark_expected(self, event: Event) -> None:
        events = self.history.events
        marked = (replace(e, expected=True) if e is event else e for e in events[event.kind])
        self.history = replace(self.history, events={**events, event.kind: tuple(marked)})

    def note_client_buffer(self, held: float) -> None:
        series = self.history.client_buffer.plus(self.sample.time, held)
        self.history = replace(self.history, client_buffer=series)

    def note_member(self, myself: Member, address: str) -> list[Event]:
        old, self.member_id_is_current = self.member_id, True
        self.member_id, self.bus_port = myself.id, myself.bus_port
        if old is None or old == myself.id:
            return []
        return self.record(
            [id_change("cluster node id", address, old, myself.id, self.sample.time)]
        )

    def forget_loading(self) -> None:
        self.loading_since = None
