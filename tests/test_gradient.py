"""Gradient boosting against the plain version, scikit-learn's, and what each loss promises."""

import sqlite3
import threading
from contextlib import closing
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from helpers import random_table, target_for
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.metrics import log_loss, mean_pinball_loss

import dtlearn as dt
from dtlearn.data.training import prepare
from dtlearn.engine.booster import Booster, Task
from dtlearn.engine.grower import blas_libraries
from dtlearn.engine.histograms import Search, binned_columns
from dtlearn.engine.prediction import heaviest_leaves
from dtlearn.ensembles.early_stopping import rounds
from dtlearn.ensembles.gradient_boosting import LEAST_CURVATURE, LogLoss, SquaredLoss, boost
from dtlearn.ensembles.losses import PoissonLoss, SoftmaxLoss, quantiles
from dtlearn.model.bins import Bins
from dtlearn.trees.prediction import predict

Classifier, Regressor = dt.GradientBoostedTreesClassifier, dt.GradientBoostedTreesRegressor
FIXED = {"n_estimators": 30, "max_leaf_nodes": 8, "early_stopping": False}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("loss", [SquaredLoss(), LogLoss(), PoissonLoss()], ids=lambda loss: loss.name)
def test_the_engine_grows_the_plain_trees(loss, seed):
    X, y = random_table(seed, rows=600, gaps=0.15 * seed, classes=0)
    y = {SquaredLoss: y, LogLoss: y > 2, PoissonLoss: np.exp(y / 2).round()}[type(loss)]
    weight = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    data = prepare(X.round(1), y, weight, target=target_for(not isinstance(loss, LogLoss)))
    bins, baseline = Bins(data, np.ones(5, dtype=bool), 254), loss.baseline(data.y, data.weight)
    task = Task(binned_columns(bins, {}), bins.width, data.y, baseline, loss.derivatives, Search(1.0, LEAST_CURVATURE))
    fast = rounds(Booster(task, data.weight, 7, 0), loss, 0.3)
    for plain, (grown, values) in islice(zip(boost(data, loss, 0.3, 7), fast, strict=True), 5):
        np.testing.assert_allclose(predict(grown.tree(bins, values), data.X), predict(plain, data.X), atol=1e-10)


@pytest.mark.parametrize("loss", ["squared_error", "log_loss"])
def test_scikit_learn_finds_the_same_model(loss):
    X, y = random_table(0, rows=3000, gaps=0.1, classes=2 * (loss == "log_loss"))
    X, settings = X[["real", "count", "size"]].round(1), {"learning_rate": 0.5, "max_leaf_nodes": 5}
    ours, peer = (Regressor, HistGradientBoostingRegressor)
    if loss == "log_loss":
        ours, peer = Classifier, HistGradientBoostingClassifier
    ours = ours(n_estimators=5, early_stopping=False, **settings).fit(X, y)
    peer = peer(max_iter=5, l2_regularization=1, min_samples_leaf=1, **settings).fit(X, y)
    method = "predict_proba" if loss == "log_loss" else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(peer, method)(X), atol=1e-6)


@pytest.mark.parametrize("loss, k", [(LogLoss(), 1), (SoftmaxLoss(), 4)])
def test_derivatives_are_those_of_the_loss(loss, k):
    rng = np.random.default_rng(0)
    y, scores, nudge = rng.integers(max(k, 2), size=50).astype(float), rng.normal(size=(50, k)), 1e-4 * np.eye(k)[-1]
    low, here, high = (loss.losses(y, scores + side * nudge) for side in (-1, 0, 1))
    g, h = loss.derivatives(y, scores)
    np.testing.assert_allclose(g[:, -1], (high - low) / 2e-4, atol=1e-7)
    np.testing.assert_allclose(h[:, -1], (high - 2 * here + low) / 1e-8, atol=1e-5)


