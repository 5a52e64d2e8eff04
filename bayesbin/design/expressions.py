"""One variable of a formula, such as `log(dose + 1)`.

The text is parsed into a tree, and only the operations listed here are carried out. It is never
handed to `eval`, so a formula cannot run code.
"""

import ast
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import Columns, is_factor, is_missing, label
from bayesbin.design.transforms import (
    MAKES_BASIS,
    MAKES_FACTOR,
    PLAIN,
    STATEFUL,
    TransformState,
    on_known_rows,
)
from bayesbin.errors import BayesbinError, unknown

_TOKEN = re.compile(
    r"""`[^`]+` | "[^"\\]*" | '[^'\\]*' | (?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?:L\b)?
      | (?:[^\W\d]|\.)[\w.]* | %in% | %/% | %% | \*\* | [<>=!]= | \S""",
    re.VERBOSE,
)
_PLAIN_NAME = re.compile(r"(?:[^\W\d]|\.(?!\d))[\w.]*")
_CONSTANTS = {"TRUE": "True", "FALSE": "False", "True": "True", "False": "False"}
_FROM_R = {"^": "**", "%%": "%", "%/%": "//", "%in%": "in", "&": "and", "|": "or", "!": "not"}
_FROM_R |= {":": "@", "@": "?"}  # Python has no ranges, so its @ stands in
_TO_R = {" ** ": "^", " // ": " %/% ", " % ": " %% ", " in ": " %in% ", " and ": " & "}
_TO_R |= {" or ": " | ", "not ": "!", "True": "TRUE", "False": "FALSE", " @ ": ":"}
_TO_R |= {"1e309": "Inf", "None": "NA"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
    ast.FloorDiv: np.floor_divide,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.In: np.isin,
}
_NODES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Name, ast.Load, ast.List)
_NESTING = (ast.Call, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.List)
_ALLOWED = (*_NODES, *_OPERATORS, ast.MatMult)
_SUMMARIES = {"mean", "sd", "std", "var", "median", "min", "max", "sum", "quantile", "rank"}
_CBIND = "cbind(events, trials - events)"
_CONTRASTS = 'relevel(f, ref="b"), since factors are always coded against a reference'
# What bambi, patsy and other R packages call things.
_OUR_SPELLING = {"Q": "the name in `backticks`", "standardize": "scale(x)"}
_OUR_SPELLING |= dict.fromkeys(["p", "prop", "proportion"], _CBIND)
_OUR_SPELLING |= dict.fromkeys(["cr", "rcs", "s"], "ns(x, df=4)")
_OUR_SPELLING |= dict.fromkeys(
    ["Treatment", "Sum", "Helmert", "contr.treatment", "contr.sum"], _CONTRASTS
)


class Role(Enum):
    """How an expression uses a column."""

    TERM = auto()  # by itself, as whatever kind of column it is
    NUMBER = auto()
    AS_IT_IS = auto()  # I(x)
    LEVELS = auto()  # factor(x), x == "a", or as groups
    PRESENCE = auto()  # is.na(x)


def tokenise(text: str) -> list[str]:
    return _TOKEN.findall(re.sub(r"\bsplines::(?=[bn]s\()", "", text))


def is_name(token: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(token)) or (len(token) > 2 and token[0] == "`")


def quoted(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) and name not in _CONSTANTS else f"`{name}`"


