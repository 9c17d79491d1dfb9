"""A scorecard's page is its model: a reader of the printed words, `predict` and the query agree."""

import io
import re
import sqlite3
import warnings
from contextlib import closing
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import random_table
from scipy.stats import ks_2samp

import dtlearn as dt
from dtlearn.cli.commands import main
from dtlearn.io.scorecards import place_by_counting

pytestmark = pytest.mark.filterwarnings("ignore:Values not seen")
X, SIGNAL = random_table(0, rows=1500, classes=0)
SIGNAL = SIGNAL + 3 * ((X["real"] > 0) & (X["count"] > 3))
RISK = pd.Series(np.where(SIGNAL.rank(pct=True) > 0.7, "bad", "good"), name="risk")
NEW = random_table(1, rows=300, gaps=0.25)[0].replace({"colour": {"e": "never seen"}})


@cache
def card(kind):
    if kind == "classes":
        return dt.ScorecardClassifier(max_lines=25).fit(X, RISK)
    y = SIGNAL if kind == "squared_error" else np.random.default_rng(0).poisson(np.exp(SIGNAL / 4))
    return dt.ScorecardRegressor(max_lines=25, loss=kind).fit(X, y)


def is_true(words, table):
    """A reader who has only the page."""
    met = pd.Series(True, table.index)
    for part in [] if words == "every row" else re.split(r" and (?!<=)", words):
        name, asked = part.strip("()").split(" ", 1)
        values, test = table[name], asked.removesuffix(" or missing")
        if listed := re.fullmatch(r"(not )?(?:in \{(.*)\}|= (.*))", test):
            known = values.isin((listed[2] or listed[3]).split(", ")) != bool(listed[1])
        else:
            known = pd.Series(test != "is missing", table.index)
            for sign, bound in re.findall(r"(>|<=) (\S+)", test):
                known &= values > float(bound) if sign == ">" else values <= float(bound)
        met &= known.where(values.notna(), asked.endswith("missing") and asked != "is not missing")
    return met


def by_hand(model, table):
    return sum(line.points * is_true(line.conditions, table) for line in model.get_scorecard().itertuples())


@pytest.mark.parametrize("kind", ["classes", "squared_error", "poisson"])
def test_the_page_is_the_model(kind):
    model = card(kind)
    lines, totals = model.get_scorecard(), by_hand(model, NEW)
    assert 5 < len(lines) <= 25 and lines["points"].dtype.kind == "i" and lines["points"].all()
    assert totals.tolist() == model.get_total_points(NEW).tolist()
    assert lines["cases"].tolist() == [is_true(words, X).sum() for words in lines["conditions"]]
    assert re.search(rf" {totals[0]}  in all", model.explain(NEW.iloc[0]).text)
    assert (model.get_points_table(totals)["prediction"].to_numpy() == model.predict(NEW)).all()
    if kind == "classes":
        np.testing.assert_allclose(model.predict_proba(NEW)[:, 0], 1 / (1 + 50 * 2 ** ((totals - 600) / 20)))
        rates = [(RISK[is_true(words, X)] == "bad").mean() for words in lines["conditions"]]
        np.testing.assert_allclose(lines["event_rate"], rates)
    else:
        np.testing.assert_allclose(model.predict(NEW), 2 ** (totals / 100) if kind == "poisson" else totals / 100)


def test_the_page_gives_a_cut_off_in_points():
    policy = card("classes").with_threshold("bad", 0.2)
    assert "A total of 527 or less predicts bad" in " ".join(policy.to_text().split())
    assert ((policy.predict(NEW) == "bad") == (by_hand(policy, NEW) <= 527)).all()


@pytest.mark.parametrize("kind", ["classes", "squared_error"])
@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_the_query_gives_the_same_points_and_reasons(kind, dialect):
    model, rows = card(kind), NEW
    query = model.to_sql("rows", dialect=dialect, points=True, reasons=6)
    with closing(sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()) as database:
        rows.to_sql("rows", database, index=False) if dialect == "sqlite" else database.register("rows", rows)
        cursor = database.execute(query)
        scored = pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])
    reasons = model.get_reasons(rows, n=6)
    assert scored["total_points"].tolist() == model.get_total_points(rows).tolist()
    assert scored[reasons.columns].fillna("").to_numpy().tolist() == reasons.fillna("").to_numpy().tolist()


def test_ranks_by_counting():
    places = ", ".join(place_by_counting(["2", "5", "0", "5"], rank).replace("\0", " ") for rank in range(4))
    assert duckdb.sql(f"SELECT {places}").fetchall() == [(2, 4, 1, None)]


@pytest.mark.parametrize("model", [dt.CARTClassifier(), dt.GradientBoostedTreesClassifier(n_estimators=10), None])
def test_reasons_are_the_largest_pushes_towards_the_event(model):
    model = model.fit(X, RISK) if model is not None else card("classes")
    parts = model.get_contributions(NEW[:40], label="bad").drop(columns="baseline")
    for row, names in model.get_reasons(NEW[:40], n=2).iterrows():
        assert names.dropna().tolist() == parts.loc[row][lambda part: part > 1e-9].nlargest(2).index.tolist()


