"""The fields of INFO that redismon reads, under the server's own names.

A field that is missing or impossible is None, never 0.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

LARGEST = 2**62  # anything above is a wrapped negative number

Amount = Annotated[int, Meta(ge=0, le=LARGEST)] | None
AmountOrNever = Annotated[int, Meta(ge=-1, le=LARGEST)] | None
Port = Annotated[int, Meta(ge=0, le=65535)] | None
Seconds = Annotated[float, Meta(ge=0, le=1e12)] | None
Word = Annotated[str, Meta(max_length=255)] | None
SaveStatus = Literal["ok", "err"] | None


class Info(Struct, frozen=True, gc=False, omit_defaults=True):
    redis_version: Word = None
    valkey_version: Word = None
    dragonfly_version: Word = None
    kvrocks_version: Word = None
    redis_mode: Word = None
    server_mode: Word = None
    availability_zone: Word = None
    run_id: Word = None
    tcp_port: Port = None
    server_time_usec: Amount = None
    uptime_in_seconds: Amount = None
    cluster_enabled: bool | None = None
    sentinel_tilt: bool | None = None
    config_file: bool | None = None  # whether it has one

    connected_clients: Amount = None
    cluster_connections: Amount = None
    blocked_clients: Amount = None
    paused_actions: Word = None  # Valkey's
    paused_timeout_milliseconds: Amount = None
    shutdown_in_milliseconds: Amount = None
    maxclients: Amount = None
    rejected_connections: Amount = None
    client_longest_output_list: Amount = None
    client_recent_max_input_buffer: Amount = None
    client_recent_max_output_buffer: Amount = None
    pubsub_channels: Amount = None

    used_memory: Amount = None
    used_memory_rss: Amount = None
    used_memory_dataset: Amount = None
    used_memory_scripts: Amount = None
    used_memory_lua: Amount = None
    used_memory_vm_total: Amount = None
    allocator_allocated: Amount = None
    allocator_resident: Amount = None
    total_system_memory: Amount = None
    maxmemory: Amount = None
    maxmemory_policy: Word = None
    mem_not_counted_for_evict: Amount = None
    mem_clients_normal: Amount = None
    mem_clients_slaves: Amount = None
    mem_cluster_links: Amount = None
    mem_cluster_slot_import: Amount = None
    mem_cluster_slot_export: Amount = None
    mem_replication_backlog: Amount = None
    lazyfree_pending_objects: Amount = None
    lazyfreed_objects: Amount = None
    mem_total_replication_buffers: Amount = None
    current_cow_size: Amount = None
    rdb_last_cow_size: Amount = None
    aof_last_cow_size: Amount = None

    loading: bool | None = None
    async_loading: bool | None = None
    loading_loaded_bytes: Amount = None
    loading_total_bytes: Amount = None
    current_save_keys_processed: Amount = None
    current_save_keys_total: Amount = None
    rdb_changes_since_last_save: Amount = None
    rdb_bgsave_in_progress: bool | None = None
    rdb_last_save_time: Amount = None
    rdb_saves: Amount = None
    rdb_last_bgsave_status: SaveStatus = None
    rdb_last_bgsave_time_sec: AmountOrNever = None
    rdb_current_bgsave_time_sec: AmountOrNever = None
    rdb_last_load_keys_loaded: Amount = None
    rdb_last_load_keys_expired: Amount = None
    aof_enabled: bool | None = None
    aof_rewrite_in_progress: bool | None = None
    aof_last_rewrite_time_sec: AmountOrNever = None
    aof_current_rewrite_time_sec: AmountOrNever = None
    aof_last_bgrewrite_status: SaveStatus = None
    aof_last_write_status: SaveStatus = None
    aof_base_size: Amount = None
    aof_current_size: Amount = None
    aof_pending_bio_fsync: Amount = None
    aof_delayed_fsync: Amount = None
    latest_fork_usec: Amount = None

    total_commands_processed: Amount = None
    total_connections_received: Amount = None
    instantaneous_ops_per_sec: Amount = None
    sync_full: Amount = None
    sync_partial_ok: Amount = None
    sync_partial_err: Amount = None
    client_output_buffer_limit_disconnections: Amount = None
    client_query_buffer_limit_disconnections: Amount = None
    evicted_clients: Amount = None
    evicted_keys: Amount = None
    expired_keys: Amount = None
    expired_subkeys: Amount = None
    expired_fields: Amount = None
    unexpected_error_replies: Amount = None
    acl_access_denied_auth: Amount = None
    acl_access_denied_cmd: Amount = None
    acl_access_denied_key: Amount = None
    acl_access_denied_channel: Amount = None
    errorstat_ERR: Amount = None
    errorstat_OOM: Amount = None
    errorstat_NOREPLICAS: Amount = None
    errorstat_READONLY: Amount = None
    errorstat_NOAUTH: Amount = None
    errorstat_WRONGPASS: Amount = None
    errorstat_NOPERM: Amount = None
    errorstat_EXECABORT: Amount = None
    errorstat_NOMASTERLINK: Amount = None
    errorstat_CLUSTERDOWN: Amount = None
    errorstat_NOSCRIPT: Amount = None
    number_of_functions: Amount = None
    used_cpu_sys: Seconds = None
    used_cpu_user: Seconds = None

    role: Word = None
    connected_slaves: Amount = None
    min_slaves_good_slaves: Amount = None
    master_failover_state: Word = None
    master_replid: Word = None
    master_replid2: Word = None
    master_repl_offset: Amount = None
    second_repl_offset: AmountOrNever = None
    repl_backlog_size: Amount = None
    repl_backlog_histlen: Amount = None

    master_host: Word = None
    master_port: Port = None
    master_link_status: Literal["up", "down"] | None = None
    master_last_io_seconds_ago: AmountOrNever = None
    master_link_down_since_seconds: AmountOrNever = None
    master_sync_in_progress: bool | None = None
    master_sync_total_bytes: Amount = None
    master_sync_read_bytes: Amount = None
    master_sync_left_bytes: Annotated[int, Meta(ge=-LARGEST, le=LARGEST)] | None = None
    master_sync_last_io_seconds_ago: AmountOrNever = None
    slave_repl_offset: Amount = None
    slave_priority: Amount = None
    slave_read_only: bool | None = None
    replica_announced: bool | None = None
    replica_full_sync_buffer_size: Amount = None
    replicas_repl_buffer_size: Amount = None


NO_FIELDS = Info()  # for a report whose reader needs to know only that INFO was read
