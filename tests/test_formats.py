"""Each format is read as it declares itself, and a workbook as its CSV would be."""

import datetime
import gzip
import pickle
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import dtlearn as dt
from dtlearn.io import files, notation

pytestmark = pytest.mark.filterwarnings("error")
FILES = Path(__file__).parent / "files"
LOANS = "region,day,rate,at\nnorth,2024-01-31,5%,08:30\nnorth,2024-01-30,7.3%,17:15\n"
SHOPS = "shop,sales,staff\n" + "".join(f"s{i},{i * 10},{i}\n" for i in range(1, 5))


@pytest.fixture
def workbook(tmp_path):
    def workbook(rows, formats=None, merged=(), epoch=None, **options):
        book = openpyxl.Workbook()
        book.epoch = epoch or book.epoch
        for row in rows:
            book.active.append(row)
        for cell, number_format in (formats or {}).items():
            book.active[cell].number_format = number_format
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(tmp_path / "a.xlsx")
        return dt.read_table(tmp_path / "a.xlsx", **options)

    return workbook


@pytest.mark.parametrize(
    "value, number_format, text, expected",
    [
        (0.05, "0%", "5%", 0.05),
        (0.073, "0.00%", "7.30 %", 0.073),
        (-0.125, "0.0%;(0.0%)", "(12.5%)", -0.125),
        (12.5, "#,##0%", "1250％", 12.5),
        (5, '0"%"', "5%", 0.05),
        (7.5, "0.0\\%", "7,5%", 0.075),
        (7, "00000", "00007", "00007"),
        (120045, "000\\-0000", "012-0045", "012-0045"),
        (1234.5, '"$"#,##0.00', "$1,234.50", 1234.5),
        (45322, "d-mmm-yy", "31-Jan-24", pd.Timestamp("2024-01-31")),
        (45322, 'yyyy"年"m"月"d"日"', "2024年1月31日", pd.Timestamp("2024-01-31")),
        (8.5 / 24, "hh:mm", "08:30", pd.Timedelta("8.5h")),
        (20.5 / 24, "h:mm AM/PM", "8:30 PM", pd.Timedelta("20.5h")),
        (0.25 / 24, "h:mm:ss AM/PM", "12:15:00 a.m.", pd.Timedelta("15min")),
        (45322.5, "h:mm", "12:00", pd.Timedelta("12h")),
        (1.5, "[h]:mm", "36:00", pd.Timedelta("36h")),
    ],
)
def test_a_cell_means_what_its_csv_does(read, workbook, value, number_format, text, expected):
    assert workbook([["x", "n"], [value, 1]], {"A2": number_format})["x"].tolist() == [expected]
    assert read(f"x;n\n{text};1\n")["x"].tolist() == [expected]


def test_formats_that_only_decorate_a_value(workbook, read):
    for number_format in "#,##0,", '"yes";;"no"':
        assert workbook([["x"], [1500]], {"A2": number_format})["x"][0] == 1500
    with pytest.warns(UserWarning, match="'7' in row 3 among percentages"):
        assert read("x\n5%\n7\n20‰\n")["x"].tolist() == [0.05, 7, 0.02]


def test_a_date_format_that_excel_only_numbers(workbook, tmp_path):
    workbook([["day"], [45322]], {"A2": "mm-dd-yy"})
    with zipfile.ZipFile(tmp_path / "a.xlsx") as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'numFmtId="14"', b'numFmtId="31"'))
    assert dt.read_table(tmp_path / "b.xlsx")["day"][0] == pd.Timestamp("2024-01-31")


def test_1904_dates(workbook):
    rows = [["shown", "counted", "at"], [datetime.date(2024, 1, 31), 43860, datetime.time(8, 30)]]
    table = workbook(rows, epoch=CALENDAR_MAC_1904, kinds={"counted": "date"})
    assert table.iloc[0].tolist() == [pd.Timestamp("2024-01-31")] * 2 + [pd.Timedelta("8.5h")]


def test_merged_cells(workbook):
    rows = [["Sales"], ["region", "a", "b"], ["north", 1, 2], [None, 3], [None, 4, 5], ["south", None, 6]]
    table = workbook(rows, merged=["A1:C1", "A3:A5", "B4:C4"])
    assert table.fillna(0).to_dict("list") == {
        "region": ["north"] * 3 + ["south"],
        "a": [1, 3, 4, 0],
        "b": [2, 3, 5, 6],
    }


def test_formulas_without_values(workbook):
    with pytest.warns(UserWarning, match="2 formula.* have no stored value"):
        assert workbook([["a", "b"], [1, "=A2*2"], [2, "=A3*2"]])["b"].isna().all()


