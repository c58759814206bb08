"""The objects in a database, described in the same terms on every engine.

Nothing here depends on a copy's name, its login or a session's settings.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

Value = str | tuple[str, ...]
Attributes = tuple[tuple[str, Value], ...]

YES = "yes"
"""The value of an attribute that an object either has or lacks, such as NOT NULL."""
NEXT_VALUE = "next value"
HIDES_A_BUILT_IN = "hiding a built-in function"
FOR_A_FOREIGN_KEY = "needed by a foreign key"
"""A detail of an index that the engine would have made by itself."""

SQL_ATTRIBUTES = frozenset(
    {"body", "condition", "default", "expression", "keys", "query", "write condition"}
)
"""These hold SQL, which can be spelt in many ways."""

_LISTED_AS = {
    **dict.fromkeys(("primary key", "foreign key", "check", "exclusion"), "constraint"),
    "materialized view": "view",
}


@dataclass(frozen=True, slots=True)
class CatalogObject:
    kind: str
    """Such as table, column, index, primary key, foreign key, check, view, trigger or grant."""
    name: str
    """Empty where the engine keeps none, or invents another on each copy."""
    parent: str = ""
    """The name of the table, view or other object that it belongs to."""
    attributes: Attributes = ()
    """What it does, sorted by name. An attribute at its usual value is left out."""
    details: Attributes = ()
    """How it does that, where two right ways exist: a serial column or an identity."""
    definition: str = ""
    """For people to read."""
    usage: tuple[str, ...] = ()
    """Statements that read a view, call a routine (with {0}, {1}, ... for its arguments), or
    drop a trigger."""
    reference: str = ""
    """How SQL names it, where its name is not enough."""

    def get(self, attribute: str) -> Value:
        return next(
            (value for key, value in self.attributes + self.details if key == attribute), ""
        )

    def text(self, attribute: str) -> str:
        value = self.get(attribute)
        return value if isinstance(value, str) else ", ".join(value)

    def items(self, attribute: str) -> tuple[str, ...]:
        value = self.get(attribute)
        return (value,) * bool(value) if isinstance(value, str) else value

    def having(self, attributes: Mapping[str, Any]) -> "CatalogObject":
        return replace(self, attributes=_pairs({**dict(self.attributes), **attributes}))


def describe(
    kind: str,
    name: str,
    parent: str = "",
    attributes: Mapping[str, Any] | None = None,
    details: Mapping[str, Any] | None = None,
    *,
    definition: str | None = "",
    usage: Iterable[str] = (),
    reference: str = "",
) -> CatalogObject:
    """An object, from attributes as a catalog query gives them."""
    main, rest = _pairs(attributes or {}), _pairs(details or {})
    return CatalogObject(kind, name, parent, main, rest, definition or "", tuple(usage), reference)


def in_order(objects: Iterable[CatalogObject]) -> tuple[CatalogObject, ...]:
    return tuple(sorted(objects, key=lambda o: (o.kind, o.parent, o.name, str(o.attributes))))


def listing(objects: Iterable[CatalogObject]) -> list[tuple[str, str, str]]:
    """Kind, name and definition of the objects that people look for beside the tables."""
    listed = set()
    for each in objects:
        if each.definition or (each.kind in ("sequence", "schema", "type") and each.name):
            kind = _LISTED_AS.get(each.kind, each.kind)
            stands_alone = each.definition.startswith(("CREATE", "TRIGGER")) and not each.reference
            name = ".".join(filter(None, ("" if stands_alone else each.parent, each.name)))
            listed.add((kind, name, each.definition))
    return sorted(listed)


def without_fields(text: str) -> str:
    """Text that can stand in `CatalogObject.usage` beside the places for arguments."""
    return text.replace("{", "{{").replace("}", "}}")


def _pairs(attributes: Mapping[str, Any]) -> Attributes:
    pairs: list[tuple[str, Value]] = []
    for key, value in sorted(attributes.items()):
        if isinstance(value, list | tuple):
            pairs += [(key, tuple(map(str, value)))] * bool(value)
        elif value is not None and value is not False and value != "":
            pairs.append((key, YES if value is True else str(value)))
    return tuple(pairs)
