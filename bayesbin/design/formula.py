"""An R formula, split into its outcome, its terms and its offsets.

formulaic, which codes the terms, sees only placeholders, never the user's text or columns.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import pairwise

import formulaic
import numpy as np
from formulaic.parser.types import Factor, Term

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import Columns, is_missing
from bayesbin.design.expressions import (
    Expression,
    Role,
    is_name,
    parse_expression,
    quoted,
    tokenise,
)
from bayesbin.design.terms import OPERATORS, expand
from bayesbin.errors import BayesbinError

_VARYING = "varying"  # the placeholder of every (... | group)
_MATCHED = "matched"  # and that of strata(...)
_AS_FACTOR = {"factor", "as.factor", "C"}


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    outcome: tuple[Expression, ...]  # one, or the events and non-events of cbind
    terms: formulaic.SimpleFormula
    factors: dict[str, Expression]  # by placeholder
    offsets: tuple[Expression, ...]
    varying: tuple[tuple["Formula", tuple[str, ...]], ...]  # what varies, and by which columns
    matched_by: tuple[str, ...] = ()  # the columns in strata(...)

    @property
    def _grouping(self) -> list[str]:
        return [*(name for _, by in self.varying for name in by), *self.matched_by]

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
        return tuple(dict.fromkeys([*self.variables, *self._grouping]))

    @property
    def contrastable(self) -> tuple[str, ...]:
        """The variables of the fixed terms, from which an unnamed exposure is taken."""
        return tuple(dict.fromkeys(n for part in self.factors.values() for n in part.variables))

    @property
    def _parts(self) -> list[Expression]:
        """Every expression on the right."""
        inner = [part for left, _ in self.varying for part in left.factors.values()]
        return [*self.factors.values(), *self.offsets, *inner]

    @cached_property
    def roles(self) -> dict[str, set[Role]]:
        """The ways in which each column is used."""
        uses = [use for part in (*self.outcome, *self._parts) for use in part.uses]
        uses += [(name, Role.NUMBER) for part in self.offsets for name, _ in part.uses]
        uses += [(name, Role.LEVELS) for name in self._grouping]
        found: dict[str, set[Role]] = {}
        for name, role in uses:
            found.setdefault(name, set()).add(role)
        return found

    def only_labels(self, name: str) -> bool:
        """Whether the formula says that a column's values are labels, whatever they look like."""
        return self.roles.get(name, {Role.TERM}) <= {Role.LEVELS, Role.PRESENCE}

    def numbers_beside(self, name: str) -> set[float]:
        """The numbers typed in the expressions that use a column."""
        parts = [part for part in (*self.outcome, *self._parts) if name in part.variables]
        return {number for part in parts for number in part.numbers}

    def gaps(
        self, columns: Columns, outcome: Iterable[Expression] = (), needed: Iterable[str] = ()
    ) -> Array:
        """The rows that lack a term, a group, the `outcome` or a `needed` column, as R finds them.

        An expression with a variable that is not among `columns` needs all its others.
        """
        found, names = [], [*needed, *self._grouping]
        for part in (*outcome, *self._parts):
            if columns.keys() >= set(part.variables):
                found.append(part.gaps(columns))
            else:
                names += part.variables
        found += [is_missing(columns[name]) for name in names if name in columns]
        return reduce(np.logical_or, found, np.array(False))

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
    right = without_dot(tokens[split + 1 :], [name for name in columns if name not in taken])

    words: list[str] = []
    placeholders: dict[str, str] = {}
    expressions: dict[str, Expression] = {}
    offsets: dict[str, Expression] = {}
    varying: list[tuple[Formula, tuple[str, ...]]] = []
    matched_by: list[str] = []
    for piece in pieces(right):
        if piece[:2] == ["strata", "("]:
            matched_by += _matched_by(piece[2:-1])
            words.append(_MATCHED)
            continue
        if is_varying(piece):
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
    terms, apart = expand(words, text), {*offsets, _VARYING, _MATCHED}
    used = {word for term in terms for word in term}
    is_crossed = any(len(term) > 1 and apart & {*term} for term in terms)
    is_subtracted = any(a == "-" and b in (_VARYING, _MATCHED) for a, b in pairwise(words))
    if matched_by and () not in terms:  # factors are coded as beside the sets' own intercepts
        terms.insert(0, ())
    # R keeps an offset even after a minus sign.
    if is_crossed or (apart & {*words}) - used or is_subtracted:
        raise BayesbinError(
            "An offset, strata() or a (1 | group) term stands by itself. Join it with +, and to "
            "subtract an offset write offset(-z)."
        )
    formula = Formula(
        text,
        outcome,
        formulaic.SimpleFormula([_term(term) for term in terms if not apart & {*term}]),
        {word: part for word, part in expressions.items() if word in used},
        tuple(offsets.values()),
        tuple(varying),
        tuple(dict.fromkeys(matched_by)),
    )
    if len(formula.terms) <= bool(matched_by):
        raise BayesbinError(f"'{text}' has no coefficient to estimate. Add a term.")
    if len(outcome) == 1 and (both := taken & set(formula.predictors)):
        raise BayesbinError(f"The outcome '{min(both)}' is also a predictor. Remove it there.")
    return formula


