import io
import shlex

import pandas as pd
import pytest

import bayesbin as bb
from bayesbin.cli import main
from tests.cases import REFERENCE

STACK = REFERENCE / "pbc_mice.csv"
SURVEY = "--survey-weights weight --survey-strata stratum --survey-psu psu --survey-domain adult"


@pytest.mark.parametrize(
    ("data", "formula", "flags", "options"),
    [
        (
            "pbc",
            "dead ~ hepato",
            "--impute --auxiliary bili --imputations 3",
            {"missing": "impute", "auxiliary": "bili", "imputations": 3},
        ),
        (STACK, "dead ~ hepato", "--imputations .imp", {"imputations": ".imp"}),
        (
            "nhanes",
            "high_chol ~ female",
            SURVEY,
            {"survey": bb.Survey("weight", "stratum", "psu", "adult")},
        ),
        ("infert", "case ~ spontaneous + strata(set)", "", {}),
        ("infert", "case ~ spontaneous", "--case-control", {"case_control": True}),
    ],
)
def test_the_flags_give_the_model_that_the_arguments_give(data, formula, flags, options, capsys):
    assert main(["fit", str(data), formula, "--ml", "--format", "csv", *shlex.split(flags)]) == 0
    model = bb.logistic(formula, data if data == STACK else bb.load_data(data), **options)
    got = pd.read_csv(io.StringIO(capsys.readouterr().out))
    pd.testing.assert_frame_equal(got, model.fit_ml().reported_effects().summary())


def test_a_margin_takes_the_place_of_no_effect(capsys):
    assert main(["fit", "indo_rct", "outcome ~ rx", "--margin", "RD=0.05", "--seed", "1"]) == 0
    assert "P(RD < 0.05)" in capsys.readouterr().out


@pytest.mark.slow
def test_the_report_takes_a_title_and_labels(tmp_path):
    page = tmp_path / "page.html"
    words = ["--title", "Our trial", "--label", "rx=Treatment", "--label", "rx:1=Indomethacin"]
    assert main(["fit", "indo_rct", "outcome ~ rx", "--ml", "--report", str(page), *words]) == 0
    assert all(word in page.read_text() for word in ("Our trial", "Treatment", "Indomethacin"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([str(STACK), "dead ~ hepato"], "--imputations"),
        (["nhanes", "high_chol ~ female", "--survey-psu", "psu"], "needs --survey-weights"),
        (["pbc", "dead ~ hepato", "--auxiliary", "bili"], "--impute"),
        (["pbc", "dead ~ hepato", "--title", "Liver"], "Add --report"),
    ],
)
def test_a_missing_flag_is_named(arguments, message, capsys):
    assert main(["fit", *arguments]) == 2
    assert message in capsys.readouterr().err
