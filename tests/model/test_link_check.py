"""A log or identity link that cannot describe the data gives no number unasked."""

import warnings
import weakref

import pytest

import bayesbin as bb
from bayesbin.cli import main
from tests.cases import REFERENCE, STORED, VALUES, by_measure, read

FORMULA = "death ~ high + age + male"


@pytest.fixture(scope="module", params=["fit", "fit_ml"])
def misfit(request):
    model = bb.log_binomial(FORMULA, read("flchain.csv"), exposure="high")
    return model.fit(random_seed=1) if request.param == "fit" else model.fit_ml()


def test_effects_are_refused_with_both_figures(misfit):
    with pytest.raises(
        bb.BayesbinError, match=r"RR is 1\.00 .* logit link it is 1\.6[456] \(1\.5.*check_link"
    ):
        misfit.effects()
    with pytest.warns(bb.BayesbinWarning, match="cannot describe"):
        effects = misfit.effects(check_link=False)
    assert pytest.approx(1.003, abs=0.005) == by_measure(effects).RR
    assert "cannot describe" in str(effects)
    assert "presses on the boundary" in " ".join(misfit.notes)
    assert "cannot describe" in " ".join(misfit.check().problems)


@pytest.mark.slow
def test_what_rests_on_effects_is_refused_too(misfit, tmp_path):
    calls = [misfit.attributable_fraction, lambda **o: misfit.report(tmp_path / "p.html", **o)]
    if hasattr(misfit, "sampler"):
        calls += [misfit.power_scale, misfit.tipping_point]
        calls += [lambda **o: misfit.compare_priors({"doubt": bb.Normal(0, 0.002)}, **o)]
    for call in calls:
        with pytest.raises(bb.BayesbinError, match="cannot describe"):
            call()
        with pytest.warns(bb.BayesbinWarning, match="cannot describe"):
            call(check_link=False)


@pytest.mark.parametrize("exposure", [None, "high"])
def test_other_figures_warn(exposure):
    data = read("flchain.csv")
    fit = bb.log_binomial(FORMULA, data, exposure=exposure).fit(random_seed=1)
    for call in (
        fit.conditional_effects,
        lambda: fit.predict(data[:3]),
        lambda: fit.curve("age", grid=[60, 70]),
        lambda: fit.slopes("age"),
        lambda: fit.individual_effects("high", new_data=data[:3]),
    ):
        with pytest.warns(bb.BayesbinWarning, match="cannot describe"):
            call()


def test_capping_the_oldest_ages_does_not_hide_it():
    data = read("flchain.csv").assign(age=lambda df: df.age.clip(upper=85))
    model = bb.log_binomial(FORMULA, data, exposure="high")
    assert not model.fit_ml().on_boundary
    for fit in (model.fit_ml(), model.fit(random_seed=1)):
        with pytest.raises(bb.BayesbinError, match="cannot describe"):
            fit.effects()


def test_tables_and_pictures_mark_the_link():
    data = read("flchain.csv")
    table = bb.compare_methods(
        FORMULA, data, "high", methods=["logistic", "log-binomial"]
    ).summary()
    assert table.note.str.contains("cannot describe").equals(table.method == "log-binomial")
    assert table.estimate.notna().all()
    axes = bb.plots.links(bb.logistic(FORMULA, data, exposure="high").fit_ml(), "age", grid=2)
    assert ["cannot describe" in ax.get_title() for ax in axes] == [False, True, False]


def test_the_command_line_refuses_unless_told_not_to(capsys):
    command = [
        "fit",
        str(REFERENCE / "flchain.csv"),
        FORMULA,
        "--link",
        "log",
        "--exposure",
        "high",
    ]
    assert main(command) != 0
    assert "--no-check-link" in capsys.readouterr().err
    assert main([*command, "--no-check-link"]) == 0
    assert "cannot describe" in capsys.readouterr().out


def test_a_tight_prior_is_not_taken_for_a_poor_link(wells):
    priors = {"assoc": bb.Normal(-0.2, 0.002)}
    model = bb.log_binomial("switch ~ assoc + arsenic", wells, exposure="assoc", priors=priors)
    assert "logit link and default priors" in model.fit(random_seed=1).effects().notes[-1]


def test_draws_that_are_not_a_posterior_of_ours_are_not_checked():
    model = bb.log_binomial(FORMULA, read("flchain.csv"), exposure="high")
    supplied = model.from_draws(model.fit(random_seed=1).solution.coefficients.by_chain)
    with warnings.catch_warnings(action="error"):
        assert not supplied.effects().notes


@pytest.mark.slow
@pytest.mark.parametrize("link", ["log", "identity"])
@pytest.mark.parametrize(
    ("name", "formula", "exposure"),
    [
        ("wells", "switch ~ assoc + arsenic", "assoc"),
        ("wcgs", "chd69 ~ dibpat + age + chol + sbp + ncigs", "dibpat"),
        ("titanic", "survived ~ sex + passenger_class + age", "sex"),
        ("heart", VALUES["heart_log"]["formula"], "severity"),
    ],
)
def test_the_examples_still_give_their_answers(link, name, formula, exposure):
    model = bb.Model(formula, bb.load_data(name), link=link, exposure=exposure)
    fits = model.fit(random_seed=1), model.fit_ml()
    ours, theirs = (fit.effects().summary().query("measure == 'RD'").estimate for fit in fits)
    assert list(ours) == pytest.approx(list(theirs), abs=0.015)


def test_the_failure_is_printed_with_the_fit_and_with_what_overrides_it():
    fit = bb.load(STORED / "format1_misfit.nc")
    for result in (fit, fit.tipping_point(check_link=False), fit.power_scale(check_link=False)):
        assert "cannot describe these data" in " ".join(repr(result).split())


def test_a_checked_fit_is_freed_as_soon_as_it_is_dropped():
    model = bb.log_binomial("switch ~ assoc + arsenic", bb.load_data("wells"), exposure="assoc")
    fit = model.fit(random_seed=1)
    assert "logit link" in " ".join(fit.effects().notes)
    held = weakref.ref(fit.solution)
    del fit
    assert held() is None
