"""Messages and the manual use the ordinary words of the field."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CHECKED = ["redismon", "docs", "README.md"]
PLAINER = {
    r"judg(?:e[ds]?|ing|e?ments?)": "evaluate, check",
    r"dial(?:s|l?ed|l?ing)?": "connect",
    r"mend(?:s|ed|ing)?": "fix",
    r"excuse[ds]?": "ignore",
    r"anew|afresh": "again",
    r"heirs?": "new master",
    r"spoil(?:s|t|ed)?": "damage",
    r"strangers?": "unknown node",
    r"barred": "not eligible",
    r"lacks|lacked": "does not have",
    r"(?:one|first|last|each) look": "check",
    r"for good": "permanently",
}
TEMPLATE_CODE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", flags=re.S)


def python_texts(source):
    """String literals of several words, and the docstrings that click shows as help."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            if re.search(r"\.(command|group)\b", " ".join(map(ast.unparse, node.decorator_list))):
                yield ast.get_docstring(node) or ""
        elif isinstance(node, ast.Constant) and node not in docstrings and " " in str(node.value):
            yield re.sub(r"\{\w+\}", "", str(node.value))  # without the fields of str.format


READERS = {
    ".py": python_texts,
    ".html": lambda source: [TEMPLATE_CODE.sub("", source)],
    ".js": lambda source: re.findall(r'"[^"\n]*"|`[^`]*`', source),
    ".md": lambda source: [re.sub(r"(?<!`)`[^`\n]+`", "", source)],  # names in code are exempt
}


def unusual_words(source, suffix):
    return [
        f"{found}: use {plainer}"
        for text in READERS[suffix](source)
        for pattern, plainer in PLAINER.items()
        for found in re.findall(rf"\b(?:{pattern})\b", text, flags=re.I)
    ]


@pytest.mark.parametrize("name", CHECKED)
def test_users_read_only_plain_words(name):
    place = ROOT / name
    files = [path for path in (place, *place.rglob("*")) if path.suffix in READERS]
    assert files
    assert [
        f"{path.relative_to(ROOT)}: {word}"
        for path in files
        for word in unusual_words(path.read_text(), path.suffix)
    ] == []


def test_messages_and_help_are_read_but_names_and_comments_are_not():
    source = '''
@click.command()
def replay():
    """Judge a recording."""
def judge(heir):
    """Mend it."""
    return f"{heir} was dialled"  # excused
'''
    assert unusual_words(source, ".py") == ["Judge: use evaluate, check", "dialled: use connect"]
