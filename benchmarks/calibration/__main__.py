"""Check that posteriors are calibrated, and print the tables of docs/calibration.md."""

import argparse
import time
import warnings
from functools import partial
from itertools import cycle, product
from math import ceil

import pandas as pd

import bayesbin as bb
from bayesbin._numerics.blocks import without_progress
from benchmarks.calibration import coverage, defaults, ranks, surveys
from benchmarks.calibration.group_ranks import group_ranks
from benchmarks.calibration.joint_ranks import joint_ranks
from benchmarks.calibration.problems import PRIORS, awkward
from benchmarks.calibration.quadrature import quadrature_trial
from benchmarks.calibration.robustness import (
    maximum_trial,
    nuts_trial,
    only_hmc,
    posterior_trial,
)

# Of thousands of gaps, Monte Carlo error alone takes hardly one in a hundred runs past this.
MOST_DEPARTURE = 4.8
LEAST_P_VALUE = 0.01 / 42
LEAST_COVERAGE = 0.89  # four Monte Carlo errors below 95%, in 200 data sets
# NUTS compiles once for each link, number of coefficients and kind of prior.
COMPARED = [
    ("logit", 3, "mixture"),
    ("logit", 4, "heavy"),
    ("logit", 8, "conflict"),
    ("logit", 20, "default"),
    ("log", 3, "default"),
    ("log", 5, "heavy"),
    ("identity", 3, "conflict"),
    ("identity", 6, "default"),
    ("log", 20, "default"),
    ("identity", 20, "conflict"),
    ("logit", 12, "heavy"),
]


def show(table):
    print(table.to_string(float_format="{:.3g}".format), end="\n\n", flush=True)


def simulation_based(many):
    studies = product(ranks.PRIORS, [20, 200])
    table = pd.concat({s: ranks.judged(ranks.ranks(*s, many(1000))) for s in studies})
    show(table.unstack(sort=False))
    return table.p_value.min() > LEAST_P_VALUE


def hmc(many):
    with only_hmc():
        found = {
            k: ranks.judged(ranks.ranks(k, 100, many(300), covariates=18)) for k in ranks.PRIORS
        }
        show(pd.concat(found).unstack(sort=False))
        return PARTS["exact"](many) and pd.concat(found).p_value.min() > LEAST_P_VALUE


def joint_priors(many):
    found = {link: ranks.judged(joint_ranks(link, 60, many(500))) for link in ranks.PRIORS}
    with only_hmc():
        for link in ("log", "identity"):
            found[f"{link}, hmc"] = ranks.judged(joint_ranks(link, 60, many(200), seed=1))
    show(pd.concat(found).unstack(sort=False))
    return pd.concat(found).p_value.min() > LEAST_P_VALUE


def multilevel(many):
    studies = product(ranks.PRIORS, [False, True])
    table = pd.concat({s: ranks.judged(group_ranks(*s, many(200))) for s in studies})
    show(table.rename_axis(["link", "slopes", "parameter"]))
    return table.p_value.min() > LEAST_P_VALUE


def default_coverage(scenarios, many):
    table = pd.DataFrame(
        {name: defaults.coverage(draw, many(200)) for name, draw in scenarios.items()}
    ).T
    show(table)
    judged = table.drop(defaults.FEW_EVENTS, errors="ignore")  # a known limit, shown for its figure
    return judged[["difference", "ratio"]].min(axis=None) >= LEAST_COVERAGE


def planted_fault(many):
    with ranks.dropped_jacobian():
        found = {link: ranks.judged(ranks.ranks(link, 20, 200)) for link in ("log", "identity")}
    show(pd.concat(found).unstack(sort=False))
    return all(table.p_value.min() < LEAST_P_VALUE for table in found.values())


