"""Committees' probabilities against true risks that are known, and through files and SQL."""

import json
import pickle
import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import random_table
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss

import dtlearn as dt
from dtlearn.data.training import prepare
from dtlearn.ensembles.bagging import fit_calibration
from dtlearn.model.links import Link

MODELS = {
    "forest": dt.BaggedTreesClassifier(n_estimators=50, max_features="sqrt"),
    "hard": dt.BaggedTreesClassifier(n_estimators=20, voting="hard"),
    "c5.0": dt.BoostedTreesClassifier(),
    "adaboost": dt.BoostedTreesClassifier(dt.CARTClassifier(pruning=None, max_depth=2), algorithm="adaboost"),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def rare_event(seed, rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    risk = expit(1.5 * X[:, 0] - X[:, 1] - 3.6)
    return np.where(rng.random(X.shape) < 0.05, np.nan, X), rng.random(rows) < risk, risk


def test_the_fit_recovers_a_known_curve():
    shares = np.random.default_rng(0).dirichlet([0.5] * 3, 300)
    odds = [1, 0.2, 3] * (shares + 0.1) ** 2.5
    truth = odds / odds.sum(axis=1, keepdims=True)
    link = fit_calibration(shares.repeat(3, axis=0), np.tile(range(3), 300), 1000 * truth.ravel())
    assert link.power == pytest.approx(2.5, abs=0.01)
    np.testing.assert_allclose(link(shares), truth, atol=1e-3)


@each_model
def test_a_rare_event_gets_its_true_risk(model):
    (X, y, _), (X_new, y_new, risk) = rare_event(0, 3000), rare_event(1, 10_000)
    calibrated, plain = (clone(model).set_params(calibrate=flag).fit(X, y) for flag in (True, False))
    p, shares = calibrated.predict_proba(X_new)[:, 1], plain.predict_proba(X_new)[:, 1]
    assert log_loss(y_new, p) < min(0.85 * log_loss(y_new, np.full(len(p), y.mean())), log_loss(y_new, shares))
    thirds = pd.DataFrame({"p": p, "risk": risk}).groupby(p.argsort().argsort() * 3 // len(p)).mean()
    np.testing.assert_allclose(thirds["p"], thirds["risk"], atol=0.03)
    assert np.diff(p[shares.argsort()]).min() > -1e-12
    assert calibrated.score(X_new, y_new) > plain.score(X_new, y_new) - 0.005
    np.testing.assert_array_equal(list(calibrated.staged_predict_proba(X_new))[-1][:, 1], p)


@each_model
def test_noise_gets_the_base_rate_and_weights_move_it(model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 3)), rng.random(1500) < 0.2
    p = clone(model).fit(X, y, np.where(y, 0.3, 0.15)).predict_proba(rng.normal(size=(1000, 3)))[:, 1]
    assert p.mean() == pytest.approx(1 / 3, abs=0.04) and p.std() < 0.06


@each_model
def test_a_frequency_table_keeps_its_rates(model):
    X, y = pd.DataFrame({"group": [0, 0, 1, 1, 2, 2]}), [0, 1] * 3
    counts = np.array([900, 100, 600, 400, 200, 800])
    p = clone(model).fit(X, y, counts).predict_proba(X[::2])[:, 1]
    assert p[0] <= p[1] < 0.5 < p[2]
    assert clone(model).fit(X, y, counts + 0.5).predict(X[::2]).tolist() == [0, 0, 1]


@each_model
def test_where_there_is_no_curve(model):
    X, y = random_table(0, classes=2)
    assert clone(model).fit(X, y).committee_.link != Link()
    assert clone(model).fit(X[:49], y[:49]).committee_.link == Link()
    assert clone(model).set_params(class_weight="balanced").fit(X, y).committee_.link == Link()
    with pytest.raises(ValueError, match="calibrate must be"):
        clone(model).set_params(calibrate="isotonic").fit(X, y)


@each_model
def test_the_curve_survives_files_and_sql(model, tmp_path):
    X, y = random_table(1, classes=2)
    y[0] = 2  # a class that is in no trial's training rows, or in none of its held-out rows
    model = clone(model).set_params(n_estimators=20 if hasattr(model, "voting") else 4, costs={(0, 1): 3}).fit(X, y)
    expected = model.predict_proba(X)
    model.save(tmp_path / "model.json")
    for opened in dt.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert opened.committee_.link == model.committee_.link != Link()
        np.testing.assert_array_equal(opened.predict_proba(X), expected)
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("rows", database, index=False)
        scored = pd.read_sql(model.to_sql("rows"), database)
    np.testing.assert_allclose(scored.filter(like="probability"), expected, atol=1e-12)
    np.testing.assert_array_equal(scored["prediction"], model.predict(X))


@pytest.mark.parametrize(
    "damage", [{"power": 1e6}, {"power": -1}, {"offset": 0}, {"factors": [0, 0]}, {"factors": [1]}]
)
def test_a_damaged_curve_is_refused(damage, tmp_path):
    clone(MODELS["c5.0"]).set_params(n_estimators=2).fit(*random_table(0, classes=2)).save(path := tmp_path / "m.json")
    saved = json.loads(path.read_bytes())
    saved["fitted"]["committee"]["link"] |= damage
    path.write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="damaged"):
        dt.load(path)


def common_event(seed, rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, rng.random(rows) < expit(1.2 * X[:, 0] - 1)


def test_boosting_expects_as_many_events_as_there_are():
    new, misses = common_event(99, 10_000)[0], []
    for seed in range(6):
        X, y = common_event(seed, 4000)
        misses.append(dt.BoostedTreesClassifier().fit(X, y).predict_proba(new)[:, 1].mean() - y.mean())
    assert np.abs(misses).max() < 0.02


@pytest.mark.parametrize("model", [MODELS["forest"], MODELS["c5.0"], dt.GradientBoostedTreesClassifier()], ids=repr)
def test_copies_of_rows_are_no_evidence(model):
    (X, y), (new, outcome) = common_event(0, 1000), common_event(1, 10_000)
    once, twice = (
        log_loss(outcome, clone(model).fit(X.repeat(n, axis=0), y.repeat(n)).predict_proba(new)) for n in (1, 2)
    )
    assert twice < once + 0.04


def test_an_oversampled_class_does_not_make_a_forest_too_sure():
    X, y = common_event(0, 400)
    times, (X_new, y_new) = np.where(y, 8, 1), common_event(1, 3000)
    model = clone(MODELS["forest"]).fit(X.repeat(times, axis=0), y.repeat(times))
    loss = partial(log_loss, y_new, sample_weight=np.where(y_new, 8, 1))
    assert loss(model.predict_proba(X_new)) < loss(np.full(3000, np.average(y, weights=times)))


def test_rows_that_are_alike_by_nature_are_not_copies():
    rng = np.random.default_rng(0)
    for levels, noise in (3, 0), (25, 0.3):  # few different rows; and many, whose targets differ
        X = rng.integers(levels, size=(2000, 2))
        y = (X[:, 0] > X[:, 1]) ^ (rng.random(2000) < noise)
        assert prepare(X, y).originals.tolist() == list(range(2000))


def test_heavy_weights_do_not_end_boosting():
    X, y = common_event(0, 500)
    assert dt.BoostedTreesClassifier().fit(X, y, np.full(500, 1000)).n_estimators_ == 10


def test_near_copies_cannot_make_a_forest_certain():
    (X, y), (new, outcome) = common_event(0, 600), common_event(1, 5000)
    twice = np.vstack([X, X + 1e-6]), np.tile(y, 2)
    raw, calibrated = (clone(MODELS["forest"]).set_params(calibrate=c).fit(*twice) for c in (False, True))
    assert log_loss(outcome, calibrated.predict_proba(new)) < 1.5 * log_loss(outcome, raw.predict_proba(new))
