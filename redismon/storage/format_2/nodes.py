"""Endpoints, and the servers behind them."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from redismon.facts.clients import Fate
from redismon.facts.events import EventKind
from redismon.facts.hangs import Hold
from redismon.facts.info import Info
from redismon.facts.keyspace import Removal
from redismon.facts.memory import Part
from redismon.facts.observations import FailureKind
from redismon.facts.series import packed
from redismon.facts.streaks import Tally


class Stored(Struct, kw_only=True, omit_defaults=True):
    pass


class StoredSeries(Stored):
    times: tuple[float, ...] = ()
    values: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if len(self.times) != len(self.values):
            raise ValueError("a series has more times than values, or fewer")

    @property
    def packed_times(self) -> bytes:
        return packed(self.times)

    @property
    def packed_values(self) -> bytes:
        return packed(self.values)


class StoredEvent(Stored):
    kind: EventKind
    time: float
    node: str
    replica: str | None = None
    seconds: float | None = None
    bytes: int | None = None
    during: str | None = None
    expected: bool = False
    count: int = 1
    first_time: float | None = None
    setting: str | None = None
    old: str | None = None
    new: str | None = None


class StoredLine(Stored):
    host: str
    port: int
    state: str
    offset: int | None = None
    lag: int | None = None
    records_behind: int | None = None


class StoredClient(Stored):
    id: str
    address: str
    flags: str
    omem: int | None = None
    age: int | None = None
    name: str = ""
    command: str = ""
    library: str = ""
    local_address: str = ""
    subscribed: bool = False
    user: str | None = None
    database: int | None = None
    idle: int | None = None
    set_up_with: tuple[str, ...] = ()


class StoredStats(Stored):
    work_usec: int = 0
    cluster_usec: int = 0
    cluster_calls: int = 0
    backup_calls: int = 0
    config_calls: int = 0
    write_calls: int = 0
    publish_calls: int = 0
    pause_calls: int = 0
    wait_calls: int = 0
    script_loads: int = 0
    failed_function_calls: int = 0
    repointed: bool = False
    sync_requests: int = 0
    counts_refusals: bool = False
    failed_logins: int = 0
    failed_selects: int = 0
    refused_handshakes: int = 0
    refused_pubsub: int = 0
    refused_housekeeping: int = 0
    refused_infos: int = 0
    refused_pings: int = 0
    refused_execs: int = 0
    refused_others: int = 0
    kills: int = 0
    user_changes: int = 0
    logins: int = 0
    removals: dict[Removal, int] | None = None


class StoredSample(Stored):
    time: float
    info: Info
    role: Literal["master", "replica", "sentinel"] | None
    latency: float = 0.0
    replicas: tuple[StoredLine, ...] = ()
    keys: int | None = None
    lasting_keys: int | None = None
    keys_with_expiring_fields: int = 0
    databases: dict[int, int] | None = None
    expiring: dict[int, int] | None = None
    modules: dict[str, str] | None = None
    stats: StoredStats | None = None
    replica_clients: tuple[StoredClient, ...] | None = None
    groups: tuple[tuple[str, str], ...] = ()
    hides_replicas: bool = False


class StoredStall(Stored):
    time: float
    seconds: float


class StoredBlock(Stored):
    began: float
    ended: float
    seconds: float
    command: str = ""
    client: str = ""


class StoredHang(Stored):
    hold: Hold | None = None
    seen_at: float = 0.0
    blocks: tuple[StoredBlock, ...] = ()
    hosts: tuple[str, ...] = ()
    idle_clients: int = 0
    suspected_since: float | None = None
    waits_advance: bool = False
    paused_at: float | None = None
    paused_clients: int = 0
    stands_from: float = 0.0


class StoredStreak(Stored):
    first: float
    last: float
    count: int
    breaks: float = 0.0


class StoredMemoryUse(Stored):
    used: StoredSeries = field(default_factory=StoredSeries)
    buffers: dict[Part, StoredSeries] = {}
    resident: StoredSeries = field(default_factory=StoredSeries)
    unexplained: int = 0


class StoredLevel(Stored):
    time: float
    keys: int
    lasting: int


class StoredDrop(Stored):
    database: int
    cause: Removal
    whole_at: float
    seen_at: float
    fell_at: float
    had: int
    server_had: int
    lost: int = 0
    found_at: float | None = None
    is_regular: bool = False
    as_replica: bool = False
    went_to: int | None = None
    squeezed_by: Part | None = None
    squeezed_bytes: int = 0
    old_maxmemory: int | None = None
    counters_were_reset: bool = False
    back_at: float | None = None
    due_at: float | None = None


class StoredFall(Stored):
    drop: StoredDrop
    peak: int
    noise: float
    gone: int = 0
    by_cause: dict[Removal, int] = {}


class StoredDatabase(Stored):
    levels: Annotated[tuple[StoredLevel, ...], Meta(min_length=1)]
    settled: int = 0
    fall: StoredFall | None = None
    doomed: int = 0
    doomed_at: float = 0.0


class StoredKeyspace(Stored):
    databases: dict[int, StoredDatabase] = {}
    drops: tuple[StoredDrop, ...] = ()
    usual: dict[Removal, float] = {}
    usual_changes: float = 0.0
    watched_for: float = 0.0
    counted_at: float | None = None
    has_restarted: bool = False
    resharded_at: float | None = None
    saved_at: float | None = None
    rewritten_at: float | None = None


class StoredHistory(Stored):
    began: float | None
    offset: StoredSeries
    commands: StoredSeries
    changes: StoredSeries
    cpu: StoredSeries
    work_usec: StoredSeries
    cluster_usec: StoredSeries
    cluster_calls: StoredSeries
    client_buffer: StoredSeries
    memory: StoredMemoryUse = field(default_factory=StoredMemoryUse)
    keyspace: StoredKeyspace = field(default_factory=StoredKeyspace)
    streaks: dict[Tally, StoredStreak] = {}
    fates: dict[Fate, tuple[StoredStreak, ...]] = {}
    connections: StoredSeries = field(default_factory=StoredSeries)
    last_run: dict[str, float] = {}
    busiest_command: str | None = None
    blocks: tuple[StoredBlock, ...] = ()
    slow_log: tuple[StoredBlock, ...] = ()
    slow_log_read_at: float | None = None
    hang: StoredHang = field(default_factory=StoredHang)
    events: dict[EventKind, tuple[StoredEvent, ...]] = {}
    stalls: tuple[StoredStall, ...] = ()
    wrote_at: float | None = None
    fsync_pending_since: float | None = None
    save_advanced_at: float | None = None


class StoredSurvey(Stored):
    time: float
    largest: StoredClient | None
    hosts: tuple[str, ...]
    libraries: tuple[str, ...]
    sentinel_hosts: tuple[str, ...] = ()
    sentinel_users: tuple[str, ...] = ()
    sentinel_ids: tuple[str, ...] = ()
    youngest_sentinel: int | None = None
    users: dict[str, int] | None = None
    databases: tuple[int, ...] = ()
    subscribers: int = 0
    set_ups: tuple[tuple[str, str], ...] = ()


class StoredProfile(Stored):
    run_id: str | None = None
    settings: dict[str, str] = {}
    users: dict[str, str] | None = None
    modules: dict[str, str] | None = None
    commands: dict[str, str] | None = None
    groups: dict[str, str] = {}


class StoredNewSyncs(Stored):
    since: float
    full: int = 0
    partial: int = 0
    refused_partial: bool = False


class StoredOutage(Stored):
    began: tuple[float, float]
    ended: tuple[float, float] | None = None


class StoredAbsences(Stored):
    since: dict[str, float] = {}


class StoredServer(Stored):
    id: str
    sample: StoredSample
    history: StoredHistory
    settings: Any  # under the keys of `declared` in the configuration
    member_id: str | None = None
    member_id_is_current: bool = False
    bus_port: int | None = None
    survey: StoredSurvey | None = None
    fsync_latency: float | None = None
    loading_since: float | None = None
    new_syncs: StoredNewSyncs | None = None
    setting_texts: dict[str, str] = {}  # only in files that have no profile
    profile: StoredProfile = field(default_factory=StoredProfile)
    answers: dict[str, dict[str, str]] = {}
    outage: StoredOutage | None = None

    def __post_init__(self) -> None:
        self.profile.settings = self.profile.settings or self.setting_texts


class StoredFailure(Stored):
    kind: FailureKind
    detail: str


class StoredTrial(Stored):
    time: float
    since: float
    failure: StoredFailure | None = None


class StoredCertificate(Stored):
    ends_at: float
    seen_at: float
    seconds_left_then: float


class StoredAsked(Stored):
    settings_at: float | None = None
    profile_debt: float = 0.0
    questions_at: dict[str, float] = {}
    clients_at: float | None = None
    view_at: float | None = None
    config_calls: int | None = None
    named_connection: bool = False


class StoredContact(Stored):
    asked: StoredAsked
    polls: int = 0
    failed_polls: int = 0
    is_fresh: bool = False
    failure: StoredFailure | None = None
    failing_since: float | None = None
    stopped_since: float | None = None
    waiting_since: float | None = None
    tried_at: float | None = None
    refused: dict[str, str] = {}
    hides_config: bool = False
    trial: StoredTrial | None = None
    certificate: StoredCertificate | None = None


class StoredOrigin(Stored):
    target: str | None = None
    mapped: bool = False
    loopback_ok: bool = False
    sentinel: bool = False
    server_name: str | None = None


class StoredEndpoint(Stored):
    address: str
    first_seen: float
    origin: StoredOrigin
    contact: StoredContact
    server: StoredServer | None = None
    unwatched: str | None = None
    resolved: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    same_as: str | None = None
    own_address_tried: bool = False
    own_address: str | None = None
    own_address_answers: bool = False
    moved_at: tuple[float, ...] = ()
    left_by: str | None = None
    confirmed: tuple[str, ...] = ()
    real_hosts: tuple[str, ...] = ()


class StoredPresence(Stored):
    linked_at: float | None = None
    neighbours: tuple[str, ...] = ()
    alone_since: float | None = None
    replaced_another: bool = False
    had_copy: bool = False
    replicas: tuple[str, ...] = ()
    uncopied_since: float | None = None


class StoredUnwatched(Stored):
    gaps: tuple[tuple[float, float], ...] = ()
