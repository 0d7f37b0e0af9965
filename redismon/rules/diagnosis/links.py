"""Why a replica has no link. The surest causes come first."""

from collections.abc import Iterable, Iterator

from redismon.facts.address import ip_of, split_address
from redismon.facts.versions import has_expiring_fields_for, product_and_version
from redismon.rules.advice.starts import before_it_restarts
from redismon.rules.advice.topology import before_a_sync, choose_a_master, repoint
from redismon.rules.advice.versions import make_compatible
from redismon.rules.base import RuleId
from redismon.rules.diagnosis import link_signs as signs
from redismon.rules.diagnosis.row import Advisor, Case, Diagnosis, never
from redismon.snapshot.roots import master_of_its_data

_DOWN: tuple[RuleId, ...] = ("link_down",)
_SYNCS_FAIL: tuple[RuleId, ...] = ("link_down", "full_resync_loop")
_SET_MASTERAUTH = (
    "Set masterauth on {replica} to the password of {node}. Check masteruser too. Put both in the "
    "configuration file of every node, because roles change."
)

_REPOINT_BY_HAND = (
    "Check first which node has the data: a replica discards its own when it syncs. Then point "
    "it at the master's current address, or make it the master if it has the most. With Sentinel, "
    "correct the address that Sentinel monitors instead, because Sentinel undoes a manual change."
)


def then_it_syncs(*cure: str) -> Advisor:
    return lambda case: before_a_sync(case.replica, case.node, map(case.fill, cure), case.snapshot)


def _make_compatible(*more: str) -> Advisor:
    def advise(case: Case) -> Iterable[str]:
        cure = [make_compatible(case.replica, case.node), *map(case.fill, more)]
        return before_a_sync(case.replica, case.node, cure, case.snapshot)

    return advise


def _point_at_its_master(case: Case) -> Iterable[str]:
    if master := master_of_its_data(case.replica, case.snapshot):
        return repoint(case.replica, master, "Point it at its master.", case.snapshot)
    if not case.replica.is_polled:
        return (_REPOINT_BY_HAND,)
    return choose_a_master(case.replica, case.snapshot)


def _say_moved(case: Case) -> str:
    master, old = signs.moved_master(case) or case.node, case.link.connected_to or case.node.address
    return f"it still connects to {old}, and the master of its data is now {master.address}"


def _say_failure(case: Case) -> str:
    return case.node.failure.detail if case.node.failure else ""


def _cannot_send_expiring_fields(case: Case) -> bool:
    ours, theirs = case.replica.sample, case.node.sample
    return bool(ours and theirs and has_expiring_fields_for(ours, theirs)) and signs.is_too_old(
        case
    )


def _say_too_old(case: Case) -> str:
    older, newer = (product_and_version(n.sample) for n in (case.replica, case.node) if n.sample)
    return f"it runs {older}, which cannot load the RDB format of {newer}"


def _bring_it_back(case: Case) -> Iterable[str]:
    """The upstream's own finding has the steps, once for all its links."""
    moved = (
        "If the master has moved, check that it has the data before you point the replica at it."
    )
    return (*before_it_restarts(case.node, case.snapshot), moved)


def _permit(case: Case) -> Iterable[str]:
    """Valkey's second channel asks for the snapshot with SYNC."""
    sample, has_two = case.replica.sample, case.replica.settings.two_channel_sync is not False
    may_be_valkey = sample is None or not sample.version or bool(sample.info.valkey_version)
    grants = "+psync +replconf +ping" + " +sync" * (has_two and may_be_valkey)
    return then_it_syncs(f"Grant that user {grants} on {{node}}, and in its ACL file.")(case)


def _list_the_candidates(case: Case) -> Iterator[str]:
    link, replica = case.link, case.replica
    yield from before_a_sync(replica, case.node, (), case.snapshot)
    if link.sync is not None:
        yield (
            f"The log of {link.upstream} says what ended the last link: 'output buffer limits' or "
            f"'timedout'. If it has neither message, read the log of {link.replica}."
        )
        return
    address = link.connected_to or link.upstream
    uses_tls = replica.settings.tls_replication is not False and case.snapshot.tls
    candidates = {
        f"a tunnel or proxy at {link.via} that is down": link.via,
        "an address that has changed": link.via,
        "the network or a firewall": not link.via,
        "a name that the replica cannot resolve": ip_of(split_address(address)[0]) is None,
        "a TLS certificate that one end does not trust": uses_tls,
        "a wrong masterauth": not signs.counts_refusals(case),
    }
    possible = ", or ".join(words for words, is_possible in candidates.items() if is_possible)
    yield f"The servers do not show the cause. It may be {possible}."
    yield (
        f"The log of {link.replica} shows which one it is: it has one error for each attempt to "
        f"reach {address}."
    )


