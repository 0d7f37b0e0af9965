"""The table of diagnoses. The order of its rows is their precedence."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from redismon.rules.base import AlertKey, GroupKey, Key, Problem, RuleId
from redismon.rules.diagnosis import findings, links, nodes, peers, resyncs, shared
from redismon.rules.diagnosis.row import Case, Diagnosis
from redismon.snapshot.snapshot import Snapshot


class Table:
    def __init__(self, *rows: Diagnosis) -> None:
        self.rows = rows
        self.by_id = {row.id: row for row in reversed(rows)}
        self._by_rule: dict[RuleId, list[Diagnosis]] = defaultdict(list)
        for row in rows:
            for rule in row.explains:
                self._by_rule[rule].append(row)

    def diagnose(self, rule: RuleId, key: Key, problem: Problem, snapshot: Snapshot) -> Problem:
        """The problem with its cause, its cure, and what it has in common with other findings."""
        case, rows = Case(key, snapshot, problem.culprit, problem.cycle), self._by_rule[rule]
        if problem.cause is not None:
            named = self.by_id[problem.cause]
            problem = _with_advice(problem, named, case)
            if named.reason:
                problem = replace(problem, evidence={**problem.evidence, "cause": named.id})
        elif not problem.stands_alone:
            stated = (row for row in rows if not (row.finding or row.shares))
            if found := next((row for row in stated if row.applies(case)), None):
                problem = _with_reason(_with_advice(problem, found, case), found, case)
        causes = () if problem.stands_alone else _causes(rows, case)
        return replace(
            problem,
            causes=tuple(cause for cause in causes if cause != (rule, *key)),
            groups=tuple(_groups(rows, case)),
        )


def _with_advice(problem: Problem, row: Diagnosis, case: Case) -> Problem:
    return replace(problem, advice=(*row.advice_for(case), *problem.advice))


def _with_reason(problem: Problem, row: Diagnosis, case: Case) -> Problem:
    if not (reason := row.reason_for(case)):
        return problem
    label = "cause" if row.is_certain(case) else "likely_cause"
    summary = f"{problem.summary} The {label.replace('_', ' ')}: {reason}."
    evidence = {**problem.evidence, label: row.id}
    return replace(problem, summary=summary, evidence=evidence, cause=row.id)


def _causes(rows: list[Diagnosis], case: Case) -> Iterator[AlertKey]:
    for row in rows:
        if row.finding is not None and row.applies(case):
            rule, subjects = row.finding
            yield from ((rule, *key) for key in subjects(case))


def _groups(rows: list[Diagnosis], case: Case) -> Iterator[GroupKey]:
    for row in rows:
        if row.shares is not None and row.applies(case):
            yield from (GroupKey(row.id, place, row.joins) for place in row.shares(case))


TABLE = Table(*links.ROWS, *resyncs.ROWS, *nodes.ROWS, *peers.ROWS, *findings.ROWS, *shared.ROWS)
