"""The discretisers, against Weka's cut points, naive versions and hard inputs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import random_table
from scipy.stats import chi2, chi2_contingency
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline

import dtlearn as dt
from dtlearn.splits.discretisation import chi_squared

both = pytest.mark.parametrize("estimator", [dt.MDLPDiscretizer, dt.ChiMergeDiscretizer])
LABELS = ["no"] * 20 + ["yes"] * 20

# From Weka 3.6.14: weka.filters.supervised.attribute.Discretize -c last, on scikit-learn's copy of the wine table.
WEKA_WINE = [
    [12.185, 12.78], [1.42, 2.235], [2.03], [17.9], [88.5], [1.84, 2.335], [0.975, 1.575, 2.31],
    [0.395], [1.27], [3.46, 7.55], [0.785, 0.975, 1.295], [2.115, 2.475], [468.0, 755.0, 987.5],
]  # fmt: skip


def test_mdlp_finds_the_cuts_that_weka_finds():
    found = dt.MDLPDiscretizer().fit(*load_wine(return_X_y=True)).cut_points_
    assert [cuts.tolist() for cuts in found.values()] == WEKA_WINE


def test_chi_squared_is_pearsons_where_counts_are_not_tiny():
    for table in np.random.default_rng(0).integers(3, 30, (20, 2, 4)):
        assert chi_squared(*table) == pytest.approx(chi2_contingency(table).statistic)


def naive_chimerge(x, y, alpha, max_bins):
    table = pd.crosstab(x, y)
    bins, lowest = list(table.to_numpy()), list(table.index)
    while len(bins) > 1:
        pairs = np.stack([bins[:-1], bins[1:]], axis=1)
        expected = pairs.sum(2, keepdims=True) * pairs.sum(1, keepdims=True) / pairs.sum((1, 2), keepdims=True)
        chis = ((pairs - expected) ** 2 / np.maximum(expected, 0.5)).sum((1, 2)).round(9)
        if chis.min() > chi2.ppf(1 - alpha, table.shape[1] - 1) and len(bins) <= (max_bins or len(bins)):
            break
        k = chis.argmin()
        bins[k : k + 2], lowest[k : k + 2] = [bins[k] + bins[k + 1]], [lowest[k]]
    return lowest


@pytest.mark.parametrize("alpha, max_bins", [(0.05, None), (0.3, None), (0.3, 4), (0.001, 10), (0.5, 1)])
def test_chimerge_matches_a_naive_version(alpha, max_bins):
    X, y = random_table(0)
    binned = dt.ChiMergeDiscretizer(alpha=alpha, max_bins=max_bins).fit_transform(X, y)
    for name in "real", "count", "size":
        assert X[name].groupby(binned[name], observed=False).min().tolist() == naive_chimerge(
            X[name], y, alpha, max_bins
        )


@both
@pytest.mark.filterwarnings("error")
def test_numbers_become_intervals_and_the_rest_is_untouched(estimator):
    X, y = random_table(0)
    X = X.assign(
        day=pd.date_range("2024-01-01", periods=200), on=y > 0, code=y, blank=np.nan, count=X["count"].astype("Int64")
    )
    X.index, before = X.index[::-1], X.set_axis(X.index[::-1]).copy()
    model = estimator(categorical_features=["code"]).fit(X, y)
    binned = model.transform(X.assign(extra=1).iloc[:, ::-1])
    assert list(binned) == model.get_feature_names_out().tolist() == list(X) and binned.isna().equals(X.isna())
    assert list(model.cut_points_) == ["real", "count", "size", "blank"] and X.equals(before)
    for name in X:
        if name in model.cut_points_:
            expected = pd.cut(
                X[name].astype(float), pd.IntervalIndex.from_breaks([-np.inf, *model.cut_points_[name], np.inf])
            )
            pd.testing.assert_series_equal(binned[name], expected)
        else:
            pd.testing.assert_series_equal(binned[name], X[name])
    assert (model.transform(X.assign(colour="unseen"))["colour"] == "unseen").all()
    assert model.transform(X[:0]).dtypes.equals(binned.dtypes)


@both
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "low, high",
    [(1e-9, 2e-9), (1700000000, 1700000001), (0.3, 0.1 + 0.2), (1e308, 1.7e308), (1, np.inf), (-np.inf, 0),
     (-np.inf, np.inf), (-1.7e308, 1.7e308), (0, 5e-324)],
)  # fmt: skip
def test_close_and_extreme_numbers(estimator, low, high):
    X = pd.DataFrame({"x": [low] * 20 + [high] * 20})
    assert estimator().fit_transform(X, LABELS)["x"].cat.codes.tolist() == [0] * 20 + [1] * 20


@both
def test_kinds_of_table(estimator):
    x = [2] * 20 + [10] * 19 + [None]
    model = estimator().fit(pd.DataFrame({7: x}), LABELS)
    assert model.transform(pd.DataFrame({7: ["2", "6", "10"]}))[7].cat.codes.tolist() == [0, 0, 1]
    assert str(estimator().fit_transform(pl.DataFrame({"x": x}), LABELS)["x"][0]) == "(-inf, 6.0]"
    numbers = estimator().fit_transform(np.array(x, dtype=float)[:, None], LABELS)
    np.testing.assert_array_equal(numbers[:, 0], [0] * 20 + [1] * 19 + [np.nan])
    assert estimator().fit_transform([["a", 2]] * 20 + [["b", 10]] * 20, LABELS)[-1].tolist() == ["b", 1]
    with pytest.raises(ValueError, match="'many' is not a number"):
        model.transform(pd.DataFrame({7: ["many"]}))
    with pytest.raises(ValueError, match=r"lacks columns.*\[7\]"):
        model.transform(pd.DataFrame({8: [1]}))


@both
def test_weights_and_targets(estimator):
    X, y = random_table(1)
    weight = np.arange(200) % 3
    copies = np.arange(200).repeat(weight)[::-1]
    counted = estimator().fit(X, y, weight, weights_are_counts=True)
    assert counted.transform(X).equals(estimator().fit(X.iloc[copies], y.iloc[copies]).transform(X))
    assert not any(map(len, estimator().fit(X, ["only"] * 200).cut_points_.values()))
    with pytest.warns(UserWarning, match="5 rows whose target is missing"):
        assert len(estimator().fit_transform(X, y.mask(y.index < 5))) == 200
    with pytest.raises(ValueError, match="continuous"):
        estimator().fit(X, y + 0.5)
    with pytest.raises(ValueError, match="alpha must be a fraction"):
        dt.ChiMergeDiscretizer(alpha=5).fit(X, y)


@both
def test_a_pipeline_of_saved_parts(estimator, tmp_path):
    X, y = random_table(0)
    pipeline = make_pipeline(estimator(), dt.ID3Classifier(categorical_features=list(X), max_depth=2)).fit(X, y)
    for name, step in pipeline.steps:
        step.save(tmp_path / name)
    loaded = make_pipeline(*(dt.load(tmp_path / name) for name, _ in pipeline.steps))
    np.testing.assert_array_equal(loaded.predict_proba(X), pipeline.predict_proba(X))
    assert loaded[1].to_text().startswith("real = (-inf, ")
