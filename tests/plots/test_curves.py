from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import bayesbin as bb
from tests.cases import read, table_t


@pytest.fixture
def fit(titanic):
    return bb.logistic("survived ~ sex * age + passenger_class", titanic).fit_ml()


def legend_of(ax):
    return [entry.get_text().strip() for entry in ax.get_legend().get_texts()]


def test_the_line_is_the_summary_and_the_points_are_the_data(fit, titanic):
    curve, given = fit.curve("age", grid=[80, 0, 40]), plt.subplots()[1]
    assert curve.plot(given, bins=1) is given
    line, points = given.lines
    np.testing.assert_allclose(line.get_ydata(), curve.summary().sort_values("age").estimate)
    np.testing.assert_allclose(points.get_xydata(), [titanic[["age", "survived"]].mean()])


def test_each_subgroup_has_a_line_and_its_own_data(fit, titanic):
    curve = fit.curve("age", grid=5, by="sex")
    ax = replace(curve, observed=curve.observed.assign(sex=titanic.sex)).plot(bins=1)
    assert legend_of(ax) == ["sex = female", "sex = male", "Observed, binned"]
    seen = [line.get_ydata()[0] for line in ax.lines[2:]]
    np.testing.assert_allclose(seen, titanic.groupby("sex").survived.mean())


def test_effects_along_a_moderator_have_log_axes_and_nulls(fit):
    axes = fit.curve("age", grid=5, exposure="sex").plot()
    assert [ax.get_yscale() for ax in axes] == ["linear", "log", "log"]
    assert [ax.lines[-1].get_ydata()[0] for ax in axes] == [0, 1, 1]


def test_levels_are_points_and_grouping_changes_nothing():
    drawn = [
        bb.logistic("y ~ a + z", table_t(form), **options).fit_ml().curve("a").plot()
        for form, options in (("people", {}), ("trials", {"trials": "n"}))
    ]
    for ax in drawn:
        np.testing.assert_allclose(ax.lines[1].get_ydata(), [9 / 50, 24 / 50])


def test_a_lowess_line_stays_a_risk(fit):
    ax = fit.curve("age", grid=5).plot(data="lowess")
    assert legend_of(ax) == ["Model", "Observed, LOWESS"]
    assert 0 <= ax.lines[1].get_ydata().min() < ax.lines[1].get_ydata().max() <= 1


def test_counts_are_never_drawn_as_rates():
    data = read("insurance.csv")
    model = bb.Model("claims ~ age_group + offset(log(holders))", data, family="poisson")
    ax = model.fit_ml().curve("age_group", grid=5).plot()
    assert max(line.get_ydata().max() for line in ax.lines) < 1


def test_the_three_links_are_side_by_side(wells):
    axes = bb.plots.links(bb.logistic("switch ~ dist", wells).fit_ml(), "dist", grid=[0, 100, 200])
    log, identity = (ax.lines[0].get_ydata() for ax in axes[1:])
    assert np.diff(np.log(log), 2) == pytest.approx(0, abs=1e-9)
    assert np.diff(identity, 2) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("options", [{"data": "loess"}, {"bins": 0}, {"measure": "RR"}])
def test_a_bad_option_is_refused_before_a_figure_is_made(fit, options):
    with pytest.raises(bb.BayesbinError):
        fit.curve("age", grid=3).plot(**options)
    assert not plt.get_fignums()


def test_the_other_links_keep_the_formula_and_the_clusters_of_a_loaded_fit(wells, tmp_path):
    fit = bb.logistic("switch ~ .", wells[["switch", "dist"]]).fit_ml()
    fit.save(tmp_path / "fit.nc")
    loaded = bb.load(tmp_path / "fit.nc", data=wells)
    lines = [bb.plots.links(f, "dist", grid=3)[2].lines[0].get_ydata() for f in (fit, loaded)]
    np.testing.assert_allclose(*lines)
    fits = [bb.Model("switch ~ dist", wells, link=link) for link in ("logit", "identity")]
    logit, identity = (model.fit_ml(cluster="educ") for model in fits)
    band = bb.plots.links(logit, "dist", grid=3)[2].collections[0].get_paths()[0].vertices
    assert band[:, 1].max() == pytest.approx(
        identity.curve("dist", grid=3).summary().ci_upper.max()
    )


def test_the_legend_covers_nothing(fit):
    ax = fit.curve("age", grid=5, by="passenger_class").plot()
    ax.figure.canvas.draw()
    box = ax.get_legend().get_window_extent()
    assert ax.get_window_extent().x1 <= box.x0 < box.x1 <= ax.figure.bbox.x1


@pytest.mark.parametrize("method", ["fit_ml", "fit"])
def test_a_dose_response_is_each_points_effect_against_the_reference(wells, method):
    model = bb.logistic("switch ~ ns(arsenic, 3) + dist", wells.iloc[:500])
    fit = model.fit_ml() if method == "fit_ml" else model.fit(draws=250, random_seed=1)
    curve = fit.curve("arsenic", grid=[0.7, 3], reference=1).summary()
    want = fit.effects("arsenic", values=[1, 0.7, 3]).summary()
    columns = ["estimate", "ci_lower", "ci_upper"]
    np.testing.assert_allclose(curve[columns], want[columns], atol=0.005)


def test_a_dose_response_keeps_to_the_data_and_closes_at_the_reference(wells):
    fit = bb.logistic("switch ~ dist", wells).fit_ml()
    curve = fit.curve("dist", reference=50)
    ends = curve.labels.dist.iloc[[0, -1]].tolist()
    assert ends == pytest.approx(wells.dist.quantile([0.01, 0.99]).tolist())
    ax = curve.plot(measure="RR", labels={"dist": "Distance, m"})
    assert [50, 1] in ax.lines[0].get_xydata().tolist()
    assert (ax.get_xlabel(), ax.get_yscale()) == ("Distance, m", "log")
    assert len(ax.collections[-1].get_segments()) > 300  # the rug
    with pytest.warns(bb.BayesbinWarning, match="beyond"):
        fit.curve("dist", reference=1000)
    with pytest.raises(bb.BayesbinError, match="Leave out"):
        fit.curve("dist", reference=50, shift=1)


def test_a_case_control_dose_response_is_of_the_conditional_odds_ratio(wells):
    fit = bb.logistic("switch ~ dist + arsenic", wells, case_control=True).fit_ml()
    curve = fit.curve("dist", grid=[10, 50, 100], reference=50)
    want = np.exp(fit.summary().estimate["dist"] * np.array([-40, 0, 50]))
    np.testing.assert_allclose(curve.summary().estimate, want)
    assert curve.plot().get_ylabel() == "Conditional odds ratio"
