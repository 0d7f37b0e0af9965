"""The `deployment` parameter of a route."""

from collections.abc import Iterable

from aiohttp import web

from redismon.facts.text import printable
from redismon.output.source import Source
from redismon.report.result import Report
from redismon.report.units import some_of

SOURCE = web.AppKey[Source]("source")


class UnknownDeployment(Exception):
    """Its text is for the client, with status 404."""

    def __init__(self, name: str, known: Iterable[str]) -> None:
        names = sorted(map(printable, known))
        others = f"this daemon monitors {some_of(names, 8)}" if names else "this daemon has none"
        super().__init__(f"no deployment is named `{printable(name, 200)}`; {others}")


def only(report: Report, names: Iterable[str]) -> Report:
    """The report of these deployments, or the whole one for no name. Raises UnknownDeployment."""
    if not (wanted := dict.fromkeys(names)):
        return report
    known = {each.name for each in report.with_monitor}
    for name in wanted:
        if name not in known:
            raise UnknownDeployment(name, (each.name for each in report.deployments))
    chosen = tuple(each for each in report.with_monitor if each.name in wanted)
    return Report(chosen, report.input_faults)
