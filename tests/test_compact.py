"""Compact trees: the search, the estimates, the constraints, and what an analyst does with the result."""

import itertools
import sqlite3
import warnings
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from helpers import random_table, target_for
from scipy.special import expit
from sklearn.tree import DecisionTreeClassifier

import dtlearn as dt
from dtlearn.cli import main
from dtlearn.data.training import prepare
from dtlearn.engine.binned_search import Problem, options_of
from dtlearn.model.bins import Bins
from dtlearn.splits.choosing import NodeSearch, Recipe, Sample
from dtlearn.splits.own_criterion import CRITERIA


def applicants(seed, rows, missing=0.1):
    """(X, the true chance of default, y). About 6% default; the chance is not monotone in age."""
    rng = np.random.default_rng(seed)
    grade = pd.Categorical.from_codes(rng.integers(4, size=rows), list("ABCD"), ordered=True)
    X = pd.DataFrame({"debt": rng.normal(size=rows), "age": rng.integers(20, 70, rows), "grade": grade})
    X["town"], X["noise"] = rng.choice(list("pqrst"), rows), rng.random(rows)
    odds = -4 + 0.8 * X["debt"] + np.sin(X["age"] / 4) + 0.3 * grade.codes + 0.7 * (X["town"] == "q")
    chance = expit(odds.to_numpy())
    return X.mask(rng.random(X.shape) < missing), chance, np.where(rng.random(rows) < chance, "bad", "good")


@pytest.mark.parametrize("loss", ["log_loss", "error"])
@pytest.mark.parametrize("hint, flipped, numbers", [(0.4, 0, False), (0.15, 0.05, False), (0.25, 0, True)])
def test_xor_beside_a_hint_takes_four_leaves(loss, hint, flipped, numbers):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 14)), columns=[*(f"n{k}" for k in range(12)), "a", "b"])
    answer = (X["a"] > 0) ^ (X["b"] > 0)
    X = (X if numbers else X > 0).assign(hint=answer ^ (rng.random(1500) < hint))
    model = dt.CompactTreeClassifier(loss=loss, max_leaf_nodes=4 if numbers else 12)
    model.fit(X, answer ^ (rng.random(1500) < flipped))
    assert model.get_n_leaves() == 4 and model.score(X, answer) > 0.98


def test_three_leaves_against_every_tree_of_three_leaves():
    rng = np.random.default_rng(1)
    X = rng.random((3000, 5)) < 0.5
    y = rng.normal(size=32)[X @ 2 ** np.arange(5)]
    trees = ((X[:, j] == side) * (1 + X[:, k]) for j, k in itertools.permutations(range(5), 2) for side in (0, 1))
    best = min(pd.Series(y).groupby(leaf).transform(lambda v: v - v.mean()).pow(2).mean() for leaf in trees)
    table = dt.CompactTreeRegressor(max_leaf_nodes=3).fit(X, y).size_table_
    assert table["training_loss"].iloc[-1] == pytest.approx(best) and table["chosen"].tolist() == [False, False, True]


@pytest.mark.parametrize("name, classes", [("entropy", 2), ("squared_error", 0), ("poisson", 0)])
def test_the_binned_search_finds_the_plain_search_s_gains(name, classes):
    X, y = random_table(0, 900, classes=classes)
    data = prepare(
        X.round(1),
        y.abs(),
        np.random.default_rng(0).uniform(1, 3, 900),
        target=target_for(not classes),
    )
    criterion, recipe = CRITERIA[name](classes), Recipe(missing="branch", least_leaf=20)
    problem = Problem(data, Bins(data, np.ones(5, dtype=bool), 128), criterion, 20, {}, unit=1e-12)  # no charge
    options = options_of(np.arange(900), criterion.total(data.y, data.weight), problem, with_middles=False)
    gains = [option.worth / data.cases for option in sorted(options, key=lambda option: option.column)]
    np.testing.assert_allclose(gains, NodeSearch(data, Sample(data, criterion, recipe), criterion, recipe).gain)