def test_quantiles_are_numpys():
    rng = np.random.default_rng(0)
    values, weight, group = rng.normal(size=500), rng.integers(0, 4, 500), rng.choice([1, 2, 4], 500)
    for q in 0.1, 0.5, 0.75:
        found = quantiles(values, weight, group, q)
        for g in 1, 2, 4:
            assert found[g] == np.quantile(values[group == g], q, weights=weight[group == g], method="inverted_cdf")


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_threads_change_nothing_and_the_trees_hold_the_rows(classes, monkeypatch):
    monkeypatch.setattr("dtlearn.engine.booster.BLOCK_ROWS", 20_000)  # four blocks, which three threads share unevenly
    X, y = random_table(1, rows=70_000, classes=classes)
    kind = Classifier if classes else Regressor
    one, three = (kind(n_estimators=4, max_leaf_nodes=20, early_stopping=False, n_jobs=n).fit(X, y) for n in (1, 3))
    coded = one.schema_.encode(X)
    for a, b in zip(one.committee_.trees, three.committee_.trees, strict=True):
        assert a.n_leaves == 20 and (a.value == b.value).all() and (a.tests == b.tests).all()
    leaves = pd.DataFrame(predict(a, coded)).value_counts()
    assert sorted(leaves) == sorted(a.cases[a.is_leaf])


def test_many_classes_beat_a_forest():
    X, y = load_digits(return_X_y=True)
    models = Classifier(n_estimators=300, early_stopping=False), RandomForestClassifier(30, random_state=0)
    ours, forest = (model.fit(X[::2], y[::2]) for model in models)
    assert ours.score(X[1::2], y[1::2]) > max(0.95, forest.score(X[1::2], y[1::2]))


def test_a_rare_event_gets_honest_probabilities():
    X, signal = random_table(2, rows=30_000, gaps=0, classes=0)
    truth = 1 / (1 + np.exp(6 - X["real"] - 0.3 * X["count"]))
    y = np.random.default_rng(0).random(len(signal)) < truth
    p = Classifier(max_leaf_nodes=4).fit(X[:20_000], y[:20_000]).predict_proba(X[20_000:])[:, 1]
    assert abs(p.mean() / truth.mean() - 1) < 0.15
    assert log_loss(y[20_000:], p) < 1.04 * log_loss(y[20_000:], truth[20_000:])


def test_noise_stops_early():
    X, y = random_table(3, rows=2000, classes=2)
    model = Classifier().fit(X, np.random.default_rng(0).permutation(y))
    assert model.n_estimators_ < 40 and model.predict_proba(X).std() < 0.03


@pytest.mark.parametrize("settings", [{"loss": "squared_error"}, {"loss": "absolute_error"}, {"loss": "poisson"}])
def test_constraints_hold_for_every_row(settings):
    X, y = random_table(4, rows=2000, classes=0)
    model = Regressor(monotonic_cst={"real": 1, "size": -1}, **FIXED, **settings)
    model.fit(X, np.exp(y / 4) + 2 + 2 * np.sin(4 * X["real"].fillna(0)))
    for name, sign in model.monotonic_cst.items():
        sweep = np.array([model.predict(X[:100].assign(**{name: value})) for value in np.linspace(-3, 4, 40)])
        assert (sign * np.diff(sweep, axis=0) >= -1e-12).all() and np.ptp(sweep, axis=0).max() > 0


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson"])
def test_the_units_of_y_and_of_the_weights_do_not_matter(loss):
    X, y = random_table(5, rows=1000, classes=0)
    y, weight = np.exp(y / 3), np.random.default_rng(0).uniform(1, 3, 1000)
    plain = Regressor(loss=loss, **FIXED).fit(X, y, weight).predict(X)
    for scale in 2.0**-30, 2.0**30:
        scaled = Regressor(loss=loss, **FIXED).fit(X, y * scale, weight * 1024).predict(X)
        np.testing.assert_allclose(scaled / scale, plain, rtol=1e-6)


def test_the_median_ignores_outliers_and_survives_ties():
    x = np.random.default_rng(0).uniform(0, 10, (2000, 1))
    truth = np.maximum(x[:, 0] - 7, 0)
    y = np.where(np.arange(2000) % 20 == 0, 1e6, truth)
    for sign in 1, -1:
        model = Regressor(loss="absolute_error", n_estimators=100, early_stopping=False).fit(x, sign * y)
        assert np.abs(model.predict(x) - sign * truth).mean() < 0.05


