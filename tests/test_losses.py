"""Losses and intervals, on tables where the truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import dtlearn as dt

Boosted = dt.GradientBoostedTreesRegressor


def test_small_rates_stay_apart_beside_a_large_one():
    group = np.arange(3).repeat(200)
    y = np.random.default_rng(0).poisson(np.array([1, 5, 20_000])[group])
    found = Boosted(loss="poisson").fit(group[:, None], y).predict([[0], [1], [2]])
    np.testing.assert_allclose(found, np.bincount(group, y) / 200, rtol=0.1)


@pytest.mark.parametrize("where", [0.25, 0.75])
def test_one_outlier_does_not_stop_boosting(where):
    x = np.linspace(0, 1, 500)
    y = np.random.default_rng(0).poisson(np.where(x < 0.5, 1, 8))
    y[int(500 * where)] = 5000
    found = Boosted(loss="poisson").fit(x[:, None], y).predict(x[:, None])
    assert 0.7 < np.median(found[x < 0.5]) < 1.6 and 7 < np.median(found[x > 0.5]) < 9.5


def test_a_high_quantile_finds_a_small_group():
    group = np.arange(2035) >= 2000
    y = 10 + 990 * group + np.random.default_rng(0).normal(size=2035)
    found = Boosted(loss="quantile", quantile=0.95).fit(1.0 * group[:, None], y).predict([[0], [1]])
    np.testing.assert_allclose(found, [11.6, 1001.6], atol=1)


@pytest.mark.parametrize("sign", [1, -1])
def test_medians_are_reached_among_many_zeros(sign):
    rng = np.random.default_rng(0)
    group = rng.integers(6, size=3000)
    y = sign * (rng.random(3000) > np.array([1, 0.7, 0.3, 0.8, 0.1, 0.2])[group]) * (100.0 + 50 * group)
    found = Boosted(loss="absolute_error").fit(group[:, None], y).predict(np.arange(6)[:, None])
    np.testing.assert_allclose(found, pd.Series(y).groupby(group).median(), atol=2)


def test_two_quantiles_cover_new_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 8))
    y = 3 * X[:, :4].sum(axis=1) + rng.normal(size=6000) * np.exp(X[:, 0] / 2)
    low, high = (Boosted(loss="quantile", quantile=q).fit(X[:1000], y[:1000]).predict(X) for q in (0.05, 0.95))
    assert 0.875 < ((low <= y) & (y <= high))[1000:].mean() < 0.935


@pytest.mark.parametrize("kind", ["survival", "overdispersed"])
def test_a_rates_interval_covers_and_is_no_wider_than_it_must_be(kind):
    covered, widths = [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        lives, watched = rng.exponential(4, 500), rng.uniform(0, 8, 500)
        years = np.minimum(lives, watched) if kind == "survival" else watched
        events = lives < watched if kind == "survival" else rng.poisson(years / 4 * rng.gamma(0.5, 2, 500))
        model = dt.CompactTreeRegressor(loss="poisson", max_leaf_nodes=1, n_folds=2)
        leaf = model.fit(np.arange(500)[:, None], events / years, years).get_rules().iloc[0]
        exact = chi2.ppf([0.05, 0.95], 2 * events.sum() + np.array([0, 2])) / 2 / years.sum()
        covered.append(leaf["low"] <= 0.25 <= leaf["high"])
        widths.append((leaf["high"] - leaf["low"]) / np.ptp(exact))
    assert 0.8 <= np.mean(covered) < 1
    assert 0.9 < np.mean(widths) < 1.1 if kind == "survival" else np.mean(widths) > 1.5
