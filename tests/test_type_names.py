"""A type's name has one meaning in the whole package."""

import ast
import re
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "redismon"
# Not a constant, and not a type variable of one letter.
TYPE_NAME = re.compile(r"_?[A-Z]\w*[a-z]\w*")


def type_names(source):
    """Of the classes, aliases and type variables at the top of a module."""
    names = set()
    for node in ast.parse(source).body:
        match node:
            case (
                ast.ClassDef(name=name)
                | ast.Assign(targets=[ast.Name(id=name)])
                | ast.AnnAssign(target=ast.Name(id=name))
            ) if TYPE_NAME.fullmatch(name):
                names.add(name)
    return names


def test_classes_and_aliases_are_found():
    source = "class Node: ...\nKey = str\n_Row: TypeAlias = dict\nT = TypeVar('T')\nMOST = 3"
    assert type_names(source) == {"Node", "Key", "_Row"}


def test_no_type_name_is_defined_twice():
    definitions = Counter(
        name
        for path in PACKAGE.rglob("*.py")
        for name in type_names(path.read_text())
        if (name, path.parent.name) != ("Settings", "rules")  # each rule has its own
    )
    assert {name for name, count in definitions.items() if count > 1} == set()