def trials(trial, count, structures=(None,)):
    """One row for each awkward problem. A crash is counted, and named so that it can be rerun."""
    rows = []
    for number, structure in zip(range(count), cycle(structures)):
        problem = awkward(number, structure)
        row = {"link": problem.link, "size": len(problem.terms) + 1, "prior": problem.belief}
        try:
            found = trial(problem, number)
            row |= {"crashed": False} | (found if isinstance(found, dict) else {"gap": found})
        except Exception as error:
            print(f"awkward({number}, {structure}) raised {error!r}", flush=True)
            row["crashed"] = True
        rows.append(row)
    return pd.DataFrame(rows)


def awkward_posteriors(many):
    table = trials(posterior_trial, many(1000))
    counts = dict.fromkeys(["hmc", "nuts", "warned", "invalid", "crashed"], "sum")
    sizes = pd.cut(table["size"], [0, 4, 8, 12, 40])
    figures = {"prior": "size", **counts, "seconds": "max"}
    show(table.groupby([sizes, "link"]).agg(figures).rename(columns={"prior": "problems"}))
    show(table[table.nuts | table.warned | table.invalid | table.crashed])
    return not (table.crashed.any() or table.invalid.any())


def awkward_maxima(many):
    table = trials(lambda problem, number: maximum_trial(problem), many(1000))
    allowed = table.separated.map({True: 1e-2, False: 1e-4})
    table["worse"], table["better"] = table.shortfall > allowed, table.shortfall < -allowed
    table["uncompared"] = table.shortfall.isna()
    counted = ["boundary", "separated", "worse", "better", "uncompared", "invalid", "crashed"]
    figures = {"prior": "size", **dict.fromkeys(counted, "sum"), "shortfall": "max"}
    show(table.groupby("link").agg(figures).rename(columns={"prior": "problems"}))
    return not table[["worse", "invalid", "crashed"]].any(axis=None)


def agreement(trial, structures, count, many):
    table = trials(trial, many(count), structures)
    show(table.groupby(["link", "size", "prior"]).gap.agg(["size", "count", "median", "max"]))
    show(table.nlargest(3, "gap"))
    if "sampler" in table:
        show(table.groupby("sampler").gap.agg(["count", "median", "max"]))
    return not table.crashed.any() and table.gap.max() < MOST_DEPARTURE


def population_coverage(many):
    found = coverage.intervals(400, many(1000)).groupby("covariates").mean()
    print(f"True RD: {coverage.true_difference():.4f}")
    show(found)
    return abs(found.coverage["sampled"] - 0.95) < 3 * (0.95 * 0.05 / many(1000)) ** 0.5


def survey_coverage(many):
    designs = [(15, 2, "logit"), (15, 2, "log"), (8, 2, "logit"), (40, 3, "logit")]
    table = pd.concat({design: surveys.coverage(*design, many(500)) for design in designs})
    show(table)
    return table.xs("posterior", level="method").min(axis=None) > 0.92


PARTS = {
    "surveys": survey_coverage,
    "ranks": simulation_based,
    "fault": planted_fault,
    "awkward": awkward_posteriors,
    "nuts": partial(agreement, nuts_trial, COMPARED, 220),
    "exact": partial(
        agreement, quadrature_trial, list(product(["logit", "log", "identity"], [2], PRIORS)), 144
    ),
    "maxima": awkward_maxima,
    "coverage": population_coverage,
    "hmc": hmc,
    "joint": joint_priors,
    "multilevel": multilevel,
    "defaults": partial(default_coverage, defaults.SCENARIOS),
    "groups": partial(default_coverage, defaults.WITH_GROUPS),
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="all of them by default")
    parser.add_argument("--share", type=float, default=1, help="of the full number of problems")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", bb.BayesbinWarning)
    failed = False
    for name in arguments.parts or PARTS:
        print(f"== {name}", flush=True)
        started = time.process_time()
        with without_progress():
            passed = PARTS[name](lambda count: max(ceil(count * arguments.share), 1))
        verdict = "passed" if passed else "FAILED"
        print(f"{name} {verdict} in {time.process_time() - started:.0f} s of CPU\n", flush=True)
        failed |= not passed
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
