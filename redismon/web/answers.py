"""Small JSON responses."""

from aiohttp import hdrs, web

from redismon.output.json_report import Document
from redismon.report.result import StopVerdict


def json_answer(status: int, document: Document) -> web.Response:
    headers = {hdrs.CACHE_CONTROL: "no-store", "X-Content-Type-Options": "nosniff"}
    return web.json_response(document, status=status, headers=headers)


def status_of(verdict: StopVerdict) -> int:
    return 200 if verdict.safe else 404 if verdict.is_unknown else 503
