"""Simulated servers, watched by a real core. Addresses are only text: nothing is dialled.

world, master, replica = pair(writes=1 * MB)
replica.bandwidth = 100 * KB
world.run(25)
assert world.finding("output_buffer_growth").replica == replica.address
"""

from msgspec.structs import replace

from redismon.config.schema import Deployment, Target
from redismon.engine.core import Core
from redismon.engine.quiet_filter import QuietFilter, RoundEnd
from redismon.facts.observations import Failure, FailureKind, Scrape, Waiting
from redismon.rules.base import Problem
from redismon.rules.registry import RULES
from tests.differential import new_tape
from tests.synthetic_replies import ErrorReply, answer
from tests.synthetic_server import Server

KB, MB, GB = 10**3, 10**6, 10**9
START = 1_800_000_000.0
INTERVAL = 2
LATENESS = (0, 0, 0, 0, 1, 1, 3, 5)  # seconds


class World:
    server_class = Server
    interval = INTERVAL
    skips_quiet_rounds = False  # as in the daemon, rounds that show nothing new are not evaluated

    tapes = None  # with a list, all that each core is given is kept; see tests/differential.py

    def __init__(self):
        self.now = START
        self.servers = []
        self.routes = {}  # further addresses that lead to a server
        self.reports = []
        self.planned = set()
        self.dice = None  # with a Random, answers come late and in any order
        self._quiet_filter = self._filtered_core = None
        self._owed = {}
        self._connections = {}

    def add(self, upstream=None, address=None, *, synced=True, **traits):
        """A master; or a replica, which has been level for an hour unless it is new."""
        address = address or f"10.0.0.{len(self.servers) + 1}:6379"
        server = self.server_class(self, address, upstream)
        vars(server).update(traits)
        self.servers.append(server)
        if not synced:
            server.start_empty()
        elif upstream:
            server.begin_level()
        return server

    def cluster(self, shards=3, **traits):
        """The masters, and one replica of each."""
        masters = [self.add(member=True, slots=16384 // shards, **traits) for _ in range(shards)]
        masters[0].slots += 16384 % shards
        return masters, [self.add(master, member=True, **traits) for master in masters]

    def sentinels(self, master, count=3, quorum=2):
        return [self.add(monitors=master, quorum=quorum) for _ in range(count)]

    def watch(self, *targets, one_shot=False, name="test", **settings):
        addresses = [getattr(target, "address", target) for target in targets]
        deployment = Deployment(name=name, targets=tuple(map(Target, addresses)), **settings)
        self.core = Core(deployment, self.interval, one_shot=one_shot)
        self._connections.clear()
        self.step([])
        self._round()
        return self

    def run(self, seconds, each_second=None):
        for _ in range(seconds):
            self.now += 1
            if each_second:
                each_second(self.now - START)
            self._tick()
            self._answer_late()
            if hasattr(self, "core") and (self.now - START) % self.interval == 0:
                self._round()
        return self

    def _tick(self):
        for server in sorted(self.servers, key=lambda server: server.upstream is not None):
            server.tick()

    def step(self, observations):
        for observation in observations:
            self._observe(observation)
        quiet_filter = self.quiet_filter
        self._tape.append(RoundEnd(self.now, self.now))
        if quiet_filter.skips(RoundEnd(self.now, self.now)):
            plan = quiet_filter.next_plan(self.now)
            self.give(quiet_filter.due_steps())
            if quiet_filter.is_quiet:
                self.plan = plan
            else:
                self.give(quiet_filter.release())
        else:
            self.give(self.quiet_filter.release())
            self._evaluate(self.now, self.now)

    @property
    def quiet_filter(self):
        if self._filtered_core is not self.core:
            self._quiet_filter, self._filtered_core = QuietFilter(self.interval), self.core
            is_taped = self.tapes is not None and not self.skips_quiet_rounds
            self._tape = new_tape(self.core, self.interval, self.tapes) if is_taped else []
        return self._quiet_filter

    def _observe(self, observation):
        self.give(self.quiet_filter.observe(observation))
        self._tape.append(observation)

    def give(self, items):
        for item in items:
            if isinstance(item, RoundEnd):
                self._evaluate(*item)
            else:
                self.core.observe(item)

    def _evaluate(self, now, wall):
        self.report, self.plan = self.core.evaluate(now, wall)
        if self.skips_quiet_rounds:
            self.quiet_filter.note(self.core, self.plan)
        self.reports.append(self.report)
        self.planned |= self.plan.keys()

    def _round(self):
        polls = list(self.plan.values())
        for _ in range(9):
            self.now += 0.001
            self.step(self._ask(polls))
            assert not self.report.rule_errors or "raising" in RULES
            polls = [poll for poll in self.plan.values() if poll.urgent]
            polls = [poll for poll in polls if poll.address not in self._owed]
            if not polls:
                break
        self.now = float(round(self.now))

    def _ask(self, polls):
        if self.dice:
            polls = [self.core.replan(poll) for poll in self.dice.sample(polls, len(polls))]
            for poll in polls:
                if late := self.dice.choice(LATENESS):
                    self._owed.setdefault(poll.address, (poll, self.now, round(self.now) + late))
        waiting = [Waiting(poll.address, asked) for poll, asked, _ in self._owed.values()]
        return [self.scrape(poll) for poll in polls if poll.address not in self._owed] + waiting

    def stall(self, server, seconds):
        """It answers its next poll only after that long."""
        self._owed[server.address] = (self.plan[server.address], self.now, self.now + seconds)

    def _answer_late(self):
        for poll, _, due in list(self._owed.values()):
            if due <= self.now:
                del self._owed[poll.address]
                self._observe(self.scrape(poll))

    def scrape(self, poll):
        scrape = Scrape(poll.address, self.now - 0.0005, self.now)
        here = [s for s in self.servers if s.address == poll.address and s.alive]
        server = self.routes.get(poll.address) or (here[0] if here else None)
        kind = server.fails if server and server.alive else FailureKind.REFUSED
        if kind:
            self._connections.pop(poll.address, None)
            return replace(scrape, failure=Failure(kind, kind.value))
        answers = {command: answer(server, command) for command in poll.commands}
        errors = {c: str(a) for c, a in answers.items() if isinstance(a, ErrorReply)}
        is_new = self._connections.get(poll.address) != server.run_id
        self._connections[poll.address] = server.run_id
        return replace(
            scrape,
            started=scrape.started - server.latency,
            replies={c: a for c, a in answers.items() if c not in errors},
            errors=errors,
            new_connection=is_new,
        )

    def says(self, rule_id, node, replica=None):
        """The rule's own verdict at this moment: a severity, `clear` or `unknown`."""
        rule, snapshot = RULES[rule_id], self.core.snapshot
        key = node.address, replica and replica.address
        settings = self.core.deployment.rules.get(rule_id) or rule.settings()
        subject = next((each for each in rule.subjects(snapshot) if each.key == key), None)
        verdict = subject and rule.evaluate(subject, snapshot, settings)
        if isinstance(verdict, Problem):
            return verdict.severity.value
        return "clear" if verdict is None else "unknown"

    def firing(self, rule=None):
        return _firing(self.report, rule)

    def finding(self, rule):
        found = self.firing(rule)
        assert len(found) == 1, [(f.rule, f.state, f.summary) for f in self.report.findings]
        return found[0]

    def alerts(self, rule=None):
        """Every alert that has fired, as it last stood. An unbroken one appears once."""
        return list({f.id: f for r in self.reports for f in _firing(r, rule)}.values())

    @property
    def noise(self):
        """The summaries of all that ever fired above `info`."""
        return [f.summary for f in self.alerts() if f.severity != "info"]

    @property
    def paged(self):
        """The rule of each page that was ever sent."""
        return list({p.finding.id: p.finding.rule for r in self.reports for p in r.pages}.values())

    @property
    def sent(self):
        """Each page as it was first sent: when its incident opened, and when it grew worse."""
        pages = [page for report in self.reports for page in report.pages]
        first = {(page.finding.id, page.severity): page for page in reversed(pages)}
        return sorted(first.values(), key=pages.index)

    @property
    def nodes(self):
        return {node.address for node in self.report.nodes}

    @property
    def links(self):
        return {(link.upstream, link.replica): link.state for link in self.report.links}


def _firing(report, rule):
    return [f for f in report.findings if f.state == "firing" and rule in (None, f.rule)]


def group(replicas, writes=10 * KB, settings=None, **traits):
    """A master with these traits and its replicas, watched from the master while healthy."""
    world = World()
    master = world.add(writes=writes, **traits)
    others = [world.add(master) for _ in range(replicas)]
    return world.watch(master, **settings or {}).run(32), master, *others


def pair(writes=10 * KB, settings=None, **traits):
    return group(1, writes, settings, **traits)


def online(*links):
    return {(upstream.address, replica.address): "online" for upstream, replica in links}