def without_dot(right: list[str], names: list[str]) -> list[str]:
    """The tokens of a right-hand side, with these columns in place of a dot."""
    others = [token for name in names for token in ("+", quoted(name))]
    return [t for token in right for t in (["(", *others[1:], ")"] if token == "." else [token])]


def _term(words: tuple[str, ...]) -> Term:
    factors = [Factor(word, eval_method="lookup") for word in words]
    return Term(factors or [Factor("1", eval_method="literal")])


def _outcome(tokens: list[str]) -> tuple[Expression, ...]:
    if tokens[1:2] == ["["] and tokens[-1] == "]":
        level = "".join(tokens[2:-1]).strip("\"'")
        raise BayesbinError(f"Write the outcome as {tokens[0]}, and pass event='{level}'.")
    if tokens[:2] != ["cbind", "("] or tokens[-1] != ")":
        return (parse_expression(tokens),)
    inside = list(pieces(tokens[2:-1]))
    if inside.count([","]) != 1:
        raise BayesbinError("cbind takes two counts: cbind(events, trials - events).")
    comma = inside.index([","])
    halves = inside[:comma], inside[comma + 1 :]
    return tuple(parse_expression([token for piece in half for token in piece]) for half in halves)


def pieces(tokens: list[str]) -> Iterator[list[str]]:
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


def is_varying(piece: list[str]) -> bool:
    return piece[0] == "(" and len(piece) > 1


def _varying(outcome: list[str], tokens: list[str]) -> list[tuple[Formula, tuple[str, ...]]]:
    """`(x | a:b)` is one term, and `(x | a/b)` is `(x | a) + (x | a:b)`."""
    parts = list(pieces(tokens))
    bar = parts.index(["|"])
    left = [token for part in parts[:bar] for token in part]
    # Groups are levels anyway, so factor(site) is site.
    right = [
        token
        for part in parts[bar + 1 :]
        for token in (part[2:3] if len(part) == 4 and part[0] in _AS_FACTOR else part)
    ]
    names, joins = right[::2], right[1::2]
    well_formed = all(map(is_name, names)) and len(names) == len(joins) + 1
    if not (left and well_formed and set(joins) <= {":", "/"}) or {"|", "offset"} & set(left):
        raise BayesbinError(
            "Write a varying term as (1 | site), (1 + x | site) or (1 | region/site), with plain "
            "columns after the bar. For uncorrelated effects, use (1 | site) + (0 + x | site)."
        )
    inner = _parse(" ".join([*outcome, "~", *left]), ())
    ends = [place + 1 for place, join in enumerate([*joins, "/"]) if join == "/"]
    return [(inner, tuple(name.strip("`") for name in names[:end])) for end in ends]


def _matched_by(tokens: list[str]) -> list[str]:
    parts = [
        part[2:3] if len(part) == 4 and part[0] in _AS_FACTOR else part for part in pieces(tokens)
    ]
    names, joins = parts[::2], parts[1::2]
    are_plain = all(len(name) == 1 and is_name(name[0]) for name in names)
    if not are_plain or joins != [[","]] * (len(names) - 1) or not names:
        raise BayesbinError(
            "strata() takes the columns that tell the matched sets apart, as in strata(set) or "
            "strata(centre, pair)."
        )
    return [name.strip("`") for (name,) in names]


def _operator(token: str, before: list[str]) -> str:
    previous = before[-1] if before else ""
    if token in ("^", "**") and previous != ")":
        raise BayesbinError(
            "In a formula, ^ crosses terms and does not raise to a power. Write I(x^2) for that."
        )
    is_power = previous in ("^", "**") and token in list("123456789")
    if token in OPERATORS or token in ("0", "1") or is_power:
        return token
    raise BayesbinError(
        f"Unexpected '{token}' in the formula. Put arithmetic inside I(...), and `backticks` "
        "around a name that has spaces or symbols."
    )