def test_rates_with_exposure():
    rng = np.random.default_rng(0)
    X, years = pd.DataFrame({"town": rng.choice(list("abc"), 20_000)}), rng.uniform(0.1, 2, 20_000)
    rate = X["town"].map({"a": 0.05, "b": 0.1, "c": 0.4}).to_numpy(float)
    model = Regressor(loss="poisson", max_leaf_nodes=4).fit(X, rng.poisson(rate * years) / years, years)
    np.testing.assert_allclose(model.predict(X), rate, rtol=0.2)


def test_costs_move_decisions_and_class_weights_move_probabilities():
    X, y = dt.datasets.load_german_credit()
    plain, costly = (Classifier(costs=costs, **FIXED).fit(X, y) for costs in (None, {("bad", "good"): 5}))
    p = plain.predict_proba(X)[:, 0]
    assert (costly.predict_proba(X)[:, 0] == p).all() and ((costly.predict(X) == "bad") == (p >= 1 / 6)).all()
    assert Classifier(class_weight="balanced", **FIXED).fit(X, y).predict_proba(X)[:, 0].mean() > p.mean() + 0.08


@pytest.mark.parametrize(
    "model, classes",
    [(Classifier(**FIXED), 2), (Classifier(**FIXED), 4), (Regressor(loss="poisson", **FIXED), 9)],
)
def test_files_sql_stages_and_contributions_agree(model, classes, tmp_path):
    X, y = random_table(6, rows=500, classes=classes)
    method = "predict" if isinstance(model, Regressor) else "predict_proba"
    values = getattr(model.fit(X, y), method)(X)
    model.save(tmp_path / "model.json")
    assert (getattr(dt.load(tmp_path / "model.json"), method)(X) == values).all()
    np.testing.assert_allclose(list(getattr(model, f"staged_{method}")(X))[-1], values)
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("new", database)
        scored = pd.read_sql(model.to_sql("new"), database).sort_values("index")
    np.testing.assert_allclose(
        scored.filter(like="probability" if values.ndim == 2 else "prediction").squeeze(), values
    )
    if classes != 4:
        score = np.log(values[:, 1] / values[:, 0] if classes == 2 else values)
        np.testing.assert_allclose(
            model.get_contributions(X, label=1 if classes == 2 else None).sum(axis=1), score, atol=1e-9
        )


def test_importance_finds_the_columns_that_matter():
    X, y = random_table(7, rows=3000, classes=3)
    importance = Classifier(**FIXED).fit(X.assign(noise=np.arange(3000) % 17), y).get_importance()
    assert importance.index[0] == "real" and importance.index[-1] == "noise"


@pytest.mark.parametrize("rows", [2, 3, 8])
def test_a_handful_of_rows(rows):
    X, y = np.arange(rows)[:, None], np.arange(rows) % 2
    assert np.isfinite(Classifier().fit(X, y).predict_proba(X)).all()
    assert (Regressor().fit(X, np.full(rows, 2.5)).predict(X) == 2.5).all()


@pytest.mark.parametrize(
    "model, y, message",
    [
        (Classifier(), [1, 1, 1], "only one class"),
        (Classifier(monotonic_cst=[1]), [0, 1, 2], "needs two classes"),
        (Classifier(learning_rate=0), [0, 1, 1], "learning_rate must be"),
        (Regressor(loss="quantile"), [0, 1, 2], "give both or neither"),
        (Regressor(quantile=0.9), [0, 1, 2], "give both or neither"),
        (Regressor(loss="poisson"), [-1, 1, 2], "none negative"),
    ],
)
def test_bad_settings_name_their_cause(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[1], [2], [3]], y)


def test_every_one_of_many_categories_is_learnt():
    rng = np.random.default_rng(0)
    store, x, effect = rng.integers(800, size=24_000), rng.normal(size=24_000), rng.normal(size=800)
    X, y = pd.DataFrame({"store": store.astype(str), "x": x}), 2 * effect[store] + x + rng.normal(size=24_000)
    X = X.mask(rng.random(X.shape) < 0.01)
    model = Regressor(monotonic_cst={"x": 1}, max_leaf_nodes=16).fit(X[:16_000], y[:16_000])
    assert model.score(X[16_000:], y[16_000:]) > 0.78  # the noise alone allows 0.83
    assert (model.predict(X.assign(x=X["x"] + 0.3)) >= model.predict(X) - 1e-9).all()
    for tree in model.committee_.trees[:3]:  # its counts are of rows placed by the other folds
        leaves = heaviest_leaves(tree, model.schema_.encode(X[:16_000]))
        assert np.abs(np.bincount(leaves, minlength=tree.node_count) - tree.cases * tree.is_leaf).sum() < 1600


