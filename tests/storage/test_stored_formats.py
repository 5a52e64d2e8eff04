"""Files that each format's code wrote, with the figures that it gave for them."""

import json

import pytest

import bayesbin as bb
from tests.cases import STORED, by_measure


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted(STORED.glob("*.nc")), ids=lambda file: file.stem)
def test_files_of_every_format_stay_readable(file, tmp_path):
    version, name = file.stem.split("_", 1)
    want = json.loads((STORED / f"{version}.json").read_text())[name]
    opened = bb.load(file)
    opened.save(tmp_path / "again.nc")
    for fit in (opened, bb.load(tmp_path / "again.nc")):
        assert fit.summary().estimate.to_dict() == pytest.approx(want["estimates"], rel=1e-6)
        effects = by_measure(fit.effects("a", covariates="fixed")).to_dict()
        assert effects == pytest.approx(want["effects"], rel=1e-5)
        assert fit.model.prior_summary().equals(opened.model.prior_summary())


def test_the_stored_maximum_gives_the_known_standardised_risks():
    effects = by_measure(bb.load(STORED / "format1_ml.nc").effects("a"))
    assert list(effects[["risk0", "risk1"]]) == pytest.approx([0.26, 0.42])


def test_a_refit_of_format_1_keeps_the_priors_of_its_day():
    fit = bb.load(STORED / "format1_log.nc")
    refit = fit.effects("x", shift=10, check_link=False).fit
    assert refit is not fit
    assert refit.model.priors == fit.model.priors
    assert refit.model.priors["flag"].sigma == pytest.approx(
        2.5 / fit.spec.frame.table.flag.std(ddof=0)
    )


def test_a_poor_link_in_format_1_warns_where_a_new_fit_is_refused():
    fit = bb.load(STORED / "format1_misfit.nc")
    with pytest.warns(bb.BayesbinWarning, match="logit"):
        fit.effects()
    model = bb.log_binomial("y ~ a + age", fit.spec.frame.table, trials="n", exposure="a")
    with pytest.raises(bb.BayesbinError, match="check_link=False"):
        model.fit(random_seed=1).effects()
