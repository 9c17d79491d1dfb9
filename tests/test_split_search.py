"""The kernels against a naive search that tries every split and scores each from scratch."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import POLICIES, random_table, target_for
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtlearn as dt
from dtlearn.data.training import prepare
from dtlearn.engine import compiling as kernel
from dtlearn.engine.candidates import Candidates, Growth
from dtlearn.engine.cases import HUGE_NODE
from dtlearn.engine.frontier import root_frontier
from dtlearn.engine.prediction import all_visits
from dtlearn.engine.ranks import Ranked, sort_column
from dtlearn.engine.sorted_rows import key_of, place_of
from dtlearn.splits.choosing import Recipe
from dtlearn.splits.own_criterion import CRITERIA


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    monkeypatch.setattr(kernel.RUNTIME, "compiling", True)


def impurity(y, w, criterion):
    if criterion == "squared_error":
        return w @ (y - np.average(y, weights=w)) ** 2
    p = np.bincount(y.astype(int), w) / w.sum()
    p = p[p > 0]
    return w.sum() * (1 - p @ p if criterion == "gini" else -p @ np.log2(p))


def every_split(x, categorical, style, place_missing):
    """Arrays of branch numbers, with -1 for a row that is left out."""
    gap, values = np.isnan(x), np.unique(x[~np.isnan(x)])
    if not categorical:
        splits = [(x > value).astype(int) for value in values[:-1]]
    elif style == "multiway":
        splits = [np.searchsorted(values, x)] if len(values) > 1 else []
    else:
        subsets = (c for size in range(1, len(values)) for c in itertools.combinations(values[1:], size))
        splits = [np.isin(x, subset).astype(int) for subset in subsets]
    if not (place_missing and gap.any()):
        return [np.where(gap, -1, split) for split in splits]
    return [gap.astype(int)] + [np.where(gap, to, split) for split in splits for to in np.unique(split[~gap])]


def naive_best(x, y, w, scale, categorical, criterion, recipe):
    best, scaled = -np.inf, w if criterion == "squared_error" else w * scale[y.astype(int)]
    for branch in every_split(x, categorical, recipe.categorical_split, recipe.missing == "branch"):
        parts = [branch == b for b in np.unique(branch[branch >= 0])]
        if sum(w[part].sum() >= recipe.least_leaf - 1e-9 for part in parts) >= 2:
            before = impurity(y[branch >= 0], scaled[branch >= 0], criterion)
            best = max(best, before - sum(impurity(y[part], scaled[part], criterion) for part in parts))
    return best / scaled.sum()


@pytest.mark.parametrize("missing", ["fractional", "branch"])
@pytest.mark.parametrize("style", ["multiway", "binary"])
@pytest.mark.parametrize(
    "criterion, classes", [("gini", 2), ("gini", 4), ("entropy", 2), ("entropy", 3), ("squared_error", 0)]
)
@pytest.mark.parametrize("seed, rows", [(0, 25), (1, 60), (2, 340)])  # the last has presorted columns
def test_every_columns_best_gain(seed, rows, criterion, classes, style, missing):
    rng = np.random.default_rng(seed)
    data = prepare(
        *random_table(seed, rows, classes=classes),
        rng.uniform(1, 3, rows),
        target=target_for(not classes),
    )
    judged_by = CRITERIA[criterion](classes, rng.uniform(0.5, 2, classes) if classes else None)
    scale, table = judged_by.scale, Ranked(data, judged_by, Recipe())
    frontier = root_frontier(table, judged_by, data.weight[None])
    for least in 1, 6:
        recipe = Recipe(style, missing, least_leaf=least)
        gains = Candidates(frontier, frontier.totals(), np.ones((1, 5), bool), Growth(table, recipe, judged_by)).gain[0]
        for j in np.flatnonzero(~table.categorical | (least == 1)):
            expected = naive_best(data.X[:, j], data.y, data.weight, scale, table.categorical[j], criterion, recipe)
            assert gains[j] == pytest.approx(expected, abs=1e-9), (j, least)


@pytest.mark.parametrize("missing", POLICIES)
@pytest.mark.parametrize("style", ["multiway", "binary"])
def test_every_node_holds_the_rows_that_reach_it_and_takes_their_best_split(style, missing):
    X, y = random_table(5, 330)
    w = np.random.default_rng(0).integers(1, 4, len(y)).astype(float)
    model = dt.ID3Classifier(categorical_split=style, missing=missing, max_depth=5)
    model.fit(X, y, w, weights_are_counts=True)
    tree, coded, y = model.tree_, model.schema_.encode(X), y.to_numpy()
    row, node, share = all_visits(tree, coded)
    recipe = Recipe(style, missing)
    for t in range(tree.node_count):
        rows, weights = row[node == t], (share * w[row])[node == t]
        np.testing.assert_allclose(tree.stats[t], np.bincount(y[rows], weights, 3), atol=1e-9)
        if not tree.is_leaf[t] and missing != "most_common" and t % 3 == 0:
            best = [
                naive_best(coded[rows, j], y[rows], weights, np.ones(3), j in (2, 3), "entropy", recipe)
                for j in range(5)
            ]
            assert best[tree.splits(t)[0].feature] == pytest.approx(max(best), abs=1e-9)


def test_surrogates_agree_as_much_as_any_split_could():
    X, y = random_table(3, 400, gaps=0.15)
    X["echo"] = (X["real"] + np.random.default_rng(0).normal(size=400)).mul(-1).fillna(0.0)
    X["band"] = pd.cut(X["echo"], 4, labels=list("wxyz")).astype(str)
    model = dt.CARTClassifier(pruning=None, max_depth=1).fit(X, y)
    coded, (main, *surrogates) = model.schema_.encode(X), model.tree_.splits(0)
    coded = coded[~np.isnan(coded[:, main.feature])]
    side = (coded[:, main.feature] > main.threshold).astype(int)
    assert X.columns[main.feature] == "real" and [s.feature for s in surrogates[:2]] == [5, 6]
    for s in surrogates:
        splits = every_split(coded[:, s.feature], bool(s.routes), "binary", False)
        assert s.agreement == pytest.approx(max(max((b == side).mean(), (b == 1 - side).mean()) for b in splits))
    assert (surrogates[0].below, surrogates[0].above) == (1, 0)


@pytest.mark.parametrize("limit", [{"max_depth": 4}, {"max_leaf_nodes": 12}, {"min_samples_leaf": 40}])
def test_same_partition_as_scikit_learn(limit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=1500)
    options = {"min_samples_leaf": 15} | limit
    ours = dt.CARTRegressor(pruning=None, **options).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), DecisionTreeRegressor(**options).fit(X, y).predict(X))
    labels, w = np.digitize(y, [-1, 1]), rng.uniform(1, 2, 1500)
    if "min_samples_leaf" not in limit:
        ours = dt.CARTClassifier(pruning=None, min_samples_leaf=1, **limit).fit(X, labels, w)
        assert (ours.predict(X) == DecisionTreeClassifier(**limit).fit(X, labels, w).predict(X)).mean() > 0.995


@pytest.mark.parametrize("estimator", [dt.C45Classifier, dt.C50Classifier, dt.CARTClassifier])
def test_interpreted_and_compiled_kernels_give_the_same_model(estimator, monkeypatch):
    X, y = random_table(1, 60)
    fast = estimator().fit(X, y)
    expected = fast.predict_proba(X)
    monkeypatch.setattr(kernel.kernel, "__call__", lambda self, *args, size=None: self.run_interpreted(args))
    slow = estimator().fit(X, y)
    assert slow.to_text() == fast.to_text()
    np.testing.assert_allclose(slow.predict_proba(X), expected, rtol=1e-12)


@pytest.mark.parametrize("spread", [1e-13, 1e-10, 1.0])  # values that differ only in their last bits, or in many
def test_presorting_ranks_as_numpy_does(spread):
    rng = np.random.default_rng(0)
    values = rng.choice([-1, 1], 5000) * (1 + spread * rng.random(5000))
    values[:1000] = rng.choice([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 5e-324, values[-1]], 1000)
    examples, entries = sort_column(values)
    distinct, ranks = np.unique(values, return_inverse=True)
    np.testing.assert_array_equal(values[examples], distinct[:-1])
    np.testing.assert_array_equal(np.minimum(key_of(entries), len(examples)), np.sort(ranks))
    np.testing.assert_array_equal(ranks[place_of(entries)], np.sort(ranks))


def test_the_shortcuts_for_huge_unweighted_nodes_change_nothing():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * HUGE_NODE + 77, 2)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 0] + rng.normal(size=len(X)) > 0
    ours = dt.CARTClassifier(pruning=None, max_depth=3, max_surrogates=0).fit(X, y)
    peer = DecisionTreeClassifier(max_depth=3).fit(X, y).tree_
    assert sorted(ours.tree_.cases) == sorted(peer.n_node_samples)