def test_other_workbooks(read):
    pd.testing.assert_frame_equal(dt.read_table(FILES / "loans.xls"), read(LOANS))
    with pytest.warns(UserWarning, match="merged down"):
        pd.testing.assert_frame_equal(dt.read_table(FILES / "loans.ods").ffill(), read(LOANS))


def test_escaped_text_in_xlsx(workbook):
    assert workbook([["x"], ["a_x000D_\nb"], ["c_x000D_"], ["_x005F_x000D_"]])["x"].tolist() == [
        "a\r\nb",
        "c",
        "_x000D_",
    ]


def test_long_durations_in_ods(tmp_path):
    with zipfile.ZipFile(FILES / "loans.ods") as old, zipfile.ZipFile(tmp_path / "a.ods", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"PT08H30M", b"PT36H00M"))
    with pytest.warns(UserWarning, match="merged down"):
        assert dt.read_table(tmp_path / "a.ods")["at"].tolist() == [pd.Timedelta("36h"), pd.Timedelta("17.25h")]


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zip", "tar.gz", "zst", "lz4"])
def test_compression(read, tmp_path, packing):
    table, path = read(SHOPS), tmp_path / f"a.csv.{packing}"
    if packing in ("zst", "lz4"):
        with pa.output_stream(path) as file:
            file.write(SHOPS.encode())
    else:
        table.to_csv(path, index=False)
    pd.testing.assert_frame_equal(dt.read_table(path), table)
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read(SHOPS, path.name)