@dataclass(frozen=True, eq=False)
class Expression:
    tree: ast.expr
    # What each alias in the tree hides: v0 is a variable, f1 a function, k2 a keyword, s3 a string.
    meanings: dict[str, str]

    @cached_property
    def label(self) -> str:
        if isinstance(self.tree, ast.Name):
            return self.variables[0]
        text = ast.unparse(self.tree)
        for python, r in _TO_R.items():
            text = text.replace(python, r)
        return re.sub(r"\b[vfsk]\d+\b", lambda alias: self.meanings[alias[0]], text)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        names = [text.strip("`") for alias, text in self.meanings.items() if alias[0] == "v"]
        return tuple(dict.fromkeys(names))

    @cached_property
    def uses(self) -> list[tuple[str, Role]]:
        """Each mention of a column, with its role there."""

        def role(parent: ast.AST | None) -> Role:
            if isinstance(parent, ast.Call):
                named = {"I": Role.AS_IT_IS, "is.na": Role.PRESENCE}
                named |= dict.fromkeys(MAKES_FACTOR, Role.LEVELS)
                return named.get(self.function(parent), Role.NUMBER)
            if isinstance(parent, ast.Compare) and any(_aliases(parent, "s")):
                return Role.LEVELS
            return Role.TERM if parent is None else Role.NUMBER

        parents = {c: node for node in ast.walk(self.tree) for c in ast.iter_child_nodes(node)}
        return [
            (self.meanings[name.id].strip("`"), role(parents.get(name)))
            for name in _aliases(self.tree, "v")
        ]

    @cached_property
    def numbers(self) -> set[float]:
        """The numbers that it compares something with, without their signs."""
        tests = [node for node in ast.walk(self.tree) if isinstance(node, ast.Compare)]
        typed = [n.value for test in tests for n in ast.walk(test) if isinstance(n, ast.Constant)]
        return {number for number in typed if isinstance(number, int | float)}

    @cached_property
    def factored(self) -> str | None:
        """The column whose own values are this expression's levels, if there is one."""
        node = self.tree
        while isinstance(node, ast.Call) and self.function(node) in MAKES_FACTOR and node.args:
            node = node.args[0]
        return self.variables[0] if isinstance(node, ast.Name) else None

    @cached_property
    def is_condition(self) -> bool:
        """Whether it is true or false of each row, as `I(age > 50)` is."""
        node = self.tree
        while isinstance(node, ast.Call) and self.function(node) == "I" and node.args:
            node = node.args[0]
        is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
        is_presence = isinstance(node, ast.Call) and self.function(node) == "is.na"
        return is_negation or is_presence or isinstance(node, ast.Compare | ast.BoolOp)

    def hands_on_truth(self, is_boolean: Callable[[str], bool]) -> bool:
        """Whether I() or ifelse() gives it nothing but true and false, which R then keeps so."""

        def is_truth(node: ast.expr) -> bool:
            match node:
                case ast.Constant(value=value):
                    return value is None or isinstance(value, bool)
                case ast.Name(id=alias):
                    return alias[0] == "v" and is_boolean(self.meanings[alias].strip("`"))
                case ast.Call(args=[_, *choices], keywords=[]) if self.function(node) == "ifelse":
                    return all(map(is_truth, choices))
                case ast.Call(args=[inner]) if self.function(node) == "I":
                    return is_truth(inner)
            return Expression(node, self.meanings).is_condition

        return is_truth(self.tree)

    @cached_property
    def least_columns(self) -> int:
        """The design columns that this gives at the least, known before any row is read."""
        call = self.tree
        if not isinstance(call, ast.Call) or self.function(call) not in MAKES_BASIS:
            return 1
        named = {self.meanings[str(keyword.arg)]: keyword.value for keyword in call.keywords}
        match (
            named.get("knots") or named.get("df") or next(iter(call.args[1:]), named.get("degree"))
        ):
            case ast.Call(args=knots):
                return len(knots) + 1
            case ast.Constant(value=int(size)) if "knots" not in named:
                return min(max(size, 1), limits.BASIS_COLUMNS)
        return 1

    @cached_property
    def has_steps(self) -> bool:
        """Whether its value can jump as a variable moves, as at a threshold."""
        steps = (ast.Compare, ast.BoolOp, ast.Not, ast.Mod, ast.FloorDiv)
        calls = (self.function(n) for n in ast.walk(self.tree) if isinstance(n, ast.Call))
        has_operator = any(isinstance(node, steps) for node in ast.walk(self.tree))
        return has_operator or bool({*calls} & {"ifelse", "cut", *MAKES_FACTOR})

    def function(self, call: ast.Call) -> str:
        return self.meanings[ast.unparse(call.func)].removeprefix("np.")

    def evaluate(
        self, columns: Columns, memories: dict[ast.AST, TransformState], people: Array | None = None
    ) -> Any:
        """The values for these rows. The first call gives `people`, and fills `memories`."""
        with self._explaining():
            result = self._value(self.tree, columns, memories, people)
            if people is not None and not is_factor(result) and 0 < np.abs(result).max() < 1e-100:
                raise BayesbinError("its values are too small to compute with. Rescale them.")
            return result

    def gaps(self, columns: Columns) -> Array:
        """The rows in which missing values leave it unknown, as they would in R."""
        with self._explaining():
            return self._gaps(self.tree, columns)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):
                yield
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            raise BayesbinError(f"Cannot work out {self.label}: {error}") from None

    def _value(
        self,
        node: ast.AST,
        columns: Columns,
        memories: dict[ast.AST, TransformState],
        people: Array | None,
    ) -> Any:
        def value(inner: ast.AST) -> Any:
            return self._value(inner, columns, memories, people)

        match node:
            case ast.Constant(value=constant):
                return np.nan if constant is None else constant
            case ast.Name(id=alias):
                text = self.meanings[alias]
                return text[1:-1] if alias[0] == "s" else columns[text.strip("`")]
            case ast.List(elts=items):
                return [value(item) for item in items]
            case ast.UnaryOp(op=op, operand=operand):
                return _operate(op, value(operand))
            case ast.BoolOp(op=op, values=items):
                return reduce(lambda a, b: _operate(op, a, b), map(value, items))
            case ast.BinOp(left, ast.MatMult(), right):
                return _sequence(value(left), value(right))
            case ast.Compare(left, [ast.In() as op], [right]):
                # A missing value is in no list.
                found = _operate(op, value(left), value(right))
                return np.where(self._gaps(left, columns), 0.0, found)[()]
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return _operate(op, value(left), value(right))
            case ast.Call(args=arguments, keywords=keywords):
                name, given = self.function(node), list(map(value, arguments))
                named = {self.meanings[str(k.arg)]: value(k.value) for k in keywords}
                state = memories.setdefault(node, TransformState(self.label, people))
                if name in STATEFUL and given and (gaps := self._gaps(arguments[0], columns)).any():
                    return on_known_rows(
                        lambda x: _call(name, state, [x, *given[1:]], named),
                        state,
                        given[0],
                        gaps,
                    )
                return _call(name, state, given, named)
        raise BayesbinError("join comparisons with &, as in (x > 1) & (x < 2).")

    def _gaps(self, node: ast.AST, columns: Columns) -> Any:
        def truth(test: ast.AST) -> Any:
            everyone = np.ones(len(columns[self.variables[0]]))
            return _numbers(self._value(test, columns, {}, everyone))

        match node:
            case ast.Name(id=alias) if alias[0] == "v":
                return is_missing(columns[self.meanings[alias].strip("`")])
            case ast.Constant(value=None):
                return np.True_
            case ast.Compare(ops=[ast.In()]):
                return np.False_
            case ast.Call() if self.function(node) == "is.na":
                return np.False_
        inner = {child: self._gaps(child, columns) for child in ast.iter_child_nodes(node)}
        gaps = reduce(np.logical_or, inner.values(), np.False_)
        if gaps.any() and isinstance(node, ast.BoolOp):
            for values in map(truth, node.values):
                gaps = gaps & ~(values == 0 if isinstance(node.op, ast.And) else abs(values) > 0)
        elif gaps.any() and isinstance(node, ast.Call) and self.function(node) == "ifelse":
            named = {self.meanings[str(keyword.arg)]: keyword for keyword in node.keywords}
            test, yes, no = _bound("ifelse", node.args, named).args
            is_true = truth(getattr(test, "value", test) if test in named.values() else test) != 0
            gaps = inner[test] | np.where(is_true, inner[yes], inner[no])
        return gaps


