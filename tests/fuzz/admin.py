"""Admin requests, one to a line. A line's first byte picks the route, and the rest is the body."""

import json
import time
from unittest.mock import patch

from redismon.service.admin import Admin
from redismon.storage.state import freeze, pack, unpack
from redismon.web.admin import AdminRoutes, Refusal
from redismon.web.answers import json_answer
from tests.fuzz.damage import damage
from tests.fuzz.outputs import show_everywhere
from tests.synthetic import INTERVAL, World

LONGEST = 8192
MOST_REQUESTS = 8
START, END, FORGET = b"0", b"1", b"2"
MASTER, REPLICA, GONE = (f"10.0.0.{number}:6379" for number in (1, 2, 3))


class SimulatedMonitor:
    """A master with one working replica, and one that has stopped."""

    ready = True

    def __init__(self):
        self.world = World()
        master = self.world.add()
        _, gone = self.world.add(master), self.world.add(master)
        self.world.watch(master)
        gone.kill()
        self.world.run(2 * INTERVAL)

    def cores(self):
        return {"test": self.world.core}

    def work_off(self, _deployment):
        """No round of this world ever waits."""

    def tell(self, _deployment, announcement):
        self.world.step([announcement])


def run(data):
    """Returns the statuses. A request is carried out, or else refused with nothing changed."""
    monitor, statuses = SimulatedMonitor(), []
    world, routes = monitor.world, AdminRoutes(Admin(monitor, None, None), monitor)
    for line in data.split(b"\n")[:MOST_REQUESTS]:
        change = (routes.start, routes.end, routes.forget)[(line or START)[0] % 3]
        steps = len(world.reports)
        try:
            with patch.object(time, "time", lambda: world.now):
                answer = json_answer(200, change(line[1:]))
        except Refusal as refusal:
            assert 400 <= refusal.status < 500
            assert len(world.reports) == steps
            answer = json_answer(refusal.status, {"error": str(refusal)})
        json.loads(answer.body)
        statuses.append(answer.status)
    if 200 in statuses:
        show_everywhere(world.run(INTERVAL).core, world.reports)
        unpack(pack(world.now, {"test": freeze(world.core.memory)}))
    return statuses


def mutate(data, random):
    lines = data.split(b"\n")
    at = random.randrange(len(lines))
    if random.random() < 0.2:
        lines.insert(at, random.choice(list(seeds())))
        return b"\n".join(lines)
    try:
        fields = json.loads(lines[at][1:])
    except (ValueError, RecursionError):
        fields = {"seconds": 60.0, "node": REPLICA}
    lines[at] = lines[at][:1] + json.dumps(damage(fields, random)).encode()
    return b"\n".join(lines)


def seeds():
    for node in (None, MASTER, f"redis://user:secret@{REPLICA}/0", GONE):
        place = {"deployment": "test", "node": node}
        start = START + json.dumps(place | {"seconds": 60.5, "reason": "an upgrade"}).encode()
        yield start
        yield from (start + b"\n" + route + json.dumps(place).encode() for route in (END, FORGET))
