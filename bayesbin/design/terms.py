"""R's algebra of model terms, on placeholders: what `a * b`, `a / b` and `(a + b)^2` stand for."""

from collections.abc import Iterable
from itertools import chain

from bayesbin import limits
from bayesbin.errors import BayesbinError

type Term = tuple[str, ...]  # the factors that it multiplies; the intercept has none

_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "%in%": 3, ":": 4, "^": 5, "**": 5}
OPERATORS = {*_BINDING, "(", ")"}


def expand(words: list[str], text: str) -> list[Term]:
    """The terms, by their order of interaction. `text` is the formula, for messages."""
    waiting, has_intercept = [")", *reversed(words)], True
    unreadable = BayesbinError(
        f"Cannot read the formula '{text}'. Check that brackets match and that an operator "
        "stands between every two terms. Put `backticks` around a name that has spaces."
    )

    def operand(is_added: bool, depth: int) -> list[Term]:
        nonlocal has_intercept
        limits.enforce(depth, limits.FORMULA_DEPTH, "Nested brackets", "Use fewer.")
        word = waiting.pop()
        if word == "(":
            inside = terms(1, is_added, depth + 1)
            if waiting.pop() != ")" or not waiting:
                raise unreadable
            return inside
        if word in ("+", "-"):
            signed = terms(_BINDING["^"], is_added == (word == "+"), depth + 1)
            return signed if word == "+" else []
        if word in ("0", "1"):  # wherever it stands, it speaks of the whole formula
            has_intercept = is_added == (word == "1")
            return []
        if word in OPERATORS or word.isdigit():
            raise unreadable
        return [(word,)]

    def terms(binding: int, is_added: bool, depth: int) -> list[Term]:
        left = operand(is_added, depth)
        while _BINDING.get(waiting[-1], 0) >= binding:
            operator = waiting.pop()
            if operator not in ("^", "**"):
                right = terms(_BINDING[operator] + 1, is_added != (operator == "-"), depth)
                left = _joined(left, operator, right)
            elif (power := waiting.pop()).isdigit() and power != "0":
                base = left
                for _ in range(int(power) - 1):
                    left = _joined(left, ":", base)
            else:
                raise unreadable
        return left

    found = terms(1, True, 1)
    if waiting != [")"]:
        raise unreadable
    return [()] * has_intercept + sorted(found, key=len)


def _joined(left: list[Term], operator: str, right: list[Term]) -> list[Term]:
    if operator == "+":
        return _distinct(left + right)
    if operator == "-":
        removed = set(map(frozenset, right))
        return [term for term in left if frozenset(term) not in removed]
    if not (left and right):
        raise BayesbinError(
            f"One side of '{operator}' in the formula has no term. Join 0 and 1 with + or -, and "
            "put arithmetic inside I(...)."
        )
    if operator == "%in%":
        return _distinct((*term, *chain(*right)) for term in left)
    if operator == "/":
        return _distinct([*left, *((*chain(*left), *term) for term in right)])
    products = (first + second for first in left for second in right)
    return _distinct(products if operator == ":" else chain(left, right, products))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """Counted as they come, since expanding thirty crossed terms would never end."""
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        limits.enforce(len(found), limits.DESIGN_COLUMNS, "Terms in the formula", "Cross fewer.")
    return list(found.values())
