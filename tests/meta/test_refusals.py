"""A table that is not a meta-analysis is refused before any sampling, with the way out."""

import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from tests.cases import read

BCG = read("bcg.csv")
TABLE = pd.DataFrame({"id": [*"abc"], "y": [-0.5, 0.1, -0.2], "se": [0.2, 0.3, 0.1]})


@pytest.mark.parametrize(
    ("formula", "table", "options", "message"),
    [
        ("y ~ 1", TABLE, {"std_error": None}, "exactly one of"),
        ("y ~ 1", TABLE, {"trials": "se"}, "exactly one of"),
        ("y ~ 1", TABLE, {"measure": "HR"}, "Unknown measure"),
        ("y ~ 1", TABLE, {"study": "ID"}, "Did you mean 'id'"),
        ("y ~ 1", TABLE, {"priors": {"Intercept": bb.Normal()}}, "'pooled', 'tau'"),
        ("y ~ 1", TABLE, {"priors": {"tau": bb.Flat()}}, "proper prior"),
        ("y ~ 1", TABLE, {"priors": {"pooled": bb.HalfNormal()}}, "can be negative"),
        ("y ~ 1", TABLE, {"priors": {"tau": bb.sceptical("OR", 0.5)}}, "a distribution"),
        ("y ~ 1", TABLE, {"priors": {"pooled": bb.sceptical("RR", 0.5)}}, "about the OR alone"),
        ("y ~ 1", TABLE, {"priors": {"tau": bb.Beta()}}, "for a risk"),
        ("log10(se) ~ 1", TABLE, {}, "natural logs"),
        ("y ~ 1", TABLE[:1], {}, "two or more"),
        ("y ~ 1", TABLE.assign(id=[*"aba"]), {}, "'a' has more than one row"),
        ("y ~ 1", TABLE.assign(id=["a", None, "c"]), {}, "missing in row 1"),
        ("y ~ 1", TABLE.assign(se=[0.2, np.nan, 0.1]), {}, "'se' is missing for study 'b'"),
        ("y ~ 1", TABLE.assign(se=[0.2, 0.1, 0]), {}, "is 0 for study 'c'"),
        ("y ~ 1", TABLE.assign(vi=0.1), {"std_error": "vi"}, "holds variances"),
        ("y ~ 1", TABLE.assign(y=[-5, 1, 2]), {"measure": "RD"}, "divide both by 100"),
        ("OR ~ 1", TABLE.assign(OR=np.exp(TABLE.y)), {}, r"write log\(OR\)"),
        ("rd ~ 1", TABLE.assign(rd=TABLE.y), {}, "does not hold the OR"),
        ("log_or ~ 1", TABLE.assign(log_or=TABLE.y), {"measure": "RD"}, "does not hold the RD"),
        ("log(y) ~ 1", TABLE.assign(y=[1, 0, 2]), {}, "undefined for study 'b'"),
        ("y ~ (1 | id)", TABLE, {}, "already lets the effect vary"),
        ("y ~ 0 + x", TABLE.assign(x=[1, 2, 4]), {}, "intercept is the pooled effect"),
        ("y ~ x + I(x^2)", TABLE.assign(x=[1, 2, 4]), {}, "too few"),
        ("y ~ x", TABLE.assign(x=1), {}, "constant"),
    ],
)
def test_estimates_are_refused(formula, table, options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.meta_analysis(formula, table, **{"study": "id", "std_error": "se"} | options)


@pytest.mark.parametrize(
    ("formula", "table", "message"),
    [
        ("cases ~ vaccine", BCG[1:], "'1' has one arm"),
        ("cases ~ vaccine", pd.concat([BCG, BCG[:1]]), "'1' has more than two rows"),
        ("cases ~ vaccine", BCG.assign(vaccine=[0, *BCG.vaccine[1:]]), "Both rows of study '1'"),
        ("cases ~ vaccine", BCG.assign(vaccine=[2, *BCG.vaccine[1:]]), "must have two values"),
        ("cases ~ vaccine", BCG.assign(cases=0, people=[0, *BCG.people[1:]]), "without people"),
        ("cases ~ vaccine", BCG.assign(cases=0), "Only 0 of the 13"),
        ("cases ~ vaccine", BCG.assign(people=100), "only 100 trials"),
        ("cases ~ 1", BCG, "to name the arm"),
        ("cases ~ vaccine * age", BCG.assign(age=range(26)), "one value for each study"),
        ("cases ~ vaccine + latitude", BCG, r"write vaccine \* latitude"),
        ("cases ~ vaccine:latitude", BCG, "needs 'vaccine' as a term"),
    ],
)
def test_arms_are_refused(formula, table, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.meta_analysis(formula, table, study="trial", trials="people")


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("y", [0.6, 1.1, 0.8], "none of them is negative"),
        ("y", [0.2, 1.1, 0.3], "none of them is negative"),
        ("log_rr", TABLE.y, "measure='RR'"),
    ],
)
def test_a_doubtful_scale_is_warned_of(name, values, message):
    with pytest.warns(bb.BayesbinWarning, match=message):
        bb.meta_analysis(f"{name} ~ 1", TABLE.assign(**{name: values}), study="id", std_error="se")


def test_differences_that_were_taken_for_log_ratios_are_warned_of():
    table = TABLE.assign(y=[-0.05, -0.08, -0.02], se=0.02)
    with pytest.warns(bb.BayesbinWarning, match="set measure='RD'"):
        bb.meta_analysis("y ~ 1", table, study="id", std_error="se")


def test_a_risk_ratio_with_risks_near_both_ends_is_refused():
    table = {"id": [*"aabbcc"], "x": [0, 1] * 3, "y": [9, 4, 58, 54, 59, 60], "n": 60}
    with pytest.raises(bb.BayesbinError, match="towards no effect"):
        bb.meta_analysis("y ~ x", table, study="id", trials="n", measure="RR", random_seed=1)
