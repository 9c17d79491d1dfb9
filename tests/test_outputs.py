"""The command writes what a file's name says, and never over what it reads."""

from pathlib import Path

import pandas as pd
import pytest
from test_cli import LOANS, run  # noqa: F401


@pytest.mark.parametrize(
    "source, out",
    [
        ("g.names", "g.data"),
        ("g.data", "g.names"),
        ("g.test", "g.names"),
        ("g.names", "soft"),
        ("g.names", "hard"),
        ("soft", "g.data"),
        ("parts", "parts/0"),
        ("parts", "parts/m.json"),
        ("parts", "outside"),
    ],
)
def test_nothing_that_is_read_is_overwritten(run, source, out):  # noqa: F811
    Path("g.names").write_text("n, p.\nx: a, b.\n")
    for name in "g.data", "g.test":
        Path(name).write_text("a,n\nb,p\n")
    Path("soft").symlink_to("g.data")
    Path("hard").hardlink_to("g.data")
    Path("parts").mkdir()
    for name in "parts/0", "outside":
        LOANS.to_parquet(name)
    Path("parts/1").symlink_to("../outside")
    for flag in "--out", "--report":
        assert "would overwrite" in run(f"fit {source} -t class {flag} {out}", 1)[1]


def test_a_file_holds_what_its_name_says(run):  # noqa: F811
    run("fit loans.csv -t risk --folds 0 -o m.json")
    printed = run("predict m.json loans.csv")[0]
    assert run("predict m.json loans.csv --out -")[0] == printed and not Path("-").exists()
    run("predict m.json loans.csv --out p.2024")
    for name in "p.csv.gz", "p.csv.bz2", "p.CSV.XZ":
        run(f"predict m.json loans.csv --out {name}")
        pd.testing.assert_frame_equal(pd.read_csv(name), pd.read_csv("p.2024"))
    for name in "p.ods", "p.xls", "p.tsv", "p.json", "p.csv.zip", "p.parquet.gz", "p.tar.gz":
        assert "writes csv, not a" in run(f"predict m.json loans.csv --out {name}", 1)[1]
    assert "writes svg, not a .png" in run("show m.json -f svg -o tree.png", 1)[1]
    assert "writes html, not a .pdf" in run("fit loans.csv -t risk --report r.pdf", 1)[1]
    assert "writes json, not a .gz" in run("fit loans.csv -t risk -o m.json.gz", 1)[1]
    assert "must name a file" in run("fit loans.csv -t risk -o -", 1)[1]
