"""Data and outside answers that the tests share."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

import bayesbin as bb

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference"
STORED = Path(__file__).parent / "stored"
VALUES = {case["id"]: case for case in json.loads((REFERENCE / "values.json").read_text())}
POSTERIORS = {case["id"]: case for case in json.loads((REFERENCE / "posteriors.json").read_text())}
LINKS = ["logit", "log", "identity", "probit", "cloglog"]
FIGURES = ["estimate", "std_error", "ci_lower", "ci_upper"]


def read(name):
    path = ROOT / "data" / name
    return pd.read_csv(path if path.exists() else REFERENCE / name)


def case_data(case):
    df = read(case["data"]) if isinstance(case["data"], str) else pd.DataFrame(case["data"])
    for column, expression in case.get("derive", {}).items():
        df[column] = eval(expression, {"df": df, "np": np})
    return df


def case_model(name, **options):
    case = VALUES[name]
    return bb.Model(case["formula"], case_data(case), link=case["link"], **options)


def r_name(term):
    """A coefficient's name as R prints it."""
    return "(Intercept)" if term == "Intercept" else re.sub(r"\[(?:T\.)?([^]]*)\]", r"\1", term)


def labelled(quantity, series):
    return {f"{quantity}[{r_name(term)}]": value for term, value in series.items()}


def assert_matches(name, got):
    """Check the figures in `got` against a case, within the case's own tolerance."""
    case = VALUES[name]
    tolerance = case["tolerance"]
    assert got, "nothing was compared"
    for key, value in got.items():
        want = case["values"][key]
        allowed = tolerance["abs"] + tolerance["rel"] * abs(want)
        allowed = tolerance.get("abs_by_name", {}).get(key, allowed)
        assert abs(value - want) <= allowed, f"{name}: {key} is {value}, not {want}"


def known(name, got):
    """The entries of `got` that a case has a figure for."""
    return {key: value for key, value in got.items() if key in VALUES[name]["values"]}


def assert_quantile(draws, probability, want):
    """The share of draws below a true quantile, to four Monte Carlo errors of 1,000 draws."""
    error = np.sqrt(probability * (1 - probability) / 1000)
    assert abs((np.asarray(draws) < want).mean() - probability) <= 4 * error


def table_t(form="people"):
    """Four cells whose standardised risks under `y ~ a * z` are 0.26 and 0.42."""
    cells = pd.DataFrame(
        {"z": [0, 0, 1, 1], "a": [0, 1, 0, 1], "y": [4, 6, 5, 18], "n": [40, 20, 10, 30]}
    )
    if form == "trials":
        return cells
    weighted = pd.concat([cells.assign(y=1, n=cells.y), cells.assign(y=0, n=cells.n - cells.y)])
    weighted = weighted.reset_index(drop=True)
    if form == "weights":
        return weighted
    return weighted.loc[weighted.index.repeat(weighted.n)].drop(columns="n").reset_index(drop=True)


def two_arms(events, trials):
    return pd.DataFrame({"a": [0, 1], "y": events, "n": trials})


def by_measure(result, column="estimate"):
    return result.summary().set_index("measure")[column]


def coefficient_draws(fit):
    coef = fit.idata.posterior["coef"]
    return pd.DataFrame(coef.values.reshape(-1, coef.sizes["term"]), columns=coef.term.values)


def prior_from(entry):
    arguments = {key: value for key, value in entry.items() if key != "dist"}
    if "components" in arguments:
        arguments["components"] = [prior_from(part) for part in arguments["components"]]
    return getattr(bb, entry["dist"])(**arguments)


def posterior_model(name):
    case = POSTERIORS[name]
    priors = {key: prior_from(entry) for key, entry in case.get("priors", {}).items()}
    options = {key: case.get(key) for key in ("link", "trials", "exposure")}
    return bb.Model(case["formula"], case_data(case), priors=priors, **options)


def assert_posterior(name, fit):
    case = POSTERIORS[name]
    checks = [(coefficient_draws(fit), case["coefficients"])]
    if "effects" in case:
        checks.append((fit.effects(covariates="fixed").draws, case["effects"]))
    for draws, quantiles in checks:
        for quantity, want in quantiles.items():
            for key, probability in [("q025", 0.025), ("median", 0.5), ("q975", 0.975)]:
                assert_quantile(draws[quantity], probability, want[key])
