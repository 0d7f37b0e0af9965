"""All that a core remembers between steps."""

from msgspec import Struct, field

from redismon.engine.alerts import Alert
from redismon.engine.incidents import Incident
from redismon.engine.maintenance import Maintenance
from redismon.facts.events import Event
from redismon.tracking.state import Tracked

_FAILURE_RULES = ("node_down", "monitor_blind")


class EngineState(Struct):
    evaluated_at: float | None = None
    tracked: Tracked = field(default_factory=Tracked)
    alerts: list[Alert] = []
    caused_by: dict[str, str] = {}  # by alert id
    incidents: list[Incident] = []
    maintenance: Maintenance = field(default_factory=Maintenance)
    events: list[Event] = []

    def forget_the_present(self) -> None:
        """After a restart: keep the past, and leave it to the first polls to say how things are."""
        paged = {a.node for a in self.alerts if a.firing and a.rule in _FAILURE_RULES}
        for address, endpoint in self.tracked.endpoints.items():
            endpoint.contact.start_afresh(keep_failure=address in paged)
            if endpoint.server is not None and address not in paged:
                endpoint.server.forget_loading()
