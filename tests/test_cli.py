"""The command line, as an analyst would use it and misuse it."""

import io
import os
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import dtlearn as dt
from dtlearn.cli.commands import ALGORITHMS, main

MARKUP = "<script>alert(1)</script>"
LOANS = pd.DataFrame(
    {
        "branch": ["007", "120", "305"] * 20,
        "amount": np.arange(60) * 37 % 60 + 0.5,
        MARKUP: ["=1+1", "<img src=x>"] * 30,
        "risk": ["bad", "good", "good"] * 20,
    }
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    LOANS.to_csv("loans.csv", index=False)

    def run(command, status=0):
        try:
            assert main(shlex.split(command)) == status
        except SystemExit as stop:
            assert stop.code == status
        out, err = capsys.readouterr()
        return out, re.sub("dtlearn: compiling.*\n", "", err)

    return run


def as_written(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_fit_save_predict_and_export(run, algorithm):
    members = "--set n_estimators=5" if algorithm in ("bagging", "forest") else ""
    out, err = run(f"fit loans.csv --target risk -a {algorithm} {members} --folds 2 --out m.json --report r.html")
    assert not err and re.search(r"branch +category +0 +3: 007, 120, 305", out) and re.search(r"\naccuracy +\d", out)
    model, scored = dt.load("m.json"), as_written(run("predict m.json loans.csv")[0])
    assert type(model) is ALGORITHMS[algorithm][0] and scored["prediction"].tolist() == model.predict(LOANS).tolist()
    assert list(map(float, scored["probability_bad"])) == model.predict_proba(LOANS)[:, 0].tolist()
    with closing(sqlite3.connect(":memory:")) as database:
        LOANS.to_sql("loans", database)
        query = run("show m.json --format sql --table loans")[0]
        assert pd.read_sql(query, database)["prediction"].tolist() == scored["prediction"].tolist()
    assert run("explain m.json loans.csv --row 2")[0] == f"{model.explain(LOANS.iloc[0])}\n"


def test_predict_reads_as_the_model_does_and_loses_nothing(run):
    run("fit loans.csv --target risk --na-values=-999 --folds 0 --out m.json")
    Path("new.csv").write_text(f"prediction;Branch;amount;{MARKUP};note\n@x;120;-3,50;=1+1;0042\nNA;305;?;=1+1;a,b\n")
    out, err = run("predict m.json new.csv --out scored.csv")
    assert not out + err and Path("scored.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    scored = as_written(Path("scored.csv").read_text(encoding="utf-8-sig"))
    assert scored.iloc[:, :6].to_numpy().tolist() == [
        ["'@x", "120", "-3,50", "'=1+1", "0042", "good"],
        ["NA", "305", "?", "'=1+1", "a,b", "good"],
    ]
    assert scored.columns[5] == "new_prediction"
    Path("new.csv").write_text(f"branch,amount,{MARKUP}\n-999,1,=1+1\n999,1,=1+1\n")
    assert "1 in column 'branch'" in run("predict m.json new.csv")[1]
    Path("new.csv").write_text(f"branch,amount,{MARKUP}\n")
    assert run("predict m.json new.csv")[0].endswith(",prediction,probability_bad,probability_good\n")


def test_options_reach_the_model(run):
    run("fit loans.csv -t RISK -a boosting --cost bad good 5 --max-depth 2 --set cf=0.1 --ignore amount -o m.json")
    model = dt.load("m.json")
    assert (model.costs, model.estimator.max_depth, model.estimator.cf) == ({("bad", "good"): 5}, 2, 0.1)
    assert model.schema_.names == ["branch", MARKUP]
    run("fit loans.csv -t risk --weight amount --folds 0 -o m.json")
    assert dt.load("m.json")._rows.scale == pytest.approx(LOANS["amount"].mean())


def test_numeric_targets(run):
    assert "CARTRegressor" in run("fit loans.csv --target amount --out m.json --report r.html")[0]
    assert as_written(run("predict m.json loans.csv")[0]).columns[-1] == "prediction"
    assert run("show m.json -f rules")[0].startswith("if ")
    LOANS.assign(risk=[1, 0, None] * 20).to_excel("coded.xlsx", index=False)
    assert "20 rows whose target is missing" in run("fit coded.xlsx --target risk --cost 1 0 2 --out m.json")[1]
    assert as_written(run("predict m.json coded.xlsx")[0])["prediction"][:2].tolist() == ["1", "0"]


def test_show(run):
    run("fit loans.csv --target risk --folds 0 --out m.json")
    assert "branch = 007: bad (20)" in run("show m.json")[0]
    assert "if branch = 007 then bad (20 cases" in run("show m.json --format rules")[0]
    assert ElementTree.fromstring(run("show m.json --format svg")[0]).tag.endswith("svg")
    assert run("show m.json --format dot")[0].startswith("digraph")


def test_the_report_is_one_page_and_keeps_text_as_text(run):
    run(f"fit loans.csv --target '{MARKUP}' --report r.html")
    page, tags, texts = HTMLParser(), [], []
    page.handle_starttag, page.handle_data = lambda tag, attributes: tags.append((tag, dict(attributes))), texts.append
    page.feed(Path("r.html").read_text(encoding="utf-8"))
    assert {"Tree", "Rules", "Evaluation", MARKUP, "<img src=x>"} <= set(texts) and "alert(1)" not in texts
    links = [attributes[key] for _, attributes in tags for key in ("src", "href") if key in attributes]
    assert links and all(link.startswith(("#", "data:")) for link in links)


@pytest.mark.parametrize(
    "command, message",
    [
        ("fit loans.csv --target rsik", "Did you mean 'risk'"),
        ("fit loans.csv --target risk --ignore amont", "Did you mean 'amount'"),
        ("fit absent.csv --target risk", "absent.csv: No such file"),
        ("fit . --target risk", "directory"),
        ("fit loans.csv --target risk --cost bda good 5", "Did you mean 'bad'"),
        ("fit loans.csv --target risk --cost bad good much", "finite number"),
        ("fit loans.csv --target risk --set max_dept=2", "Did you mean 'max_depth'"),
        ("fit loans.csv --target risk --set cf=25", "cf must be"),
        ("fit loans.csv --target risk --task regression", "not a number"),
        ("fit loans.csv --target amount -a c50", "needs classes"),
        ("fit loans.csv --target risk --out loans.csv", "would overwrite"),
        ("fit loans.csv --target risk --out nowhere/m.json", "folder that exists"),
        ("fit dates.csv --target risk", "`--dayfirst` or `--no-dayfirst`"),
        ("predict loans.csv loans.csv", "not a saved dtlearn model"),
        ("predict m.json dates.csv", "no column 'branch'"),
        ("explain m.json loans.csv --row 1", "from 2 to 61"),
        ("show m.json --format svg", "--tree 1"),
        ("show m.json --format sql --dialect oracle", "dialect must be"),
        ("fit loans.csv", "See `dtlearn fit --help`"),
        ("fit loans.csv -t risk --folds 1", "must be 0 or at least 2, not 1. See `dtlearn fit --help`"),
        ("", "See `dtlearn --help`"),
    ],
)
def test_a_mistake_gives_one_line(run, command, message):
    Path("dates.csv").write_text("day,risk\n01/02/2024,good\n")
    dt.BaggedTreesClassifier(n_estimators=2).fit(LOANS[["branch"]], LOANS["risk"]).save("m.json")
    [line] = run(command, 2 if "--help" in message else 1)[1].splitlines()
    assert line.startswith("dtlearn: error: ") and message in line


def test_as_a_program(run):
    Path("melons.csv").write_text("色泽,好瓜\n" + "青绿,是\n浅白\x1b[2J,否\n" * 5, encoding="utf-8")
    settings = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONPATH": str(Path(dt.__file__).parents[1]),
    }
    dt.ID3Classifier().fit({"色泽": ["青绿", "浅白\x1b[2J"]}, ["是", "否"]).save("m.json")
    command = [sys.executable, "-m", "dtlearn", "predict", "m.json", "melons.csv"]
    done = subprocess.run(command, capture_output=True, env=os.environ | settings, check=True)
    assert done.stdout.decode().splitlines()[1].startswith("青绿,是,是,")
    assert "\x1b" not in run("fit melons.csv --target 好瓜")[0]


@pytest.fixture
def rates(run):
    """The same rows as text and as a workbook. A rate above 10% is bad."""
    Path("rates.csv").write_text("rate,risk\n" + "3%,good\n15%,bad\n" * 10)
    with pd.ExcelWriter("rates.xlsx") as book:
        pd.DataFrame({"rate": [0.03, 0.15] * 10, "risk": ["good", "bad"] * 10}).to_excel(book, index=False)
        for cell in book.sheets["Sheet1"]["A"]:
            cell.number_format = "0%"

    def score(arguments):
        out, err = run(f"predict {arguments}")
        assert as_written(out)["prediction"].tolist() == ["good", "bad"] * 10
        return err

    return score


@pytest.mark.parametrize("fitted_on", ["csv", "xlsx"])
def test_percentages_have_one_scale(run, rates, fitted_on):
    run(f"fit rates.{fitted_on} -t risk --folds 0 -o m.json")
    assert not rates("m.json rates.csv") + rates("m.json rates.xlsx")


@pytest.mark.parametrize("fitted_on, scale", [("csv", "whole"), ("xlsx", "fraction")])
def test_a_released_model_is_scored_on_the_scale_that_it_learnt(rates, fitted_on, scale):
    model = shlex.quote(str(Path(__file__).parent / "files" / f"released_percent_{fitted_on}.json"))
    assert f"`--percent {scale}`" in rates(f"{model} rates.{fitted_on}")
    assert not rates(f"{model} rates.csv --percent {scale}") + rates(f"{model} rates.xlsx --percent {scale}")


@pytest.mark.parametrize("algorithm", ["c50", "rules", "boosting"])
def test_percentages_for_a_model_that_learnt_plain_numbers(run, rates, algorithm):
    Path("plain.csv").write_text("Rate,risk\n" + "3,good\n15,bad\n" * 10)
    run(f"fit plain.csv -t risk -a {algorithm} --folds 0 -o m.json")
    for name in "rates.csv", "rates.xlsx":
        assert "`--percent whole`" in run(f"predict m.json {name}", 1)[1]
        assert not rates(f"m.json {name} --percent whole")
    Path("growth.csv").write_text("rate,risk\n" + "300%,good\n1500%,bad\n" * 10)
    run(f"fit growth.csv -t risk -a {algorithm} --folds 0 -o m.json")
    assert not rates("m.json growth.csv")


def test_fit_uses_what_the_file_declares(run):
    Path("a.arff").write_text("@attribute x {a,b}\n@attribute y {n,p}\n@data\na,n,{30}\nb,p,{9}\nb,p\n")
    assert "Weights: (weight)." in run("fit a.arff -t y --weights-are-counts --folds 0 -o m.json")[0]
    assert dt.load("m.json").tree_.cases[0] == 40 and dt.load("m.json").schema_.names == ["x"]
    Path("b.names").write_text("n, p.\nid: ignore.\nx: a, b.\n")
    Path("b.data").write_text("7,a,n.\n8,b,p.\n" * 3)
    assert "Ignored: id." in run("fit b.data -t class --folds 0 -o m.json")[0]
    assert run("predict m.json b.data")[0].splitlines()[1].startswith("7,a,n,n,")


def test_a_model_remembers_the_century(run):
    Path("born.csv").write_text("born,risk\n" + "14-Feb-61,good\n08-Jan-85,bad\n" * 10)
    assert "`--years-from 1969`" in run("fit born.csv -t risk", 1)[1]
    run("fit born.csv -t risk --years-from 1930 --folds 0 -o m.json")
    Path("new.csv").write_text("born\n14-Feb-60\n1960-02-14\n08-Jan-90\n")
    out, err = run("predict m.json new.csv")
    assert as_written(out)["prediction"].tolist() == ["good", "good", "bad"] and not err


def test_only_options_are_spelt_as_flags(run):
    Path("odd.csv").write_text("post code,risk\n" + "`header=3`,a\n1,b\n2,a\n")
    err = run("fit odd.csv -t risk --folds 0")[1]
    assert "holds '`header=3`'" in err and "`--kinds 'post code=category'`" in err


def test_counts_as_weights_are_named_by_their_flag(tmp_path, capsys):
    rows = [f"g{g},{label},{90 if label == 'ab'[g % 2] else 10}" for g in range(10) for label in "ab"]
    (tmp_path / "t.csv").write_text("\n".join(["group,y,n", *rows]))
    command = ["fit", str(tmp_path / "t.csv"), "-t", "y", "--weight", "n"]
    assert main(command) == 0 and "`--weights-are-counts`" in capsys.readouterr().err
    assert main([*command, "--weights-are-counts"]) == 0
    [line] = [line for line in capsys.readouterr().out.splitlines() if line.strip().startswith("accuracy")]
    assert line.split()[2] == "0.900"


def test_a_cut_off_and_leaf_numbers(run):
    LOANS.assign(risk=[1, 0, 0] * 5 + [0] * 45).to_csv("rare.csv", index=False)  # branch 007 has 5 bad among 20
    fit = "fit rare.csv -t risk -a cart --ignore amount --max-depth 1 --set pruning=None"
    out, _ = run(f"{fit} --threshold 1 0.2 -o m.json")
    assert (
        "1 (24.2% class 1, 2.9 times the base rate; seen in 5 of 20 cases)" in out
        and "with a cut-off of 0.2 for 1" in out
    )
    scored = as_written(run("predict m.json rare.csv --leaf")[0])
    assert scored["prediction"].tolist() == ["1", "0", "0"] * 20 and scored["leaf"].nunique() == 2
    assert set(as_written(run("predict m.json rare.csv --threshold 1 0.3")[0])["prediction"]) == {"0"}
    assert dt.load("m.json").threshold == (1, 0.2)
    with closing(sqlite3.connect(":memory:")) as database:
        LOANS.to_sql("data", database)
        by_sql = pd.read_sql(run("show m.json -f sql --leaf")[0], database)[["leaf", "prediction"]]
    assert by_sql.astype(str).to_numpy().tolist() == scored[["leaf", "prediction"]].to_numpy().tolist()
    number = f"#{scored['leaf'][0]}"
    assert f"{number} branch = 007: 1 (20, 15 wrong)" in run("show m.json --leaf --no-event-rate")[0]
    assert f"{number}, n = 20" in run("show m.json --leaf -f svg")[0]
    assert f"leaf {number}" in run("show m.json -f rules")[0] and number in run("explain m.json rare.csv --row 2")[0]
    assert "--threshold names 'bad'" in run("show m.json --threshold bad 0.2", 1)[1]
    assert "from 0 to 1, not 20" in run("show m.json --threshold 1 20", 1)[1]
    assert "predicts a number" in run("fit loans.csv -t amount --threshold 1 0.2", 1)[1]
    run("fit loans.csv -t risk -a rules --folds 0 -o rules.json")
    assert "--leaf is for a single tree" in run("show rules.json -f sql --leaf", 1)[1]


def test_a_loss_for_numbers_makes_small_counts_a_number(run):
    Path("claims.csv").write_text("x,claims\n" + "1,0\n2,1\n3,4\n" * 20)
    assert "(a count or a rate)" in run("fit claims.csv -t claims -a compact --set loss=poisson --folds 0")[0]


def write_event(low, high, labels=("yes", "no"), rows=3000):
    """The chance of the first label runs from low to high with x, so it is nowhere the likelier."""
    rng = np.random.default_rng(0)
    x = rng.random(rows)
    y = np.where(rng.random(rows) < low + (high - low) * x, labels[0], rng.choice(labels[1:], rows))
    pd.DataFrame({"x": x.round(2), "y": y}).to_csv("event.csv", index=False)


@pytest.mark.parametrize(
    "rates, labels, more",
    [
        ((0, 0.1), ("yes", "no"), ""),
        ((0, 0.1), (0, 1), "--max-depth 2"),
        ((0, 0.1), ("fraud", *["no"] * 19, "error"), ""),
        ((0.15, 0.4), ("yes", "no"), ""),
    ],
)
def test_the_default_ranks_a_rare_event(run, rates, labels, more):
    write_event(*rates, labels)
    out, err = run(f"fit event.csv -t y --folds 0 -o m.json {more}")
    model = dt.load("m.json")
    low, high = model.predict_proba({"x": [0.05, 0.95]})[:, model.classes_.tolist().index(labels[0])]
    assert "The model is a compact tree (-a compact)" in out and not err and high > 1.4 * low
    assert not more or model.get_depth() <= 2


def test_a_named_algorithm_is_kept_and_is_not_silent(run):
    write_event(0, 0.1)
    for options in "-a c50", "--set cf=0.25":
        out, err = run(f"fit event.csv -t y --folds 0 {options}")
        assert "C50Classifier, 1 leaf" in out and "single leaf" in err
    assert "every row gets that class" in run("fit event.csv -t y --folds 0 -a rules")[1]
    assert "C50Classifier" in run("fit loans.csv -t risk --folds 0")[0]


@pytest.mark.parametrize("algorithm", ["compact", "gradient --set n_estimators=20", "rules --cost yes no 15"])
def test_a_cut_off_that_picks_nobody_is_said(run, algorithm):
    write_event(0, 0.1)
    said = "The cut-off of 90% is above every probability of yes"
    assert said in run(f"fit event.csv -t y -a {algorithm} --folds 0 --threshold yes 0.9 -o m.json --report r.html")[1]
    assert Path("r.html").read_text(encoding="utf-8").count(said) == 1
    for command in "show m.json -f sql", "predict m.json event.csv":
        assert said in run(command)[1] and "above every" in run(f"{command} --threshold yes 0.8")[1]
        assert "below every" in run(f"{command} --threshold yes 0.00001")[1]
        assert not run(f"{command} --threshold yes 0.05")[1]
