"""Bagging and boosting against independent versions, and on threads and a cluster."""

import _thread
import threading

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from helpers import TREES, random_table
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import r2_score

import dtlearn as dt
from dtlearn.data import folds
from dtlearn.engine.learner import Learner
from dtlearn.estimators.base import draw_seeds

STUMP = dt.CARTClassifier(pruning=None, max_depth=1, min_samples_leaf=1)
COMMITTEES = [dt.BaggedTreesClassifier, dt.BoostedTreesClassifier]
COSTS = {("bad", "good"): 5}


def bags(n_rows, n_trees):
    return np.array([folds.bootstrap(n_rows, seed) for seed in draw_seeds(0, n_trees).tolist()])


def test_a_member_is_the_tree_of_its_copied_rows():
    X, y = random_table(0, 300, gaps=0, classes=0)
    member = dt.CARTRegressor(pruning=None, max_depth=3, min_samples_leaf=10)
    model = dt.BaggedTreesRegressor(member, n_estimators=4).fit(X, y)
    for tree, counts in zip(model.estimators_, bags(300, 4), strict=True):
        rows = np.arange(300).repeat(counts)
        alone = clone(member).fit(X.iloc[rows], y.iloc[rows])
        assert len(rows) == 300
        np.testing.assert_allclose(tree.predict(X.iloc[rows]), alone.predict(X.iloc[rows]))
    np.testing.assert_allclose(model.predict(X), np.mean([tree.predict(X) for tree in model.estimators_], axis=0))


@pytest.mark.parametrize("estimator", COMMITTEES)
@pytest.mark.parametrize("tree", TREES)
def test_any_tree_can_be_a_member(estimator, tree):
    X, y = random_table(1, 400, classes=2)
    model = estimator(tree(), n_estimators=3).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.65 and type(model.estimators_[0]) is tree
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_out_of_bag_uses_only_the_members_that_missed_a_row():
    X, y = random_table(2, 100, classes=0)
    weight, out = np.arange(100) % 3 + 1, bags(100, 30) == 0
    model = dt.BaggedTreesRegressor(n_estimators=30, oob_score=True).fit(X, y, weight)
    expected = (out * [tree.predict(X) for tree in model.estimators_]).sum(axis=0) / out.sum(axis=0)
    np.testing.assert_allclose(model.oob_prediction_, expected)
    assert model.oob_score_ == pytest.approx(r2_score(y, expected, sample_weight=weight))
    assert model.oob_curve_[30] == pytest.approx(np.average((expected - y) ** 2, weights=weight))


def test_out_of_bag_is_not_fooled_by_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), rng.integers(2, size=600)
    model = dt.BaggedTreesClassifier(n_estimators=30, oob_score=True, calibrate=False).fit(X, y)
    assert model.score(X, y) > 0.98 and abs(model.oob_score_ - 0.5) < 0.07
    with pytest.warns(UserWarning, match="no out-of-bag prediction"):
        model.set_params(n_estimators=1).fit(X, y)
    assert np.isnan(model.oob_decision_function_[:, 0]).tolist() == (bags(600, 1)[0] > 0).tolist()
    assert not hasattr(model.set_params(oob_score=False).fit(X, y), "oob_score_")


def test_shuffling_the_only_signal_makes_a_coin():
    X = np.random.default_rng(0).normal(size=(500, 3))
    model = dt.BaggedTreesClassifier(n_estimators=20, oob_importance=True).fit(X, X[:, 1] > 0)
    assert model.oob_importance_.to_dict() == pytest.approx({"x1": 0.5, "x0": 0, "x2": 0}, abs=0.04)


@pytest.mark.parametrize("estimator", COMMITTEES)
def test_threads_and_batches_change_nothing(estimator, monkeypatch):
    X, y = random_table(3, 400)
    expected = estimator(n_estimators=7).fit(X, y).predict_proba(X)
    monkeypatch.setattr("dtlearn.engine.committees.BATCH_ENTRIES", 1)
    monkeypatch.setattr("dtlearn.engine.committees.LEAST_SHARED", 1)
    np.testing.assert_array_equal(estimator(n_estimators=7, n_jobs=3).fit(X, y).predict_proba(X), expected)
    assert (estimator(n_estimators=7, random_state=1).fit(X, y).predict_proba(X) != expected).any()