def _aliases(node: ast.AST, kind: str) -> Iterator[ast.Name]:
    return (n for n in ast.walk(node) if isinstance(n, ast.Name) and n.id[0] == kind)


def _sequence(first: Any, last: Any) -> list[float]:
    """R's `1:3`."""
    limits.enforce(abs(last - first), limits.GROUPS, "Numbers in a range", "Use >= and <=.")
    step = 1 if last >= first else -1
    return [first + step * place for place in range(int(abs(last - first)) + 1)]


def _operate(operator: ast.AST, *operands: Any) -> Any:
    if any(map(is_factor, operands)) and isinstance(operator, ast.Eq | ast.NotEq | ast.In):
        factor, other = operands if is_factor(operands[0]) else reversed(operands)
        if is_factor(other):
            same = np.asarray(factor) == np.asarray(other)
        else:
            wanted = [label(level) for level in (other if isinstance(other, list) else [other])]
            if strangers := [level for level in wanted if level not in factor.categories]:
                raise unknown("level", strangers[0], factor.categories)
            same = factor.isin(wanted)
        is_unknown = reduce(np.logical_or, map(is_missing, filter(is_factor, operands)))
        return np.where(is_unknown, np.nan, same != isinstance(operator, ast.NotEq))
    values = list(map(_numbers, operands))
    result = 1.0 * _OPERATORS[type(operator)](*values)
    if isinstance(operator, ast.operator | ast.UAdd | ast.USub):
        return result
    # NumPy takes 0 / 0 > 1 to be false. As in R it stays undefined, unless & or | can do without.
    per_row = values[:1] if isinstance(operator, ast.In) else values
    undefined = reduce(np.logical_or, map(np.isnan, per_row))
    if isinstance(operator, ast.boolop):
        for value in values:
            undefined = undefined & ~(
                value == 0 if isinstance(operator, ast.And) else abs(value) > 0
            )
    return np.where(undefined, np.nan, result)[()]


