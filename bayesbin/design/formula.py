"""An R formula, split into its outcome, its terms and its offsets.

formulaic expands the operators. It sees only placeholders, never the user's text or columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import comb

import formulaic
from formulaic.errors import FormulaicError

from bayesbin import limits
from bayesbin.design.expressions import Expression, is_name, parse_expression, quoted, tokenise
from bayesbin.errors import BayesbinError

_OPERATORS = {"+", "-", "*", ":", "/", "^", "**", "%in%", "(", ")"}


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    outcome: tuple[Expression, ...]  # one, or the events and non-events of cbind
    terms: formulaic.SimpleFormula
    factors: dict[str, Expression]  # by placeholder
    offsets: tuple[Expression, ...]

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that the right-hand side reads."""
        parts = [*self.factors.values(), *self.offsets]
        return tuple(dict.fromkeys(name for part in parts for name in part.variables))

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.outcome for name in part.variables))


def parse_formula(text: object, columns: tuple[str, ...] = ()) -> Formula:
    """`columns` are those that a dot stands for, once the outcome's are taken out."""
    if not isinstance(text, str):
        raise BayesbinError(f"The formula must be text, such as 'y ~ a + b', not {type(text)}.")
    limits.enforce(len(text), limits.FORMULA_CHARACTERS, "Characters in the formula", "Shorten it.")
    return _parse(" ".join(text.splitlines()).strip(), columns)


@lru_cache(maxsize=128)
def _parse(text: str, columns: tuple[str, ...]) -> Formula:
    tokens = tokenise(text)
    if tokens.count("~") != 1 or "~" in (tokens[0], tokens[-1]):
        raise BayesbinError(
            f"Write the formula as 'outcome ~ predictors', with one ~, not as '{text}'."
        )
    split = tokens.index("~")
    outcome = _outcome(tokens[:split])
    taken = {name for part in outcome for name in part.variables}
    others = [token for name in columns if name not in taken for token in ("+", quoted(name))]
    right = tokens[split + 1 :]
    right = [t for token in right for t in (["(", *others[1:], ")"] if token == "." else [token])]

    words: list[str] = []
    placeholders: dict[str, str] = {}
    expressions: dict[str, Expression] = {}
    offsets: dict[str, Expression] = {}
    for piece in _pieces(right):
        if not is_name(piece[0]):
            words.append(_operator(piece[0], words))
            continue
        is_offset = piece[:2] == ["offset", "("]
        expression = parse_expression(piece[2:-1] if is_offset else piece)
        word = placeholders.setdefault(f"{is_offset}{expression.label}", f"x{len(placeholders)}")
        (offsets if is_offset else expressions)[word] = expression
        words.append(word)
    _limit_expansion(words)
    terms = _expand(words, text)
    used = {factor.expr for term in terms for factor in term.factors}
    for term in terms:
        if len(term.factors) > 1 and any(factor.expr in offsets for factor in term.factors):
            raise BayesbinError("An offset cannot be in an interaction. Add it: + offset(...).")
    formula = Formula(
        text,
        outcome,
        formulaic.SimpleFormula([term for term in terms if term.factors[0].expr not in offsets]),
        {word: part for word, part in expressions.items() if word in used},
        tuple(part for word, part in offsets.items() if word in used),
    )
    if not len(formula.terms):
        raise BayesbinError(f"'{text}' has no coefficient to estimate. Add a term or an intercept.")
    if len(outcome) == 1 and (both := taken & set(formula.predictors)):
        raise BayesbinError(f"The outcome '{min(both)}' is also a predictor. Remove it there.")
    return formula


def _outcome(tokens: list[str]) -> tuple[Expression, ...]:
    if tokens[:2] != ["cbind", "("] or tokens[-1] != ")":
        return (parse_expression(tokens),)
    inside = list(_pieces(tokens[2:-1]))
    if inside.count([","]) != 1:
        raise BayesbinError("cbind takes two counts: cbind(events, trials - events).")
    comma = inside.index([","])
    halves = inside[:comma], inside[comma + 1 :]
    return tuple(parse_expression([token for piece in half for token in piece]) for half in halves)


def _pieces(tokens: list[str]) -> Iterator[list[str]]:
    """Single tokens, except that a whole function call stays together."""
    start = 0
    while start < len(tokens):
        end = start + 1
        if is_name(tokens[start]) and tokens[end : end + 1] == ["("]:
            depth = 0
            while depth or end == start + 1:
                if end == len(tokens):
                    raise BayesbinError(f"The bracket after {tokens[start]} is never closed.")
                depth += {"(": 1, ")": -1}.get(tokens[end], 0)
                end += 1
        yield tokens[start:end]
        start = end


def _operator(token: str, before: list[str]) -> str:
    previous = before[-1] if before else ""
    if token in ("^", "**") and previous != ")":
        raise BayesbinError(
            "In a formula, ^ crosses terms and does not raise to a power. Write I(x^2) for that."
        )
    is_power = previous in ("^", "**") and token in list("123456789")
    if token in _OPERATORS or token in ("0", "1") or is_power:
        return token
    raise BayesbinError(
        f"Unexpected '{token}' in the formula. Put arithmetic inside I(...), and `backticks` "
        "around a name that has spaces or symbols."
    )


def _limit_expansion(words: list[str]) -> None:
    """Bound the number of terms from above, since expanding thirty crossed ones would never end."""
    stack = [[0, 0]]  # for each open bracket: terms in finished summands, and in the current one
    joined_by = ["+"]
    for word in words:
        if word == "(":
            stack.append([0, 0])
            joined_by.append("+")
            limits.enforce(len(stack), limits.FORMULA_DEPTH, "Nested brackets", "Use fewer.")
        elif word in _OPERATORS - {")"}:
            joined_by[-1] = word
        elif word != ")" or len(stack) > 1:
            count = 1
            if word == ")":
                count = sum(stack.pop())
                joined_by.pop()
            done, current = stack[-1]
            match joined_by[-1]:
                case "+" | "-":
                    stack[-1] = [done + current, count]
                case "^" | "**":
                    power = int(word) if word.isdigit() else 1
                    # formulaic multiplies the power out before it drops repeated terms.
                    work = current**power // 20
                    orders = sum(comb(current, order + 1) for order in range(power))
                    stack[-1] = [done, max(orders, work)]
                case ":" | "%in%":
                    stack[-1] = [done, current * count]
                case "/":
                    stack[-1] = [done, current + count]
                case _:
                    stack[-1] = [done, current + count + current * count]
            terms = sum(stack[-1])
            limits.enforce(terms, limits.DESIGN_COLUMNS, "Terms in the formula", "Cross fewer.")


def _expand(words: list[str], text: str) -> formulaic.SimpleFormula:
    try:
        return formulaic.Formula.from_spec("y ~ " + " ".join(words), context={}).rhs  # type: ignore[union-attr,attr-defined]
    except (FormulaicError, TypeError, ValueError, AttributeError, StopIteration, RecursionError):
        raise BayesbinError(
            f"Cannot read the formula '{text}'. Check that brackets match and that an operator "
            "stands between every two terms. Put `backticks` around a name that has spaces."
        ) from None
