"""`bayesbin fit`."""

import argparse
import re
import sys
from pathlib import Path
from typing import Any

from bayesbin.errors import BayesbinError, choose

_DESCRIPTION = """\
Fit a Bayesian regression of a yes/no outcome, and report the exposure's marginal effects.

In each posterior draw everyone is set to unexposed, then to exposed, and their risks are
averaged. That gives risk0 and risk1, and from them the risk difference (RD), the risk ratio (RR)
and the odds ratio (OR). Every link gives all three.
"""
_EXAMPLES = """\
formulas, as in R:
  y ~ a + b             main effects        y ~ a * b              with their interaction
  y ~ factor(site)      numbers as levels   y ~ log(x) + I(x^2)    transforms
  y ~ ns(age, 3)        a natural spline    cbind(y, n - y) ~ a    y events out of n
  y ~ a + strata(set)   matched sets        y ~ a + (1 | site)     a varying intercept
  y ~ `blood pressure`  a name with spaces (put such a formula in 'single quotes')

examples:
  bayesbin fit wells "switch ~ assoc + arsenic" --exposure assoc --link log
  bayesbin fit aspirin "mi ~ aspirin" --trials total --prior "aspirin=Normal(0, 0.5)"
  bayesbin fit titanic "survived ~ sex * passenger_class" --exposure sex --by passenger_class
  bayesbin fit wcgs "chd69 ~ dibpat + age" --exposure age --shift 10 --format csv
  bayesbin fit indo_rct "outcome ~ rx + risk" --exposure rx --seed 1 --report trial.html
  bayesbin fit pbc "dead ~ hepato + log(chol)" --exposure hepato --impute --auxiliary bili
"""


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "fit",
        help="fit a model and report the marginal RD, RR and OR",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=run)
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a CSV, Excel, Stata, SPSS, SAS or Parquet file, or an example: wells, wcgs, titanic, "
        "indo_rct, heart, aspirin, nhanes, infert, pbc",
    )
    parser.add_argument("formula", metavar="FORMULA", help='in quotes: "outcome ~ exposure + age"')

    reading = parser.add_argument_group("the file, if it is ambiguous").add_argument
    reading("--sheet", metavar="NAME", help="the workbook's sheet that holds the table")
    reading(
        "--header",
        type=rows,
        metavar="ROW",
        help="the row of column names, from 1; or all of a header's rows, as in 1,2,3",
    )
    reading("--names", metavar="A,B,C", help="the columns' names, for a file with no header")
    reading("--encoding", metavar="NAME", help="such as cp1251 or gbk")
    reading("--sep", metavar="CHARACTER", help="what separates the cells")
    reading("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    several: dict[str, Any] = {"action": "append", "default": []}
    reading(
        "--na-values",
        metavar="[COLUMN=]TEXT",
        help="also means missing, everywhere or in one column, as in age=999. Repeatable",
        **several,
    )
    reading("--categorical", metavar="COLUMN", help="keep its labels as they are", **several)
    reading(
        "--totals",
        choices=["refuse", "drop", "keep"],
        default="refuse",
        help="what to do with rows that look like totals",
    )

    model = parser.add_argument_group("the model").add_argument
    model(
        "--link",
        metavar="L",
        help="logit (the default: slopes are log odds ratios), log (log risk ratios), identity "
        "(risk differences), probit or cloglog",
    )
    model(
        "--family",
        default="binomial",
        metavar="F",
        help="binomial (the default); poisson or negative_binomial, for counts under the log link; "
        "or gaussian, under the identity link",
    )
    model("--event", metavar="VALUE", help="the outcome that counts, if not 1, yes or true")
    model("--trials", metavar="COLUMN", help="people in each row, where the outcome counts events")
    model("--weights", metavar="COLUMN", help="how many times each row occurs")
    model(
        "--prior",
        action="append",
        default=[],
        metavar="NAME=PRIOR",
        help='such as "age=Normal(0, 0.1)" or "age=StudentT(3, 0, 0.1)". Repeatable',
    )

    gaps = parser.add_argument_group(
        "missing values, whose rows are otherwise dropped"
    ).add_argument
    gaps("--impute", action="store_true", help="impute the covariates and the exposure")
    gaps("--auxiliary", metavar="COLUMN", help="helps to impute. Repeatable", **several)
    gaps(
        "--imputations",
        metavar="COLUMN",
        help="numbers the tables that mice, Stata or SAS stacked, such as .imp. With --impute, "
        "how many tables to make (50)",
    )

    design = parser.add_argument_group("surveys and case-control studies").add_argument
    design("--survey-weights", metavar="COLUMN", help="sampling or inverse-probability weights")
    design("--survey-strata", metavar="COLUMN", help="the strata within which PSUs were sampled")
    design("--survey-psu", metavar="COLUMN", help="the primary sampling units, or clusters")
    design("--survey-domain", metavar="COLUMN", help="yes or no: the subpopulation to analyse")
    design("--case-control", action="store_true", help="people were sampled by their outcome")
    design("--prevalence", type=float, metavar="P", help="its risk in their population, for risks")

    effects = parser.add_argument_group("the effects").add_argument
    effects("--exposure", metavar="X", help="the variable to contrast, level against reference")
    effects("--values", nargs=2, metavar=("A", "B"), help="set everyone to A, then to B")
    effects("--shift", type=float, metavar="D", help="add D to everyone's own value (default 1)")
    effects("--by", action="append", metavar="COLUMN", help="effects within its subgroups")
    effects(
        "--covariates",
        choices=["sampled", "fixed"],
        default="sampled",
        help="an interval for the population (sampled, the default) or for these very people",
    )
    effects(
        "--margin",
        type=margin,
        metavar="MEASURE=VALUE",
        help="a non-inferiority margin such as RD=0.05, in place of no effect",
    )
    effects(
        "--no-check-link",
        dest="check_link",
        action="store_false",
        help="give the effects, with a warning, even if the link cannot describe the data",
    )

    running = parser.add_argument_group("running and output").add_argument
    running("--seed", type=int, metavar="N", help="the same seed gives the same numbers")
    running("--draws", type=int, default=1000, metavar="N", help="in each of 4 chains (1000)")
    running("--sampler", choices=["auto", "nuts"], default="auto", help="nuts compiles first")
    running("--ml", action="store_true", help="maximum likelihood instead of a posterior")
    running(
        "--format",
        choices=["text", "csv"],
        default="text",
        help="csv prints only the table of effects; notes go to standard error",
    )
    running("--report", metavar="PAGE.html", help="also write the whole analysis as one web page")
    running("--title", metavar="TEXT", help="of the report")
    running(
        "--label",
        metavar="COLUMN[:LEVEL]=TEXT",
        help="what the report calls a column or a level, as in rx:1=Drug. Repeatable",
        **several,
    )


def rows(text: str) -> list[int]:
    return [int(row) for row in text.split(",")]


def margin(text: str) -> tuple[str, float]:
    measure, _, value = text.partition("=")
    try:
        return measure.strip(), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write it as RD=0.05, not {text!r}") from None


def run(arguments: argparse.Namespace) -> None:
    from bayesbin.effects.interventions import choose_exposure
    from bayesbin.model import Model
    from bayesbin.report.destination import destination

    if arguments.ml and arguments.prior:
        raise BayesbinError("Maximum likelihood uses no prior. Drop --ml or --prior.")
    if arguments.report is None and (arguments.title or arguments.label):
        raise BayesbinError("--title and --label are for the report. Add --report PAGE.html.")
    page = None if arguments.report is None else destination(arguments.report, arguments.file)
    survey, imputations = _survey(arguments), arguments.imputations
    if arguments.impute and imputations and imputations.isdecimal():
        imputations = int(imputations)
    columns = [arguments.trials, arguments.weights, *(arguments.by or ()), *arguments.auxiliary]
    columns += [*(survey.columns if survey else ()), None if arguments.impute else imputations]
    model = Model(
        arguments.formula,
        _table(arguments, columns),
        link=arguments.link,
        family=arguments.family,
        exposure=arguments.exposure,
        priors=dict(map(_prior, arguments.prior)),
        trials=arguments.trials,
        weights=arguments.weights,
        event=arguments.event,
        case_control=arguments.case_control,
        prevalence=arguments.prevalence,
        missing="impute" if arguments.impute else "drop",
        auxiliary=arguments.auxiliary,
        imputations=imputations,
        survey=survey,
    )
    wording = {"title": arguments.title, "labels": _labels(arguments.label, model.spec.frame.table)}
    asked = {name: getattr(arguments, name) for name in ("values", "shift", "by", "margin")}
    wants_effects = (
        arguments.format == "csv"
        or len(model.spec.design.formula.contrastable) == 1
        or any(value is not None for value in (arguments.exposure, *asked.values()))
    )
    exposure = choose_exposure(model.spec.design, arguments.exposure) if wants_effects else None
    settings = {"draws": arguments.draws, "sampler": arguments.sampler}
    fit = model.fit_ml() if arguments.ml else model.fit(random_seed=arguments.seed, **settings)
    how = {"covariates": arguments.covariates, "check_link": arguments.check_link}
    options = {} if exposure is None else asked | how
    if page is not None:
        print(f"Wrote {fit.report(page, exposure, **wording, **options)}", file=sys.stderr)
    effects = None if exposure is None else fit.reported_effects(exposure, **options)
    _show(fit, effects, arguments.format)


def _labels(given: list[str], table: Any) -> dict[str, Any]:
    names: dict[str, str] = {}
    levels: dict[str, dict[str, str]] = {}
    for entry in given:
        key, _, text = entry.partition("=")
        if not key or not text:
            raise BayesbinError(f'Cannot read the label "{entry}". Write it as "rx=Treatment".')
        if key in table.columns or ":" not in key:
            names[key] = text
        else:
            column, _, level = key.partition(":")
            levels.setdefault(column, {})[level] = text
    return names | {n: (names[n], own) if n in names else own for n, own in levels.items()}


def _survey(arguments: argparse.Namespace) -> Any:
    from bayesbin.design.survey import Survey

    others = arguments.survey_strata, arguments.survey_psu, arguments.survey_domain
    if arguments.survey_weights is not None:
        return Survey(arguments.survey_weights, *others)
    if any(others):
        raise BayesbinError(
            "A survey needs --survey-weights. If all are equal, name a column of 1s."
        )
    return None


def _show(fit: Any, effects: Any, form: str) -> None:
    from bayesbin.io.export import to_csv

    spec = fit.spec
    if effects is None:
        wanted = "marginal effects" if spec.sampling.has_risks else "conditional odds ratios"
        hint = f"\n\nName an --exposure to see its {wanted}."
        print(f"{fit}{hint if spec.design.formula.contrastable else ''}")
        return
    if form == "text":
        print(f"{fit}\n\n{effects}")
        return
    dropped = [f"{spec.facts['Data']}."] if len(spec.frame.used) < len(spec.frame.table) else []
    if "Skipped" in spec.facts:
        dropped.append(f"Skipped {spec.facts['Skipped']}.")
    for name in ("Design", "Imputed", "Fraction of missing information", "Margin"):
        dropped += [f"{name}: {effects.facts[name]}."] if name in effects.facts else []
    for note in dict.fromkeys([*dropped, *fit.notes, *effects.notes]):
        print(f"Note: {note}", file=sys.stderr)
    print(to_csv(effects.summary()), end="")


def _table(arguments: argparse.Namespace, columns: list[Any]) -> Any:
    from bayesbin.datasets import load_data, packaged
    from bayesbin.io.reading import read_data

    if arguments.file in packaged() and not Path(arguments.file).is_file():
        return load_data(arguments.file)
    options = ("sheet", "header", "encoding", "sep", "decimal", "categorical", "totals")
    na_values: dict[Any, list[str]] = {}
    for given in arguments.na_values:
        named = re.fullmatch(r"([^=]*[^=<>])=(.+)", given)  # <=5 is a value, and names no column
        column, text = named.groups() if named else (None, given)
        na_values.setdefault(column, []).append(text)
    return read_data(
        arguments.file,
        formula=arguments.formula,
        columns=columns,
        names=arguments.names and [name.strip() for name in arguments.names.split(",")],
        na_values=na_values,
        row_numbers=True,
        **{name: getattr(arguments, name) for name in options},
    )


def _prior(text: str) -> tuple[str, Any]:
    from bayesbin.priors import distributions as priors

    kinds = {name: kind for name, kind in priors.PRIORS.items() if kind is not priors.Mixture}
    mistake = BayesbinError(f'Cannot read the prior "{text}". Write it as "age=Normal(0, 0.1)".')
    parts = re.fullmatch(r"(.+)=\s*(\w+)\s*\(([^()=]*)\)\s*", text)
    if parts is None:
        raise mistake
    kind = choose("distribution", parts[2], kinds)
    try:
        numbers = [float(number) for number in parts[3].split(",") if number.strip()]
    except ValueError:
        raise mistake from None
    if len(numbers) != len(kind.__dataclass_fields__):
        raise BayesbinError(f"{parts[2]} takes ({', '.join(kind.__dataclass_fields__)}).")
    return parts[1].strip(), kind(*numbers)