def test_a_category_that_matters_only_with_another_column():
    rng = np.random.default_rng(0)
    group, x = rng.integers(40, size=4000), rng.normal(size=4000)
    X, y = pd.DataFrame({"group": group.astype(str), "x": x}), (-2.0) ** (group % 2) * x + rng.normal(size=4000)
    assert Regressor().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.6


def test_a_median_is_learnt_from_two_dozen_rows():
    x = np.linspace(0, 1, 24)[:, None]
    assert Regressor(loss="absolute_error").fit(x, 10 * x[:, 0]).score(x, 10 * x[:, 0]) > 0.8


def test_a_quantile_is_evaluated_as_one(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((2000, 1))
    y, model = 3 * X[:, 0] + rng.normal(size=2000), Regressor(loss="quantile", quantile=0.9, **FIXED)
    report = dt.evaluate(model, X, y)
    actual, predicted = report.predictions["actual"], report.predictions["predicted"]
    loss, coverage = report.scores.loc["pinball loss"], report.scores.loc["coverage"]
    assert loss["held out"] == pytest.approx(mean_pinball_loss(actual, predicted, alpha=0.9))
    assert loss["held out"] < 0.85 * loss["baseline"] and coverage["baseline"] == pytest.approx(0.9, abs=0.01)
    assert coverage["held out"] == pytest.approx((actual <= predicted).mean()) and "should agree" not in str(report)
    assert dt.compare([model, clone(model).set_params(n_estimators=2)], X, y).measure == "pinball loss"
    assert dt.compare([model, dt.CARTRegressor()], X, y).measure == "RMSE"
    dt.write_report(model.fit(X, y), X, y, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "at or below its prediction" in page and "no better than giving" not in page


@pytest.mark.parametrize("idle, kind", [(0, int), (0, str), (2, int)])
def test_a_balanced_interaction_is_learnt(idle, kind):
    """No column gains anything alone."""
    X = pd.MultiIndex.from_product([(0, 1)] * (2 + idle)).repeat(20).to_frame(index=False)
    y = X[idle] ^ X[idle + 1]
    X = X.astype(kind)
    assert dt.GradientBoostedTreesClassifier(n_estimators=60).fit(X, y).score(X, y) == 1
    assert Regressor(n_estimators=60).fit(X, 0.7 * y + 0.1).score(X, 0.7 * y + 0.1) > 0.95


@pytest.mark.parametrize("helpers", ["absent", "many"])
def test_a_tree_is_the_same_whoever_takes_the_shares(helpers, monkeypatch):
    monkeypatch.setattr("dtlearn.engine.booster.BLOCK_ROWS", 5000)
    if helpers == "absent":
        monkeypatch.setattr("dtlearn.engine.booster.stand_by", lambda *args: None)
    X, y = random_table(2, rows=40_000, classes=2)
    one, eight = (Classifier(n_estimators=10, early_stopping=False, n_jobs=n).fit(X, y) for n in (1, 8))
    assert (one.predict_proba(X) == eight.predict_proba(X)).all()


def test_an_interrupt_releases_the_threads_that_stand_by(monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("dtlearn.engine.booster.BLOCK_ROWS", 5000)
    monkeypatch.setattr("dtlearn.engine.booster.grow_best_first", interrupt)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        Classifier(n_jobs=2).fit(*random_table(2, rows=20_000, classes=2))
    assert set(threading.enumerate()) <= before


def test_a_fit_keeps_blas_to_one_thread_and_then_restores_it(monkeypatch):
    def threads():
        return {library["num_threads"] for library in blas_libraries().info()}

    during = []
    monkeypatch.setattr("dtlearn.estimators.gradient.read_signs", lambda *args: during.append(threads()) or {})
    with blas_libraries().limit(limits=2):
        before = threads()
        Classifier(n_estimators=2).fit(*random_table(2, rows=200, classes=2))
        assert during == [{1} if before else set()] and threads() == before
