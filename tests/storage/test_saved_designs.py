"""Imputations, surveys and matched sets, which need format 3."""

import h5py
import pandas as pd
import pytest

import bayesbin as bb
from tests.cases import REFERENCE


def _imputed():
    data = bb.load_data("pbc")
    data = data.assign(
        dead=data.dead.mask(data.index < 9), stage=data.hepato.map({0: "I", 1: "II"})
    )
    options = {"missing": "impute", "auxiliary": "bili", "imputations": 3, "exposure": "stage"}
    return bb.logistic("dead ~ stage + log(chol)", data, **options).fit(random_seed=1), data, "male"


def _supplied():
    data = pd.read_csv(REFERENCE / "pbc_mice.csv")
    data["high"] = data.chol > 300
    model = bb.logistic("dead ~ hepato + age", data, exposure="hepato", imputations=".imp")
    return model.fit_ml(), data, "high"


def _surveyed():
    data, design = bb.load_data("nhanes"), bb.Survey("weight", "stratum", "psu", "adult")
    return bb.logistic("high_chol ~ female", data, survey=design).fit_ml(), data, "race"


def _matched():
    data = bb.load_data("infert")
    return bb.logistic("case ~ spontaneous + strata(set)", data).fit_ml(), data, "induced"


@pytest.mark.parametrize("make", [_imputed, _supplied, _surveyed, _matched])
def test_the_loaded_fit_gives_the_same_effects(make, tmp_path):
    fit, data, other = make()
    fit.save(path := tmp_path / "fit.nc")
    with h5py.File(path) as file:
        assert file.attrs["bayesbin_format"] == 3
    assert str(bb.load(path).reported_effects()) == str(fit.reported_effects())
    pair = (one.reported_effects(by=other).summary() for one in (fit, bb.load(path, data=data)))
    pd.testing.assert_frame_equal(*pair)


def test_a_plain_fit_stays_readable_by_the_earlier_release(wells, tmp_path):
    bb.logistic("switch ~ dist", wells).fit_ml().save(path := tmp_path / "fit.nc")
    with h5py.File(path) as file:
        assert file.attrs["bayesbin_format"] == 2
