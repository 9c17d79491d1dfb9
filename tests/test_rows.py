"""What a row is: a weighted case, a count of cases, or one of a group."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import CLASSIFIERS, ESTIMATORS, REGRESSORS, random_table, small
from sklearn.base import is_regressor
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_validate

import dtlearn as dt
from dtlearn.data import folds
from dtlearn.data.rows import are_counts, find_originals, row_keys
from dtlearn.data.training import Training, prepare

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def outputs(model, X):
    return model.predict(X) if is_regressor(model) else model.predict_proba(X)


def customers(seed, n=150, visits=6, signal=0.0):
    """Each customer has one label, and columns that change little from visit to visit."""
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(n, 4))
    label = signal * traits[:, 0] + rng.logistic(size=n) > 0
    who = rng.permutation(np.arange(n).repeat(visits))
    return pd.DataFrame(traits[who] + rng.normal(scale=0.01, size=(len(who), 4))).add_prefix("x"), label[who], who


def parted(sample, who):
    return pd.Series(sample > 0).groupby(who).nunique().max() > 1


@pytest.mark.parametrize("seed", range(6))
def test_no_sample_parts_a_group(seed):
    rng = np.random.default_rng(seed)
    who = rng.zipf(1.5, 20_000) % [7, 300, 5000][seed % 3]
    X, y = rng.normal(size=(20_000, 3)), rng.random(20_000) < 0.03
    data = prepare(X, y, rng.integers(1, 9, 20_000), groups=who.astype(str), weights_are_counts=seed > 2)
    held = folds.make_folds(data, 5, row_keys(X), seed)
    np.testing.assert_allclose(held.sum(axis=0), data.weight)
    others = folds.set_aside(data, data.weight, 0.3, seed), folds.second_half(data), folds.sample_weights(data, seed)
    assert len(held) == 5
    for sample in *held, *folds.stratified_folds(data, 3, seed), *others:
        assert sample.any() and not parted(sample, who)


SPLITTING = [
    dt.CARTClassifier(),
    dt.CARTClassifier(pruning="reduced_error"),
    dt.C50Classifier(winnow=True),
    dt.CompactTreeClassifier(max_leaf_nodes=3),
    dt.BoostedTreesClassifier(dt.CARTClassifier(n_folds=2), n_estimators=2),
    dt.BaggedTreesClassifier(dt.CARTClassifier(pruning="pre"), n_estimators=3, oob_importance=True),
]


@pytest.mark.parametrize("model", SPLITTING, ids=repr)
@pytest.mark.parametrize("given", [True, False], ids=["groups", "copies"])
def test_every_part_that_a_fit_takes_holds_whole_groups(model, given, monkeypatch):
    X, y, who = customers(0, signal=2)
    X = X if given else X.groupby(who).transform("first")
    parts, take = [], Training.take
    monkeypatch.setattr(Training, "take", lambda data, rows: parts.append(take(data, rows)) or parts[-1])
    model.fit(X, y, groups=who if given else None)
    owner = pd.Series(who, X["x1"]).groupby(level=0).first()
    sizes = [owner[part.X[:, 1]].value_counts() for part in parts if len(part.y) < len(y)]
    assert sizes and all((size == 6).all() for size in sizes)


@pytest.mark.parametrize("given", [True, False], ids=["groups", "copies"])
def test_repeated_noise_is_not_learnt(given):
    X, y, who = customers(1, n=300)
    X, options = (X, {"groups": who}) if given else (X.groupby(who).transform("first"), {})
    X_new, y_new, _ = customers(2, n=2000, visits=1)
    for model in dt.GradientBoostedTreesClassifier(), dt.CompactTreeClassifier(), dt.BoostedTreesClassifier():
        assert log_loss(y_new, model.fit(X, y, **options).predict_proba(X_new)) < 0.73, model
    assert abs(dt.BaggedTreesClassifier(n_estimators=30, oob_score=True).fit(X, y, **options).oob_score_ - 0.5) < 0.1


def test_a_leafs_interval_counts_customers_and_not_visits():
    covered = []
    for seed in range(40):
        X, y, who = customers(seed, n=60, visits=8)
        leaf = dt.CompactTreeClassifier(max_leaf_nodes=1).fit(X, y, groups=who).get_rules().iloc[0]
        covered.append(leaf["low"] <= 0.5 <= leaf["high"])
    assert 0.8 <= np.mean(covered) < 1


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_column_of_groups_is_no_feature(estimator):
    X, y = random_table(0, classes=0 if estimator in REGRESSORS else 2)
    model = small(estimator).fit(X.assign(who=np.arange(200) // 4), y, groups="who")
    assert list(model.feature_names_in_) == list(X)


@pytest.mark.parametrize(
    "options, words",
    [
        ({"groups": "reel"}, "has no 'reel'. Did you mean 'real'"),
        ({"groups": [1, 2]}, "each of the 200 rows"),
        ({"groups": np.ones(200)}, "only one value"),
        ({"weights_are_counts": "yes"}, "True, False or None"),
        ({"weights_are_counts": True, "sample_weight": np.full(200, 1.5)}, "whole numbers"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        dt.C50Classifier().fit(*random_table(0), **options)


def test_groups_are_routed_by_scikit_learn():
    X, y, who = customers(0)
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(
            dt.CARTClassifier(), X, y, cv=GroupKFold(2), params={"groups": who}, return_estimator=True
        )
    assert all(model.get_n_leaves() < 15 for model in found["estimator"])
    assert dt.CARTClassifier().fit(X, y).get_n_leaves() > 30


@pytest.mark.parametrize("estimator", CLASSIFIERS + REGRESSORS)
def test_the_scale_of_the_weights_changes_no_model(estimator):
    X, y = random_table(3, classes=0 if estimator in REGRESSORS else 2)
    weight = np.random.default_rng(0).integers(1000, 3000, 200)
    survey, *scaled = (outputs(small(estimator).fit(X, y, weight * by), X) for by in (1, 1 / weight.mean(), 1e-9))
    for result in scaled:
        np.testing.assert_allclose(result, survey, atol=1e-6)


def people(seed, levels, n=3000):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(0, levels, (n, 3)).astype(str), columns=["a", "b", "c"])
    risk = 1 / (1 + np.exp(3 - 3 * (table["a"] < "2") - 2.5 * (table["b"] == "0")))
    return table.assign(y=rng.random(n) < risk)


def test_a_tabulation_fitted_on_fewer_columns_gives_the_raw_rows_model():
    raw = people(0, [4, 3, 5])
    table = raw.value_counts().reset_index()
    with pytest.warns(UserWarning, match="taken as 3,000 cases"):
        counted = dt.CompactTreeClassifier().fit(table[["a", "b"]], table["y"], table["count"])
    expected = dt.CompactTreeClassifier().fit(raw[["a", "b"]], raw["y"]).predict_proba(raw)
    np.testing.assert_allclose(counted.predict_proba(raw), expected, atol=0.04)
    with warnings.catch_warnings(action="error"):
        dt.C50Classifier().fit(table[["a", "b"]], table["y"], table["count"], weights_are_counts=True)


def test_tabulations_are_told_from_surveys():
    found = {"tabulation": [], "survey": [], "noise": []}
    for seed in range(60):
        rng = np.random.default_rng(seed)
        raw, columns = people(seed, rng.integers(3, 6, 3)), ["a", "b", "c"][: 2 + seed % 2]
        table, some = raw.value_counts().reset_index(), raw[: rng.choice([20, 100, 3000])]
        weight = rng.integers(1, 3000, len(some))
        found["tabulation"].append(are_counts(table[columns], table["y"].to_numpy(), table["count"].to_numpy()))
        found["survey"].append(are_counts(some[columns], some["y"].to_numpy(), weight))
        found["noise"].append(are_counts(some[columns], rng.integers(0, 2, len(some)), weight))
    assert np.mean(found["tabulation"]) >= 0.95 and not any(found["survey"]) and sum(found["noise"]) <= 1


def test_twenty_heavy_rows_are_not_certain():
    rng = np.random.default_rng(0)
    model = dt.CompactTreeClassifier().fit(rng.normal(size=(20, 3)), np.arange(20) % 2, rng.integers(1000, 5000, 20))
    assert (model.get_rules().eval("high - low") > 0.2).all()


def test_rows_that_agree_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    shop, switches = rng.integers(0, 400, 20_000), rng.integers(0, 2, (5000, 8))
    for X, y in (shop[:, None], shop % 2), (np.c_[shop, shop % 7], shop % 2), (switches, switches.sum(axis=1) % 2):
        assert len(set(find_originals(X, y))) == len(y)
    for X in rng.normal(size=(300, 1)), rng.integers(0, 10, (300, 5)):
        assert len(set(find_originals(X.repeat(12, axis=0), rng.integers(0, 2, 300).repeat(12)))) == 300


@pytest.mark.parametrize("kind", ["groups", "copies", "counts"])
def test_a_cluster_makes_the_same_folds(kind):
    dd = pytest.importorskip("dask.dataframe")
    X, y, who = customers(0, n=60, signal=2)
    table = (X.groupby(who).transform("first") if kind == "copies" else X).assign(y=y, w=who % 3 + 1)
    table = table.assign(who=who) if kind == "groups" else table
    options = {"groups": {"groups": "who"}, "counts": {"weights_are_counts": True}}.get(kind, {})
    near, far = (
        dt.CARTClassifier(n_folds=3, max_depth=3).fit(t.drop(columns=["y", "w"]), t["y"], t["w"], **options)
        for t in (table, dd.from_pandas(table, npartitions=1 if kind == "counts" else 3))
    )
    pd.testing.assert_frame_equal(near.cp_table_, far.cp_table_)
