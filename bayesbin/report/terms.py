"""A model's formula in words, under the user's labels."""

import ast

from bayesbin.design.expressions import Expression
from bayesbin.effects.measures import outcome_noun
from bayesbin.model import ModelSpec
from bayesbin.results.labels import Labels, in_words

_MODELS = {
    "logit": "logistic regression",
    "log": "log-binomial regression",
    "identity": "binomial regression with an identity link",
    "probit": "probit regression",
    "cloglog": "binomial regression with a complementary log-log link",
}
_FUNCTIONS = {
    **dict.fromkeys(["I", "center", "scale", "factor", "as.factor", "C", "relevel"], "{}"),
    **dict.fromkeys(["log", "log2", "log10"], "the logarithm of {}"),
    "log1p": "the logarithm of one plus {}",
    "sqrt": "the square root of {}",
    "abs": "the absolute value of {}",
    "ns": "a natural cubic spline of {}",
    "bs": "a B-spline of {}",
    "poly": "a polynomial in {}",
    "cut": "{} in bands",
    "is.na": "whether {} was missing",
}
_POWERS = {2: "the square of {}", 3: "the cube of {}"}
_COMPARISONS = {
    ast.Gt: "above",
    ast.GtE: "at least",
    ast.Lt: "below",
    ast.LtE: "at most",
    ast.Eq: "equal to",
    ast.NotEq: "other than",
}


def model_name(spec: ModelSpec) -> str:
    if spec.sampling.sets is not None:
        return spec.title
    if spec.frame.is_binary:
        return _MODELS[spec.link]
    return f"{spec.family.title.replace('Gaussian', 'linear')} regression"


def coefficient_kind(spec: ModelSpec) -> str:
    """What a slope is, such as a log odds ratio."""
    noun = outcome_noun(spec.data.measures)
    kinds = {
        "logit": "log odds ratio",
        "log": f"log {noun} ratio",
        "identity": f"{noun} difference",
    }
    return kinds.get(spec.link, "coefficient")


def expression_in_words(part: Expression, labels: Labels) -> str:
    def said(node: ast.expr) -> str | None:
        match node:
            case ast.Name(id=alias) if alias[0] == "v":
                return labels.variable(part.meanings[alias].strip("`"))
            case ast.Call(args=[inner, *_]) if part.function(node) in _FUNCTIONS:
                form = _FUNCTIONS[part.function(node)]
            case ast.BinOp(inner, ast.Pow(), ast.Constant(value=int(power))) if power in _POWERS:
                form = _POWERS[power]
            case ast.BinOp(inner, ast.Div() | ast.Mult() | ast.Sub(), ast.Constant()):
                form = "{}"  # other units, or another origin
            case ast.BinOp(inner, ast.Add(), ast.Constant(value=int(more) | float(more))):
                form = f"{{}} plus {more:g}"
            case ast.Compare(inner, [test], [ast.Constant(value=int(edge) | float(edge))]):
                form = f"whether {{}} was {_COMPARISONS.get(type(test), 'among')} {edge:g}"
            case _:
                return None
        return (words := said(inner)) and form.format(words)

    return said(part.tree) or f"a function of {in_words([*map(labels.variable, part.variables)])}"


def outcome_in_words(spec: ModelSpec, labels: Labels) -> str:
    """With the value that is the event, unless that goes without saying."""
    part, event = spec.design.formula.outcome[0], spec.frame.event
    words, value = expression_in_words(part, labels), event.removeprefix(f"{part.label} = ")
    if value == event or value.casefold() in ("1", "yes", "true"):
        return words
    return f"{words} ({labels.level(part.variables[0], value)})"


def coefficient_in_words(spec: ModelSpec, name: str, labels: Labels) -> str:
    design, pieces = spec.design, []
    for word, place in design.factors_of_columns[design.names.index(name)].items():
        part = design.formula.factors[word]
        pieces.append(expression_in_words(part, labels))
        if part.factored and not design.is_numeric(part.factored):
            pieces[-1] += (
                f" ({labels.level(part.factored, design.level_names(part.factored)[place])})"
            )
    return f"the interaction of {in_words(pieces)}" if len(pieces) > 1 else pieces[0]


def term_in_words(spec: ModelSpec, term: str, labels: Labels) -> str:
    design = spec.design
    words = design.factors_of_columns[design.names.index(design.terms[term][0])]
    pieces = [expression_in_words(design.formula.factors[word], labels) for word in words][::-1]
    return f"the interaction of {in_words(pieces)}" if len(pieces) > 1 else pieces[0]


def formula_in_words(spec: ModelSpec, exposure: str | None, labels: Labels) -> list[str]:
    """A clause that follows the model's name, then any further sentences."""
    design, formula = spec.design, spec.design.formula
    own = design.terms_of(exposure) if exposure else []
    terms = {t: term_in_words(spec, t, labels) for t in design.terms if t != "Intercept"}
    crossed = [words for t, words in terms.items() if design.terms[t][0] in design.interactions]
    main = {t: words for t, words in terms.items() if words not in crossed}
    first = [main.pop(term) for term in own] or [main.pop(term) for term in list(main)]
    clause = f" of {outcome_in_words(spec, labels)}"
    clause += f" on {in_words(first)}" if first else ""
    # Plain variables go first, or "the logarithm of" would seem to cover them too.
    plain = {labels.variable(name) for name in formula.variables}
    adjusted = sorted(main.values(), key=lambda words: words not in plain)
    clause += f", adjusted for {in_words(adjusted)}" if main else ""
    extras = crossed + [f"{expression_in_words(p, labels)} as an offset" for p in formula.offsets]
    for (left, by), group in zip(formula.varying, design.groups, strict=True):
        slopes = [expression_in_words(part, labels) for part in left.factors.values()]
        effects = ["intercepts"] * ("Intercept" in group.columns)
        effects += [f"slopes of {in_words(slopes)}"] * bool(slopes)
        extras.append(
            f"{'correlated ' * bool(group.correlation_names)}random {' and '.join(effects)} for "
            f"{' within '.join(map(labels.variable, by[::-1]))} ({len(group.levels):,} groups)"
        )
    return [clause, *[f"The model included {in_words(extras)}."] * bool(extras)]
