"""The report shows what the results show, hides nothing that is wrong, and names nobody."""

import base64
import html
import os
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from bayesbin.cli import main
from bayesbin.io.rounding import formatted
from bayesbin.report import pictures
from bayesbin.results.display import printed
from tests.cases import case_model, table_t

SEPARATED = {"a": [0, 1], "y": [0, 5], "n": [10, 10]}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.tags = path.read_text("utf-8"), []
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def __getitem__(self, section):
        found = re.search(f'<section id="{section}".*?</section>', self.source, re.DOTALL)
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", found[0])).split()) if found else ""

    @property
    def images(self):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        return [ElementTree.fromstring(base64.b64decode(s.partition(",")[2])) for s in sources]

    @property
    def everything(self):
        return html.unescape(self.source) + " ".join("".join(i.itertext()) for i in self.images)


@pytest.fixture
def report(tmp_path):
    return lambda fit, **options: Page(fit.report(tmp_path / "page.html", **options))


@pytest.fixture
def undrawn(monkeypatch):
    """Pictures are most of a report's time, so tests of its words go without."""
    monkeypatch.setattr(pictures, "_drawn", lambda *arguments: [])


def rows_of(result):
    return [" ".join(map(str, row)) for row in formatted(printed(result).table).to_numpy()]


@pytest.mark.slow
def test_every_section_holds_the_results_own_figures(report):
    wcgs = bb.load_data("wcgs")
    fit = bb.logistic("chd69 ~ dibpat + chol", wcgs, exposure="dibpat").fit(random_seed=77)
    settings, page = dict(matplotlib.rcParams), report(fit)
    assert dict(matplotlib.rcParams) == settings
    assert not plt.get_fignums()
    results = {
        "effects": [fit.effects()],
        "model": [fit],
        "priors": [fit.model, fit.model.sample_prior(random_seed=77).effects()],
        "checks": [fit.check()["calibration"], fit.check()["scores"]],
        "prior-sensitivity": [fit.power_scale()],
    }
    for section, shown in results.items():
        assert all(row in page[section] for result in shown for row in rows_of(result)), section
    assert "3,140 rows used, 12 rows dropped for missing values (chol: 12)" in page["data"]
    assert "Verdict passed" in page["diagnostics"]
    assert f"Seed 77 bayesbin {bb.__version__}" in page["versions-and-seed"]
    ratio = fit.effects().summary().iloc[3]
    said = "ratio was {estimate:.2f} (95% credible interval {ci_lower:.2f} to {ci_upper:.2f})"
    said = said.format(**ratio)
    assert said in page["methods-and-results"]
    assert "Of 3,152 people, 12 were excluded for missing values" in page["methods-and-results"]
    assert len(page.images) == 12


def test_the_paragraph_gives_the_known_answer_the_right_way_round(report, undrawn):
    page = report(bb.logistic("y ~ a * z", table_t()).fit_ml(), exposure="a", covariates="fixed")
    assert re.search(
        r"Comparing a = 1 with a = 0, the risk ratio was 1.62 \(95% confidence interval 0.87 to "
        r"3.00\), the risk difference was 16.0 percentage points .* odds ratio was 2.06 "
        r".* risk was 42.0% .* with a = 1, and 26.0% .* Without adjustment.* 2.67",
        page["methods-and-results"],
    )
    assert "in 33 (33.0%): 9 of 50 (18.0%) with a = 0 and 24 of 50" in page["methods-and-results"]
    assert "uses no prior" in page["priors"]
    assert not page["warnings"]


def test_labels_stay_text_and_nothing_is_fetched_or_run(report):
    evil = ["<script>alert(1)</script> $\\x$ {{ 7*7 }}", '"><img src=//x onerror=alert(1)> 治療']
    table = table_t().assign(a=lambda df: np.take(evil, df.a)).rename(columns={"a": "<b>arm"})
    page = report(bb.logistic("y ~ `<b>arm`", table).fit_ml())
    assert all(label in page["effects"] for label in evil)
    assert not {"script", "link", "iframe", "object", "b"} & {tag for tag, _ in page.tags}
    for _, attributes in page.tags:
        assert not any(name.startswith("on") for name in attributes)
        assert attributes.get("src", "data:").startswith("data:")
        assert attributes.get("href", "#").startswith("#")
    assert not any("script" in node.tag for image in page.images for node in image.iter())


@pytest.mark.slow
def test_no_row_is_named_even_when_it_is_influential(report):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": [*rng.normal(size=39), 30], "name": "Ann Example"})
    table["y"] = np.append(table.x[:-1] + rng.normal(size=39), -30)
    table.index = [f"patient-{row}" for row in range(40)]
    fit = bb.Model("y ~ x", table, family="gaussian").fit(random_seed=1)
    assert fit.check()["influence"].summary().cooks_distance.idxmax() == "patient-39"
    page = report(fit)
    assert "lean heavily on a few people" in page["warnings"]
    assert not re.search("patient-|Ann Example", page.everything)


def test_failed_sampling_leads_the_page_and_the_paragraph(report, undrawn):
    stuck = np.random.default_rng(1).normal(size=(4, 200, 2)) / 20 + np.arange(4)[:, None, None] / 4
    page = report(bb.logistic("y ~ a", table_t()).from_draws(stuck, random_seed=1))
    assert page["warnings"].startswith("Sampling failed: do not report")
    assert "Results The sampler did not converge" in page["methods-and-results"]
    assert page.source.index('id="warnings"') < page.source.index('id="result"')
    assert "FAILED" in page["diagnostics"]
    assert "Normal(" not in page.everything


