"""What a caller sees of a routine: which calls reach it, and the names of what it gives."""

from dialects.objects import CatalogObject
from dialects.scanning import Syntax
from dialects.tokens import split_list

_OUTPUT_MODES = ("o", "b", "t")
_MOST_ARGUMENTS = 1000


def compete(one: CatalogObject, other: CatalogObject, syntax: Syntax) -> bool:
    """Whether they are namesakes that take the same number of arguments."""
    if not (one.kind == other.kind == "routine" and one.name == other.name):
        return False
    if (one.get("form") == "procedure") != (other.get("form") == "procedure"):
        return False
    first, second = _argument_counts(one, syntax), _argument_counts(other, syntax)
    return first.start in second or second.start in first


def result_names(routine: CatalogObject) -> list[str]:
    """Where the engine shows them to callers, as the names of columns."""
    pairs = zip(routine.items("argument names"), routine.items("argument modes"), strict=False)
    return [name for name, mode in pairs if mode in _OUTPUT_MODES]


def swap_results(gold: CatalogObject, pred: CatalogObject) -> bool:
    """Whether a name that both give is that of another result."""
    golds, preds = result_names(gold), result_names(pred)
    return any(golds.index(name) != preds.index(name) for name in {*golds} & {*preds} - {""})


def give_the_same_set(gold: CatalogObject, pred: CatalogObject) -> bool:
    """`OUT id int` with `SETOF int` is `TABLE (id int)`."""
    names, kind = result_names(gold), _type_of_set(gold)
    return len(names) == 1 and names == result_names(pred) and "" != kind == _type_of_set(pred)


def _type_of_set(routine: CatalogObject) -> str:
    """Of one column."""
    result = routine.text("result")
    if result.startswith('TABLE("'):
        return result[:-1].partition('" ')[2]
    if result.startswith("TABLE("):
        return result[:-1].partition(" ")[2]
    return result.partition("SETOF ")[2]


def _argument_counts(routine: CatalogObject, syntax: Syntax) -> range:
    count = len(routine.items("arguments"))
    optional = len(split_list(routine.text("argument defaults"), syntax))
    is_variadic = "v" in routine.items("argument modes")
    return range(count - optional, _MOST_ARGUMENTS if is_variadic else count + 1)