def test_a_rare_class_gets_probabilities_and_intervals_that_hold():
    covered, errors, (new, chance, _) = [], [], applicants(99, 40_000)
    for seed in range(5):
        X, _, y = applicants(seed, 6000)
        model = dt.CompactTreeClassifier(n_folds=3).fit(X, y)
        p = model.predict_proba(new)[:, 0]
        peer = DecisionTreeClassifier(max_leaf_nodes=12, min_samples_leaf=60).fit(pd.get_dummies(X), y)
        errors.append([np.square(q - chance).mean() for q in (p, peer.predict_proba(pd.get_dummies(new))[:, 0])])
        assert abs(p.mean() - chance.mean()) < 0.01
        rules, truth = model.get_rules(), pd.Series(chance).groupby(model.apply(new)).mean()
        covered += truth.between(rules["low"].sort_index(), rules["high"].sort_index()).tolist()
        assert rules["cases"].min() >= 60
    ours, theirs = np.mean(errors, axis=0)
    assert np.mean(covered) >= 0.85 and ours < theirs < chance.var()
    assert clone_text(model, X, y) == model.to_text()


def clone_text(model, X, y):
    return type(model)(**model.get_params()).fit(X, y).to_text()


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_prediction_intervals_cover(level):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 4))
    y = X[:, 0] + np.exp(X[:, 1] / 2) * rng.exponential(size=9000)
    low, high = dt.CompactTreeRegressor(n_folds=3).fit(X[:1500], y[:1500]).predict_interval(X[1500:], level).T
    assert np.mean((low <= y[1500:]) & (y[1500:] <= high)) == pytest.approx(level, abs=0.03)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("estimator", [dt.CompactTreeClassifier, dt.CompactTreeRegressor])
def test_constraints_hold_for_every_input(estimator, seed):
    X, chance, y = applicants(seed, 3000, missing=0.2)
    signs, regression = {"debt": 1, "age": (-1) ** seed, "grade": 1}, estimator is dt.CompactTreeRegressor
    model = estimator(monotonic_cst=signs, n_folds=2, max_leaf_nodes=14).fit(X, chance if regression else y == "bad")
    edited = dt.TreeEditor(model, X, chance if regression else y == "bad").split(1, "age").grow().model
    probes = applicants(seed + 50, 400, missing=0.4)[0]
    grids = {"debt": np.linspace(-4, 4, 30), "age": range(15, 80, 2), "grade": "ABCD"}
    for one, (name, sign) in itertools.product([model, edited], signs.items()):
        rows = pd.concat([probes.assign(**{name: value}) for value in grids[name]])
        values = (one.predict(rows) if regression else one.predict_proba(rows)[:, 1]).reshape(-1, 400)
        assert (sign * np.diff(values, axis=0) >= 0).all() and (name != "debt" or one is edited or np.ptp(values) > 0)


@pytest.mark.parametrize(
    "stated, message",
    [({"town": 1}, "needs an order"), ({"dept": 1}, "Did you mean 'debt'"), ({"age": 2}, "1, 0 or -1"), ([1], "every")],
)
def test_bad_constraints_are_named(stated, message):
    X, _, y = applicants(0, 100)
    with pytest.raises(ValueError, match=message):
        dt.CompactTreeClassifier(monotonic_cst=stated).fit(X, y)
    with pytest.raises(ValueError, match="two classes"):
        dt.CompactTreeClassifier(monotonic_cst={"real": 1}).fit(*random_table(0))


@pytest.mark.parametrize("least", [1, 40, 0.1])
def test_every_leaf_has_its_cases(least):
    X, y = random_table(0, 800, gaps=0.3, classes=0)
    weight = np.random.default_rng(0).uniform(0.5, 2, 800)
    model = dt.CompactTreeRegressor(min_samples_leaf=least, n_folds=2).fit(X, y, weight)
    cases = pd.Series(weight).groupby(model.apply(X)).sum()
    assert len(cases) == model.get_n_leaves() > 3 and cases.min() >= (least if least >= 1 else least * weight.sum())


def test_rare_categories_go_with_the_unseen_and_long_lists_are_brief():
    rng = np.random.default_rng(0)
    grade = np.concatenate([rng.integers(3, size=6000), 3 + np.arange(300).repeat(5)])
    X, y = (
        pd.DataFrame({"grade": [f"g{g}" for g in grade]}),
        rng.random(7500) < np.append([0.01, 0.3, 0.7], np.full(300, 0.3))[grade],
    )
    y[grade == 3] = False
    model = dt.CompactTreeClassifier().fit(X, y)
    with pytest.warns(UserWarning, match="not seen"):
        safest, *pooled = model.predict_proba({"grade": ["g0", "g3", "g9", "new", None]})[:, 1]
    assert len(set(pooled)) == 1 and pooled[0] > 10 * safest
    assert len(model.to_text()) < 500 and len(model.to_sql("t")) < 900 and "not in {" in model.to_text()


