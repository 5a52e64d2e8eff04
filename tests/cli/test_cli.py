import io
import re
import shlex
import subprocess
import sys

import pandas as pd
import pytest

import bayesbin as bb
from bayesbin.cli import main
from tests.cases import table_t


@pytest.mark.slow
def test_csv_output_is_the_effects_table_and_nothing_else(tmp_path, wells):
    wells.to_csv(tmp_path / "wells.csv", index=False)
    formula = "switch ~ assoc + arsenic"
    command = ["fit", "wells.csv", formula, "--link", "log", "--exposure", "assoc", "--seed", "4"]
    done = subprocess.run(
        [sys.executable, "-m", "bayesbin", *command, "--format", "csv"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    want = bb.log_binomial(formula, wells, exposure="assoc").fit(random_seed=4).effects().summary()
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.stdout)), want)
    assert done.stderr.startswith("Note: The posterior presses on the boundary")
    assert done.stderr.splitlines()[1].startswith("Note: With the logit link, the RR is 0.9")
    assert done.stderr.count("\n") == 2


@pytest.mark.slow
def test_the_examples_in_the_help_run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main(["fit", "--help"])
    examples = re.findall(r"^  bayesbin (fit .*)", capsys.readouterr().out, re.MULTILINE)
    assert len(examples) >= 4
    for example in examples:
        assert main(shlex.split(example)) == 0
        assert "RR" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("wells 'switch ~ arsenik'", "Did you mean 'arsenic'"),
        ("absent.csv 'y ~ x'", "absent.csv"),
        ("wells 'switch ~ assoc + dist' --format csv", "--exposure"),
        ("wells 'switch ~ assoc' --link loglog", "Unknown link"),
        ("wells 'switch ~ assoc' --prior assoc=0.5", "Write it as"),
        ("wells 'switch ~ assoc' --prior 'assoc=Normal(1)'", "mu, sigma"),
    ],
)
def test_bad_input_is_one_message_and_exit_code_2(arguments, message, capsys):
    assert main(["fit", *shlex.split(arguments)]) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert message in printed.err
    assert printed.err.count("\n") == 1


def test_labels_cannot_run_in_a_spreadsheet(tmp_path, capsys):
    table_t().assign(a=lambda df: df.a.map({0: "+1", 1: "=cmd()"})).to_csv(
        tmp_path / "t.csv", index=False
    )
    assert main(["fit", str(tmp_path / "t.csv"), "y ~ a", "--ml", "--format", "csv"]) == 0
    assert set(pd.read_csv(io.StringIO(capsys.readouterr().out)).contrast) == {"'=cmd() vs +1"}


def test_a_standard_deviation_takes_a_prior(capsys):
    command = "fit wcgs 'sbp ~ dibpat' --family gaussian --seed 1 --prior 'sigma=HalfNormal(0.1)'"
    assert main(shlex.split(command)) == 0
    assert float(re.search(r"sigma +(\S+)", capsys.readouterr().out)[1]) < 12  # the data's is 15


def test_the_options_for_a_file_reach_the_reader(tmp_path, capsys):
    table = table_t().assign(a=lambda df: df.a.map({0: "контроль", 1: "лечение"}), age=99)
    table.loc[len(table)] = {"z": 99, "a": "лечение", "y": 1, "age": 99}
    table.to_csv(path := tmp_path / "t.csv", index=False, header=False, encoding="cp1251")
    options = "--names z,a,y,age --encoding cp1251 --na-values z=99 --exposure a --ml --format csv"
    assert main(["fit", str(path), "y ~ a * z", "--by", "age", *options.split()]) == 0
    printed = capsys.readouterr()
    effects = pd.read_csv(io.StringIO(printed.out)).set_index("measure")
    assert effects.estimate["RD"] == pytest.approx(0.16)
    assert "1 row dropped for missing values (z: 1)" in printed.err


def test_skipped_rows_are_reported_beside_csv_output(tmp_path, capsys):
    (path := tmp_path / "t.csv").write_text("a,y,n\narm,deaths,all\np,4,40\nq,6,25\nTotal,10,65\n")
    options = "--trials n --header 1,2 --totals drop --ml --format csv"
    assert main(["fit", str(path), "y ~ a", *options.split()]) == 0
    assert "2 rows of the file (above the table: 1, totals: 1)" in capsys.readouterr().err
