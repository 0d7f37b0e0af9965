"""What the polls really showed, and which losses that proves."""

from itertools import pairwise
from math import inf
from typing import NamedTuple

from redismon.facts import commands
from redismon.facts.timeline import PING
from tests.histories.truth import union
from tests.synthetic_store import NO_ID

FEW_KEYS = 4


class Sighting(NamedTuple):
    """One successful poll. All but `held` was in its replies."""

    address: str
    time: float
    run_id: str
    is_master: bool
    link_up: bool
    loading: bool
    replid: str
    replid2: str
    offset: int
    second_offset: int
    keys: int
    has_aof: bool
    sets: int | None  # None where commandstats were not asked for
    repointed: int | None
    saved_at: float
    hellos: int
    held: int

    @classmethod
    def of(cls, server, scrape):
        has_stats, calls = commands.COMMANDSTATS in scrape.replies, server.counters
        return cls(
            server.address,
            scrape.finished,
            server.run_id,
            server.upstream is None,
            server.link_up,
            server.loading,
            server.replid,
            server.replid2,
            server.offset,
            server.second_offset,
            server.keys,
            server.persistence == "aof",
            calls["calls", "set"] if has_stats else None,
            calls["calls", "replicaof"] + calls["calls", "slaveof"] if has_stats else None,
            server.saved_at,
            calls["calls", "publish"],
            server.held,
        )


class Proof(NamedTuple):
    before: Sighting
    after: Sighting
    why: str


def visible_loss(sightings, final, lost):
    """The first proof in the polls that some of `lost` were lost; None if they could not see it.

    `sightings` has a list for each server, and `final` is the last one of the final master. The
    polls could see a loss if two successive sightings of one server show one of these:

    1. A write counter that rose off the final master's history. One process, under one replication
       id, counted writes between the two, and those were lost. The edges that the polls showed
       (see `_edges`) join that id to the final master's, and put the first sighting at or past the
       fork. If the fork lies between the two, the writes may have come before it, and only pings
       after it.
    2. A key shortfall. A master was next seen with fewer keys, after a restart or as a replica
       that has finished its sync (sightings during the sync are skipped), and all the writes that
       it dropped were lost.

    So they could not see writes that came and went between two polls, nor a 6.2 master that only
    overwrites keys and restarts from an RDB: that shows neither an edge nor a shortfall. Nor
    could they see the writes between a promotion and the next poll: the counter mixes those with
    the ones that the node was fed, and the offset mixes them with Sentinel's hellos. A save
    among hellos or pings hides overwrites likewise, since a SET may change nothing. And a
    shortfall of a few keys proves nothing after a master that no poll saw, or with a refilled AOF:
    clients may have deleted them.
    """
    settled = [[each for each in seen if not each.loading] for seen in sightings]
    pairs = [pair for seen in settled for pair in pairwise(seen)]
    edges = _edges(sightings, pairs)
    kept = _path(final.replid, edges)
    led = {each.replid for seen in sightings for each in seen if each.is_master}
    has_unseen_master = bool(kept.keys() - led)
    proofs = [
        Proof(before, after, "counted writes off the final master's history")
        for before, after in pairs
        if _counted_lost_writes(before, after, lost) and _is_off(kept, before, edges)
    ]
    proofs += [
        Proof(before, after, f"went from {before.keys} keys to {after.keys}")
        for seen in settled
        for before, after in pairwise(each for each in seen if each.is_master or each.link_up)
        if _fell_short(before, after, lost, _held_when_promoted(seen))
        and not (after.link_up and has_unseen_master and before.keys - after.keys < FEW_KEYS)
    ]
    return min(proofs, key=lambda proof: proof.after.time, default=None)


def _edges(sightings, pairs):
    """For each replication id, its parent and the offset at which it left the parent.

    A master reports one edge. Two more are plain from successive polls of a master that was not
    repointed: a new id in the same process (its backlog expired, or its first replica attached),
    and a restart from AOF. Neither drops a write.
    """
    edges = {}
    for before, after in pairs:
        if not (before.is_master and after.is_master) or before.replid == after.replid:
            continue
        if before.run_id == after.run_id:
            is_plain = before.repointed == after.repointed is not None
        else:
            is_plain = after.has_aof and after.repointed == 0
        if is_plain and after.replid2 == NO_ID and not before.held & ~after.held:
            edges[after.replid] = before.replid, inf
    for seen in sightings:
        for each in seen:
            if each.is_master and each.replid2 != NO_ID:
                edges[each.replid] = each.replid2, each.second_offset - 1
    return edges


def _path(replid, edges):
    """Each id from this one to its root, with the offset up to which it is inherited."""
    path = {replid: inf}
    while replid in edges:
        replid, fork = edges[replid]
        path[replid] = fork
    return path


def _is_off(kept, sighting, edges):
    if sighting.replid in kept:
        return sighting.offset >= kept[sighting.replid]
    return not kept.keys().isdisjoint(_path(sighting.replid, edges))


def _counted_lost_writes(before, after, lost):
    unbroken = (before.run_id, before.replid) == (after.run_id, after.replid)
    counted = None not in (before.sets, after.sets) and after.sets > before.sets
    may_be_pings = after.offset - before.offset <= PING * (after.time - before.time + 1)
    may_be_chatter = may_be_pings or after.hellos > before.hellos
    is_hidden = after.saved_at != before.saved_at and may_be_chatter and after.keys == before.keys
    return unbroken and counted and not is_hidden and bool(after.held & ~before.held & lost)


def _held_when_promoted(seen):
    firsts = (after for before, after in pairwise(seen) if after.is_master and not before.is_master)
    return union(each.held for each in firsts)


def _fell_short(before, after, lost, mixed_up):
    dropped = before.held & ~after.held
    if after.run_id == before.run_id and not dropped & ~mixed_up:
        return False
    if after.has_aof and after.is_master and after.sets and after.keys and before.keys < FEW_KEYS:
        return False  # a queue that was drained and filled again looks the same
    reloaded = after.link_up or (after.is_master and after.run_id != before.run_id)
    return before.is_master and reloaded and after.keys < before.keys and not dropped & ~lost
