"""A saved fit comes back whole, carries nothing it need not, and a bad file is told apart."""

import os
import pickle
from dataclasses import replace
from decimal import Decimal
from functools import cache

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bayesbin as bb
from bayesbin.inference.diagnostics import Diagnostics
from bayesbin.inference.samplers.run import Run, Settings
from bayesbin.model import Posterior
from bayesbin.model.priors.average_effect import average_effects
from bayesbin.model.priors.choice import Placed, Statement
from bayesbin.storage import archive
from tests.cases import STORED, table_t, two_arms

QUICK = {"draws": 50, "chains": 2, "random_seed": 1}
STEEP = pd.DataFrame({"x": [0, 1, 2, 3], "y": [2, 5, 9, 10], "n": 10})


def cohort(n=120):
    rng = np.random.default_rng(3)
    a, x = rng.integers(2, size=n), rng.normal(size=n)
    return pd.DataFrame(
        {
            "patient": [f"Patient {j:03}" for j in range(n)],
            "a": a,
            "x": x,
            "site": rng.choice(["east", "north", "south", "west"], n),
            "time": rng.uniform(1, 3, n),
            "y": (rng.random(n) < 0.3 + 0.2 * a).astype(int),
            "visits": rng.negative_binomial(2, 0.4, n),
            "score": a + x + rng.normal(size=n),
        }
    )


class Doubt(Statement):
    def resolve(self, model, key):
        return [Placed(*average_effects(model.data, key), bb.Normal(0, 0.3), "Much is doubted.")]


def grouped_fit():
    """Prior draws dressed as a NUTS run, which has every part of one and needs no compiling."""
    model = bb.logistic("y ~ a + (1 + x | site)", cohort(), priors={"sd(site)": bb.HalfNormal(0.5)})
    prior = model.sample_prior(**QUICK)
    judged = Diagnostics.of("nuts", prior.solution.coefficients.by_chain[..., :-2], divergences=1)
    statistics = {"diverging": np.eye(2, 50, 49, dtype=bool), "energy": np.ones((2, 50))}
    run = Run(Settings(50, 2, "auto", 1), judged, statistics, "R-hat was high", passed=False)
    return prior.with_solution(replace(prior.solution, run=run, prior_only=False))


def every_prior():
    parts = [bb.Normal(0.1, 0.2), bb.Mixture([0.5, 0.5], [bb.Cauchy(0, 1), bb.Laplace(0, 1)])]
    priors = {"a": Doubt(), "x": bb.Mixture([1 / 3, 2 / 3], parts), "Intercept": bb.Flat()}
    return bb.logistic("y ~ a + x + site", cohort(), priors=priors | {"site": bb.StudentT(4, 0, 1)})


def refitted(method, **options):
    model = bb.log_binomial("y ~ x", STEEP, trials="n")
    fit = getattr(model, method)(**options).effects(shift=1, check_link=False).fit
    assert fit.solution.extra_rows is not None
    return fit


def binary(formula="y ~ a + x", **options):
    return bb.Model(formula, cohort(), **options)


FITS = {
    "logit": lambda: binary("y ~ a + ns(x, 2) + site").fit(**QUICK),
    "log": lambda: binary(link="log", exposure="a").fit(**QUICK),
    "identity": lambda: binary(link="identity").fit(**QUICK),
    "weights": lambda: bb.logistic("y ~ a * z", table_t("weights"), weights="n").fit(**QUICK),
    "prior": lambda: binary().sample_prior(**QUICK),
    "supplied": lambda: binary().from_draws(np.random.default_rng(1).normal(size=(2, 50, 3))),
    "refit": lambda: refitted("fit", **QUICK),
    "priors": lambda: every_prior().fit(**QUICK),
    "groups": grouped_fit,
    "case-control": lambda: binary(case_control=True, prevalence=0.05).fit(**QUICK),
    "poisson": lambda: binary("visits ~ a + offset(log(time))", family="poisson").fit(**QUICK),
    "negative binomial": lambda: binary("visits ~ a", family="negative_binomial").fit(**QUICK),
    "gaussian": lambda: binary("score ~ a + x", family="gaussian").fit(**QUICK),
    "ml": lambda: binary(link="probit").fit_ml(),
    "ml gaussian": lambda: binary("score ~ a + x", family="gaussian").fit_ml(),
    "ml robust": lambda: binary().fit_ml(covariance="HC3"),
    "ml cluster": lambda: binary().fit_ml(cluster="site"),
    "ml firth": lambda: bb.logistic("y ~ a", two_arms([0, 5], 10), trials="n").fit_ml(firth=True),
    "ml separated": lambda: bb.logistic("y ~ a", two_arms([0, 5], 10), trials="n").fit_ml(),
    "ml boundary": lambda: refitted("fit_ml"),
}


