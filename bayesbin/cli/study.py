"""`bayesbin study`."""

import argparse
import sys
from typing import Any

from bayesbin.errors import BayesbinError

_DESCRIPTION = """\
How much does a prior matter at this sample size?

Data sets are drawn from logit(p) = -2 + 0.8 x. Each is fitted by maximum likelihood (ml) and under
three priors on the slope: Normal(0.5, 0.5) (informative), Normal(0, 2.5) (weak) and
Normal(-0.5, 0.25) (wrong). The table gives each method's bias, RMSE, coverage, interval width and
power, for the slope and for the RD, RR and OR of x = 1 against x = 0.
"""
_EXAMPLES = """\
examples:
  bayesbin study --example
  bayesbin study --replicates 200 --seed 1
  bayesbin study --sizes 20 50 200 --jobs 2 --folder runs/priors --format csv
"""


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "study",
        help="simulate how much a prior matters at each sample size",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=run)
    option = parser.add_argument
    option("--sizes", type=sizes, nargs="+", metavar="N", help="people in a set (10 100 1000)")
    option("--replicates", type=int, metavar="N", help="data sets of each size (1000)")
    option("--seed", type=int, metavar="N", help="repeats a run, whatever the number of workers")
    option("--jobs", type=int, dest="n_jobs", metavar="N", help="workers (1); -1 uses every core")
    option("--folder", metavar="PATH", help="keep finished work here, and resume from it")
    option("--example", action="store_true", help="show one data set of each size instead")
    option("--fresh", action="store_true", help="with --example: draw new data from the seed")
    option(
        "--format",
        choices=["text", "csv"],
        default="text",
        help="csv prints only the table; notes go to standard error",
    )


def sizes(text: str) -> list[int]:
    return [int(size) for size in text.split(",") if size]


def run(arguments: argparse.Namespace) -> None:
    from bayesbin.io.export import to_csv
    from bayesbin.simulation.course import course_example, prior_study

    names = ("sizes", "replicates", "n_jobs", "folder")
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if "sizes" in given:
        given["sizes"] = [size for group in given["sizes"] for size in group]
    if arguments.example and given.keys() - {"sizes"}:
        raise BayesbinError(
            "--example shows one data set of each size. Give only --sizes, --fresh, --seed and "
            "--format."
        )
    if arguments.fresh and not arguments.example:
        raise BayesbinError("--fresh is for --example. A study always draws new data.")
    if arguments.fresh:
        given["fresh"] = True
    result: Any = (course_example if arguments.example else prior_study)(
        random_seed=arguments.seed, **given
    )
    if arguments.format == "text":
        print(result)
        return
    seed = [f"The seed was {result.random_seed}."] * (arguments.seed is None)
    for note in (*getattr(result, "notes", ()), *seed):
        print(f"Note: {note}", file=sys.stderr)
    print(to_csv(result.summary()), end="")
