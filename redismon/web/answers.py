"""Small JSON responses."""

from aiohttp import hdrs, web

from redismon.output.json_report import Document


def json_answer(status: int, document: Document) -> web.Response:
    headers = {hdrs.CACHE_CONTROL: "no-store", "X-Content-Type-Options": "nosniff"}
    return web.json_response(document, status=status, headers=headers)