def _numbers(value: Any) -> Any:
    if is_factor(value) or isinstance(value, str):
        raise BayesbinError("it needs numbers, but was given text or categories.")
    return np.asarray(value, dtype=float)


def _call(name: str, state: TransformState, arguments: list[Any], named: dict[str, Any]) -> Any:
    function = STATEFUL.get(name) or PLAIN[name]
    named = {key.replace(".", "_"): item for key, item in named.items()}
    if name not in MAKES_FACTOR | {"I", "c", "is.na"}:
        for item in filter(is_factor, [*arguments, *named.values()]):
            _numbers(item)
    if name in STATEFUL:
        if not arguments or np.ndim(arguments[0]) != 1:
            raise BayesbinError(f"{name} takes one column as its first argument.")
        if not is_factor(arguments[0]) and not np.isfinite(arguments[0]).all():
            raise BayesbinError("the values inside it are not all finite, as with log(0).")
        arguments = [state, *arguments]
    bound = _bound(name, arguments, named)
    return function(*bound.args, **bound.kwargs)


def _bound(name: str, arguments: list[Any], named: dict[str, Any]) -> inspect.BoundArguments:
    signature = inspect.signature(STATEFUL.get(name) or PLAIN[name])
    try:
        return signature.bind(*arguments, **named)
    except TypeError:
        known = [key.replace("_", ".") for key in signature.parameters if key != "memory"]
        raise BayesbinError(f"{name} takes the arguments {', '.join(known)}.") from None


def _constants(tokens: list[str]) -> Iterator[str | None]:
    """Each token's value in Python, if it is one of R's constants.

    T, F, Inf and NA are also names of columns, so they count only where a constant is expected.
    """
    calls = [""]
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token == "(":
            calls.append(before)
        elif token == ")" and len(calls) > 1:
            calls.pop()
        is_argument = before in (",", "=") and after in (",", ")")
        if token in ("T", "F") and is_argument and calls[-1] in STATEFUL:
            yield str(token == "T")
        elif token == "NA" and is_argument and calls[-1] == "ifelse":
            yield "None"
        elif token == "Inf" and calls[-1] == "c":
            yield "1e999"
        else:
            yield token[:-1] if re.fullmatch(r"[0-9]+L", token) else _CONSTANTS.get(token)


def _refuse_other_spellings(tokens: list[str]) -> None:
    foreign = [name for name, after in pairwise(tokens) if after == "(" and name in _OUR_SPELLING]
    if tokens[:1] == ["C"]:  # whose second argument need not be a call
        foreign += [name for name in tokens[4:5] if _OUR_SPELLING.get(name) == _CONTRASTS]
    if foreign:
        raise BayesbinError(
            f"{foreign[0]} is not in these formulas. Write {_OUR_SPELLING[foreign[0]]}."
        )


