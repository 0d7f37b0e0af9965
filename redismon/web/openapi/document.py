"""Makes the OpenAPI document from the operations and their types."""

import json
import re
from functools import cache
from http import HTTPStatus
from typing import Any

from msgspec.json import schema_components

from redismon import __version__
from redismon.web.access import OPEN_PATHS
from redismon.web.openapi.operations import OPERATIONS, TEXT, Operation
from redismon.web.openapi.replies import ERROR

Schema = dict[str, Any]

_ABOUT = (
    "Later releases may add fields. An unknown value is null. Without a password, other machines "
    "get only some of the routes; see docs/configuration.md."
)


@cache
def openapi_json() -> bytes:
    schemas: Schema = {}
    document = {
        "openapi": "3.1.0",
        "info": {"title": "redismon", "version": __version__, "description": _ABOUT},
        "servers": [{"url": "../.."}],  # from this document, so that a proxy's prefix is kept
        "paths": {each.path: _path_item(each, schemas) for each in OPERATIONS},
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "login": {"type": "http", "scheme": "basic"},
                "adminToken": {"type": "http", "scheme": "bearer"},
            },
        },
    }
    return json.dumps(document).encode()


def _path_item(operation: Operation, schemas: Schema) -> Schema:
    method, is_open = "post" if operation.body else "get", operation.path in OPEN_PATHS
    refusals = {} if is_open else {401: (TEXT, ERROR) if operation.body else TEXT, 403: ERROR}
    in_path = (
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", operation.path)
    )
    in_query = (
        {"name": name, "in": "query", "description": meaning, "schema": _schema(kind, schemas)}
        for name, (kind, meaning) in operation.query.items()
    )
    readers: list[Schema] = [] if is_open else [{}, {"login": []}, {"adminToken": []}]
    item = {
        "operationId": "_".join([method, *re.findall(r"\w+", operation.path)]),
        "summary": operation.summary,
        "parameters": [*in_path, *in_query],
        "security": [{"adminToken": []}] if operation.body else readers,
        "responses": {
            str(status): {"description": HTTPStatus(status).phrase, **_content(kinds, schemas)}
            for status, kinds in sorted({**operation.replies, **refusals}.items())
        },
    }
    if operation.body:
        item["requestBody"] = _content(operation.body, schemas)
    return {method: item}


def _content(kinds: object, schemas: Schema) -> Schema:
    each = kinds if isinstance(kinds, tuple) else (kinds,)
    content: Schema = {k: {"schema": {"type": "string"}} for k in each if isinstance(k, str)}
    if choices := [_schema(kind, schemas) for kind in each if not isinstance(kind, str)]:
        content["application/json"] = {"schema": {"anyOf": choices} if choices[1:] else choices[0]}
    return {"content": content}


def _schema(kind: object, schemas: Schema) -> Schema:
    """Adds the types that it refers to."""
    (schema,), named = schema_components([kind], ref_template="#/components/schemas/{name}")
    for each in named.values():
        each.pop("description", None)  # a docstring is for readers of the code
    schemas |= named
    return schema
