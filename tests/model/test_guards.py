"""Defaults that protect users' files, identities and conclusions."""

import numpy as np
import pytest
from scipy import stats

import bayesbin as bb


@pytest.fixture
def trial():
    return bb.load_data("indo_rct")


def test_no_export_replaces_a_file_of_another_kind(tmp_path, trial):
    fit = bb.logistic("outcome ~ rx", trial).fit_ml()
    for write, name in [
        (fit.save, "data.csv"),
        (fit.to_csv, "book.xlsx"),
        (fit.to_markdown, "a.csv"),
    ]:
        (tmp_path / name).write_text("precious")
        with pytest.raises(bb.BayesbinError, match="another kind"):
            write(tmp_path / name)
        assert (tmp_path / name).read_text() == "precious"


def test_few_clusters_get_t_intervals_and_a_warning(trial):
    with pytest.warns(bb.BayesbinWarning, match="only 4 clusters"):
        row = bb.logistic("outcome ~ rx", trial).fit_ml(cluster="site").summary().loc["rx"]
    assert row.ci_upper - row.estimate == pytest.approx(stats.t(3).ppf(0.975) * row.std_error)


def test_a_review_names_nobody(trial):
    trial.loc[5, "age"] = 999
    trial.index = [f"SECRET{i}" for i in range(len(trial))]
    review = bb.logistic("outcome ~ rx + I(age)", trial).fit(random_seed=1).check()
    assert not review["influence"].passed
    assert "SECRET" not in review.to_markdown()


def test_checks_that_could_not_fail_are_not_called_fine(titanic):
    table = bb.logistic("survived ~ sex", titanic).fit_ml().check().summary().set_index("check")
    assert "fine" not in set(table.result[["calibration", "binned_residuals", "vif", "overlap"]])


def test_a_bin_without_events_has_a_band(trial):
    fit = bb.logistic("outcome ~ rx + risk", trial).fit_ml()
    assert bb.checks.binned_residuals(fit).summary().two_se.min() > 0.01


def test_numbers_with_units_do_not_become_a_factor():
    data = {"y": np.arange(48) % 2, "x": [f"{10 + i // 2} kg" for i in range(48)]}
    with pytest.raises(bb.BayesbinError, match=r"with a unit.*10 kg"):
        bb.logistic("y ~ x", data)
