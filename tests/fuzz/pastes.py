"""Pasted output and logs. Each is explained, or refused with a UserError."""

import ast
import json
from pathlib import Path
from tempfile import NamedTemporaryFile

from redismon.errors import UserError
from redismon.explain.explanation import explain
from redismon.output.explained import show_explanation, with_quotes
from redismon.output.json_report import render_json
from redismon.output.screen import Screen
from tests.fuzz.damage import damage_text
from tests.fuzz.outputs import assert_safe_to_show
from tests.fuzz.recordings import FILES, records_of

LONGEST = 32768
PASTES = Path(__file__).parents[1] / "explain" / "pastes"


def run(data):
    with NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        try:
            explanation = explain([file.name])
        except UserError:
            return
    json.loads(render_json(with_quotes(explanation)))
    show_explanation(screen := Screen(), explanation)
    assert_safe_to_show(screen.text())


def mutate(data, random):
    text = data.decode(errors="replace")
    for _ in range(random.choice([1, 3, 10])):
        text = damage_text(text, random)
    return text.encode()


def seeds():
    yield from (file.read_bytes() for file in sorted(PASTES.parent.glob("*/*.txt")))
    for file in sorted(PASTES.parent.glob("test_*.py")):
        for statement in ast.parse(file.read_text()).body:
            texts = [n.value for n in ast.walk(statement) if isinstance(n, ast.Constant)]
            if lines := [text for text in texts if isinstance(text, str) and len(text) > 30]:
                yield "\n".join(lines).encode(errors="replace")
    for file in FILES:
        polls = [record["replies"] for record in records_of(file) if "replies" in record]
        texts = [reply for poll in polls[-3:] for reply in poll.values() if isinstance(reply, str)]
        yield "\n".join(texts).encode()
