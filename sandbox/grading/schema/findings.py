"""What a comparison of two schemas finds, in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from dialects.objects import YES, CatalogObject
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.schema.schema import NAMELESS
from sandbox.grading.verdict import ObjectDiff

_LONGEST_SHOWN = 120
_LONGEST_KEPT = 1000


@dataclass(frozen=True)
class Doubt:
    """Objects whose SQL is spelt differently, and which may yet behave alike."""

    attribute: str
    gold: Sequence[CatalogObject]
    pred: Sequence[CatalogObject]

    def finding(self, message: str) -> Judgement:
        values = (
            "; ".join(o.text(self.attribute) for o in each) for each in (self.gold, self.pred)
        )
        return _finding(self.gold[0], message, self.attribute, *values)

    @property
    def subject(self) -> str:
        first = self.gold[0]
        if first.kind in ("column", "type"):
            return f"the {self.attribute} of {title(first)}"
        return f"the {first.kind} on `{first.parent}`" if first.kind in NAMELESS else title(first)


def missing(each: CatalogObject, *, is_new: bool) -> Judgement:
    if each.kind in ("grant", "revocation") and is_new:
        message = f"The gold {_verb(each)}; the answer does not."
    elif is_new:
        message = (
            f"The gold {'adds' if each.parent else 'creates'} {title(each)}; the answer does not."
        )
    else:
        message = f"The answer drops {title(each)}; the gold keeps it."
    return _finding(each, message, None, _summary(each), None)


def extra(each: CatalogObject, *, is_new: bool) -> Judgement:
    if each.kind in ("grant", "revocation") and is_new:
        message = f"The answer {_verb(each)}; the gold does not."
    elif is_new:
        message = f"The answer adds {title(each)}; the gold does not."
    else:
        message = f"The gold drops {title(each)}; the answer does not."
    return _finding(each, message, None, None, _summary(each))


def unlike(
    gold: CatalogObject, attribute: str, wanted: str, given: str, *, was_so: bool = False
) -> Judgement:
    """With `was_so`, the gold left the attribute as it was."""
    what = f"`{_name(gold)}`" if gold.kind == "column" else title(gold)
    if YES in (wanted, given) and not (wanted and given):
        if wanted and was_so:
            message = f"The gold leaves {what} {attribute}; the answer does not."
        elif wanted:
            message = f"The gold makes {what} {attribute}; the answer does not."
        else:
            message = f"The answer leaves {what} {attribute}; the gold does not."
    else:
        golds, preds = (brief(value) or "none" for value in (wanted, given))
        has = f"the {attribute} {golds}" if wanted else f"no {attribute}"
        verb = f"leaves {what} with" if was_so else f"gives {what}"
        message = f"The gold {verb} {has}; the answer gives it {preds}."
    return _finding(gold, message, attribute, wanted, given)


def title(each: CatalogObject) -> str:
    if each.kind in ("grant", "revocation"):
        return f"the {each.kind} of {_privilege(each)}"
    if each.kind == "sequence" and each.get("column"):
        return f"the counter of `{_name(each)}`"
    if each.kind not in NAMELESS:
        return f"the {each.kind} `{_name(each)}`"
    kind = f"unique {each.kind}" if each.get("unique") else each.kind
    about = each.text("keys") or each.text("columns") or each.text("condition")
    if each.kind == "check" or each.get("keys") or each.get("columns"):
        about = about.replace("`", "").replace('"', "")
        about = about[1:-1] if about.startswith("(") and about.count("(") == 1 else about
        return f"the {kind} ({brief(about)}) on `{each.parent}`"
    return f"the {kind} `{each.name}` on `{each.parent}`"


def brief(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - 3] + "..."


def _name(each: CatalogObject) -> str:
    if each.kind == "routine":
        return f"{each.name}({each.text('arguments')})"
    if each.kind == "sequence" and each.get("column"):
        return ".".join(each.items("column"))
    return ".".join(filter(None, (each.parent, each.name)))


def _privilege(each: CatalogObject) -> str:
    word = " to " if each.kind == "grant" else " from "
    return each.name.replace(word, f" on `{each.parent}`{word}", 1) if each.parent else each.name


def _verb(each: CatalogObject) -> str:
    return f"{'grants' if each.kind == 'grant' else 'revokes'} {_privilege(each)}"


def _summary(each: CatalogObject) -> str:
    said = (key if value == YES else f"{key}: {each.text(key)}" for key, value in each.attributes)
    return "; ".join(said) or "present"


def _finding(
    each: CatalogObject, message: str, attribute: str | None, gold: str | None, pred: str | None
) -> Judgement:
    gold, pred = (text[:_LONGEST_KEPT] if text else None for text in (gold, pred))
    found = ObjectDiff(each.kind, _name(each), attribute, gold, pred)
    table = each.name if each.kind == "table" else each.parent or None
    return Judgement(False, "state", message, table=table, object=found)
