"""What must hold on tables like users': large, incomplete, weighted, with many categories and a rare class."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from helpers import POLICIES
from sklearn.base import clone, is_regressor

import dtlearn as dt

pytestmark = pytest.mark.filterwarnings("ignore:Column .* (is left out|looks like)", "ignore:Values not seen")


def users_table(seed, rows, missing, regression=False):
    """Six numbers, a grade and a shop with thousands of values all bear on the target, whose third class is 2%."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 6)).round(3), columns=list("abcdef"))
    grade, shop = rng.integers(6, size=rows), rng.integers(rows // 20, size=rows)
    signal = X.sum(axis=1) + grade / 2 + 2 * (shop % 2) + rng.normal(size=rows)
    X = X.assign(grade=np.array(list("UVWXYZ"))[grade], shop=[f"s{number}" for number in shop])
    y = signal if regression else pd.qcut(signal, [0, 0.6, 0.98, 1], labels=["low", "high", "rare"]).astype(str)
    return X.mask(rng.random(X.shape) < missing), y


def weights(kind, rows):
    rng = np.random.default_rng(1)
    return {"none": None, "whole": rng.integers(1, 6, rows), "fractional": rng.lognormal(size=rows)}[kind]


CASES = [  # model, rows, share missing, weights
    (dt.C50Classifier(), 50_000, 0.2, "none"),
    (dt.C50Classifier(costs={("rare", "high"): 3}), 20_000, 0.3, "whole"),
    (dt.C45Classifier(), 20_000, 0.3, "fractional"),
    *((dt.C45Classifier(missing=policy), 20_000, 0.1, "whole") for policy in POLICIES[1:]),
    (dt.ID3Classifier(max_depth=4), 20_000, 0.1, "fractional"),
    (dt.C45Classifier(pruning="reduced_error"), 10_000, 0.2, "whole"),
    (dt.CARTClassifier(n_folds=3), 50_000, 0.1, "fractional"),
    (dt.CARTRegressor(n_folds=3), 20_000, 0.3, "whole"),
    (dt.CARTRegressor(missing="fractional", n_folds=2, min_samples_leaf=50), 20_000, 0.2, "fractional"),
    (dt.CompactTreeClassifier(), 20_000, 0.2, "fractional"),
    (dt.CompactTreeClassifier(loss="error", costs={("rare", "low"): 10}), 10_000, 0.3, "whole"),
    (dt.CompactTreeRegressor(), 20_000, 0.1, "whole"),
    (dt.ObliqueClassifier(min_samples_leaf=50), 10_000, 0.1, "whole"),
    (dt.RulesetClassifier(min_samples_leaf=20), 10_000, 0.2, "fractional"),
    (dt.PRISMClassifier(min_cases=40), 2_000, 0.1, "whole"),
    (dt.BoostedTreesClassifier(n_estimators=3), 20_000, 0.2, "whole"),
    (dt.BaggedTreesClassifier(dt.C50Classifier(min_samples_leaf=10), n_estimators=3), 20_000, 0.2, "fractional"),
    (dt.BaggedTreesClassifier(n_estimators=3, max_features="sqrt"), 10_000, 0.3, "whole"),
    (dt.BaggedTreesRegressor(n_estimators=3), 5_000, 0.1, "fractional"),
]


def name(value):
    return " ".join(repr(value).split()) if hasattr(value, "fit") else None


@pytest.mark.parametrize("model, rows, missing, weighting", CASES, ids=name)
def test_counts_probabilities_files_and_sql_agree(model, rows, missing, weighting, tmp_path):
    regression = is_regressor(model)
    X, y = users_table(0, rows, missing, regression)
    model, new = clone(model).fit(X, y, weights(weighting, rows)), users_table(1, rows, missing)[0][:200]

    for member in getattr(model, "estimators_", [model] if hasattr(model, "tree_") else []):
        tree = member.tree_
        counts, inner = tree.cases[:, None] if regression else tree.stats, ~tree.is_leaf
        below = np.column_stack([np.bincount(tree.parent[1:], column[1:], len(column)) for column in counts.T])
        assert inner.any() and np.allclose(below[inner], counts[inner], rtol=1e-9, atol=1e-6)

    values = model.predict(new)[:, None] if regression else model.predict_proba(new)
    assert regression or np.allclose(values.sum(axis=1), 1, rtol=0, atol=1e-12)

    model.save(tmp_path / "model.json")
    loaded = dt.load(tmp_path / "model.json")
    assert (values == (loaded.predict(new)[:, None] if regression else loaded.predict_proba(new))).all()

    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("new", database)
        scored = pd.read_sql(model.to_sql("new"), database).sort_values("index")
    np.testing.assert_allclose(scored.filter(like="prediction" if regression else "probability"), values, atol=1e-9)
    assert regression or (scored["prediction"] == model.predict(new)).all()


@pytest.mark.parametrize("weighting", ["none", "whole", "fractional"])
@pytest.mark.parametrize(
    "model",
    [dt.CARTClassifier(n_folds=5), dt.CARTRegressor(n_folds=5), dt.C50Classifier(), dt.CompactTreeClassifier()],
    ids=name,
)
def test_noise_gives_a_tiny_tree(model, weighting):
    X, y = users_table(2, 5000, 0.2, is_regressor(model))
    y = np.random.default_rng(0).permutation(y if is_regressor(model) else y == "rare")
    weight = weights(weighting, 5000)
    if isinstance(model, dt.C50Classifier) and weight is not None:  # whose pruning takes a weight as so many cases
        weight = weight / weight.sum()
    assert clone(model).fit(X, y, weight).get_n_leaves() <= 5


@pytest.mark.parametrize("levels", [100, 1000, 5000, None])  # None is an identifier
@pytest.mark.parametrize(
    "model",
    [
        dt.ID3Classifier(max_depth=4),
        dt.C45Classifier(),
        dt.C50Classifier(),
        dt.CARTClassifier(n_folds=3),
        dt.CARTRegressor(n_folds=3),
        dt.CompactTreeClassifier(max_leaf_nodes=8),
        dt.RulesetClassifier(),
        dt.BaggedTreesClassifier(n_estimators=5),
        dt.BaggedTreesRegressor(n_estimators=5),
        dt.BoostedTreesClassifier(n_estimators=3),
    ],
    ids=name,
)
def test_a_useless_column_costs_little(model, levels):
    X, y = users_table(3, 7000, 0.1, is_regressor(model))
    X = X.drop(columns="shop")
    useless = np.arange(7000) if levels is None else np.random.default_rng(0).integers(levels, size=7000)
    wider, without = X.assign(code=useless.astype(str)), clone(model).fit(X[:5000], y[:5000]).score(X[5000:], y[5000:])
    with pytest.warns(UserWarning, match="'code'"):
        model = clone(model).fit(wider[:5000], y[:5000])
    assert model.score(wider[5000:], y[5000:]) > without - 0.02
