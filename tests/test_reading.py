"""Files as people save them: the right value, or a message that names the cause."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

import dtlearn as dt
from dtlearn.io import sheets

pytestmark = pytest.mark.filterwarnings("error")
ROWS = [["code", "city", "day", "amount"], ["007", "Zürich", "2024-01-31", "1.5"], ["012", "None", "2024-02-01", "?"]]
TABLE = pd.DataFrame(
    {
        "code": ["007", "012"],
        "city": ["Zürich", "None"],
        "day": pd.to_datetime(["2024-01-31", "2024-02-01"]),
        "amount": [1.5, np.nan],
    }
)
CSV = "".join(",".join(row) + "\n" for row in ROWS)


@pytest.fixture
def column(read):
    def column(cells, **options):
        return read("x;n\n" + "".join(f"{cell};1\n" for cell in cells), **options)["x"]

    return column


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.replace(",", "\t").encode("utf-16"),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("ü", "u\u0308"),
        CSV.replace(",", ";").replace("1.5", "1,5"),
        "sep=|\n" + CSV.replace(",", "|"),
        "Loans, by branch\n\n" + CSV.replace("\n012", "\n  \n,,,\n012"),
        "Exported,today\n" + CSV,
        "Who,,When,\n" + CSV,
        CSV.replace("\n", ",\n"),
        CSV.replace(",", " , "),
        "".join(" , ".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    ],
)
def test_spellings_of_one_table(read, content):
    pd.testing.assert_frame_equal(read(content), TABLE)


@pytest.mark.parametrize("encoding", ["gbk", "big5", "cp1252"])
def test_older_encodings(read, encoding):
    X, y = dt.datasets.load_watermelon(language="zh")
    table = {
        "gbk": X.assign(好瓜=y).reset_index(drop=True),
        "big5": pd.DataFrame({"顏色": ["青綠", "烏黑", "淺白"] * 5, "好瓜": ["是", "否", "不是"] * 5}),
        "cp1252": pd.DataFrame({"Stadt": ["Zürich", "Köln", "Genève"] * 5, "Größe": ["groß", "klein", "groß"] * 5}),
    }[encoding]
    content = table.to_csv(index=False).encode(encoding)
    with pytest.warns(UserWarning, match="encoding="):
        pd.testing.assert_frame_equal(read(content), table)
    pd.testing.assert_frame_equal(read(content, encoding=encoding), table)
    with pytest.raises(ValueError, match="not text in utf-8"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize("text", ["é", "雨", "°C", "€ µ ½", "Дету", "✅", "ÀÉÎÕÜ", "§§§ ±±± ¿¿¿", "İş", "a’b"])
@pytest.mark.parametrize("rows", [1, 3000])
def test_utf8_is_never_taken_for_another_encoding(read, text, rows):
    assert read("a,b\n" + "plain,1\n" * rows + f"{text},2\n" + "plain,1\n" * rows)["a"][rows] == text


@pytest.mark.parametrize(
    "cells, expected",
    [
        (["1,234.5", "2"], [1234.5, 2]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1\u00a0234,5", "0,123"], [1234.5, 0.123]),
        (["−3", "(4.5)", "6-", "１２", "1e3", "inf"], [-3, -4.5, -6, 12, 1000, np.inf]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        ([" $-   ", "$ (1,200.50)", "$ - ", "-"], [0, -1200.5, 0, np.nan]),
        (["- €", "3,50 €"], [0, 3.5]),
        (["12%", "7.5%"], [0.12, 0.075]),
        (["1", "None", "-", "#DIV/0!", "NA"], [1, *[np.nan] * 4]),
        (["0.30000000000000004", "0.1"], [0.1 + 0.2, 0.1]),
    ],
)
def test_numbers(column, cells, expected):
    np.testing.assert_array_equal(column(cells), expected)


@pytest.mark.parametrize(
    "cell", ["31/01/2024", "1/31/24", "31.01.2024", "2024/1/31", "31 Jan 2024", "January 31, 2024", "2024年1月31日"]
)
def test_dates(column, cell):
    assert column([cell, f"{cell} 1:05 PM"]).tolist() == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-01-31 13:05")]


def test_two_digit_years(column):
    births = ["14-Feb-61", "08-Jan-85"]
    with pytest.raises(ValueError, match=r"'x' holds '14-Feb-61'.*century.*2061 or 1961.*years_from"):
        column(births)
    assert column(births, years_from=1930).dt.year.tolist() == [1961, 1985]
    assert column(births, years_from=1969).dt.year.tolist() == [2061, 1985]
    assert column(["14-Feb-99", "08-Jan-05"]).dt.year.tolist() == [1999, 2005]


def test_far_and_fine_dates(column):
    X = column(["9999-12-31", "1500-01-01", "31/12/9999 23:59:59"] * 9).to_frame()
    assert X["x"].dt.year.tolist()[:3] == [9999, 1500, 9999]
    assert dt.CARTClassifier().fit(X, X["x"].dt.year).predict({"x": "9999-12-31"}) == [9999]
    assert column(["2024-01-31 00:00:00.000000001"])[0].nanosecond == 1


def test_zones_durations_and_booleans(column):
    assert (
        column(["2024-01-31T09:00+09:00", "2024-01-31T00:00Z"]).tolist() == [pd.Timestamp("2024-01-31", tz="UTC")] * 2
    )
    assert column(["1:30:00", "2 days 00:00:00"]).tolist() == [pd.Timedelta("90min"), pd.Timedelta("2D")]
    assert column(["TRUE", "false", ""]).tolist() == [True, False, pd.NA]


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "120"],
        ["12345678901234567891", "1"],
        ["None", "none of it"],
        ["A11", "A12"],
        ["2²", "10³"],
        ["1.2.3", "1.2.10"],
    ],
)
def test_codes_and_categories_survive(column, cells):
    assert column(cells).tolist() == cells


def test_doubts_that_stop_the_reading(read, column):
    with pytest.raises(ValueError, match=r"'x' holds '01/02/2024' in row 2.*dayfirst"):
        column(["01/02/2024"])
    assert column(["01/02/2024"], dayfirst=False)[0].month == 1 and column(["01/02/2024", "13/02/2024"])[0].month == 2
    with pytest.raises(ValueError, match=r"'x' holds '1.234' in row 3.*decimal"):
        column(["5", "1.234"])
    assert column(["1.234"], decimal=",")[0] == read("x;y\n1.234;0,5")["x"][0] == 1234
    dirty = [*range(20), "ask"]
    with pytest.raises(ValueError, match=r"'x' holds 'ask' in row 22.*na_values.*kinds"):
        column(dirty)
    assert column(dirty, na_values=["ask"]).sum() == 190 and column(dirty, kinds={"x": "category"})[20] == "ask"
    with pytest.raises(ValueError, match="'2024-02-30' in row 22, which is not a date"):
        column([*pd.date_range("2024-01-01", periods=20).date, "2024-02-30"])


@pytest.mark.parametrize(
    "cells, message, option, settled",
    [
        (["yes", "Yes", "yes"], "'Yes' in row 3 beside 'yes'", {"merge_spellings": True}, ["yes"] * 3),
        (["EU", "NA"], "'NA' is read as missing", {"kinds": {"x": "text"}}, ["EU", "NA"]),
        (["1", "2", "3+"], "not a number", {"kinds": {"x": "category"}}, ["1", "2", "3+"]),
        ([*range(12), "007"], "'007' in row 14.*codes", {"kinds": {"x": "number"}}, [*range(12), 7]),
        (
            [f"{n:05}" for n in range(200, 220)],
            "'x' holds '00200'.*kinds",
            {"kinds": {"x": "number"}},
            [*range(200, 220)],
        ),
        (
            ["31/01/65"],
            "'x' holds '31/01/65'.*century.*2065 or 1965",
            {"years_from": 1930},
            [pd.Timestamp("1965-01-31")],
        ),
        (range(45292, 45304), "a date", {"kinds": {"x": "date"}}, list(pd.date_range("2024-01-01", periods=12))),
    ],
)
def test_doubts_that_warn(column, cells, message, option, settled):
    with pytest.warns(UserWarning, match=message):
        column(cells)
    assert column(cells, **option).tolist() == settled


@pytest.mark.parametrize(
    "content, name, message",
    [
        ("", "a.csv", "holds no table"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "a.csv", "Row 3 has more cells"),
        ('a,b\n1,"2\n3,4\n', "a.csv", "Row 2 has an unmatched quote"),
        ("a,a\n1,2\n", "a.csv", "'a' appears more than once"),
        (bytes(range(256)) * 9, "a.csv", "not text"),
        (CSV, "a.xlsx", "not a readable xlsx"),
        (CSV, "a.parquet", "not readable as Parquet"),
        (CSV, "a.arff", "Row 1"),
        ("@attribute a real\n@data\n1,2", "a.arff", "Row 3 has 2 values"),
    ],
)
def test_broken_files(read, content, name, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


def test_decimal_commas_between_commas(read):
    with pytest.warns(UserWarning, match="decimal commas"):
        assert read('a,b\n1.234,"0,5"\n').iloc[0].tolist() == [1234, 0.5]
    assert read("a,b\n1.234,-999\n", na_values=[-999]).fillna(0).iloc[0].tolist() == [1.234, 0]


def test_limits_of_a_training_table():
    rows = np.arange(50_001)
    with pytest.raises(ValueError, match="at most 1,000 are"):
        dt.C50Classifier().fit(rows[:, None], rows)
    with pytest.raises(ValueError, match="50,001 categories and y has 1,000 classes"):
        dt.C50Classifier(categorical_features=[0]).fit(rows[:, None], rows % 1000)


def test_headers(read):
    with pytest.warns(UserWarning, match="header=0"):
        read("5.1,3.5,a\n4.9,3,b\n")
    assert read("5.1,3.5,a\n4.9,3,b\n", header=0)["x0"].tolist() == [5.1, 4.9]
    assert read(",a,b\n0,x,y\n1,z,y\n").columns.tolist() == ["(column 1)", "a", "b"]
    assert read("a,,c\n1,2,3\n4,5,6\n").shape == (2, 3)
    assert read("only\nx\ny\n")["only"].tolist() == ["x", "y"]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("loans")
    sheet.append(["Loans"])
    sheet.append([None, *ROWS[0]])
    sheet.append([None, "007", "Zürich ", datetime.date(2024, 1, 31), 1.5])
    sheet.append([None, "012", "None", "2024-02-01", "#N/A"])
    book.create_sheet("rates").append(["rate"])
    book["rates"].append([1.234])
    book.save(tmp_path / "a.XLSX")
    pd.testing.assert_frame_equal(dt.read_table(tmp_path / "a.XLSX"), TABLE)
    assert dt.read_table(tmp_path / "a.XLSX", sheet="rates", decimal=",")["rate"].tolist() == [1.234]
    with pytest.raises(ValueError, match="Did you mean 'loans'"):
        dt.read_table(tmp_path / "a.XLSX", sheet="loan")


def test_parquet_and_arff(tmp_path, read):
    TABLE.set_index("code").to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(dt.read_table(tmp_path / "a.parquet"), TABLE)
    table = read(
        "% note\n@RELATION r\n@attribute 'the kind' {'a, b', 'it\\'s', '?', 1}\n@attribute n NUMERIC\n@DATA\n"
        "'a, b',1 % why\n\"it's\", ?\n'?',2\n?,3\n1,4\n{1 5}\n",
        "a.arff",
    )
    assert table["the kind"].fillna("gap").tolist() == ["a, b", "it's", "?", "gap", "1", "a, b"]
    np.testing.assert_array_equal(table["n"], [1, np.nan, 2, 3, 4, 5])


def test_limits(tmp_path, read, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sheets.MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="more than 1,000,000,000 bytes"):
        dt.read_table(tmp_path / "huge.csv")
    with pytest.raises(ValueError, match="more than 100,000 columns"):
        read("a," * 100_001)
    monkeypatch.setattr(sheets, "MAX_CELLS", 5)
    with pytest.raises(ValueError, match="more than 5 cells"):
        read(CSV)
