"""Small JSON responses, and the headers that every answer has."""

import json

from aiohttp import web

from redismon.report.result import StopVerdict

PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def json_answer(status: int, document: object) -> web.Response:
    return web.json_response(document, status=status, headers=PRIVATE)


def json_error(kind: type[web.HTTPError], reason: str) -> web.HTTPError:
    text = json.dumps({"error": reason})
    return kind(text=text, content_type="application/json", headers=PRIVATE)


def status_of(verdict: StopVerdict) -> int:
    return 200 if verdict.safe else 404 if verdict.is_unknown else 503