def parse_expression(tokens: list[str]) -> Expression:
    _refuse_other_spellings(tokens)
    meanings: dict[str, str] = {}
    words = []
    for token, following, constant in zip(
        tokens, [*tokens[1:], ""], _constants(tokens), strict=True
    ):
        if constant:
            words.append(constant)
        elif is_name(token) or (len(token) > 1 and token[0] in "'\""):
            # Aliases keep a column called `C`, `class` or `body mass` from meaning anything else.
            kind = {"(": "f", "=": "k"}.get(following, "v") if is_name(token) else "s"
            words.append(f"{kind}{len(meanings)}")
            meanings[words[-1]] = token
        else:
            words.append(_FROM_R.get(token, token))
    text = " ".join(tokens)
    try:
        tree = ast.parse(" ".join(words), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise BayesbinError(
            f"Cannot read '{text}' in the formula. Check its operators and brackets, and put "
            "`backticks` around a name that has spaces or symbols."
        ) from None
    expression = Expression(tree, meanings)
    for node in _walk(tree):
        if not _is_allowed(node):
            raise BayesbinError(
                f"'{text}' is not allowed in a formula, which takes only columns, numbers, "
                "arithmetic, comparisons and its own functions. Compute it as a column first."
            )
        if isinstance(node, ast.Call):
            _require_function(expression.function(node))
    if not expression.variables:
        raise BayesbinError(f"'{text}' in the formula uses no column. Remove it.")
    if fault := _misplaced(expression):
        raise BayesbinError(f"Cannot use '{expression.label}' in the formula: {fault}")
    return expression


def _is_allowed(node: ast.AST) -> bool:
    match node:
        case ast.Constant(value=value):
            return value is None or isinstance(value, int | float)
        case ast.keyword(arg=name):
            return name is not None
        case ast.Call(func=function):
            return isinstance(function, ast.Name) and function.id[0] == "f"
    return isinstance(node, _ALLOWED)


def _misplaced(expression: Expression) -> str | None:
    """What, if anything, stands where it would not give each row a value of its own."""

    def called(node: ast.AST) -> str | None:
        if isinstance(node, ast.Call):
            return expression.function(node)
        is_range = isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult)
        return "c" if is_range or isinstance(node, ast.List) else None

    settings: list[ast.AST] = []
    nodes = list(ast.walk(expression.tree))
    for node in nodes:
        if isinstance(node, ast.Call) and called(node) in STATEFUL:
            settings += [*node.args[1:], *(keyword.value for keyword in node.keywords)]
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In):
            settings += node.comparators
        if _needs_brackets(node):
            return "put brackets around the arithmetic beside %%, %/%, %in% or a range's colon."
        if isinstance(node, ast.Call) and called(node) == "c" and node in settings:
            settings += node.args  # as in c(1:3, 7)
    for node in nodes:
        if called(node) == "c" and node not in settings:
            return "c(...) or 1:3 goes only after %in%, knots=, breaks= or levels=."
        if called(node) in MAKES_BASIS and node is not expression.tree:
            return f"{called(node)}() gives several columns, so it must stand alone. Cross it by *."
    if any(any(_aliases(setting, "v")) for setting in settings):
        return (
            "a function's settings, and the list after %in%, cannot come from a column, which "
            "would change on new data. Type the values in, as in c(1, 2)."
        )
    return None


def _needs_brackets(node: ast.AST) -> bool:
    """R binds its % operators more tightly than Python does."""

    def is_loose(side: ast.expr, *kinds: type) -> bool:
        """Whether it is arithmetic that has no brackets of its own."""
        ends = (side.col_offset, side.end_col_offset)
        is_bare = ends[0] == node.col_offset or ends[1] == node.end_col_offset  # type: ignore[attr-defined]
        looser = (ast.Add, ast.Sub, ast.Mult, ast.Div, *kinds)
        return is_bare and isinstance(side, ast.BinOp) and isinstance(side.op, looser)

    match node:
        case ast.BinOp(left, ast.Mod() | ast.FloorDiv()):
            return is_loose(left)
        case ast.BinOp(left, ast.MatMult()):
            return is_loose(left, ast.Mod, ast.FloorDiv, ast.MatMult)
        case ast.Compare(left, [ast.In()], [right]):
            return is_loose(left) or is_loose(right, ast.Mod, ast.FloorDiv)
    return False


def _walk(node: ast.AST, depth: int = 0, chain: int = 0) -> Iterator[ast.AST]:
    is_link = isinstance(node, ast.BinOp)  # a + b + c is a chain to a reader, and nests in the tree
    depth, chain = depth + isinstance(node, _NESTING), chain + is_link
    limits.enforce(depth, limits.FORMULA_DEPTH, "Nesting in the formula", "Compute a column first.")
    limits.enforce(chain, limits.FORMULA_CHAIN, "Operators in a row", "Compute a column first.")
    for child in ast.iter_child_nodes(node):
        yield from _walk(child, depth, chain)
    yield node


def _require_function(name: str) -> None:
    if name.rpartition(".")[2] in _SUMMARIES:
        raise BayesbinError(
            f"{name}() depends on the other rows, so it would change its meaning on new data. "
            "Use center(x) or scale(x), type the number in, or compute a column first."
        )
    if name not in STATEFUL and name not in PLAIN:
        raise unknown("formula function", name, [*STATEFUL, *PLAIN, "offset", "cbind"])