def test_every_kind_of_warning_stays_in_the_box(report, undrawn, wells):
    wrong = {"a": bb.Normal(-3, 0.2)}
    fits = {
        "No estimate exists": bb.logistic("y ~ a", SEPARATED, trials="n").fit_ml(),
        "not linear": bb.logistic("switch ~ arsenic", wells).fit_ml(),
        "conflicts with the data": bb.logistic("y ~ a", table_t(), priors=wrong).fit(random_seed=1),
        "saw no outcome": bb.logistic("y ~ a", table_t()).sample_prior(random_seed=1),
    }
    for words, fit in fits.items():
        page = report(fit)
        assert words in page["warnings"]
        assert words not in page["methods-and-results"]
        assert not re.search(r"\bnan\b|was -[ .]", page["methods-and-results"])


@pytest.mark.slow
def test_a_refit_is_declared_and_diagnosed(report, undrawn, wells):
    fit = bb.log_binomial("switch ~ assoc + arsenic", wells).fit(random_seed=1)
    page = report(fit, exposure="assoc")
    assert "refitted" in page["warnings"]
    assert "The refit behind the effects" in page["diagnostics"]


def test_without_an_exposure_the_paragraph_gives_the_coefficients(report, undrawn):
    page = report(bb.logistic("y ~ a + z", table_t()).fit(random_seed=1))
    assert "Name the exposure" in page["effects"]
    assert "the conditional odds ratio for a was" in page["methods-and-results"]
    assert "risk ratio" not in page["methods-and-results"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "family", "measure"),
    [
        ("chd69 ~ dibpat + offset(log(followup_days))", "poisson", "rate ratio"),
        ("ncigs ~ dibpat", "negative_binomial", "mean ratio"),
        ("sbp ~ dibpat", "gaussian", "mean difference"),
    ],
)
def test_other_families_name_their_own_measures(report, formula, family, measure):
    model = bb.Model(formula, bb.load_data("wcgs")[:600], family=family)
    page = report(model.fit(random_seed=1))
    assert f"the {measure} was" in page["methods-and-results"]
    assert not re.search("odds|risk", page["methods-and-results"] + page["effects"])


@pytest.mark.slow
def test_varying_terms_are_reported_without_listing_the_groups(report):
    fit = case_model("cbpp_random_intercept").fit(random_seed=1)
    page = report(fit, exposure="period")
    assert all(row in page["effects"] for row in rows_of(fit.effects("period")))
    assert "integrated over the random effects" in page["methods-and-results"]
    assert all("sd(herd)" in page[name] for name in ("model", "priors", "prior-sensitivity"))
    assert "Verdict passed Sampler Hamiltonian" in page["diagnostics"]
    assert "Intercept|herd" not in page.everything


@pytest.mark.slow
def test_a_loaded_fit_gives_the_same_page(report, tmp_path):
    fit = bb.logistic("y ~ a", table_t()).fit(random_seed=1)
    fit.save(tmp_path / "fit.nc")
    assert report(fit).source == report(bb.load(tmp_path / "fit.nc")).source


def test_a_mistake_writes_nothing_and_harms_no_file(tmp_path, undrawn, monkeypatch):
    fit, page = bb.logistic("y ~ a", table_t()).fit_ml(), tmp_path / "page.html"
    page.write_text("earlier")
    (tmp_path / "data.csv").write_text("y,a")
    for path, options, message in [
        (page, {"exposure": "b"}, "Unknown exposure"),
        (tmp_path / "data.csv", {}, "another kind of file"),
        (tmp_path / "absent" / "page.html", {}, "no such folder"),
        (tmp_path / "page.pdf", {}, "End the name in .html"),
        (tmp_path, {}, "a folder"),
        (None, {}, "path"),
    ]:
        with pytest.raises(bb.BayesbinError, match=message):
            fit.report(path, **options)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(bb.BayesbinError, match="No space"):
        fit.report(page)
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {
        "page.html": "earlier",
        "data.csv": "y,a",
    }


@pytest.mark.slow
def test_the_command_passes_its_options_and_keeps_its_output(tmp_path, capsys):
    command = ["fit", "titanic", "survived ~ sex + age", "--exposure", "age", "--shift", "10"]
    command += ["--by", "sex", "--covariates", "fixed", "--seed", "3", "--format", "csv"]
    assert main(command) == 0
    alone = capsys.readouterr().out
    assert main([*command, "--report", str(tmp_path / "page.html")]) == 0
    assert capsys.readouterr().out == alone
    effects = Page(tmp_path / "page.html")["effects"]
    assert "female age + 10 vs age" in effects
    assert "covariates fixed" in effects


def test_the_command_never_writes_over_its_input(tmp_path, capsys):
    table_t().to_csv(data := tmp_path / "data.html", index=False)
    (tmp_path / "link.html").symlink_to(data)
    before = data.read_bytes()
    assert main(["fit", str(data), "y ~ a", "--report", str(tmp_path / "link.html")]) == 2
    assert "is the data file" in capsys.readouterr().err
    assert data.read_bytes() == before


def test_the_command_reports_other_families(tmp_path, undrawn):
    command = ["fit", "wcgs", "sbp ~ dibpat", "--family", "gaussian", "--ml"]
    assert main([*command, "--report", str(tmp_path / "page.html")]) == 0
    gap = bb.load_data("wcgs").groupby("dibpat").sbp.mean().diff()[1]
    assert f"mean difference was {gap:.2f}" in Page(tmp_path / "page.html")["methods-and-results"]
