import csv
import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from bayesbin.io.rounding import for_a_paper
from tests.cases import table_t, two_arms

AWKWARD = "=<b>1|2</b> & 50% $x_1$ \\end{table}"


@pytest.fixture
def trial():
    return bb.load_data("indo_rct")


def ml(formula, data, **options):
    return bb.logistic(formula, data, **options).fit_ml()


def rows(table):
    return [[cell.strip() for cell in row] for row in table.table.to_numpy()]


def test_the_cells_are_those_worked_by_hand(trial):
    labels = {"rx": ("Treatment", {0: "Placebo", 1: "Indomethacin"}), "risk": "risk score"}
    fits = {"Crude": ml("outcome ~ rx", trial), "Adjusted": ml("outcome ~ rx + risk", trial)}
    table = bb.table(fits, labels=labels)
    assert list(table.table)[:3] == ["Treatment", "Events/people (%)", "Crude RR (95% CI)"]
    assert [row[:4] for row in rows(table)] == [
        ["Placebo", "52/307 (16.9)", "1 (reference)", "0 (reference)"],
        ["Indomethacin", "27/295 (9.2)", "0.54 (0.35 to 0.84)", "-7.8 (-13.1 to -2.5)"],
    ]
    assert "Adjusted: adjusted for risk score; marginal, averaged over everyone." in table.notes
    assert not any("different people" in note for note in table.notes)


def test_a_posterior_has_credible_intervals_and_each_level_its_risk():
    fit = bb.logistic("y ~ a", two_arms([2000, 1000], [10000, 10000]), trials="n").fit(
        random_seed=1
    )
    table = bb.table(fit, "risk", ci_prob=0.9)
    assert list(table.table)[-1] == "Risk, % (90% CrI)"
    assert [row[-1][:4] for row in rows(table)] == ["20.0", "10.0"]


def test_levels_and_subgroups_are_counted_as_pandas_counts_them(titanic):
    effects = ml("survived ~ passenger_class * sex", titanic).effects("passenger_class", by="sex")
    want = titanic.groupby(["sex", "passenger_class"]).survived.agg(["sum", "size"])
    counted = [row[1].split()[0] for row in rows(bb.table(effects)) if row[1]]
    assert counted == [f"{events}/{people}" for events, people in want.to_numpy()]


def test_another_reference_moves_the_counts_with_it(trial):
    table = bb.table(ml("outcome ~ rx", trial).effects(values=(1, 0)), "RR")
    assert rows(table)[0] == ["1", "27/295 (9.2)", "1 (reference)"]


def test_a_continuous_exposure_has_everyones_counts(trial):
    fit = ml("outcome ~ age", trial)
    assert rows(bb.table(fit.effects(shift=10)))[0][:2] == ["Per increase of 10", "79/602 (13.1)"]
    two_values = [row[:2] for row in rows(bb.table(fit.effects(values=(30, 60))))]
    assert two_values == [["Everyone", "79/602 (13.1)"], ["30", ""], ["60", ""]]


def test_classical_results_stand_beside_fits():
    data, methods = table_t(), bb.classical
    results = {
        "Crude": methods.two_by_two("y ~ a", data),
        "Pooled": methods.mantel_haenszel("y ~ a", data, strata="z"),
        "Weighted": methods.iptw("y ~ a + z", data, "a"),
        "Model": ml("y ~ a * z", table_t("trials"), trials="n"),
    }
    table = bb.table(results, "RD")
    assert [cell[:4] for cell in rows(table)[1][-2:]] == ["16.0", "16.0"]
    assert table.table.shape[1] == 6
    assert table.notes[2].startswith("Pooled: adjusted for z; conditional")
    assert not any("different people" in note for note in table.notes)


def test_different_people_are_noticed_even_when_their_counts_agree(trial):
    alike = trial.index[(trial.rx == 0) & (trial.outcome == 0)]
    trial = trial.assign(u=trial.age.drop(alike[:5]), v=trial.risk.drop(alike[5:10]))
    fits = {"U": ml("outcome ~ rx + u", trial, exposure="rx"), "V": ml("outcome ~ rx + v", trial)}
    assert "different people, although they are as many" in bb.table(fits).footnotes[-1]
    fits["All"] = ml("outcome ~ rx", trial)
    assert rows(bb.table(fits))[0][1:4] == ["52/302 (17.2)", "52/302 (17.2)", "52/307 (16.9)"]


def test_the_same_people_in_another_order_are_the_same(trial):
    shuffled = trial.sample(frac=1, random_state=1).reset_index(drop=True)
    table = bb.table({"A": ml("outcome ~ rx", trial), "B": ml("outcome ~ rx + age", shuffled)})
    assert not any("different people" in note for note in table.notes)


def test_labels_stay_text_in_every_export(trial, tmp_path):
    labels = {"rx": (AWKWARD, {0: AWKWARD, 1: "[b]"})}
    table = bb.table({AWKWARD: ml("outcome ~ rx", trial)}, labels=labels, title=AWKWARD)
    page = ElementTree.fromstring(table._repr_html_())
    assert [page.find(f".//{tag}").text for tag in ("strong", "th", "td")] == [AWKWARD] * 3
    assert "<b>" not in table.to_html() + table.to_markdown()
    cells = list(csv.reader(io.StringIO(table.to_csv())))
    assert cells[1][0] == f"'{AWKWARD}"
    assert not any(cell.startswith(("=", "-")) for row in cells for cell in row)
    lines = [line for line in table.to_markdown().splitlines() if line.startswith("|")]
    assert {line.replace("\\|", "").count("|") for line in lines} == {5}
    latex = table.to_latex()
    assert latex.count("\\end{table}") == 1
    assert r"\& 50\% \$x\_1\$ \textbackslash{}end\{table\}" in latex
    assert "\n{[}b{]} & " in latex
    table.to_latex(tmp_path / "table.tex")
    assert (tmp_path / "table.tex").read_text() == latex


@pytest.mark.parametrize(
    ("figures", "measure", "text"),
    [
        ((0.9612, 0.7801, 1.1449), "RR", "0.96 (0.78 to 1.14)"),
        ((1.0021, 1.0008, 1.0034), "RR", "1.002 (1.001 to 1.003)"),
        ((0.05, 0.004, 0.6), "OR", "0.05 (0.0040 to 0.60)"),
        ((-0.0003, -0.0005, -0.0001), "RD", "-0.03 (-0.05 to -0.01)"),
        ((np.inf, 1.5, np.inf), "RR", "infinity (1.50 to infinity)"),
        ((0.0, np.nan, np.nan), "RR", "0.00 (no interval)"),
        ((np.nan, np.nan, np.nan), "RD", "not estimable"),
    ],
)
def test_rounding_never_hides_an_interval(figures, measure, text):
    assert for_a_paper(pd.Series(figures, ["estimate", "ci_lower", "ci_upper"]), measure) == text


def test_results_that_share_no_rows_are_refused(trial):
    fit = ml("outcome ~ rx + age", trial, exposure="rx")
    refused = {
        "one exposure": {"A": fit, "B": fit.effects("age")},
        "same reference": {"A": fit, "B": fit.effects(values=(1, 0))},
        "does not contrast": {"A": fit.slopes("age")},
        "pairs=True": ml("outcome ~ factor(site)", trial[trial.site < 4]).effects(pairs=True),
        "Give a fit": {"A": fit.model},
        "Give a dict": [fit],
    }
    for message, fits in refused.items():
        with pytest.raises(bb.BayesbinError, match=message):
            bb.table(fits)
    with pytest.raises(bb.BayesbinError, match="Did you mean 'RR'"):
        bb.table(fit, ["rr"])