def test_the_limit_holds_after_unpacking(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(ValueError, match="bytes when unpacked"):
        read(gzip.compress(b"a\n" * 1000), "a.csv.gz")


def test_a_parquet_folder(tmp_path):
    table = pd.DataFrame({"x": [1.5, 2.5], "at": [datetime.time(8, 30), None], "region": ["north", "south"]})
    table.to_parquet(tmp_path / "sales", partition_cols=["region"])
    (tmp_path / "sales" / "_SUCCESS").touch()
    expected = table.assign(at=[pd.Timedelta("8.5h"), pd.NaT])
    assert dt.read_table(tmp_path / "sales").to_dict("list") == expected.to_dict("list")


def test_columns_parted_by_spaces(read):
    table = read('密度  含糖率\u3000好瓜 \n 0.697 0.460 "是 的"\n0.666   0.091 否\n')
    assert table.to_dict("list") == {"密度": [0.697, 0.666], "含糖率": [0.46, 0.091], "好瓜": ["是 的", "否"]}
    assert read("name\nAnn Lee\nBo Wu\n").shape == (2, 1)
    with pytest.warns(UserWarning, match="separator=','"):
        read("full name\nAnn Lee\n")
    with pytest.warns(UserWarning, match="one column.*separator=' '"):
        read("Melons\na b c\n1 2 3\n4 5 6\n")


@pytest.mark.parametrize(
    "content",
    ["sunny,hot,no\nrain,mild,yes\nrain,cool,no\n", "ann,34,rome\nbo,51,oslo\n", "a,2024-01-31\nb,2024-02-01\n"],
)
def test_no_header(read, content):
    with pytest.warns(UserWarning, match="header=0"):
        read(content)
    assert len(read(content, header=0)) == len(read(content, header=1)) + 1 == content.count("\n")


@pytest.mark.parametrize("types", ["c\td\ts\td", "continuous\t1 2\tstring\tno yes"])
def test_orange(read, types):
    table = read(f"size\tgrade\tid\tok\n{types}\n\t\tmeta\tclass\n1.5\t1\tp\tyes\n?\t2\tq\tno\n", "a.tab")
    assert table.fillna({"size": 0}).to_dict("list") == {"size": [1.5, 0], "grade": ["1", "2"], "ok": ["yes", "no"]}
    assert len(read("cap,stem\nc,d\nc,c\ns,d\n")) == 3


@pytest.mark.parametrize(
    "java_format, text, expected",
    [
        ('"yy-MM-dd"', "21-03-15", pd.Timestamp("2021-03-15")),
        ("dd/MM/yy", "01/02/68", pd.Timestamp("1968-02-01")),
        ("yyyyMMddHHmm", "202103150830", pd.Timestamp("2021-03-15 08:30")),
        ("'EEE, d MMM yyyy h:mm a'", "'Mon, 15 Mar 2021 8:30 PM'", pd.Timestamp("2021-03-15 20:30")),
        ("\"yyyy-MM-dd'T'HH:mm:ss.SSSZ\"", "2021-03-15T08:30:00.250+0100", pd.Timestamp("2021-03-15 07:30:00.25Z")),
        ("yyyy", "2021", pd.Timestamp("2021-01-01")),
        ("HH:mm", "08:30", pd.Timedelta("8.5h")),
        ("", "2021-03-15T08:30:00", pd.Timestamp("2021-03-15 08:30")),
    ],
)
def test_arff_dates(read, java_format, text, expected):
    assert read(f"@attribute d DATE {java_format} % when\n@data\n{text}\n?\n", "a.arff")["d"].tolist() == [
        expected,
        pd.NaT,
    ]


def test_arff_rows(read):
    head = (
        "@attribute n real {0.5}\n@attribute k {'5%',\n b} % {c}\n@attribute s string\n@attribute d date yyyy\n@data\n"
    )
    rows = "1,b,'x, {2}',2020,{3}\n2 '5%' y 2021 % spaces\n{1 b, 2 'p, 0 q'}, {0.5}\n{}\n"
    with pytest.warns(UserWarning, match=r"'\(weight\)' holds the rows' weights.*sample_weight"):
        table = read(gzip.compress((head + rows).encode()), "a.arff.gz")
    assert table.assign(d=table["d"].dt.year).fillna({"s": "missing"}).to_numpy().tolist() == [
        [1, "b", "x, {2}", 2020, 3],
        [2, "5%", "y", 2021, 1],
        [0, "b", "p, 0 q", 1970, 0.5],
        [0, "5%", "missing", 1970, 1],
    ]
    with pytest.raises(ValueError, match="'20x' in row 7, which is not 'yyyy'"):
        read(head + "1,b,x,20x\n", "a.arff")


def test_a_relational_attribute(read):
    text = '@attribute bag relational\n@attribute f real\n@end bag\n@attribute c {0,1}\n@data\n"1\\n3",1'
    with pytest.warns(UserWarning, match="'bag' is relational"):
        assert read(text, "a.arff").to_dict("list") == {"bag": ["1\n3"], "c": ["1"]}


@pytest.mark.parametrize("name", ["golf.data", "golf.test", "golf.names"])
def test_c45_files(tmp_path, name):
    (tmp_path / "golf.names").write_text(
        "| Golf: a study.\nPlay, Don't Play.  | classes\n\nid: ignore.\nsky\\: now: sunny,\n  rain\\, hail.\n"
        "heat:\tcontinuous\nhole: discrete 18. wind: true, false.\n"
    )
    for rows in "golf.data", "golf.test":
        (tmp_path / rows).write_text(
            "|rows\n1, sunny, 85.5, 1, true, Don't  Play.\n\n2,rain\\, hail,?,2,?,Play | wet\n"
        )
    assert dt.read_table(tmp_path / name).fillna({"heat": 0, "wind": ""}).to_dict("list") == {
        "sky: now": ["sunny", "rain, hail"],
        "heat": [85.5, 0],
        "hole": ["1", "2"],
        "wind": ["true", ""],
        "class": ["Don't Play", "Play"],
    }
    assert dt.read_table(tmp_path / name, kinds={"id": "number"})["id"].tolist() == [1, 2]


def test_other_names_files(read, tmp_path):
    (tmp_path / "a.names").write_text("ok.\nid: label.\nok: y, n.\nday: date.\nx: continuous.\nattributes excluded: x.")
    assert read("p,y,2024/01/31,3\n", "a.data").to_dict("list") == {"ok": ["y"], "day": [pd.Timestamp("2024-01-31")]}
    with pytest.raises(ValueError, match="Row 1 has 2 values, but the names file declares 4"):
        read("p,y\n", "a.data")
    (tmp_path / "a.names").write_text("1. Title: Shops\n\nThese are shops.\n")
    with pytest.warns(UserWarning, match="a.names is not in C4.5's format"):
        assert read(SHOPS, "a.data").shape == (4, 3)


def test_the_short_cut_reads_as_the_long_way_does(read, monkeypatch):
    cells = [["1", "NA"], ["2.5", "?"], ["-0.5e3", "7"], ["low", ""], ["None", "a b"], ["é", "N/A"], ["inf", "NA"]]
    cells += [["true", "false"], ["Jan 5 2024", "May 1 2024"], ["x ", "y"], ["", "?"]]
    text = "\n".join(";".join(row) for row in [[f"c{j}" for j in range(len(cells))], *zip(*cells, strict=True)])
    quick = [read(text), read(text.replace(".", ","))]
    monkeypatch.setattr(notation, "plain_numbers", lambda *_: None)
    for table in quick:
        pd.testing.assert_frame_equal(table, read(text))
    assert np.isinf(quick[0]["c6"][0])


def test_an_error_that_names_an_option_survives_pickling(read):
    with pytest.raises(ValueError) as caught:
        read("day\n01/02/2024\n")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy) == str(caught.value) and "`--no-dayfirst`" in copy.args[0].for_shell()
