"""The parts of the report that go into a paper: the result, two paragraphs, and the tables."""

import re

import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from bayesbin.io.rounding import for_a_paper
from tests.cases import table_t
from tests.report.test_report import Page

NOT_FOR_AN_EDITOR = (
    r"~|\[T\.|\b(factor|ns|log|I|Normal|Beta|strata)\(|\||MAD_SD|\bTry\b|\(\)|\brows?\b"
)
LABELS = {
    "chd69": "coronary heart disease",
    "dibpat": ("behaviour", {0: "type B", 1: "type A"}),
    "chol": "cholesterol",
}


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.setattr("bayesbin.report.pictures._drawn", lambda *arguments: [])
    return lambda fit, **options: Page(fit.report(tmp_path / "page.html", **options))


def test_a_labelled_report_opens_with_the_result_and_counts_everyone(report):
    wcgs = bb.load_data("wcgs")
    priors = {"dibpat": bb.sceptical("RR", 2)}
    formula = "chd69 ~ dibpat + ns(age, 3) + log(chol) + I(ncigs > 0)"
    fit = bb.logistic(formula, wcgs, exposure="dibpat", priors=priors).fit(random_seed=1)
    page = report(fit, title="Type A & <b>CHD", labels=LABELS)
    text, ratio = page["methods-and-results"], fit.effects().summary().estimate[3]
    assert "<h1>Type A &amp; &lt;b&gt;CHD</h1>" in page.source
    assert page.source.index("<section") == page.source.index('<section id="result"')
    assert page["result"].startswith(
        f"Comparing type A with type B, the risk ratio was {ratio:.2f}"
    )
    for words in [
        "Bayesian logistic regression of coronary heart disease on behaviour, adjusted for a "
        "natural cubic spline of age, the logarithm of cholesterol and whether ncigs was above 0",
        "The log odds ratio for behaviour had a normal prior with mean 0 and SD",
        "sceptical: a 5% chance that the RR reaches 2",
        "Of 3,152 people, 12 were excluded for missing values (cholesterol in 12), which left",
        "95% credible interval",
    ]:
        assert words in text
    assert not re.search(NOT_FOR_AN_EDITOR, text)
    known = wcgs.dropna()
    assert f"cholesterol, mean (SD) {known.chol.mean():.0f}" in page["data"]
    assert re.search(r"Analysed Dropped SMD People 3,152 3,140 12", page["data"])


def test_the_crude_estimate_is_of_the_people_who_were_analysed(report):
    table = table_t().assign(
        z=lambda df: df.z.mask((df.a == 1) & (df.y == 1) & (df.index % 2 == 0))
    )
    risks = table.dropna().groupby("a").y.mean()
    page = report(bb.logistic("y ~ a + z", table, exposure="a").fit_ml())
    assert f"Without adjustment, the risk ratio was {risks[1] / risks[0]:.2f}" in page.everything
    assert re.search("Crude RR .* Adjusted RR", page["crude-and-adjusted"])


def test_a_few_dropped_people_are_counted_but_not_described(report):
    table = table_t().assign(z=lambda df: df.z.mask(df.index == 3))
    page = report(bb.logistic("y ~ a + z", table, exposure="a").fit_ml())
    assert "Of 100 people, 1 was excluded" in page.everything and "Dropped" not in page["data"]


def test_grouped_rows_are_counted_as_people(report):
    counts = {"a": [0, 1, 1], "z": [0, 1, np.nan], "y": [10, 20, 5], "n": [50, 50, 25]}
    page = report(bb.logistic("cbind(y, n - y) ~ z", counts).fit_ml())
    assert "Of 125 people, 25 were excluded for missing values (z in 25)" in page.everything


def test_a_margin_and_named_priors_reach_the_probabilities(report):
    fit = bb.logistic("y ~ a", table_t()).fit(random_seed=1)
    priors = {"own": None, "doubter": bb.Interval("RR", 0.5, 2)}
    page = report(fit, margin=("RD", 0.4), priors=priors, rope=("OR", 0.5, 2))
    chance = fit.effects().probability("RD", below=0.4)
    assert "The margin was a risk difference of 40 percentage points." in page.everything
    assert f"was below the margin was {chance:.1%}" in page["methods-and-results"]
    assert re.search(
        rf"P\(RD < 0.4\) P\(0.5 < OR < 2\) own 1 vs 0 {chance:.3f} .* doubter", page["effects"]
    )
    with pytest.raises(bb.BayesbinError, match="posterior"):
        report(fit.model.fit_ml(), thresholds={"RR": 1})


@pytest.mark.parametrize(
    ("formula", "data", "options", "words"),
    [
        (
            "high_chol ~ female + factor(race)",
            "nhanes",
            {"exposure": "female", "survey": bb.Survey("weight", "stratum", "psu", "adult")},
            "31 primary sampling units.* approximation.* Of 8,591 people, 2,532 were outside",
        ),
        (
            "case ~ spontaneous + induced + strata(set)",
            "infert",
            {"exposure": "spontaneous"},
            r"83 matched sets.* increase of 1 in spontaneous, the conditional odds ratio was 7\.",
        ),
        (
            "survived ~ sex + age",
            "titanic",
            {"exposure": "sex", "case_control": True},
            "427 cases and 619 controls. Comparing male with female, the conditional odds ratio",
        ),
        (
            "chd69 ~ dibpat + chol",
            "wcgs",
            {"exposure": "dibpat", "missing": "impute"},
            "missing at random.* All 3,152 people were analysed. We imputed chol for 12",
        ),
    ],
)
def test_each_design_is_stated(report, formula, data, options, words):
    page = report(bb.logistic(formula, bb.load_data(data), **options).fit(random_seed=1))
    assert re.search(words, page["methods-and-results"])
    assert not re.search(NOT_FOR_AN_EDITOR, page["methods-and-results"])
    assert "Crude" in page["crude-and-adjusted"] and "Characteristics" in page["data"]


def test_named_priors_are_in_both_paragraphs(report):
    fit, priors = (
        bb.logistic("y ~ a", table_t()).fit(random_seed=1),
        {"firm": bb.sceptical("RR", 1.2)},
    )
    text = report(fit, priors=priors)["methods-and-results"]
    ratio = fit.compare_priors(priors).effects["firm"].summary().estimate[3]
    assert "Under the \u201cfirm\u201d prior, the log odds ratio for a had a normal prior" in text
    assert re.search(rf"risk ratio was {ratio:.2f} \(.*?\) under the \u201cfirm\u201d prior", text)


def test_subgroups_say_whom_they_leave_out_and_what_the_model_assumes(report):
    table = table_t().assign(ward=lambda df: (df.index % 2).where(df.index >= 7))
    page = report(bb.logistic("y ~ a + z", table, exposure="a").fit_ml(), by="ward")
    assert "The subgroups leave out 7 who lacked ward." in page["methods-and-results"]
    assert "log odds ratio to be the same at every value of ward" in page["methods-and-results"]
    assert "Crude: not adjusted" in page["crude-and-adjusted"]


@pytest.mark.parametrize(
    ("figures", "measure", "written"),
    [
        ([0.99, 0.9, 0.998], "OR", "0.990 (0.900 to 0.998)"),
        ([0.99, 0.9, 1.002], "OR", "0.99 (0.90 to 1.00)"),
        ([-0.003, -0.005, -0.0004], "RD", "-0.30 (-0.50 to -0.04)"),
    ],
)
def test_a_limit_that_stops_short_of_no_effect_is_not_rounded_onto_it(figures, measure, written):
    assert for_a_paper(pd.Series(figures, ["estimate", "ci_lower", "ci_upper"]), measure) == written
