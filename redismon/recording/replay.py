"""Feeds a recording to the same core that evaluates live polls."""

from collections.abc import Callable, Sequence
from typing import IO

from msgspec.structs import replace

from redismon.config.thresholds import Thresholds
from redismon.engine.core import Core
from redismon.engine.state import EngineState
from redismon.errors import UserError
from redismon.facts.events import Event
from redismon.facts.text import printable
from redismon.recording.digest import Digest
from redismon.recording.reader import Reader
from redismon.recording.records import AnyRecord, End, Header, StartRecord, StepRecord
from redismon.recording.translate import deployment_of, observation_of
from redismon.report.result import DeploymentReport
from redismon.rules.registry import RULES
from redismon.storage.state import Unreadable, thaw

MOST_DEPLOYMENTS = 10_000

OnStep = Callable[[DeploymentReport, Sequence[Event]], None]


def replay(
    stream: IO[bytes],
    name: str,
    thresholds: Thresholds | None = None,
    on_step: OnStep | None = None,
) -> Digest:
    reader, player = Reader(stream, name), _Player(thresholds, on_step)
    digest, damage = player.digest, None
    for record in reader:
        try:
            player.play(record)
        except UserError:
            raise
        except Exception as error:
            # Any content can be well-formed and still make no sense.
            damage = printable(str(error) or type(error).__name__, 120)
            break
    if damage := damage or reader.damage:
        digest.incomplete = True
        digest.warn(f"{name} is damaged ({damage}); only the part before the damage is evaluated")
    elif reader.salvage is not None or not reader.finished:
        digest.warn(
            f"{name} is cut off, or is still being written; "
            "it is evaluated up to its last complete record"
        )
    if not digest.steps:
        digest.warn(f"{name} contains no polls")
    return digest


class _Player:
    def __init__(self, thresholds: Thresholds | None, on_step: OnStep | None) -> None:
        self.digest = Digest()
        self._thresholds, self._on_step = thresholds, on_step
        self._cores: dict[str, Core] = {}

    def play(self, record: AnyRecord) -> None:
        if isinstance(record, Header | End):
            return
        if isinstance(record, StartRecord):
            self._start(record)
            return
        core = self._cores.get(record.deployment)
        if core is None:
            raise ValueError("a deployment has no start record")
        if isinstance(record, StepRecord):
            report, _ = core.evaluate(record.clock, record.time)
            confirmed = {a.id for a in core.memory.alerts if a.confirmed_at == record.clock}
            self.digest.note(report, confirmed)
            self.digest.note_events(report.name, core.happened)
            if self._on_step:
                self._on_step(report, core.happened)
        else:
            core.observe(observation_of(record))

    def _start(self, start: StartRecord) -> None:
        name = start.deployment
        if name not in self._cores and len(self._cores) >= MOST_DEPLOYMENTS:
            raise UserError(
                f"the recording has more than {MOST_DEPLOYMENTS:,} deployments, which is the limit"
            )
        deployment, memory = deployment_of(start), self._memory(start)
        if self._thresholds is not None:
            old, new = deployment.rules, self._thresholds.of(name)
            deployment = replace(deployment, rules=new)
            if memory is not None:
                # Under other thresholds, an alert has to earn its place again.
                same = {i for i, r in RULES.items() if old.get(i) == (new.get(i) or r.settings())}
                memory.alerts = [alert for alert in memory.alerts if alert.rule in same]
        self._cores[name] = Core(deployment, start.interval, memory=memory)
        self.digest.begin(name, continues=memory is not None)

    def _memory(self, start: StartRecord) -> EngineState | None:
        try:
            return None if start.state is None else thaw(start.state, start.state_format)
        except Unreadable:
            self.digest.warn(
                "the state from before the recording is missing or unreadable, so it is left out"
            )
            return None
