import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import bayesbin as bb

FORMULA = "died ~ arm + dose + age"
CLEAN = pd.DataFrame(
    {
        "died": ["yes", "no", "no"] * 8,
        "arm": ["None", "Zürich", "Genève", "None"] * 6,
        "dose": np.arange(24) * 1.25 + 0.5,
        "age": np.arange(24) * 7 % 31 + 40,
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = TEXT.splitlines()


def lines(*rows):
    return "\n".join(rows) + "\n"


def with_cell(column, value, row=5):
    table = CLEAN.astype(object)
    table.loc[row, column] = value
    return table.to_csv(index=False)


def from_r(sep, decimal=".", quoting=csv.QUOTE_NONNUMERIC):
    """As write.table does it, with no name in the header for the rows' own names."""
    table = CLEAN.set_axis((2 * CLEAN.index + 1).astype(str))
    return table.to_csv(sep=sep, decimal=decimal, quoting=quoting, index_label=False)


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return bb.read_data(tmp_path / name, **options)

    return write_and_read


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


SAVED = {
    "clean": TEXT,
    "semicolons": CLEAN.to_csv(index=False, sep=";"),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "write.table": from_r(" "),
    "write.table with tabs": from_r("\t").replace("\n", "\r\n"),
    "write.table with commas": from_r(","),
    "write.table with semicolons": from_r(";", ","),
    "write.table without row names": CLEAN.to_csv(
        sep=" ", index=False, quoting=csv.QUOTE_NONNUMERIC
    ),
    "quotes and trailing separators": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(
        "\n", ",\n"
    ),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "Windows-1252": TEXT.encode("cp1252"),
    "UTF-16": CLEAN.to_csv(index=False, sep="\t", decimal=",").encode("utf-16"),
    "Windows line ends": TEXT.replace("\n", "\r\n"),
    "Mac line ends": TEXT.replace("\n", "\r"),
    "blank rows": lines("", HEADER, "", *ROWS[:5], ",,,", "  ", *ROWS[5:], "", ",,,"),
    "title": lines("Our trial, second wave", "Outcome,died", "", HEADER, *ROWS),
    "title with a quote": lines('The 5" needle', '"Two', 'lines"', HEADER, *ROWS),
    "separator line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "footnotes": lines(HEADER, *ROWS, "", "Source: the registry", "* provisional,,,"),
    "repeated header": lines(HEADER, *ROWS[:9], HEADER, *ROWS[9:]),
    "spaces": TEXT.replace(",", " , "),
    "hard spaces": TEXT.replace(",", "\xa0,"),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "trailing separators in rows": lines(HEADER, *(row + "," for row in ROWS)),
    "wide digits": TEXT.replace("40", "\uff14\uff10"),
    "mixed case": TEXT.replace("yes", "YES", 2).replace("no,", "No,", 3),
    "separate accents": TEXT.replace("ü", "u\u0308", 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("formula", [None, FORMULA, "died ~ ."])
@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_give_the_clean_table(read, form, formula):
    assert_frame_equal(read(SAVED[form], formula=formula), CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["âge", "µg/l", "Größe (m²)", "coût €", "año"])
def test_names_keep_their_accents(read, name, encoding):
    assert list(read(f"y,{name}\n1,2\n0,5\n".encode(encoding))) == ["y", name]


def test_a_workbook_gives_the_clean_table_from_the_sheet_with_the_columns(read):
    rows = [["Our trial"], [], list(CLEAN), *CLEAN.to_numpy().tolist()]
    book = workbook(Notes=[["Entered twice"]], Data=rows)
    assert_frame_equal(read(book, "a.XLSX", formula=FORMULA), CLEAN)
    assert_frame_equal(read(book, "a.xlsx", sheet="Data", decimal=","), CLEAN)
    with pytest.raises(bb.BayesbinError, match=r"'Notes', 'Data'.*sheet="):
        read(book, "a.xlsx")
    with pytest.raises(bb.BayesbinError, match="Did you mean 'Data'"):
        read(book, "a.xlsx", sheet="data")


@pytest.mark.parametrize("spelling", ["", "NA", " n/a ", "#DIV/0!", ".", "NaN", "NULL", "-", "?"])
@pytest.mark.parametrize("column", ["dose", "arm"])
def test_the_usual_spellings_are_missing(read, column, spelling):
    expected = CLEAN.assign(**{column: CLEAN[column].mask(CLEAN.index == 5)})
    assert_frame_equal(read(with_cell(column, spelling)), expected)


def test_labels_that_resemble_missing_values_stay_labels(read):
    table = read("y,test,ion,region\n1,+,Na,NA\n0,-,K,EU\n")
    assert table.test.tolist() == ["+", "-"]
    assert table.ion.tolist() == ["Na", "K"]
    assert read("y,region\n1,NA\n0,EU\n", keep_default_na=False).region.tolist() == ["NA", "EU"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_cell("age", "2,500"), r"'age' has '2,500' in row 7.*decimal="),
        (with_cell("dose", "2,500"), r"'dose' has '2,500' in row 7.*decimal="),
        (with_cell("dose", "2,5"), r"'dose' has '2,5' in row 7"),
        ("y;n;x\n3;2.500;1,5\n4;900;2,5\n", r"'n' has '2.500' in row 2"),
        (with_cell("age", "unknown"), r"'age' is numeric except for 'unknown' in row 7.*na_values"),
        (with_cell("age", "None"), r"'None' in row 7"),
        (with_cell("dose", "12%"), r"'12%' in row 7"),
        (with_cell("arm", "none"), r"'None' in row 2 and 'none' in row 7.*categorical="),
        (TEXT.replace("age", "dose"), r"'dose' is a duplicate.*columns 3 and 4"),
        (lines(HEADER, ",,mg,years", *ROWS), r"Row 2 holds words.*'mg'"),
        (lines(HEADER, "no,None,1,5,40", *ROWS), r"Row 2 has 5 cells"),
        (lines(HEADER, *ROWS * 9, "no,None,40", "no,None,1,5,40"), r"[Rr]ow 218|line 219"),
        (lines(HEADER, *ROWS, "no,40"), r"Row 26 has 2 cells"),
        ('y,note\n1,"open\n0,b\n1,5"\n0,d\n', "quote in row 2"),
        ('y,note\n1,"open\n0,b\n', "quote that is never closed"),
        (from_r("\t", quoting=csv.QUOTE_NONE), r"Row 2 has 5 cells.*row name from R's write.table"),
        (lines(HEADER), "no rows"),
        ("", "empty"),
        ("1,2\n3,4\n", "no header"),
        (bytes(range(256)) * 9, "Cannot read"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_an_ambiguous_file_is_refused_with_what_and_where(read, content, message):
    with pytest.raises(bb.BayesbinError, match=message):
        read(content)


def test_each_way_out_works(read):
    assert read(with_cell("age", "2,500"), decimal=".").age[5] == 2500
    assert read("y;n\n3;2,500\n4;9\n", decimal=",").n.tolist() == [2.5, 9]
    assert read("y;n\n3;2.500\n4;9\n", decimal=",").n.tolist() == [2500, 9]
    assert read(with_cell("age", "unknown"), na_values="unknown").age.isna().sum() == 1
    assert read(with_cell("age", -99), na_values=[-99]).age.isna().sum() == 1
    assert read("y;x\n1;1,5\n0;-99,0\n", na_values=[-99]).x.isna().tolist() == [False, True]
    genotypes = read(with_cell("arm", "none"), categorical=["arm"])
    assert "arm[T.none]" in bb.Model("died ~ arm", genotypes).priors
    assert list(read("a,b\nc,d\n1,2\n", header=2)) == ["c", "d"]
    assert read("a:b\n1:2\n", sep=":").to_dict("list") == {"a": [1], "b": [2]}
    assert read("Title\n\na,b\n1,2\n\n3,4\n", row_numbers=True).index.tolist() == [4, 6]


def test_a_thousands_separator_that_can_be_nothing_else_is_read(read):
    table = read('a,b\n"2,500",1 200\n"1,234.5",7\n')
    assert table.to_dict("list") == {"a": [2500, 1234.5], "b": [1200, 7]}


def test_only_the_columns_in_use_must_be_unambiguous(read):
    content = CLEAN.assign(note=["ok", "OK"] * 12, cost="2,500", a=1, b=2).to_csv(index=False)
    content = content.replace(",a,b", ",x,x")
    assert_frame_equal(read(content, formula=FORMULA)[list(CLEAN)], CLEAN)
    for column in ("note", "cost", "x"):
        with pytest.raises(bb.BayesbinError, match=f"'{column}'"):
            read(content, formula=FORMULA, columns=[column])


def test_codes_of_groups_may_mix_numbers_and_words(read):
    table = read(with_cell("age", "41b"), formula="died ~ dose + (1 | age)")
    assert table.age[5] == "41b"


def test_a_misspelt_column_gets_a_suggestion_and_another_case_is_found(read):
    with pytest.raises(bb.BayesbinError, match="Did you mean 'dose'"):
        read(TEXT, formula="died ~ dsoe")
    assert_frame_equal(read(lines(HEADER.upper(), *ROWS), formula=FORMULA), CLEAN)


@pytest.mark.parametrize(
    ("cell", "message"), [("12%", "percentage '12%' in row 3"), ("-", "zero or missing")]
)
def test_counts_that_may_not_be_counts_are_refused(read, cell, message):
    with pytest.raises(bb.BayesbinError, match=message):
        read(f"a,y,n\n0,7,40\n1,{cell},50\n", formula="y ~ a")


ARMS = ["arm,y,n", "a,4,40", "b,6,25"]
DOSES = ["dose,y,n", "0,4,40", "5,6,25", "20,9,30"]
SITES = ["site,arm,y,n", "p,a,4,40", "p,b,6,25", "q,a,5,10", "q,b,18,30"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "place", "totals"),
    [
        (ARMS, 3, ["Total,10,65"]),
        (ARMS, 3, ["TOTAL:,10,65"]),
        (ARMS, 3, ["Yhteensä,10,65"]),
        (ARMS, 1, ["All,10,65"]),
        (["arm,y,n", "0,0,40", "1,6,25"], 3, ["Sum,6,65"]),
        (DOSES, 4, ["Total,19,95"]),
        (SITES, 5, ["p,tous,10,65", "q,tous,23,40"]),
        (["a,y,n", "0,0,9", "0,1,4", "1,0,7", "1,1,8"], 5, ["Total,,28"]),
        (SITES, 5, ["p,Subtotal,10,65", "q,Subtotal,23,40", ",Total,33,105"]),
        (SITES, 5, ["Both,a,9,50", "Both,b,24,55"]),
        ([HEADER, *ROWS], 25, [f"Total,,,{CLEAN.age.sum()}"]),
    ],
)
def test_a_totals_row_is_refused_or_dropped_but_never_fitted(read, rows, place, totals):
    content = lines(*rows[:place], *totals, *rows[place:])
    with pytest.raises(bb.BayesbinError, match="totals row"):
        read(content)
    assert_frame_equal(read(content, totals="drop"), read(lines(*rows)))
    assert len(read(content, totals="keep")) == len(rows) + len(totals) - 1


@pytest.mark.parametrize(
    "rows",
    [
        ["dose,y,n", "0,1,10", "1,3,10", "2,5,10", "3,9,10"],
        ["operation,y,n", "none,9,50", "partial,7,40", "total,3,20"],
        ["operation,y,age", *["total,1,60", "partial,0,55", "total,0,71", "partial,1,40"] * 3],
        ["arm,drugs,y,n", "none,0,9,50", "a,1,7,50", "b,1,8,50", "both,2,5,50"],
        ["arm,code,dose,y", *["none,0,0,1", "one,1,10,0", "both,2,20,1"] * 4],
        ["arm,y,n", "a,5,50", "b,5,50"],
        ["arm,y,n", "partial,5,50", "total,5,50"],
        [*ARMS, "total,11,67"],
        [*DOSES, "25,19,95"],
        ["arm,y,n", "none,1,50", "a,2,50", "b,3,50", "both,6,50"],
        ["y,a", "1,0", "0,1", "0,0", "1,1"],
    ],
)
def test_real_rows_are_not_taken_for_totals(read, rows):
    assert len(read(lines(*rows))) == len(rows) - 1


@pytest.mark.parametrize("name", ["wells", "wcgs", "titanic", "indo_rct", "heart", "aspirin"])
def test_the_examples_read_as_pandas_reads_them(read, name):
    table = bb.load_data(name)
    assert_frame_equal(read(table.to_csv(index=False)), table)
    assert_frame_equal(read(table.to_csv(index=False, sep=";", decimal=",")), table)


def test_only_a_local_file_is_read(tmp_path):
    with pytest.raises(bb.BayesbinError, match="Only local files"):
        bb.read_data((tmp_path / "a.csv").as_uri())
    for path in (tmp_path / "absent.csv", tmp_path / "absent.xlsx", tmp_path, None):
        with pytest.raises(bb.BayesbinError, match="Cannot read"):
            bb.read_data(path)


CELLS = ["y", "x", "1", "0", "2.5", "2,500", '"', "", " ", "NA", "-", "Total", "yes", "TRUE", "inf"]
CELLS += ["é", "1e999", "9" * 25, "5%", "\0", "Yes"]


@given(
    st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([{}, {"formula": "y ~ x"}, {"totals": "drop"}, {"categorical": "x"}]),
    st.sampled_from(["a.csv", "a.csv", "a.csv", "a.xlsx"]),
)
def test_any_file_gives_a_table_or_a_clear_error(tmp_path_factory, rows, sep, options, name):
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(lines(f"y{sep}x", *map(sep.join, rows)), encoding="utf-8")
    try:
        assert 0 < len(bb.read_data(path, **options)) <= len(rows)
    except bb.BayesbinError as error:
        assert name in str(error)


@pytest.mark.parametrize(
    ("cells", "options", "missing"),
    [
        (["-", "1+", "2+"], {}, 0),
        (["-", "(+)", "++"], {}, 0),
        (["-", "pos", "pos"], {}, 0),
        (["-", "a", "b"], {"categorical": ["test"]}, 0),
        (["-", "a", "b"], {}, 1),
        (["-", "1", "2+"], {}, 1),
        (["#NV", "m", "w"], {}, 1),
    ],
)
def test_a_dash_is_a_result_among_grades_and_missing_elsewhere(cells, options, missing, tmp_path):
    (path := tmp_path / "urine.csv").write_text("y,test\n" + "".join(f"1,{c}\n" for c in cells))
    assert bb.read_data(path, **options).test.isna().sum() == missing