def test_constraints_hold_against_the_data():
    model = dt.ScorecardClassifier(monotonic_cst={"bad": {"real": 1, "count": -1, "size": -1}}).fit(X, RISK)
    for name, sign in model.monotonic_cst["bad"].items():
        totals = [model.get_total_points(NEW.assign(**{name: value})) for value in np.linspace(-3, 8, 45)]
        assert (sign * np.diff(totals, axis=0) <= 0).all()
    assert model.get_importance().index[0] == "real"


def test_a_simple_truth_gets_a_short_card():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(10, size=(1500, 5)), columns=list("abcde"))
    assert len(dt.ScorecardClassifier().fit(table, rng.random(1500) < 0.3).get_scorecard()) <= 3
    planted = 2.0 * (table["a"] > 6) + 3.0 * ((table["b"] > 2) & (table["c"] > 4))
    model = dt.ScorecardRegressor().fit(table, planted + rng.normal(size=1500))
    assert model.get_scorecard()["conditions"].tolist() == ["every row", "a > 6", "b > 2 and c > 4"]
    assert np.abs(model.predict(table) - planted).max() < 0.2


def test_intervals_cover_new_rows_and_need_only_the_columns_of_the_page(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(6000), "side": rng.choice(["calm", "wild"], 6000), "idle": rng.random(6000)})
    wild = table["side"] == "wild"
    y = 10 * table["x"] + 8 * wild + rng.normal(size=6000) * np.where(wild, 4, 1)
    model = dt.ScorecardRegressor(max_lines=6).fit(table[:1000], y[:1000])
    model.save(tmp_path / "card.json")
    interval = dt.load(tmp_path / "card.json").predict_interval(table[["x", "side"]])
    np.testing.assert_array_equal(interval, model.predict_interval(table))
    low, high = interval.T
    sides = pd.DataFrame({"inside": (low <= y) & (y <= high), "width": high - low})[1000:].groupby(wild).mean()
    assert sides["inside"].between(0.85, 0.95).all() and sides["width"][True] > 2 * sides["width"][False]


@pytest.mark.parametrize("model", [dt.ScorecardRegressor(), dt.GradientBoostedTreesRegressor(early_stopping=False)])
def test_a_model_with_no_held_out_errors_has_no_interval(model):
    with pytest.raises(ValueError, match="no held-out errors"):
        model.fit(X[:1], SIGNAL[:1]).predict_interval(X)


def test_a_line_counts_the_cases_of_a_tabulation():
    counts = 1 + np.arange(150) % 4
    table, y = X[:150], RISK[:150]
    counted = dt.ScorecardClassifier(max_lines=8).fit(table, y, counts, weights_are_counts=True)
    assert counted.get_scorecard()["cases"].iloc[0] == counts.sum()
    assert counted.get_scorecard()["cases"].tolist() == [
        counts @ is_true(words, table) for words in counted.get_scorecard()["conditions"]
    ]


def test_more_classes_are_refused_with_advice():
    with pytest.raises(ValueError, match=r"3 classes.*CompactTreeClassifier"):
        dt.ScorecardClassifier().fit(*random_table(0))


def test_gini_and_ks():
    model = card("classes")
    scores, p = dt.evaluate(model, X, RISK, cv="prefit").scores["held out"], model.predict_proba(X)[:, 0]
    assert scores["Gini"] == pytest.approx(2 * scores["AUC"] - 1)
    assert scores["KS"] == pytest.approx(ks_2samp(p[RISK == "bad"], p[RISK == "good"]).statistic)


def test_from_a_file_to_reasons(tmp_path, capsys):
    table, saved, report = (str(tmp_path / name) for name in ("loans.csv", "card.json", "report.html"))
    X.assign(risk=RISK)[:400].to_csv(table, index=False)
    assert main(["fit", table, "-t", "risk", "-a", "scorecard", "--folds", "0", "-o", saved, "--report", report]) == 0
    assert "every row" in capsys.readouterr().out and "every row" in (tmp_path / "report.html").read_text("utf-8")
    assert main(["predict", saved, table, "--reasons", "2"]) == 0
    scored, model = pd.read_csv(io.StringIO(capsys.readouterr().out.lstrip("\ufeff"))), dt.load(saved)
    assert scored["total_points"].tolist() == by_hand(model, X[:400]).tolist()
    assert scored["reason_1"].fillna("").tolist() == model.get_reasons(X[:400])["reason_1"].fillna("").tolist()
    for options, words in (["-f", "html"], "every row"), (["-f", "sql", "--reasons", "2"], "reason_2"):
        assert main(["show", saved, *options]) == 0 and words in capsys.readouterr().out


def test_a_full_card_prints_on_one_sheet(page):
    with warnings.catch_warnings(action="ignore"):
        loans, risk = dt.datasets.load_german_credit()
        model = dt.ScorecardClassifier().fit(loans.rename(columns={"duration": "<i>$x$"}), risk)
    page.set_content(model.to_html())
    assert page.locator(".dt-lines tbody tr").count() == len(model.get_scorecard()) > 45
    assert "<i>$x$" in page.inner_text(".dt-lines")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True))) == 1
