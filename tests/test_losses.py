"""Losses and intervals, on tables where the truth is known."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from sklearn.metrics import mean_tweedie_deviance

import dtlearn as dt
from dtlearn.cli import main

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


def policies(rows, power):
    rng = np.random.default_rng(0)
    X, years = pd.DataFrame(rng.normal(size=(rows, 3))).add_prefix("x"), rng.uniform(0.2, 1, rows)
    mean = 1000 * np.exp(X["x0"].clip(-1, 1).to_numpy())
    if power == 2:
        return X, rng.gamma(2, mean / 2), np.ones(rows), mean
    return X, rng.gamma(2 * rng.poisson(years * mean / 3000), 1500) / years, years, mean


@pytest.mark.parametrize("loss, power", [("gamma", 2), ("tweedie", 1.5)])
def test_amounts_are_learnt_and_scored_by_their_deviance(loss, power, tmp_path):
    X, y, years, truth = policies(16_000, power)
    Boosted(loss=loss, max_leaf_nodes=4).fit(X[:6000], y[:6000], years[:6000]).save(tmp_path / "model.json")
    model, new = dt.load(tmp_path / "model.json"), slice(6000, None)
    deviance = partial(mean_tweedie_deviance, y[new], sample_weight=years[new], power=power)
    assert deviance(model.predict(X[new])) < 1.02 * deviance(truth[new])
    report = dt.evaluate(model, X[new], y[new], sample_weight=years[new], cv="prefit")
    assert report.scores.loc["deviance", "held out"] == pytest.approx(deviance(model.predict(X[new])))
    assert report.calibration["lift"].iloc[-1] > 1.5 and "Ordered lift" in report.to_html()
    assert model.predict_interval(X).min() >= 0


@pytest.mark.parametrize(
    "model, y, words",
    [
        (Boosted(loss="gamma"), [0, 1, 2], "every y above 0"),
        (Boosted(loss="tweedie"), [-1, 1, 2], "none negative"),
        (Boosted(loss="tweedie", power=2), [0, 1, 2], "between 1 and 2"),
    ],
)
def test_amounts_that_do_not_suit_the_loss(model, y, words):
    with pytest.raises(ValueError, match=words):
        model.fit([[0], [1], [2]], y)


def test_intervals_hold_for_new_customers(tmp_path):
    rng = np.random.default_rng(0)
    who = np.append(np.arange(400).repeat(5), np.arange(400, 4400))
    traits = rng.normal(size=(4400, 3))
    wide = traits[who, 1] > 0
    X = traits[who] + rng.normal(scale=0.01, size=(6000, 3))
    y = traits[who, 0] + rng.normal(size=4400)[who] * np.where(wide, 3, 1)
    Boosted(max_leaf_nodes=4).fit(X[:2000], y[:2000], groups=who[:2000]).save(tmp_path / "model.json")
    model = dt.load(tmp_path / "model.json")
    for level in 0.5, 0.9:
        low, high = model.predict_interval(X, level).T
        covered = ((low <= y) & (y <= high))[2000:].mean()
        assert covered == pytest.approx(level, abs=0.04)
    assert (high - low)[wide].mean() > 2 * (high - low)[~wide].mean()
    assert dt.evaluate(model, X[2000:], y[2000:], cv="prefit").scores.loc["interval coverage", "held out"] == covered


def test_no_interval_without_held_out_rows():
    model = Boosted(early_stopping=False, n_estimators=2).fit([[0], [1], [2]], [0, 1, 2])
    with pytest.raises(ValueError, match="no held-out errors"):
        model.predict_interval([[0]])


def test_claims_add_up_in_the_units_of_the_exposure(tmp_path, capsys):
    rng = np.random.default_rng(0)
    X, years = pd.DataFrame(rng.normal(size=(12_000, 4))).add_prefix("x"), rng.uniform(0.1, 1, 12_000)
    cost = rng.gamma(2 * rng.poisson(0.3 * years * np.exp(X["x0"] / 2)) + 1e-9, 500).round()
    model = dt.GradientBoostedTreesRegressor(loss="tweedie", max_leaf_nodes=4)
    few = X[:1500], (cost / years)[:1500]
    report = dt.evaluate(model, *few, sample_weight=years[:1500], cv=2)
    assert report.gains[["cases", "total"]].iloc[-1].tolist() == pytest.approx([years[:1500].sum(), cost[:1500].sum()])
    model.fit(*few, years[:1500]).save(tmp_path / "model.json")
    assert model.predict(X) @ years / years.sum() == pytest.approx(cost[:1500].sum() / years[:1500].sum(), rel=0.06)

    X[:5].to_csv(tmp_path / "new.csv", index=False)
    assert main(["predict", str(tmp_path / "model.json"), str(tmp_path / "new.csv"), "--interval", "0.8"]) == 0
    scored = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(scored[["low", "high"]], model.predict_interval(X[:5], 0.8))
