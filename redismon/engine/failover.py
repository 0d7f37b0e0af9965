"""The answers of `failover-check` and of the daemon's gate, over every deployment."""

from collections.abc import Callable, Sequence
from math import inf
from operator import attrgetter

from msgspec.structs import replace

from redismon.engine.core import Core
from redismon.engine.reservations import reserved_in
from redismon.engine.selection import Selected, Selection, select
from redismon.facts.planned import StopQuestion
from redismon.report.result import FailoverReport, MasterVerdict, StopVerdict
from redismon.report.units import some_of
from redismon.rules.failover.candidates import candidates
from redismon.rules.failover.fitness import is_just_late
from redismon.rules.failover.gate import can_hand_over, can_stop, has_no_role, with_old_profiles
from redismon.rules.failover.prediction import predict
from redismon.snapshot.node import Node
from redismon.snapshot.roots import is_presumed_master, masters
from redismon.snapshot.snapshot import Snapshot

_OTHER_SERVERS = (
    "Whether other servers are there, which this redismon does not watch, or knows only by an "
    "address that does not show where they are."
)


def assess(
    cores: Sequence[Core], question: StopQuestion | None = None, *, hand_over: bool = False
) -> FailoverReport:
    """With a question, also whether its nodes may stop, or its node may hand its role over."""
    verdicts = tuple(
        MasterVerdict(
            core.deployment.name,
            master.address,
            master.condition,
            tuple(candidates(core.deployment.name, master, core.snapshot)),
            predict(core.deployment.name, master, core.snapshot),
            is_presumed_master(master, core.snapshot),
        )
        for core in cores
        for master in masters(core.snapshot)
    )
    if question is None:
        return FailoverReport(verdicts)
    answer = _hand_over_verdict if hand_over else stop_verdict
    return FailoverReport(verdicts, answer(cores, question))


def stop_verdict(
    cores: Sequence[Core], question: StopQuestion, now: float | None = None, since: float = -inf
) -> StopVerdict:
    """A node that is in several deployments must be safe in each.

    Samples from before `since`, or that are stale by `now`, are no evidence.
    """
    selection = select(cores, question)
    if refusal := _not_found(selection):
        return refusal
    windows = [window for core in cores for window in core.memory.maintenance.windows]

    def judge(selected: list[Selected]) -> StopVerdict:
        verdicts = []
        by_core: dict[Core, dict[str, Selected]] = {}
        for each in selected:
            by_core.setdefault(each.core, {})[each.node.address] = each
        for core, ours in by_core.items():
            snapshot = _as_of(core.snapshot, now, since)
            reserved = reserved_in(snapshot, core.memory.maintenance.windows, windows) - {*ours}
            addresses = [*ours]  # in order, so that each refusal can sort them at little cost
            for index, (_, node, name) in enumerate(ours.values()):
                others = addresses[:index] + addresses[index + 1 :]
                verdict = can_stop(node, snapshot, others, reserved, question.for_good)
                verdicts.append(replace(verdict, nodes=(name,)))
        return _together(verdicts)

    verdict = judge(selection.certain)
    if selection.possible:
        verdict = _with_unknown_zones(verdict, selection, judge)
    if selection.unread:
        reason = f"no node of {some_of(selection.unread)} has been read, so it may have some there"
        verdict = _refused(verdict, reason, "Let redismon read that deployment, or leave it out.")
    if question.hosts or question.zones:
        verdict = replace(verdict, unchecked=(_OTHER_SERVERS, *verdict.unchecked))
    return verdict


def _as_of(snapshot: Snapshot, now: float | None, since: float) -> Snapshot:
    if now is None:
        return snapshot
    return replace(snapshot, now=now, fresh_for=min(snapshot.fresh_for, now - since))


def _not_found(selection: Selection) -> StopVerdict | None:
    nodes, places = selection.unknown_nodes, selection.unknown_places
    if not (nodes or places):
        return None
    reasons = [f"{name} is not among the nodes that were found" for name in nodes]
    reasons += [f"no node was found {place}" for place in places]
    remedies = ["Check the address, or add it to the targets of its deployment."] * bool(nodes)
    if places:
        remedies.append("Check the name. If it is right, give the nodes there by their addresses.")
    names = tuple(sorted({*nodes, *(each.name for each in selection.certain)}))
    return StopVerdict(names, False, tuple(reasons), tuple(remedies), is_unknown=True)