def test_the_sql_is_one_case_and_no_test_is_hidden():
    X, _, y = applicants(0, 3000)
    model = dt.CompactTreeClassifier(costs={("bad", "good"): 12}, n_folds=2).fit(X, y)
    query, new = model.to_sql("t"), applicants(1, 500, missing=0.4)[0]
    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("t", database)
        scored = pd.read_sql(query, database)
    assert query.count("CASE") == 1 and query.count("WHEN") == model.get_n_leaves() - 1 == len(model.tree_.tests)
    assert (scored["prediction"] == model.predict(new)).all() and scored["prediction"].nunique() == 2
    assert model.to_text().count("missing") >= model.get_n_leaves() - 1
    assert (model.predict_proba(new) == model.set_params(costs=None).fit(X, y).predict_proba(new)).all()


def test_poisson_with_exposure():
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(12_000, 3)), rng.uniform(0.05, 1, 12_000)
    rate = np.where(X[:, 0] > 0, 0.3, 0.1)
    model = dt.CompactTreeRegressor(loss="poisson").fit(X, rng.poisson(rate * exposure) / exposure, exposure)
    assert model.get_n_leaves() <= 4 and np.abs(model.predict(X) / rate - 1).mean() < 0.1
    assert model.predict_interval(X).min() == 0


def test_the_editor_keeps_the_estimates(tmp_path):
    X, _, y = applicants(0, 3000)
    model = dt.CompactTreeClassifier(max_leaf_nodes=5, n_folds=2).fit(X, y)
    editor = dt.TreeEditor(model, X, y)
    np.testing.assert_allclose(editor.model.predict_proba(X), model.predict_proba(X))
    edited = editor.prune().split(0, "debt", threshold=1).grow().model
    edited.save(tmp_path / "model.json")
    assert 2 < edited.get_n_leaves() <= 5 and dt.load(tmp_path / "model.json").to_text() == edited.to_text()
    assert dt.widgets.tree_editor(X, y, dt.CompactTreeClassifier(n_folds=2)).editor.grow().model.get_n_leaves() > 1


def test_other_trees_point_to_this_one():
    X, _, y = applicants(0, 8000)
    with pytest.warns(UserWarning, match="single leaf.*CompactTreeClassifier"):
        comparison = dt.compare([dt.CARTClassifier(ccp_alpha=1), dt.CompactTreeClassifier(n_folds=2)], X, y, cv=2)
    assert "CARTClassifier is a single leaf, yet ranks above" in " ".join(comparison.to_text().split())
    with warnings.catch_warnings(action="error"):
        dt.CARTClassifier(max_depth=0).fit(X, y)


def test_the_command(tmp_path, capsys):
    X, _, y = applicants(0, 2000)
    X.assign(risk=y).to_csv(table := tmp_path / "loans.csv", index=False)
    options = [
        "--max-leaves",
        "4",
        "--folds",
        "2",
        "--set",
        "monotonic_cst={'debt': -1}",
        "--report",
        tmp_path / "r.html",
    ]
    assert main(list(map(str, ["fit", table, "-t", "risk", "-a", "compact", "-o", tmp_path / "m.json", *options]))) == 0
    assert "% bad (" in capsys.readouterr().out and "; interval " in (tmp_path / "r.html").read_text()
    assert dt.load(tmp_path / "m.json").monotonic_cst == {"debt": -1}


def test_no_interval_denies_what_its_leaf_observed():
    X, _, y = applicants(1, 4000)
    model = dt.CompactTreeClassifier(n_folds=3).fit(X, y)
    rules, observed = model.get_rules(level=0.2).sort_index(), pd.Series(y == "bad").groupby(model.apply(X)).mean()
    assert (rules["estimate"] - observed).abs().max() > 0.02, "some leaf is shrunk far"
    assert observed.between(rules["low"] - 1e-12, rules["high"] + 1e-12).all()