@cache
def made(name):
    return FITS[name]()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


def assert_same(loaded, fit):
    exposure = fit.spec.design.formula.variables[0]
    for ask in (
        lambda f: f.summary(),
        lambda f: f.predict(),
        lambda f: f.effects(exposure, check_link=False).summary(),
        lambda f: f.model.prior_summary(),
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(fit), check_exact=True)
    assert repr(loaded) == repr(fit)
    assert loaded.model.priors == fit.model.priors
    assert loaded.model.stated_priors == fit.model.stated_priors


@pytest.mark.slow
@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_gives_the_same_numbers(name, path):
    fit = made(name)
    fit.save(path)
    loaded = bb.load(path)
    assert_same(loaded, fit)
    if isinstance(fit, Posterior):
        xr.testing.assert_identical(loaded.idata, fit.idata)
        assert loaded.diagnostics.problems == fit.diagnostics.problems


def test_a_loaded_fit_refits_as_the_original_does(path):
    made("refit").save(path)
    further = [fit.effects(shift=3, check_link=False) for fit in (bb.load(path), made("refit"))]
    assert len(further[0].fit.solution.extra_rows) > len(made("refit").solution.extra_rows)
    pd.testing.assert_frame_equal(further[0].summary(), further[1].summary(), check_exact=True)


def test_a_new_group_has_the_same_draws_after_loading(path):
    made("groups").save(path)
    both = [fit.effects("a", new_group=True).summary() for fit in (bb.load(path), made("groups"))]
    pd.testing.assert_frame_equal(*both, check_exact=True)


def test_rows_kept_valid_in_a_model_with_groups_come_back(path):
    model = binary("y ~ a + (1 | site)", link="log", priors={"Intercept": bb.Normal(-3, 0.3)})
    prior = model.sample_prior(**QUICK)
    fit = prior.with_solution(prior.solution.refit(model.spec, model.spec.data.rows[:7]))
    fit.save(path)
    points = fit.solution.coefficients.points
    np.testing.assert_array_equal(
        bb.load(path).solution.extra_rows.eta(points), fit.solution.extra_rows.eta(points)
    )


def test_arviz_opens_the_file(path):
    import arviz as az

    made("logit").save(path)
    with az.from_netcdf(path) as tree:
        assert "log_likelihood" not in tree.children
        np.testing.assert_array_equal(tree.posterior["coef"], made("logit").idata.posterior["coef"])
        assert len(az.summary(tree)) == 7


def kinds_of_column():
    rng = np.random.default_rng(5)
    code, gap = rng.integers(3, size=120), np.arange(120) % 17 == 0
    return {
        "bands": pd.cut(code, [-np.inf, 0.5, 1.5, np.inf]),
        "numbered categories": pd.Categorical(code, [2, 0, 1]),
        "text with gaps": pd.Series(np.array(["None", "é/ü", "=1"])[code]).mask(gap),
        "nullable integers": pd.Series(code, dtype="Int8").mask(gap),
        "nullable booleans": pd.Series(code > 0, dtype="boolean").mask(gap),
        "arrow numbers": pd.Series(code, dtype="double[pyarrow]").mask(gap),
        "booleans": code > 0,
        "booleans as objects": pd.Series(code > 0, dtype=object).mask(gap, None),
        "mixed objects": np.array([1, 2.0, "3+"], dtype=object)[code],
        "decimals": [Decimal(int(c)) / 4 for c in code],
        "half precision": code.astype(np.float16),
    }


