"""Inputs that break other tree libraries. Each is tried at its owner, and all together on every estimator."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import CLASSIFIERS, POLICIES, REGRESSORS, TREES, most_classes, random_table, small

import dtlearn as dt

LABELS = ["no"] * 20 + ["yes"] * 20
every_classifier = pytest.mark.parametrize("estimator", CLASSIFIERS)
every_model = pytest.mark.parametrize("estimator", CLASSIFIERS + REGRESSORS)
SEARCHES = [  # one estimator for each way of finding a threshold
    dt.C50Classifier,
    dt.CARTRegressor,
    dt.ObliqueClassifier,
    dt.PRISMClassifier,
    dt.CompactTreeClassifier,
    dt.GradientBoostedTreesRegressor,
]
every_search = pytest.mark.parametrize("estimator", SEARCHES)
the_schema = pytest.mark.parametrize("estimator", [dt.C50Classifier])  # which every estimator shares
every_tree = pytest.mark.parametrize("estimator", TREES)


def pair(a, b, name="x", dtype=None):
    return pd.DataFrame({name: pd.Series([a] * 20 + [b] * 20, dtype=dtype)})


def target(estimator):
    return [0] * 20 + [1] * 20 if estimator in REGRESSORS else LABELS


def fit(estimator, X, sample_weight=None, **parameters):
    return small(estimator, **parameters).fit(X, target(estimator), sample_weight)


def separates(model, X):
    predictions = model.predict(X)
    return (predictions.round() if type(model) in REGRESSORS else predictions).tolist() == target(type(model))


@every_search
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "low, high",
    [(1e-9, 2e-9), (1700000000, 1700000001), (0.3, 0.1 + 0.2), (1e308, 1.7e308), (1, np.inf), (-np.inf, 0),
     (-np.inf, np.inf), (-1.7e308, 1.7e308), (0, 5e-324)],
)  # fmt: skip
def test_close_and_extreme_numbers(estimator, low, high):
    assert separates(fit(estimator, pair(low, high)), pair(low, high))


@the_schema
def test_dates_in_any_unit(estimator):
    days = pd.date_range("2024-01-01", periods=40)
    model = fit(estimator, pd.DataFrame({"day": days.as_unit("ns")}))
    expected = model.predict(pd.DataFrame({"day": days.as_unit("ns")}))
    for spelling in days.as_unit("s"), days.date, days.strftime("%Y-%m-%d"):
        np.testing.assert_array_equal(model.predict(pd.DataFrame({"day": spelling})), expected)
    if estimator in TREES:
        assert model.to_text().splitlines()[0] == "day <= 2024-01-20: no (20)"


@the_schema
@pytest.mark.parametrize("a, b", [("a,b", "c:d"), ("it's", 'q"x'), ("R&D <x>", "雨"), ("?", "None"), ("N/A", "=1+1")])
def test_text_is_kept(estimator, a, b):
    assert separates(fit(estimator, pair(a, b, name=a)), pair(a, b, name=a))
    if estimator in TREES:
        model = estimator().fit(pair(a, b, name=b), [a] * 20 + [b] * 20)
        assert f"{b} = {a}: {a} (20)" in model.to_text().splitlines()


@the_schema
@pytest.mark.parametrize(
    "X",
    [
        pair(False, True),
        pair(False, True, dtype="boolean").assign(gap=pd.array([pd.NA, True] * 20, dtype="boolean")),
        pair(1, 2, dtype="Int64").assign(gap=pd.array([pd.NA, 3] * 20, dtype="Int64")),
        pair(1, "b"),
        pair(1, 2).assign(empty=np.nan, blank=None, never=pd.NaT),
        pair("a", "b", name=7),
        pair(pd.Timedelta("1h"), pd.Timedelta("2h")),
        pair(pd.Timestamp("2024-01-01", tz="Asia/Tokyo"), pd.Timestamp("2024-01-02", tz="Asia/Tokyo")),
        pair("a", "b").to_numpy(),
        [["a", 1.5]] * 20 + [["b", 1.5]] * 20,
        pl.DataFrame({"x": ["a"] * 20 + ["b"] * 20, "n": [None, 1] * 20}),
    ],
)
def test_column_types(estimator, X):
    assert separates(fit(estimator, X), X)


@every_model
@pytest.mark.filterwarnings("error")
def test_every_estimator_reads_through_the_schema(estimator):
    days = pd.date_range("2024-01-01", periods=40, unit="ns")
    X = pair("R&D <x>", "雨", name="it's").assign(day=days, gap=pd.array([pd.NA, 3] * 20, dtype="Int64"), never=pd.NaT)
    model = fit(estimator, X)
    assert separates(model, pl.from_pandas(X.assign(extra="z", day=days.strftime("%Y-%m-%d")).iloc[:, ::-1]))


@the_schema
@pytest.mark.filterwarnings("error")
def test_columns_and_values_match_by_name_and_value(estimator):
    X = pair("a", "b", dtype=pd.CategoricalDtype(["a", "b"])).assign(other=1)
    model = fit(estimator, X)
    assert separates(model, X.assign(extra="z", x=X["x"].cat.reorder_categories(["b", "a"])).iloc[:, ::-1])
    assert separates(fit(estimator, pair(1, 2, dtype="category")), pair(1.0, 2.0))
    assert separates(fit(estimator, pair("1", "2")), pair(1.0, 2.0))
    assert separates(fit(estimator, pair(2, 10)), pair("2", "10"))
    assert separates(model, X[["x"]])
    with pytest.raises(ValueError, match="'x'"):
        model.predict(X[["other"]])
    with pytest.raises(ValueError, match="'x' appears more than once"):
        model.predict(X[["x", "other", "x"]])
    with pytest.raises(ValueError, match="'x' appears more than once"):
        fit(estimator, X[["x", "x"]])
    with pytest.raises(ValueError, match=r"'other'.*'many'"):
        model.predict(X.assign(other="many"))


@every_tree
def test_ordered_categories_split_by_order(estimator):
    sizes = pd.Categorical(["S", "M", "L", "XL"], ["S", "M", "L", "XL"], ordered=True).repeat(10)
    assert fit(estimator, pd.DataFrame({"size": sizes})).to_text() == "size <= M: no (20)\nsize > M: yes (20)"


@every_model
def test_unseen_categories_count_as_missing(estimator):
    model = fit(estimator, pair("a", "b"))
    with pytest.warns(UserWarning, match="40 in column 'x'") as caught:
        predictions = model.predict(pair("A", "B"))
    assert len(caught) == 2 and "missing or unseen in all 40 rows" in str(caught[1].message)
    np.testing.assert_array_equal(predictions, model.predict(pair(None, None)))


@every_model
def test_weights(estimator):
    X, y = random_table(0, 120, classes=2)
    keep = np.arange(120) % 4 > 0
    dropped = small(estimator).fit(X[keep], y[keep]).predict(X)
    np.testing.assert_array_equal(small(estimator).fit(X, y, keep * 1.0).predict(X), dropped)
    assert separates(fit(estimator, pair(1, 2), np.full(40, 1 / 40)), pair(1, 2))
    for bad in -1, np.nan, 0:
        with pytest.raises(ValueError, match="sample_weight"):
            fit(estimator, pair(1, 2), np.full(40, bad))


@every_classifier
def test_targets(estimator):
    X = pair(1, 2)
    if estimator not in (dt.GradientBoostedTreesClassifier, dt.ScorecardClassifier):  # which need odds, and say so
        lonely = small(estimator).fit(X, ["only"] * 40)
        assert lonely.predict(X).tolist() == ["only"] * 40 and (lonely.predict_proba(X) == 1).all()
    labels = np.repeat([-1, 10, 200][: most_classes(estimator)], 20)
    assert (small(estimator).fit(labels[:, None], labels).predict(labels[:, None]) == labels).all()
    with pytest.warns(UserWarning, match="2 rows whose target is missing"):
        assert separates(small(estimator).fit(X, [None, np.nan, *LABELS[2:]]), X)
    with pytest.raises(ValueError, match="CARTRegressor"):
        small(estimator).fit(X, np.linspace(0, 1, 40))


@every_model
def test_shapes(estimator):
    X = pair("a", "b")
    with pytest.raises(ValueError, match="no rows"):
        small(estimator).fit(X[:0], [])
    with pytest.raises(ValueError, match="40 rows, but y has 20"):
        small(estimator).fit(X, target(estimator)[:20])
    assert fit(estimator, X).predict(X[:0]).shape == (0,)


@every_classifier
def test_many_levels(estimator):
    level = np.arange(1200) % 40
    X, y = pd.DataFrame({"level": [f"v{value}" for value in level]}), level * 7 % most_classes(estimator)
    assert small(estimator).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("estimator", [dt.C45Classifier, dt.C50Classifier])
def test_an_identifier_is_not_chosen(estimator):
    X = pair("a", "b").assign(id=[f"r{i}" for i in range(40)]).iloc[:, ::-1]
    with pytest.warns(UserWarning, match="'id' looks like an identifier"):
        model = estimator(min_samples_leaf=1).fit(X, ["yes", *LABELS[1:]])
    assert model.feature_importances_.tolist() == [0, 1]


def test_a_very_deep_tree():
    x = np.arange(1200).repeat(30)[:, None]
    y = x[:, 0] % 2
    model = dt.CARTClassifier(pruning=None).fit(x, y)
    assert model.get_depth() == 1199 and len(model.to_text().splitlines()) == 2398
    assert pickle.loads(pickle.dumps(model)).score(x, y) == 1
    assert dt.CARTClassifier(pruning="error_based").fit(x, y).get_n_leaves() == 1200


@every_tree
def test_printed_thresholds(estimator):
    assert fit(estimator, pair(1e-5, 3e-5)).to_text() == "x <= 0.00002: no (20)\nx > 0.00002: yes (20)"
    assert fit(estimator, pair(0.123456789, 0.987654321)).to_text().startswith("x <= 0.6: ")
    for known in 1.0, "a":
        text = fit(estimator, pair(known, None), missing="branch").to_text()
        assert text == "x is not missing: no (20)\nx is missing: yes (20)"


@every_tree
def test_counts_stay_real_and_costs_leave_probabilities_alone(estimator):
    X, y = pair(1, 1), ["bad"] * 10 + ["good"] * 30
    costly, weighted = estimator(costs={("bad", "good"): 5}).fit(X, y), estimator(class_weight={"bad": 5}).fit(X, y)
    assert costly.to_text().startswith("Predicting good when the truth is bad costs 5.")
    assert all(model.to_text(event_rate=False).endswith("bad (40, 30 wrong)") for model in (costly, weighted))
    np.testing.assert_allclose(costly.predict_proba(X)[0], [0.25, 0.75])
    np.testing.assert_allclose(weighted.predict_proba(X)[0], [50 / 80, 30 / 80])
    frame = pd.DataFrame({"good": {"good": 0, "bad": 5}, "bad": {"good": 1, "bad": 0}})
    assert estimator(costs=frame).fit(X, y).to_text() == costly.to_text()


@pytest.mark.parametrize("missing", POLICIES)
def test_a_tiny_leaf_is_not_certain(missing):
    model = dt.ID3Classifier(missing=missing).fit([[0]] * 9 + [[1]], [0] * 9 + [1])
    np.testing.assert_allclose(model.predict_proba([[1]]), [[0.45, 0.55]])


@pytest.mark.parametrize(
    "model, message",
    [
        (dt.C45Classifier(cf=25), "cf must be a fraction between 0 and 1, not 25"),
        (dt.C50Classifier(costs={("maybe", "no"): 5}), r"costs names the label 'maybe'.*\['no', 'yes'\]"),
        (dt.C50Classifier(costs=[[0, 1], [5, 0]]), r"\(actual, predicted\)"),
        (dt.C50Classifier(costs={("yes", "no"): -1}), "at least 0"),
        (dt.CARTClassifier(class_weight={"maybe": 2}), "class_weight names the label"),
        (dt.CARTClassifier(missing="drop"), "missing must be one of 'fractional'"),
        (dt.CARTClassifier(categorical_features=["y"]), "categorical_features"),
        (dt.C45Classifier(ccp_alpha=0.1), "ccp_alpha needs pruning='cost_complexity'"),
        (dt.CARTRegressor(pruning="error_based"), "pruning must be one of"),
        (dt.CARTRegressor(criterion="gini"), "criterion must be one of 'squared_error'"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(pair(1, 2), LABELS)


@every_model
def test_fitting_leaves_the_table_alone(estimator):
    X, y = random_table(0, 80, classes=2)
    before = X.copy()
    with warnings.catch_warnings(action="error"):
        small(estimator).fit(X, y).predict(X)
    pd.testing.assert_frame_equal(X, before)
