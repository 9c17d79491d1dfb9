"""Columns with many categories, and rare tails: noise costs nothing, and signal is found."""

import numpy as np
import pandas as pd
import pytest
from helpers import CLASSIFIERS, small
from sklearn.metrics import log_loss

import dtlearn as dt

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LEARNERS = [
    dt.CARTClassifier(n_folds=3),
    dt.CompactTreeClassifier(max_leaf_nodes=8, n_folds=3),
    dt.GradientBoostedTreesClassifier(max_leaf_nodes=4),
]


def name(model):
    return type(model).__name__


@pytest.mark.parametrize("model", LEARNERS, ids=name)
@pytest.mark.parametrize("shops, effect", [(80, 0), (300, 2), (3000, 0.3), (30_000, 50)])
def test_a_shop_never_costs_more_than_noise(model, shops, effect):
    rng = np.random.default_rng(shops)
    X, shop = pd.DataFrame(rng.normal(size=(40_000, 2))), rng.integers(shops, size=40_000)
    y = X[0] + X[1] / 2 + effect * rng.normal(size=shops)[shop] + rng.logistic(size=40_000) > 0
    without, with_shop = (
        log_loss(y[20_000:], model.fit(table[:20_000], y[:20_000]).predict_proba(table[20_000:]))
        for table in (X, X.assign(shop=shop.astype(str)))
    )
    assert with_shop < without + (0.005 if effect < 1 else -0.1)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_even_shops_are_told_from_odd_ones(estimator, tmp_path):
    shop = np.arange(8000) % 400
    X = pd.DataFrame({"shop": shop.astype(str)})
    small(estimator).fit(X, shop % 2).save(tmp_path / "model.json")
    assert dt.load(tmp_path / "model.json").score(X, shop % 2) == 1


@pytest.mark.parametrize("model", [*LEARNERS, dt.C50Classifier(), dt.RulesetClassifier()], ids=name)
def test_ten_risky_shops_in_a_thousand(model):
    rng = np.random.default_rng(0)
    shop = rng.integers(1000, size=20_000)
    X = pd.DataFrame({"shop": shop.astype(str), "x": rng.normal(size=20_000)})
    risk = model.fit(X, rng.random(20_000) < np.where(shop < 10, 0.95, 0.2)).predict_proba(X)[:, 1]
    assert risk[shop < 10].mean() > 0.85 and abs(risk[shop >= 10].mean() - 0.2) < 0.06


def test_names_that_rarely_repeat_do_not_crowd_out_a_number():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"name": rng.integers(700, size=800).astype(str), "weight": rng.normal(size=800)})
    y = X["weight"] + rng.normal(scale=0.4, size=800)
    assert dt.CARTRegressor().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.75


def test_a_shop_is_found_beside_a_much_stronger_column():
    rng = np.random.default_rng(0)
    shop, price = rng.integers(1000, size=12_000), rng.integers(8, size=12_000)
    X, y = pd.DataFrame({"shop": shop.astype(str), "price": price}), 20.0 * price + shop % 2
    model = dt.CARTRegressor(n_folds=3).fit(X[:10_000], y[:10_000] + rng.normal(scale=0.1, size=10_000))
    assert np.std(model.predict(X[10_000:]) - y[10_000:]) < 0.2


def test_many_classes_and_validation_rows():
    shop = np.random.default_rng(0).integers(300, size=9000)
    X, y = pd.DataFrame({"shop": shop.astype(str)}), shop % 12
    model = dt.CARTClassifier(pruning="reduced_error").fit(X[:6000], y[:6000], X_val=X[6000:], y_val=y[6000:])
    assert model.score(X, y) == 1 and model.get_n_leaves() <= 13


def test_a_column_that_names_the_group_is_left_out():
    customer = np.arange(3000) // 10
    X, y = pd.DataFrame({"customer": customer.astype(str)}), np.random.default_rng(0).integers(2, size=300)[customer]
    assert dt.C50Classifier().fit(X, y, groups=customer).get_n_leaves() == 1


def test_noise_in_a_table_of_few_different_rows_is_not_learnt():
    leaves = []
    for seed in range(9):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(6, size=(2000, 2)), rng.integers(2, size=2000)
        leaves.append(dt.CARTClassifier(ccp_rule="1se").fit(X, y).get_n_leaves())
    assert np.median(leaves) <= 3


def amounts(share, rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"amount": rng.lognormal(size=2 * rows), "x": rng.normal(size=2 * rows)})
    return table.assign(y=table["amount"] > table["amount"].quantile(1 - share))


@pytest.mark.parametrize("model", LEARNERS[1:], ids=name)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_rare_tail_is_found(model, sign):
    table = amounts(0.002, 20_000)
    X, y = sign * table[["amount", "x"]], table["y"]
    found, events = model.fit(X[:20_000], y[:20_000]).predict(X[20_000:]), y[20_000:].to_numpy()
    assert found[events].mean() > 0.8 and events[found].mean() > 0.8


def test_a_cluster_finds_rare_tails_and_pools_shops():
    dd = pytest.importorskip("dask.dataframe")
    table = amounts(0.0004, 50_000)
    spread, new = dd.from_pandas(table[:50_000], npartitions=3), table[50_000:].query("y")
    assert dt.C50Classifier().fit(spread[["amount", "x"]], spread["y"]).predict(new).mean() > 0.8
    shop = np.random.default_rng(0).integers(500, size=4000)
    table = pd.DataFrame({"shop": shop.astype(str), "x": np.arange(4000) % 1000})
    table["y"] = np.random.default_rng(1).random(4000) < np.where(shop % 2, 0.8, 0.2)
    near, far = (dt.C50Classifier().fit(t[["shop", "x"]], t["y"]) for t in (table, dd.from_pandas(table, 3)))
    assert near.get_n_leaves() > 1 and (near.predict(table) == far.predict(table)).mean() > 0.95