@pytest.mark.slow
@pytest.mark.parametrize("kind", kinds_of_column())
def test_every_kind_of_column_keeps_its_levels_and_gaps(kind, path):
    data = cohort().assign(**{"odd name": kinds_of_column()[kind]})
    fit = bb.logistic("y ~ a + `odd name`", data).fit_ml()
    fit.save(path)
    for loaded in (bb.load(path), bb.load(path, data)):
        assert_same(loaded, fit)
        if kind not in ("mixed objects", "half precision"):
            both = [f.effects("a", by="odd name").summary() for f in (loaded, fit)]
            assert both[0].to_dict("list") == both[1].to_dict("list")


def test_dates_serve_as_clusters_after_loading(path):
    data = cohort().assign(day=pd.date_range("2020-01-01", periods=12).repeat(10))
    fit = bb.logistic("y ~ a", data).fit_ml(cluster="day")
    fit.save(path)
    assert_same(bb.load(path, data), fit)


def test_names_and_identifiers_do_not_travel(path):
    data = cohort().assign(record=np.arange(120) + 73_000_001)
    data["site"] = pd.Categorical(data.site, ["Secret Clinic", "west", "east", "north", "south"])
    data.attrs["owner"] = "Dr Secret"
    for table in (data.set_index("patient"), data.set_axis(data.record.to_numpy())):
        fit = bb.logistic("y ~ a + site", table).fit(**QUICK)
        fit.idata.posterior.attrs["note"] = "Secret"
        fit.save(path)
        content = path.read_bytes()
        for secret in (
            b"Patient",
            b"patient",
            b"Secret",
            b"visits",
            np.int64(73_000_001).tobytes(),
        ):
            assert secret not in content
        loaded = bb.load(path)
        assert list(loaded.spec.frame.table) == ["a", "site", "y"]
        assert list(loaded.predict().index) == list(range(120))
        assert_same(bb.load(path, table), fit)


def test_row_numbers_left_by_a_filter_do_travel(path):
    fit = bb.logistic("y ~ a", cohort().query("x > 0")).fit_ml()
    fit.save(path)
    assert_same(bb.load(path), fit)


def test_an_event_that_nobody_had_is_still_known(path):
    data = cohort().assign(y=pd.Categorical(["alive"] * 120, ["alive", "dead"]))
    fit = bb.logistic("y ~ a", data, event="dead").fit(**QUICK)
    fit.save(path)
    assert_same(bb.load(path), fit)


@pytest.mark.parametrize("formula", ["y ~ . - patient", "y ~ (. - patient - site)^2"])
def test_a_dot_stands_for_the_same_columns_after_loading(formula, path):
    data = cohort()[["patient", "a", "y", "x", "site"]]
    fit = bb.logistic(formula, data).fit_ml()
    fit.save(path)
    assert b"Patient" not in path.read_bytes()
    assert_same(bb.load(path), fit)
    assert_same(bb.load(path, cohort().iloc[:, ::-1]), fit)


def test_data_restore_the_other_columns(path, tmp_path):
    fit = made("log")
    fit.save(path)
    with pytest.raises(bb.BayesbinError, match=r"Unknown column 'site'.*data=table"):
        bb.load(path).effects(by="site")
    cohort().to_csv(tmp_path / "cohort.csv", index=False)
    loaded = bb.load(path, data=pd.read_csv(tmp_path / "cohort.csv"))
    both = [f.effects(by="site").summary() for f in (loaded, fit)]
    pd.testing.assert_frame_equal(*both, check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d[1:], "119 rows"),
        (lambda d: d[::-1], "not the fitted ones"),
        (lambda d: d.drop(columns="x"), "Unknown column 'x'"),
        (lambda d: d.assign(x=d.x + 1e-6 * (d.index == 77)), "'x' is .* in row 77"),
        (lambda d: d.assign(site=d.site.mask(d.index == 5)), "'site' is nan in row 5"),
        (lambda d: d.assign(site=d.site.replace("east", "up")), "'site' is up"),
        (lambda d: "cohort.csv", "must be a pandas DataFrame"),
    ],
)
def test_other_data_are_refused(change, message, path):
    made("logit").save(path)
    with pytest.raises(bb.BayesbinError, match=message):
        bb.load(path, change(cohort()))


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_an_interrupted_save_leaves_the_earlier_file_whole(fault, path, monkeypatch):
    made("ml").save(path)
    before = path.read_bytes()

    def fail(descriptor):
        raise fault

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((KeyboardInterrupt, bb.BayesbinError)):
        made("logit").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_the_files_permissions_and_links(path):
    made("ml").save(path)
    path.chmod(0o600)
    (link := path.with_name("link.nc")).symlink_to(path)
    bb.load(link).model.fit_ml(covariance="HC0").save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert bb.load(path).solution.options.covariance == "HC0"


