"""Files as real systems export them: no row is lost, and no text is garbled."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import bayesbin as bb
from tests.cases import table_t

WORDS = [
    "Total",
    "total hip",
    "All",
    "both",
    "Subtotal",
    "partial",
    "Overall",
    "Mary Ann Smith",
    "Sum",
]


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return bb.read_data(path, **options)

    return write_and_read


def people(seed, count, questions, blanks):
    """A survey whose answers include the very words that mark a total."""
    rng = np.random.default_rng(seed)
    words = rng.choice(WORDS, count, p=rng.dirichlet([0.3] * len(WORDS)))
    answers = {"y": rng.integers(2, size=count), "age": rng.integers(18, 90, count), "op": words}
    for number in range(questions):
        answers[f"q{number}"] = rng.poisson(rng.choice([0.02, 0.3, 2, 30]), count)
    table = pd.DataFrame(answers).convert_dtypes()
    table = table.mask(rng.random(table.shape) < blanks * rng.random(table.shape[1]) ** 0.3)
    names = [f"{WORDS[number % 9]} {number}" for number in range(count)]
    table.insert(0, "id", [range(count), [f"P{n}" for n in range(count)], names][seed % 3])
    return table


@pytest.mark.slow
@settings(max_examples=40)
@example(people(464, 5, 0, 1), None, "refuse", ",")
@example(people(578, 12, 3, 0.3), None, "refuse", ",")
@example(people(917, 12, 12, 0), None, "drop", ",")
@given(
    st.builds(
        people,
        st.integers(0, 10**6),
        st.sampled_from([5, 12, 40, 200]),
        st.sampled_from([0, 3, 12, 100]),
        st.sampled_from([0, 0.3, 0.9, 1]),
    ),
    st.sampled_from([None, "y ~ age"]),
    st.sampled_from(["refuse", "drop"]),
    st.sampled_from(",;\t"),
)
def test_no_table_of_people_loses_a_row_or_holds_totals(
    tmp_path_factory, table, formula, totals, sep
):
    table.to_csv(path := tmp_path_factory.getbasetemp() / "people.csv", index=False, sep=sep)
    data = bb.read_data(path, formula=formula, totals=totals)
    assert data.id.tolist() == table.id.tolist()
    assert data.count().tolist() == table.count().tolist()


def test_a_person_with_no_answers_is_a_row(read):
    assert len(read("y,age\n1,40\nNA,NA\n0,50\nNA,NA\n")) == 4
    assert len(read("id,y,age\nP1,NA,NA\nP2,1,40\nP3,0,50\nP4,0,61\n")) == 4
    assert len(read("name,y,age\nAnn Lee,1,40\nBo,0,50\nMary Ann Smith,,\n")) == 3
    assert len(read("sex,y,age\nm,1,40\nf,0,50\nprefer not to say,,\nm,,\n")) == 4


@pytest.mark.parametrize("end", ["", "\n", "\r", "\r\n"])
@pytest.mark.parametrize("label", ["a", '"a"'])
def test_only_rows_that_the_file_has_are_counted_as_blank(read, label, end):
    assert not read(f"y,arm\n1,{label}\n0,b{end}").attrs
    assert read(f"y,arm\n1,{label}\n0,b\n,{end}").attrs == {"skipped_rows": {"blank": 1}}


@pytest.mark.parametrize("options", [{}, {"formula": "y ~ arm", "columns": ["people"]}])
def test_totals_are_found_in_a_table_of_frequencies(read, options):
    text = "arm,y,people\na,0,40\na,1,4\nb,0,25\nb,1,6\nTotal,0,65\nTotal,1,10\n"
    assert read(text, totals="drop", **options).people.sum() == 75


@pytest.mark.parametrize("options", [{}, {"formula": "y ~ arm", "columns": ["n"]}])
def test_subtotals_may_each_have_their_own_label(read, options):
    sites = [
        f"a,{y},40\nb,{y + 2},25\nTotal {site},{2 * y + 2},65\n"
        for y, site in enumerate(["north", "south", "east", "west"], 3)
    ]
    data = read(f"arm,y,n\n{''.join(sites)}Total,44,260\n", totals="drop", **options)
    assert data.n.tolist() == [40, 25] * 4


def test_codes_that_read_as_one_number_are_different_levels(read):
    codes = read("y,dx\n1,1E5\n0,2E3\n1,10E4\n", formula="y ~ factor(dx)").dx
    assert codes.tolist() == ["1E5", "2E3", "10E4"]


def test_names_in_place_of_a_header_ask_for_its_row(read):
    with pytest.raises(bb.BayesbinError, match=r"header=\[1\]"):
        read("a,b\n1,2\n3,4\n", names=["y", "x"])
    assert read("a,b\n1,2\n3,4\n", names=["y", "x"], header=[1]).x.tolist() == [2, 4]


@pytest.mark.parametrize("options", [{}, {"formula": "y ~ arm", "columns": ["n"]}])
def test_totals_are_found_beside_rates_and_years(read, options):
    rows = ["a,2020,4,40,10.0", "b,2020,6,25,24.0", "All arms,2020,10,65,15.4"]
    assert len(read("arm,year,y,n,rate\n" + "\n".join(rows), totals="drop", **options)) == 2


def test_whatever_is_skipped_is_counted_in_the_printed_fit_and_in_a_saved_one(read, tmp_path):
    text = "Our trial\n\narm,y,n\na,4,40\n\narm,y,n\nb,6,25\nTotal,10,65\n* provisional\n\n"
    fit = bb.Model("y ~ arm", read(text, totals="drop"), trials="n").fit_ml()
    fit.save(tmp_path / "fit.nc")
    kinds = "above the table: 2, blank: 2, repeated headers: 1, footnotes: 1, totals: 1"
    for printed in (str(fit), str(bb.load(tmp_path / "fit.nc"))):
        assert f"7 rows of the file ({kinds})" in " ".join(printed.split())


@pytest.mark.parametrize("formula", [None, "Deaths ~ Sex"])
def test_the_notes_of_a_cdc_wonder_export_are_not_rows(read, formula):
    rows = ['"Notes"\t"Sex"\t"Sex Code"\tDeaths\tPopulation', '\t"Female"\t"F"\t12\t900']
    rows += ['\t"Male"\t"M"\t30\t1100', '"Total"\t\t\t42\t2000']
    notes = ['"---"', '"Dataset: Underlying Cause of Death, 1999-2020"', '"Show Totals: True"']
    notes += ['"---"', "Caveats:", '"1. Rates, counts, and totals are provisional."'] * 15
    data = read("\r\n".join(rows + notes), formula=formula, totals="drop")
    model = bb.Model("Deaths ~ Sex", data, trials="Population")
    assert model.spec.facts["Data"] == "2 rows used, 0 rows dropped for missing values"


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
def test_an_empty_first_cell_shifts_nothing(read, end):
    data = read(end.join(["note,age,died", ",61,1", ",47,0", ""]))
    assert data[["age", "died"]].to_dict("list") == {"age": [61, 47], "died": [1, 0]}


def test_a_code_can_be_missing_in_one_column_alone(read):
    data = read("age,smoking\n99,1\n99,99\n70,99.0\n", na_values={"smoking": [99]})
    assert data.count().to_dict() == {"age": 3, "smoking": 1}
    with pytest.raises(bb.BayesbinError, match="Did you mean 'smoking'"):
        read("age,smoking\n99,1\n", na_values={"smokng": [99]})


QUALTRICS = (
    'Progress,Q1,Q2\nProgress,"Did you fall, last year?",Your age\n'
    '"{""ImportId"":""progress""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'
    "100,Yes,71\n100,No,64\n80,No,80\n"
)


@pytest.mark.parametrize("formula", [None, "Q1 ~ Q2"])
def test_a_header_of_several_rows_is_refused_until_it_is_named(read, formula):
    with pytest.raises(bb.BayesbinError, match=r"header=\[1, 2, 3\]"):
        read(QUALTRICS, formula=formula)
    for options in ({"header": [1, 2, 3]}, {"header": 3, "names": ["Progress", "Q1", "Q2"]}):
        assert read(QUALTRICS, formula=formula, **options).Q2.tolist() == [71, 64, 80]


@pytest.mark.parametrize(
    "text", ["1,40\n0,50\n", "yes,drug\nno,drug\nyes,none\n", "P1,61\nP2,47\n"]
)
def test_a_file_with_no_header_is_refused_until_its_columns_are_named(read, text):
    for options in ({}, {"formula": "y ~ x"}):
        with pytest.raises(bb.BayesbinError, match="names="):
            read(text, **options)
    assert len(read(text, names=["y", "x"])) == text.count("\n")
    with pytest.raises(bb.BayesbinError, match="Row 1 has 2 cells"):
        read(text, names=["y", "x", "z"])


WESTERN = ["Málaga", "é", "São João", "Größe", "coração", "Þórður", "Jääskö", "Ærø", "m² à 5 €"]
WESTERN += ["L\N{RIGHT SINGLE QUOTATION MARK}Haÿ", "ÎLE", "37 °C ± 1", "µg/m³", "Nº 5", "£m"]


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", WESTERN)
def test_western_text_reads_rightly_however_short(read, label, encoding):
    assert read(f"y,place\n1,{label}\n".encode(encoding)).place.tolist() == [label]


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [
        (["Москва", "Тверь"], "cp1251"),
        (["да", "нет"], "cp1251"),
        (["м", "ж"], "cp1251"),
        (["Москва", "Тверь"], "koi8-r"),
        (["北京", "上海"], "gbk"),
        (["男", "女"], "gbk"),
        (["男", "女"], "big5"),
        (["東京", "大阪"], "shift_jis"),
        (["서울", "부산"], "euc-kr"),
        (["Αθήνα", "Πάτρα"], "cp1253"),
        (["Wrocław", "Łódź"], "cp1250"),
        (["Zürich", "Málaga"], "mac-roman"),
    ],
)
def test_other_encodings_are_refused_until_they_are_named(read, labels, encoding):
    content = f"y,place\n1,{labels[0]}\n0,{labels[1]}\n".encode(encoding)
    with pytest.raises(bb.BayesbinError, match="encoding="):
        read(content)
    assert read(content, encoding=encoding).place.tolist() == labels


def test_a_wrong_encoding_is_refused(read):
    for encoding in ("utf-8", "ascii", "klingon", "base64"):
        with pytest.raises(bb.BayesbinError, match="encoding"):
            read("y,place\n1,Málaga\n".encode("cp1252"), encoding=encoding)


@pytest.mark.parametrize("sep", [";", "\t"])
def test_the_models_columns_must_agree_on_the_decimal_mark(read, sep):
    text = "y;dose;weight\n1;2,5;70.5\n0;1,5;81.25\n".replace(";", sep)
    with pytest.raises(bb.BayesbinError, match=r"disagree.*'dose' has '2,5'.*'weight' has '70.5'"):
        read(text, formula="y ~ dose + weight")
    assert read(text, formula="y ~ dose").dose.tolist() == [2.5, 1.5]


def test_padded_numbers_are_asked_about(read):
    text = "y,dx\n1,071\n0,250\n1,486\n"
    with pytest.raises(bb.BayesbinError, match=r"'071' in row 2.*factor\(dx\).*I\(dx\)"):
        read(text, formula="y ~ dx")
    assert read(text, formula="y ~ I(dx)").dx.tolist() == [71, 250, 486]
    assert read(text).dx.tolist() == ["071", "250", "486"]


def test_a_cell_may_hold_line_breaks_and_separators(read):
    data = read('y, note, age\n1, "left, then back", 40\n0,"two\nlines",50\n1, "plain", 60\n')
    assert data.note.tolist() == ["left, then back", "two\nlines", "plain"]


LARGE = pd.concat([table_t()] * 700, ignore_index=True).assign(
    dose=lambda table: table.index % 977 / 4,
    code=lambda table: table.index % 500 + 100,
    arm="usual",
)
LARGE_TEXT = LARGE.to_csv(index=False)


@pytest.mark.parametrize(
    "content",
    [
        LARGE_TEXT,
        LARGE.to_csv(index=False, sep=";", decimal=",", lineterminator="\r"),
        LARGE.to_csv(index=False, quoting=1).encode("utf-16"),
        f"Our cohort\n\n{LARGE_TEXT}\nSource: the registry\n",
        f"Our cohort\n{LARGE_TEXT},,,,,\n\n",
    ],
    ids=["plain", "continental", "quoted", "notes", "blank rows"],
)
def test_a_large_file_gives_the_clean_table(read, content):
    assert len(content) > 2**20
    assert_frame_equal(read(content), LARGE)


@pytest.mark.parametrize(
    ("row", "column", "value"),
    [
        ("0,0,1,1.5,071,usual", "code", "071"),
        ("0,0,1,1.5,7.5,usual", "code", 7.5),
        (f"0,0,1,1.5,{10**20 + 1},usual", "code", str(10**20 + 1)),
        ("0,0,1,1.5,100,Málaga", "arm", "Málaga"),
    ],
)
def test_the_last_row_of_a_large_file_counts_as_the_first_does(read, row, column, value):
    assert read(f"{LARGE_TEXT}{row}\n".encode("cp1252"))[column].iloc[-1] == value
    assert len(read(f"{LARGE_TEXT}NA,NA,NA,NA,NA,NA\n")) == len(LARGE) + 1


@pytest.mark.parametrize("row", ["0,0,1,1.5,100,Málaga", "0,0,1,1é,100,usual", "Málaga"])
def test_a_file_that_changes_its_encoding_is_refused(read, row):
    with pytest.raises(bb.BayesbinError, match="encoding="):
        read(LARGE_TEXT.replace("usual", "Zürich", 1).encode() + row.encode("cp1252"))


@pytest.mark.slow
@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ",")])
@pytest.mark.parametrize("first", [0, 60_000])
def test_gaps_in_a_large_file_are_where_they_were_written(read, sep, decimal, first):
    gappy = LARGE.assign(dose=LARGE.dose.mask((LARGE.index % 7 == 3) & (LARGE.index > first)))
    text = gappy.to_csv(index=False, sep=sep, decimal=decimal, na_rep="NA")
    assert_frame_equal(read(text), gappy)


def test_a_point_late_among_decimal_commas_is_refused(read):
    with pytest.raises(bb.BayesbinError, match=r"'1\.234' in row 70002"):
        read(LARGE.to_csv(index=False, sep=";", decimal=",") + "0;0;1;1.234;100;usual\n")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0,1,high,100,usual", "'high' in row 70002"),
        ("0,0,1,100,usual", "Row 70002 has 5 cells"),
        ('0,0,1,1.5,100,"usual\n0,0,1,1.5,100,usual', "never closed"),
        ('0,0,1,1.5,100,"usual\n0,0,1,1.5,100,usual"', "quote in row 70002"),
    ],
)
def test_a_fault_at_the_end_of_a_large_file_is_named(read, rows, message):
    with pytest.raises(bb.BayesbinError, match=message):
        read(f"{LARGE_TEXT}{rows}\n")


def test_a_footnote_may_hold_the_separator(tmp_path):
    (tmp_path / "a.csv").write_text("y,a,x\n1,0,3\n0,1,4\n1,1,5\n\nSource: our survey, 1992\n")
    assert bb.read_data(tmp_path / "a.csv").x.tolist() == [3, 4, 5]


def test_a_ragged_row_among_the_data_is_no_footnote(tmp_path):
    (tmp_path / "a.csv").write_text("note,y,x\nok,0,3\nSeen: twice, late\nok,1,5\n")
    with pytest.raises(bb.BayesbinError, match="Row 3"):
        bb.read_data(tmp_path / "a.csv")
