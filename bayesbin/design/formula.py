"""An R formula, split into its outcome, its terms and its offsets.

formulaic expands the operators. It sees only placeholders, never the user's text or columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from math import comb

import formulaic
from formulaic.errors import FormulaicError

from bayesbin import limits
from bayesbin.design.expressions import Expression, is_name, parse_expression, quoted, tokenise
from bayesbin.errors import BayesbinError

_OPERATORS = {"+", "-", "*", ":", "/", "^", "**", "%in%", "(", ")"}
_VARYING = "varying"  # the placeholder of every (... | group)


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    outcome: tuple[Expression, ...]  # one, or the events and non-events of cbind
    terms: formulaic.SimpleFormula
    factors: dict[str, Expression]  # by placeholder
    offsets: tuple[Expression, ...]
    varying: tuple[tuple["Formula", tuple[str, ...]], ...]  # what varies, and by which columns

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The columns whose values enter the linear predictor."""
        names = [
            name for part in (*self.factors.values(), *self.offsets) for name in part.variables
        ]
        return tuple(dict.fromkeys(names + [n for left, _ in self.varying for n in left.variables]))

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The columns that the right-hand side reads: the variables, then those that only group."""
        return tuple(dict.fromkeys([*self.variables, *(n for _, by in self.varying for n in by)]))

    @property
    def contrastable(self) -> tuple[str, ...]:
        """The variables of the fixed terms, from which an unnamed exposure is taken."""
        return tuple(dict.fromkeys(n for part in self.factors.values() for n in part.variables))

    def stepped_by(self, name: str) -> str | None:
        """A part of the formula that jumps as this variable moves, if there is one."""
        parts = [*self.factors.values(), *self.offsets]
        return next((p.label for p in parts if name in p.variables and p.has_steps), None)

    def crosses(self, first: str, second: str) -> bool:
        """Whether some term lets the effect of one variable depend on the other."""
        terms = [
            {
                n
                for f in term.factors
                if f.expr in self.factors
                for n in self.factors[f.expr].variables
            }
            for term in self.terms
        ]
        terms += [{*left.variables, *by} for left, by in self.varying]
        return any({first, second} <= names for names in terms)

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
    varying: list[tuple[Formula, tuple[str, ...]]] = []
    for piece in _pieces(right):
        if _is_varying(piece):
            varying += _varying(tokens[:split], piece[1:-1])
            words.append(_VARYING)
            continue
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
    apart = {*offsets, _VARYING}
    crossed = any(len(t.factors) > 1 and apart & {f.expr for f in t.factors} for t in terms)
    if crossed or any(pair == ("-", _VARYING) for pair in pairwise(words)):
        raise BayesbinError("An offset or a (1 | group) term stands by itself. Join it with +.")
    formula = Formula(
        text,
        outcome,
        formulaic.SimpleFormula([term for term in terms if term.factors[0].expr not in apart]),
        {word: part for word, part in expressions.items() if word in used},
        tuple(part for word, part in offsets.items() if word in used),
        tuple(varying),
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
    """Single tokens, except that a function call or a varying term stays together."""
    closing, barred, opened = {}, set(), []
    for place, token in enumerate(tokens):
        if token == "(":
            opened.append(place)
        elif token == "|" and opened:
            barred.add(opened[-1])
        elif token == ")" and opened:
            closing[opened.pop()] = place
    if opened:
        raise BayesbinError("A bracket in the formula is never closed. Add the missing ).")
    start = 0
    while start < len(tokens):
        is_call = is_name(tokens[start]) and start + 1 in closing
        end = closing[start + is_call] if is_call or start in barred else start
        yield tokens[start : end + 1]
        start = end + 1


def _is_varying(piece: list[str]) -> bool:
    return piece[0] == "(" and len(piece) > 1


def _varying(outcome: list[str], tokens: list[str]) -> list[tuple[Formula, tuple[str, ...]]]:
    """`(x | a:b)` is one term, and `(x | a/b)` is `(x | a) + (x | a:b)`."""
    pieces = list(_pieces(tokens))
    bar = sum(map(len, pieces[: pieces.index(["|"])]))
    left, names, joins = tokens[:bar], tokens[bar + 1 :: 2], tokens[bar + 2 :: 2]
    well_formed = all(map(is_name, names)) and len(names) == len(joins) + 1
    if not (left and well_formed and set(joins) <= {":", "/"}) or {"|", "offset"} & set(left):
        raise BayesbinError(
            "Write a varying term as (1 | site), (1 + x | site) or (1 | region/site), with plain "
            "columns after the bar. For uncorrelated effects, use (1 | site) + (0 + x | site)."
        )
    inner = _parse(" ".join([*outcome, "~", *left]), ())
    ends = [place + 1 for place, join in enumerate([*joins, "/"]) if join == "/"]
    return [(inner, tuple(name.strip("`") for name in names[:end])) for end in ends]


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