def test_a_bad_path_is_explained(tmp_path):
    for bad in (tmp_path, tmp_path / "absent" / "fit.nc", None, "a\0b"):
        for call in (made("ml").save, bb.load):
            with pytest.raises(bb.BayesbinError):
                call(bad)


def test_foreign_files_are_refused(path):
    xr.Dataset({"x": ("row", [1.0])}).to_netcdf(path, engine="h5netcdf")
    for content in (path.read_bytes(), b"y,a\n1,0\n", pickle.dumps({"a": 1})):
        path.write_bytes(content)
        with pytest.raises(bb.BayesbinError, match="not a fit saved by bayesbin"):
            bb.load(path)


@given(share=st.floats(0, 0.9999))
def test_a_truncated_file_is_refused(tmp_path_factory, share):
    content, path = (STORED / "format1_log.nc").read_bytes(), tmp_path_factory.mktemp("cut") / "f"
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(bb.BayesbinError, match=r"cut short|empty"):
        bb.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    made("ml").save(path)
    with h5py.File(path, "r+") as file:
        file.attrs["bayesbin_format"] = 4
    with pytest.raises(bb.BayesbinError, match=r"version 4, from a newer bayesbin.*Upgrade"):
        bb.load(path)


@pytest.mark.parametrize("array", ["posterior/coef", "parameters/draws", "table/column1"])
def test_a_changed_number_is_noticed(array, path):
    made("logit").save(path)
    with h5py.File(path, "r+") as file:
        file[array][0] += 1
    with pytest.raises(bb.BayesbinError, match="changed or damaged"):
        bb.load(path)


def edited(name, path, edit):
    """Load a file that was edited by someone who also renewed its checksum."""
    made(name).save(path)
    content = archive.read(path)
    edit(content.record, content.groups)
    archive.write(content, path)
    return bb.load(path)


def cut(group, **slices):
    return lambda record, groups: groups.update({group: groups[group].isel(slices)})


def shifted(group):
    return lambda record, groups: groups.update({group: groups[group] + 1})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("log", cut("parameters", draw=slice(9)), "shape"),
        ("log", cut("parameters", parameter=slice(2)), "shape"),
        ("log", cut("table", position=slice(99)), "design that was fitted"),
        ("refit", cut("extra_rows", coefficient=slice(1)), "shape"),
        ("log", shifted("parameters"), "outside 0 to 1"),
        ("ml", shifted("maximum"), "not the maximum"),
        ("log", lambda r, g: r["model"].update(formula="y ~ a"), "not those of the saved model"),
        ("log", lambda r, g: r["model"].update(event=0), "design that was fitted"),
        ("log", lambda r, g: r["model"]["priors"]["a"].update(distribution="eval"), "prior 'eval'"),
        ("log", lambda r, g: r["fit"].update(draws=10**12), "past the limit"),
        ("log", lambda r, g: r.pop("fit"), "do not fit together"),
        ("log", lambda r, g: g.pop("table"), "do not fit together"),
    ],
)
def test_parts_that_disagree_are_refused(name, edit, message, path):
    with pytest.raises(bb.BayesbinError, match=message):
        edited(name, path, edit)


def test_a_stored_formula_cannot_run_code(path):
    witness = path.with_name("witness")
    formula = f"y ~ a + I(open('{witness}', 'w'))"
    with pytest.raises(bb.BayesbinError) as typed:
        binary(formula)
    with pytest.raises(bb.BayesbinError) as loaded:
        edited("log", path, lambda record, groups: record["model"].update(formula=formula))
    assert str(typed.value) in str(loaded.value)
    assert not witness.exists()


def test_parameters_are_found_by_name_not_by_place(path):
    def reverse(record, groups):
        record["parameters"].reverse()
        cut("parameters", parameter=slice(None, None, -1))(record, groups)

    assert_same(edited("groups", path, reverse), made("groups"))
