from zipfile import ZipFile

import pandas as pd
import pytest

import bayesbin as bb


@pytest.mark.parametrize("corner", [0, 2])
def test_cells_merged_downward_hold_for_each_of_their_rows(tmp_path, titanic, corner):
    table = titanic.groupby(["sex", "passenger_class"]).survived.agg(y="sum", n="size")
    table.to_excel(tmp_path / "merged.xlsx", startrow=corner, startcol=corner)
    got = bb.read_data(tmp_path / "merged.xlsx", formula="y ~ sex")
    pd.testing.assert_frame_equal(got, table.reset_index(), check_dtype=False)


@pytest.fixture
def with_formulas(tmp_path):
    """A workbook with two formulas, in AB3 and AB4, whose `stored` values can be filled in."""

    def write(stored="<v></v>", kind=""):
        table = pd.DataFrame({"y": [0, 1, 1], "x": [3, 5, 4], "dose": [7, 991, 992]})
        with pd.ExcelWriter(tmp_path / "plain.xlsx", engine="openpyxl") as book:
            table[["x"]].to_excel(book, sheet_name="Notes", index=False)
            table.to_excel(book, sheet_name="Data", index=False, startcol=25)
        with ZipFile(tmp_path / "plain.xlsx") as old, ZipFile(tmp_path / "a.xlsx", "w") as new:
            for name in old.namelist():
                content = old.read(name).decode()
                for value in (991, 992):
                    content = content.replace(
                        f' t="n"><v>{value}</v>', f"{kind}><f>1+1</f>{stored}"
                    )
                new.writestr(name, content)
        return tmp_path / "a.xlsx"

    return write


@pytest.mark.parametrize("stored", ["<v></v>", "", "<v>0</v>"])
def test_a_formula_that_was_never_worked_out_is_refused_if_it_is_needed(with_formulas, stored):
    path = with_formulas(stored)
    for options in ({"formula": "y ~ dose"}, {"sheet": "Data"}):
        with pytest.raises(bb.BayesbinError, match=r"AB3, under 'dose', holds a formula.*save it"):
            bb.read_data(path, **options)
    assert bb.read_data(path, formula="y ~ x").x.tolist() == [3, 5, 4]


def test_a_formula_gives_its_stored_value_even_if_that_is_blank(with_formulas):
    assert bb.read_data(with_formulas("<v>2</v>"), formula="y ~ dose").dose.tolist() == [7, 2, 2]
    blank = with_formulas("<v></v>", ' t="str"')
    assert bb.read_data(blank, formula="y ~ dose").dose.count() == 1
