"""YAML with version 1.2's plain values. PyYAML alone reads `NO` as false, and `12:30` as 750."""

import re
from functools import cache
from typing import Any

import yaml

from sandbox.files.record import BadFile

_MOST_GROWTH = 1000
"""How many times its own size aliases may make a file."""
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012 (PyYAML's own attribute)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f"{key.value:.60} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return node


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


for _kind, _pattern in _PLAIN_VALUES.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(
            f"tag:yaml.org,2002:{_kind}", re.compile(rf"(?:{_pattern})\Z"), None
        )


def load_all(text: str, name: str) -> list[Any]:
    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return len(node.value) + 1
        is_map = isinstance(node, yaml.MappingNode)
        return 1 + sum(size(n) for each in node.value for n in (each if is_map else [each]))

    try:
        nodes = list(yaml.compose_all(text, _Loader))
        if sum(map(size, nodes)) > _MOST_GROWTH * len(text):
            raise BadFile(f"{name}: its aliases make it over {_MOST_GROWTH:,} times as large")
        return list(map(_Loader("").construct_document, nodes))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadFile(f"{name}{line}: {error.problem}") from None
    except (yaml.YAMLError, KeyError, AttributeError) as error:  # the last two from a wrong tag
        raise BadFile(f"{name}: {' '.join(str(error).split()):.200}") from None


def dump(value: Any) -> str:
    """One document, which others may follow."""
    return yaml.dump(
        value, Dumper=_Dumper, explicit_start=True, sort_keys=False, allow_unicode=True
    )
