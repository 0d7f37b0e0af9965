"""What must hold of the monitor's reports in any history."""

from redismon.engine.failover import assess
from redismon.facts.observations import FailureKind
from tests.histories.sightings import visible_loss
from tests.histories.truth import union
from tests.synthetic import INTERVAL, START
from tests.synthetic_groups import about

CLEARS_WITHIN = 120


class LossClaims:
    """Checks each `writes_lost` in each report against the truth."""

    def __init__(self, stage):
        self.stage = stage
        self._claimed = {}  # by alert: the most writes that it has said were lost
        self._missing = {}  # by alert: the writes that it may be about

    def __call__(self):
        for finding in self.stage.firing("writes_lost"):
            data_set = self.stage.data_set_of(finding.node)
            assert data_set, f"false loss: nothing ever happened to {finding.node}"
            missing = data_set.recently_missing
            assert missing or finding.id in self._claimed, (
                f"false loss: a surviving master holds every write, but: {finding.summary}"
            )
            self._missing[finding.id] = self._missing.get(finding.id, 0) | missing
            self._check_count(finding, missing.bit_count())
            if finding.evidence.get("recoverable"):
                self._check_recoverable(finding, data_set)

    @property
    def reported(self):
        return union(self._missing.values())

    def _check_count(self, finding, truth):
        claimed, before = finding.evidence.get("lost_writes") or 0, self._claimed.get(finding.id, 0)
        assert claimed <= max(before, truth), f"overcount: lost_writes is {claimed}, of {truth}"
        self._claimed[finding.id] = max(claimed, before)

    def _check_recoverable(self, finding, data_set):
        """A server is live until it refuses a connection: one that times out may come back."""
        stage = self.stage
        failures = {server: stage.failures.get(server) for server in data_set.servers}
        live = [s for s, f in failures.items() if not (f and f.kind is FailureKind.REFUSED)]
        held = union(stage.sightings[s][-1].held for s in live if stage.sightings[s])
        assert held & self._missing[finding.id], (
            "not recoverable: no live node held the lost writes at its last poll"
        )


class Verdicts:
    """Checks `assess` on each replica that was just polled, as was every server above it."""

    def __init__(self, stage):
        self.stage = stage

    def __call__(self):
        for server in self.stage.data_nodes:
            # A replica that follows a working link is neither diverged nor about to be called so.
            if server.upstream and self._is_suspect(server) and self._was_just_polled(server):
                self._check(server, server.root)

    def _is_suspect(self, server):
        return (server.replid, server.offset) != (server.root.replid, server.root.offset)

    def _was_just_polled(self, server):
        seen = self.stage.sightings[server]
        is_fresh = bool(seen) and seen[-1].time == self.stage.now
        return is_fresh and (server.upstream is None or self._was_just_polled(server.upstream))

    def _check(self, replica, master):
        report = assess([self.stage.core], about(replica))
        candidates = [
            candidate
            for verdict in report.masters
            for candidate in verdict.candidates
            if (verdict.address, candidate.replica) == (master.address, replica.address)
        ]
        if extra := (replica.held & ~master.held).bit_count():
            fact = f"{replica.address} holds {extra} writes that {master.address} lacks"
            assert not report.node.safe, f"unsafe stop: {fact}, but: {report.node.reason}"
            assert not any(each.safe for each in candidates), f"unsafe replica: {fact}"
        elif not (replica.loading or replica.applied & ~master.applied):  # not even a ping
            reasons = [report.node.reason, *(r for each in candidates for r in each.reasons)]
            assert not any(reason.startswith("diverged") for reason in reasons), (
                f"false divergence: {replica.address} is only behind, but: {reasons}"
            )


def check_all_clears(stage):
    """Weaknesses that a deployment was built with are `info`, and stay."""
    stage.run(3 * INTERVAL)
    for _ in range(CLEARS_WITHIN // INTERVAL):
        left = [f for f in stage.report.findings if f.severity != "info"]
        if not left and not stage.report.pages:
            return
        stage.run(INTERVAL)
    stuck = [(f.rule, f.state, f.summary) for f in left]
    raise AssertionError(f"stuck alert: {CLEARS_WITHIN} s after healing, {stuck}")


def proof_of_loss(stage, data_set):
    (master,) = data_set.masters
    sightings = [stage.sightings[server] for server in data_set.servers]
    lost = data_set.missing
    return visible_loss(sightings, stage.sightings[master][-1], lost) if lost else None


def check_loss_was_reported(stage, data_set, proof, claims):
    """Writes that came back with their master for a while need no second report."""
    if not data_set.missing & ~claims.reported:
        return
    reported = any(
        (finding.rule, finding.state) == ("writes_lost", "firing")
        and stage.data_set_of(finding.node) is data_set
        for report in stage.reports
        if report.evaluated_at >= proof.after.time
        for finding in report.findings
    )
    assert reported, (
        f"missed loss: {data_set.missing.bit_count()} writes are gone, and between its polls at "
        f"{proof.before.time - START:.0f} s and {proof.after.time - START:.0f} s, "
        f"{proof.after.address} {proof.why}"
    )