@pytest.mark.parametrize("estimator", COMMITTEES)
def test_the_table_is_sorted_once(estimator, monkeypatch):
    calls, rank = [], Learner.rank
    monkeypatch.setattr(Learner, "rank", lambda *args: calls.append(1) or rank(*args))
    model = estimator(n_estimators=5, calibrate=False).fit(*random_table(0, classes=2))
    assert model.n_estimators_ == 5 and calls == [1]


def test_adaboost_matches_scikit_learn_on_two_classes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)).astype(np.float32)
    y = (X[:, 0] + X[:, 1] ** 2 + rng.normal(size=300)) > 1
    ours = dt.BoostedTreesClassifier(STUMP, algorithm="adaboost", n_estimators=25, calibrate=False).fit(X, y)
    theirs = AdaBoostClassifier(n_estimators=25, random_state=0).fit(X, y)
    np.testing.assert_allclose(ours.get_rounds()["weighted_error"], theirs.estimator_errors_)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    np.testing.assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    np.testing.assert_allclose(ours.get_curve(X, y), 1 - np.array(list(theirs.staged_score(X, y))))


def test_c50_members_vote_with_their_confidence():
    X, y = random_table(4, gaps=0)
    model = dt.BoostedTreesClassifier(n_estimators=5, calibrate=False).fit(X, y)
    each = np.array([tree.predict_proba(X) for tree in model.estimators_])
    votes = (each * (each == each.max(axis=2, keepdims=True))).sum(axis=0)
    np.testing.assert_allclose(model.predict_proba(X), votes / votes.sum(axis=1, keepdims=True))


def test_resampling_judges_a_tree_on_all_the_rows():
    X, y = random_table(5, 300, gaps=0, classes=2)
    model = dt.BoostedTreesClassifier(dt.ID3Classifier(), algorithm="adaboost")
    assert model.fit(X, y).n_estimators_ == 1
    assert model.set_params(resample=True).fit(X, y).n_estimators_ == 10
    assert model.get_rounds()["weighted_error"][1] == pytest.approx(1 - model.estimators_[0].score(X, y))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("resample", [False, True])
@pytest.mark.parametrize("algorithm", ["adaboost", "c5.0"])
def test_boosting_stops_properly(algorithm, resample):
    model = dt.BoostedTreesClassifier(STUMP, algorithm=algorithm, resample=resample, n_estimators=200)
    two = np.arange(60)[:, None] % 2
    assert model.fit(two, two[:, 0]).get_rounds()["stopped"].tolist() == ["no errors"]
    assert model.n_estimators_ == 1 and model.score(two, two[:, 0]) == 1
    six = np.arange(60)[:, None] % 6
    assert model.fit(six, six[:, 0]).get_rounds()["stopped"].tolist() == ["too many errors"]
    assert model.n_estimators_ == 1
    for X, y in (0 * two, six[:, 0] > 1), random_table(0, 30, gaps=0, classes=2):
        rounds = model.fit(X, y).get_rounds()
        assert 1 <= model.n_estimators_ == (rounds["vote"] > 0).sum() == len(list(model.staged_predict(X)))
        assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize("estimator", COMMITTEES)
def test_costs_decide(estimator):
    X, y = dt.datasets.load_german_credit()
    train, test = slice(700), slice(700, None)
    plain = estimator(dt.C45Classifier(), n_estimators=10).fit(X[train], y[train])
    outer = estimator(dt.C45Classifier(), n_estimators=10, costs=COSTS).fit(X[train], y[train])
    inner = estimator(dt.C45Classifier(costs=COSTS), n_estimators=10).fit(X[train], y[train])
    refused, bad = outer.predict(X[test]) == "bad", y[test] == "bad"
    np.testing.assert_array_equal(refused, outer.predict_proba(X[test])[:, 0] >= 1 / 6)
    np.testing.assert_array_equal(refused, inner.predict(X[test]) == "bad")
    cost = (5 * (bad & ~refused) + (~bad & refused)).mean()
    assert outer.get_curve(X[test], y[test]).iloc[-1] == pytest.approx(cost)
    assert cost < dt.evaluate(plain, X[test], y[test], cv="prefit", costs=COSTS).scores.loc["cost", "held out"]


@pytest.mark.parametrize("estimator", COMMITTEES)
def test_class_weights_tilt_the_committee(estimator):
    X, y = random_table(0, 300, classes=2)
    shares = [estimator(STUMP, n_estimators=5, class_weight={1: w}).fit(X, y).predict(X).mean() for w in (0, 1, 20)]
    assert shares[0] == 0 < shares[1] < shares[2]


