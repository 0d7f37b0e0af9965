"""All that a core remembers between steps."""

from msgspec import Struct, field

from redismon.engine.alerts import Alert
from redismon.engine.incidents import Incident
from redismon.engine.maintenance import Maintenance
from redismon.facts.events import Event
from redismon.rules.registry import RULES
from redismon.tracking.state import Tracked


class EngineState(Struct):
    evaluated_at: float | None = None
    tracked: Tracked = field(default_factory=Tracked)
    alerts: list[Alert] = []
    caused_by: dict[str, str] = {}  # by alert id
    incidents: list[Incident] = []
    ended_incidents: list[Incident] = []
    maintenance: Maintenance = field(default_factory=Maintenance)
    events: list[Event] = []

    def forget_the_present(self) -> None:
        """After a restart: keep the past, and leave it to the first polls to say how things are."""
        for alert in self.alerts:
            alert.is_current = False
        rules = {rule.id for rule in RULES.values() if rule.reports_failed_polls}
        paged = {alert.node for alert in self.alerts if alert.firing and alert.rule in rules}
        for address, endpoint in self.tracked.endpoints.items():
            endpoint.contact.start_afresh(keep_failure=address in paged)
            if endpoint.server is not None and address not in paged:
                endpoint.server.forget_loading()