ROWS = (
    Diagnosis(
        "follows_itself",
        reason="that is its own address, so it replicates from itself",
        advice=_point_at_its_master,
    ),
    Diagnosis(
        "ring",
        reason="they replicate from each other, so neither is a master",
        advice=lambda case: choose_a_master(case.replica, case.snapshot),
    ),
    Diagnosis(
        "stale_address",
        _DOWN,
        signs.moved_master,
        "the master is now at another address",
        _point_at_its_master,
        _say_moved,
    ),
    Diagnosis(
        "name_not_resolved",
        _DOWN,
        signs.name_is_unknown,
        "the master's name most likely does not resolve",
        "The server logs a failed DNS lookup with an unrelated error message. "
        "Resolve the name from the replica's host. In Kubernetes, a pod's name resolves only while "
        "the pod is ready, unless its headless Service sets publishNotReadyAddresses.",
        lambda case: f"the name {split_address(case.node.address)[0]} does not resolve",
        never,
    ),
    Diagnosis(
        "master_busy",
        _DOWN,
        signs.upstream_is_busy,
        "a script blocks the master",
        "Fix {node} first. The replica then reconnects automatically.",
        lambda case: f"{case.node.address} is {_say_failure(case)}",
    ),
    Diagnosis(
        "master_down",
        _DOWN,
        lambda case: case.node.has_stopped,
        "{node} refuses connections, so no server runs there",
        _bring_it_back,
        is_certain=signs.upstream_was_reached,
    ),
    Diagnosis(
        "master_unreachable",
        _DOWN,
        signs.upstream_failure,
        advice=_bring_it_back,
        exact_reason=lambda case: (
            case.fill("{node} does not answer redismon either") + f" ({_say_failure(case)})"
        ),
        is_certain=never,
    ),
    Diagnosis(
        "tls_mismatch",
        _DOWN,
        lambda case: signs.uses_the_wrong_port(case) and case.replica.settings.tls_replication,
        "it has tls-replication on, and that port of its upstream does not use TLS",
        then_it_syncs("Point it at the tls-port of {node}, or turn TLS on there."),
    ),
    Diagnosis(
        "tls_mismatch",
        _DOWN,
        signs.uses_the_wrong_port,
        "it has tls-replication off, and that port of its upstream accepts only TLS",
        then_it_syncs("Give the replica a certificate, and set tls-replication to yes."),
    ),
    Diagnosis(
        "wrong_masterauth",
        _DOWN,
        signs.password_is_wrong,
        "the master refuses its credentials, which are masterauth and masteruser",
        then_it_syncs(_SET_MASTERAUTH),
        is_certain=signs.is_surely_refused,
    ),
    Diagnosis(
        "replica_not_permitted",
        _DOWN,
        signs.is_not_permitted,
        "the master's ACL does not let its masteruser replicate",
        _permit,
        is_certain=signs.is_surely_refused,
    ),
    Diagnosis(
        "missing_masterauth",
        _DOWN,
        signs.password_is_missing,
        "the master asks for credentials, and masterauth is not set",
        then_it_syncs(_SET_MASTERAUTH),
        is_certain=signs.is_surely_refused,
    ),
    Diagnosis(
        "needless_masterauth",
        _DOWN,
        signs.password_is_needless,
        "it has a masterauth, but the master has no password",
        then_it_syncs(
            "Clear masterauth on {replica}. If {node} should have a password, check first that "
            "its clients send it."
        ),
        is_certain=signs.is_surely_refused,
    ),
    Diagnosis(
        "master_loading",
        _DOWN,
        signs.upstream_is_loading,
        "the master is still loading its data",
        "The replica reconnects automatically when loading ends. Do not restart either server.",
    ),
    Diagnosis(
        "upstream_has_no_master",
        _DOWN,
        signs.upstream_has_no_master,
        "the upstream is a replica that has lost its own master",
        "Fix the link of {node} first. If that address leads to this same server, through a "
        "service name or the loopback, the replica replicates from itself.",
    ),
    Diagnosis(
        "expiring_hash_fields",
        _SYNCS_FAIL,
        _cannot_send_expiring_fields,
        "the master has hash fields with an expiry, which it can send only to Valkey 9 or later",
        _make_compatible("The log of {node} names a key that it cannot send."),
    ),
    Diagnosis(
        "rdb_too_new",
        _SYNCS_FAIL,
        signs.is_too_old,
        "the replica cannot read the master's RDB format, so it is too old for that master",
        _make_compatible(),
        _say_too_old,
    ),
    Diagnosis(
        "master_cannot_save",
        _SYNCS_FAIL,
        signs.upstream_cannot_save,
        "the master cannot save a snapshot, which a full sync needs",
        then_it_syncs(
            "The log of {node} says why: a full disk, a directory that it cannot write to, or too "
            "little memory to fork."
        ),
        is_certain=lambda case: case.node.settings.diskless_sync is False,
    ),
    Diagnosis(
        "master_cannot_save",
        _DOWN,
        signs.upstream_refuses_pings,
        "the master cannot write to its disk, so it answers a replica's first PING with an error",
        then_it_syncs("Repair the disk of {node}. The replica connects once a save has worked."),
        is_certain=never,
    ),
    Diagnosis(
        "replica_cannot_save",
        _SYNCS_FAIL,
        signs.replica_cannot_save,
        "the replica cannot write the snapshot to its disk",
        then_it_syncs("Check the free space and the permissions of `dir` on {replica}."),
        is_certain=never,
    ),
    Diagnosis(
        "max_clients",
        _DOWN,
        signs.upstream_is_full,
        "the master has reached maxclients",
        then_it_syncs(
            "Find the client that leaks connections to {node}, or raise maxclients there."
        ),
        is_certain=never,
    ),
    Diagnosis("unknown_link_fault", _DOWN, advice=_list_the_candidates),
)