@pytest.mark.parametrize(
    "model, message",
    [
        (dt.BaggedTreesClassifier(dt.CARTRegressor()), "estimator must be one of dtlearn's trees"),
        (dt.BaggedTreesRegressor(dt.C50Classifier()), r"such as CARTRegressor\(\)"),
        (dt.BoostedTreesClassifier(AdaBoostClassifier()), "estimator must be one of dtlearn's trees"),
        (dt.BoostedTreesClassifier(dt.C45Classifier(cf=25)), "cf must be"),
        (dt.BoostedTreesClassifier(algorithm="SAMME"), "algorithm must be one of"),
        (dt.BaggedTreesClassifier(n_estimators=0), "n_estimators must be"),
        (dt.BaggedTreesClassifier(max_features="half"), "max_features must be"),
        (dt.BaggedTreesClassifier(voting="loud"), "voting must be"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*random_table(0))


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("estimator", COMMITTEES)
def test_an_interrupt_ends_the_fit_and_keeps_the_old_model(estimator, n_jobs, monkeypatch):
    X, y = random_table(0, classes=2)
    model = estimator(n_estimators=3, n_jobs=n_jobs).fit(X, y)
    before, calls, learn, once = model.predict_proba(X), [], Learner.learn, threading.Lock()

    def interrupted(*args, **kwargs):
        calls.append(1)
        if len(calls) >= 3 and once.acquire(blocking=False):
            _thread.interrupt_main()
        return learn(*args, **kwargs)

    monkeypatch.setattr("dtlearn.engine.committees.BATCH_ENTRIES", 1)
    monkeypatch.setattr(Learner, "learn", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_estimators=5000).fit(X, y)
    assert len(calls) < 500
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("quiet_seconds, progress, shown", [(1e9, True, False), (-1, True, True), (-1, False, False)])
def test_only_a_long_fit_shows_progress(quiet_seconds, progress, shown, monkeypatch, capsys):
    monkeypatch.setattr("dtlearn.model.progress.QUIET_SECONDS", quiet_seconds)
    assert dt.BaggedTreesClassifier(n_estimators=5, progress=progress).fit(*random_table(0)).n_estimators_ == 5
    assert ("1/5" in capsys.readouterr().err) == shown


def test_curves_are_plotted():
    X, y = random_table(0)
    model = dt.BaggedTreesClassifier(n_estimators=30, oob_score=True).fit(X[:150], y[:150])
    test, out_of_bag = model.plot_curve(X[150:], y[150:]).lines
    assert test.get_ydata()[-1] == pytest.approx(1 - model.score(X[150:], y[150:]))
    assert out_of_bag.get_ydata()[-1] == pytest.approx(1 - model.oob_score_)
    with pytest.raises(ValueError, match="oob_score=True"):
        model.set_params(oob_score=False).fit(X, y).plot_curve()


@pytest.mark.filterwarnings("ignore:.*out-of-bag")
@pytest.mark.parametrize("make", [dt.widgets.bagging, dt.widgets.boosting])
def test_widgets_take_a_messy_table(make):
    X, y = random_table(0)
    X = X.assign(**{"<b>day": pd.date_range("2024-01-01", periods=200)})
    y = y.map({0: "<i>", 1: "雨", 2: "R&D"})
    for columns in None, ["colour", "real"], ["real", "<b>day"]:
        widget = make(X, y, columns=columns, n_estimators=4)
        last = widget.controls["trees"].max
        assert f"committee of {last}" in widget.set(trees=last).html
        assert "<i>" not in widget.html and "<b>" not in widget.html and "R&amp;D" in widget.html
    with pytest.raises(ValueError, match="two different columns"):
        make(X[["real"]], y)


def test_committees_and_folds_run_on_a_cluster(cluster):
    X, y = random_table(0, 60)
    forest = dt.BaggedTreesClassifier(n_estimators=4, max_features="sqrt")
    expected, report = forest.fit(X, y).predict_proba(X), dt.evaluate(forest, X, y, cv=2)
    with Client(cluster) as client, joblib.parallel_config(backend="dask"):
        np.testing.assert_array_equal(clone(forest).fit(X, y).predict_proba(X), expected)
        pd.testing.assert_frame_equal(dt.evaluate(forest, X, y, cv=2).predictions, report.predictions)
        done = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_prefixes))
    assert any("grow_bags" in name for name in done) and any("run_fold" in name for name in done)