def _with_unknown_zones(
    verdict: StopVerdict, selection: Selection, judge: Callable[[list[Selected]], StopVerdict]
) -> StopVerdict:
    """The answer must hold whether or not they are in the zone."""
    names = some_of(sorted({each.name for each in selection.possible}))
    if verdict.safe and (widest := judge(selection.whole)).safe:
        note = f"The zone of {names} is not known. The answer holds wherever that is."
        return replace(verdict, notes=(note, *verdict.notes))
    remedy = (
        "Give every node a zone, with `zones` in the configuration or a label in the inventory."
    )
    if not verdict.safe:
        return replace(verdict, notes=(f"The zone of {names} is not known.", *verdict.notes))
    reason = f"the zone of {names} is not known, and if it is this one, {widest.reasons[0]}"
    return _refused(verdict, reason, remedy)


def _refused(verdict: StopVerdict, reason: str, remedy: str) -> StopVerdict:
    reasons = (reason,) if verdict.safe else (*verdict.reasons, reason)
    return replace(verdict, safe=False, reasons=reasons, remedies=(*verdict.remedies, remedy))


def _together(verdicts: Sequence[StopVerdict]) -> StopVerdict:
    """Each of these is about one node in one deployment."""
    names = tuple(sorted({each.nodes[0] for each in verdicts}))
    refusals = [each for each in verdicts if not each.safe]
    successors = [each.successor for each in verdicts]

    def lines(lines_of: Callable[[StopVerdict], Sequence[str]], opening: str) -> tuple[str, ...]:
        """Each one once, with the nodes that it is about."""
        about: dict[str, dict[str, None]] = {}
        for verdict in refusals or verdicts:
            for line in lines_of(verdict):
                about.setdefault(line, {})[verdict.nodes[0]] = None
        is_clear = {line: len(names) == 1 or [line.split()[0]] == [*about[line]] for line in about}
        return tuple(
            line if is_clear[line] else f"{opening} {some_of([*nodes])}: {line}"
            for line, nodes in about.items()
        )

    return StopVerdict(
        nodes=names,
        safe=not refusals,
        reasons=lines(attrgetter("reasons"), "for"),
        remedies=lines(attrgetter("remedies"), "For"),
        notes=lines(attrgetter("notes"), "For"),
        unchecked=tuple(dict.fromkeys(line for each in verdicts for line in each.unchecked)),
        successor=successors[0] if len(names) == 1 and all(successors) else None,
    )


def _hand_over_verdict(cores: Sequence[Core], question: StopQuestion) -> StopVerdict:
    selection = select(cores, question)
    return _not_found(selection) or _together(
        [
            replace(can_hand_over(node, core.snapshot), nodes=(name,))
            for core, node, name in selection.certain
        ]
    )


def has_no_role_to_hand_over(cores: Sequence[Core], question: StopQuestion) -> bool:
    found = select(cores, question).certain
    return bool(found) and all(has_no_role(node, core.snapshot) for core, node, _ in found)


def needs_another_poll(cores: Sequence[Core], question: StopQuestion | None) -> bool:
    """The next poll shows whether a late acknowledgement is a silence, or brings a profile."""
    if question is None:
        return any(is_just_late(link) for core in cores for link in core.snapshot.links)
    selected = select(cores, question).whole
    if any(with_old_profiles(each.node, each.core.snapshot) for each in selected):
        return True
    roots = {(each.core, _master_of(each)) for each in selected}
    return any(
        is_just_late(link)
        for core in {core for core, _ in roots}
        for link in core.snapshot.links
        if (core, core.snapshot.root_of(link)) in roots
    )


def _master_of(selected: Selected) -> Node:
    snapshot, node = selected.core.snapshot, selected.node
    above = snapshot.above.get(node.address)
    return snapshot.root_of(above) if above else node
