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
