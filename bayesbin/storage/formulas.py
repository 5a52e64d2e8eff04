"""The formula of a fit saved in format 1, rewritten to what it meant then.

That release left the expansion of terms to formulaic, and the precedence of `%in%` to Python.
Neither always agrees with R. Coefficients keep their names through the rewriting.
"""

from contextlib import suppress
from typing import Any

import formulaic
import pandas as pd
from formulaic.errors import FormulaicError

from bayesbin.design import origin
from bayesbin.design.expressions import is_name, parse_expression, tokenise
from bayesbin.design.formula import is_varying, parse_formula, pieces, without_dot
from bayesbin.design.terms import OPERATORS
from bayesbin.errors import BayesbinError

_ENDS_A_LIST = {",", ")", "&", "|"}


def from_format_1(record: dict[str, Any], table: pd.DataFrame) -> dict[str, Any]:
    """The model's record for today's rules. `table` is marked, to be coded as it was then."""
    table.attrs[origin.FORMAT_1] = True
    tokens = tokenise(record["formula"])
    if tokens.count("~") != 1:
        return record
    bracketed = _bracketed(tokens)
    split = bracketed.index("~")
    left, right = bracketed[:split], bracketed[split + 1 :]
    apart = {token.strip("`") for token in left} | {record["trials"], record["weights"]}
    dot = [name for name in record["dot"] if name not in apart]
    try:
        meant = _spelt_out(without_dot(right, dot))
    except (FormulaicError, AttributeError, StopIteration):
        return record  # which no release could have saved, and is refused as a typed one is
    rewritten = f"{_written(left)} ~ {meant}"
    with suppress(BayesbinError):
        if _outline(record["formula"], dot) == _outline(rewritten, dot) and bracketed == tokens:
            return record
    return record | {"formula": rewritten}


def _bracketed(tokens: list[str]) -> list[str]:
    """All the arithmetic after `%in%` was its list, and NA was a column like any other."""
    result, depth = [], 0
    opened: list[int] = []  # the depth of each bracket that is being added
    for place, token in enumerate([*tokens, ")"]):
        if opened and opened[-1] == depth and (token in _ENDS_A_LIST or token == "~"):
            result.append(")")
            opened.pop()
        depth += (token in "([") - (token in ")]")
        result += ["(", token, ")"] if token == "NA" and "ifelse" in tokens and depth else [token]
        if token == "%in%" and _is_arithmetic(tokens[place + 1 :]) and _in_a_call(tokens[:place]):
            result.append("(")
            opened.append(depth)
    return result[:-1]


def _is_arithmetic(tokens: list[str]) -> bool:
    """Whether an operator comes before the end of the list that starts here."""
    depth = 0
    for token in tokens:
        if not depth and (token in _ENDS_A_LIST or token == "~"):
            break
        if not depth and token in ("+", "-", "*", "/", "%", "%%", "%/%"):
            return True
        depth += (token in "([") - (token in ")]")
    return False


def _in_a_call(before: list[str]) -> bool:
    """Whether what follows these tokens is an expression, as the outcome is, and not a term."""
    calls = []
    for previous, token in zip(["~", *before], before, strict=False):
        if token == "(":
            calls.append(is_name(previous))
        elif token == ")" and calls:
            calls.pop()
    return any(calls) or "~" not in before


def _spelt_out(right: list[str]) -> str:
    """A right-hand side as a plain sum of the terms that formulaic made of it."""
    words: list[str] = []
    placeholders: dict[str, str] = {}
    spelling: dict[str, str] = {}
    for piece in pieces(right):
        if not (is_varying(piece) or is_name(piece[0])):
            if piece[0] not in OPERATORS and not piece[0].isdigit():
                raise BayesbinError(f"Unexpected '{piece[0]}' in the formula.")
            words += piece
            continue
        if is_varying(piece):
            bar = len(piece) - piece[::-1].index("|") - 1
            key = text = f"({_spelt_out(piece[1:bar])} | {''.join(piece[bar + 1 :])}"
        else:
            is_offset, text = piece[:2] == ["offset", "("], _written(piece)
            key = f"{is_offset}{parse_expression(piece[2:-1] if is_offset else piece).label}"
        words.append(placeholders.setdefault(key, f"x{len(placeholders)}"))
        spelling[words[-1]] = text
    expanded: Any = formulaic.Formula.from_spec("y ~ " + " ".join(words), context={})
    terms = [
        ":".join(spelling[f.expr] for f in term.factors if f.expr != "1") for term in expanded.rhs
    ]
    kept = list(filter(None, terms))
    return " + ".join((kept or ["1"]) if "" in terms else ["0", *kept])


def _written(tokens: list[str]) -> str:
    text = ""
    for previous, token in zip(["(", *tokens], tokens, strict=False):
        is_call = token == "(" and is_name(previous)
        text += token if previous == "(" or token in (")", ",") or is_call else f" {token}"
    return text


def _outline(text: str, dot: list[str]) -> Any:
    """What decides a formula's design."""
    formula = parse_formula(text, tuple(dot))
    labels = {word: part.label for word, part in formula.factors.items()}
    return (
        [[labels.get(factor.expr) for factor in term.factors] for term in formula.terms],
        [part.label for part in formula.offsets],
        [(_outline(left.text, []), by) for left, by in formula.varying],
    )
