"""Gradient boosting on a Dask DataFrame, against the same model in memory."""

import os
import signal

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from helpers import random_table
from sklearn.metrics import log_loss
from test_cluster import spread

import dtlearn as dt
from dtlearn.engine.cluster_booster import ClusterBooster, CommandLog

Classifier, Regressor = dt.GradientBoostedTreesClassifier, dt.GradientBoostedTreesRegressor
GREEDY = {"n_estimators": 6, "learning_rate": 0.6, "max_leaf_nodes": 7, "early_stopping": False}  # nothing is drawn


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def values(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.parametrize(
    "model",
    [
        Classifier(**GREEDY, class_weight="balanced"),
        Regressor(**GREEDY, monotonic_cst={"real": -1}),
        Regressor(**GREEDY, loss="poisson"),
    ],
    ids=["classes", "monotone", "poisson"],
)
def test_one_leaf_at_a_time_gives_the_trees_of_one_machine(model, monkeypatch):
    monkeypatch.setattr(ClusterBooster, "share", 0)
    X, y = random_table(0, 900, classes=2 if isinstance(model, Classifier) else 0)
    X, y, weight = X.round(1), y.abs().round(), np.arange(900) % 3
    expected = values(model.fit(X, y, weight), X)
    model.set_params(n_jobs=2).fit(*spread(X, y, weight=weight))
    np.testing.assert_allclose(values(model, X), expected, atol=1e-9)


def test_the_loss_with_early_stopping_is_that_in_memory():
    X, y = random_table(1, 30_000, classes=3)
    (X, new), (y, labels) = (X[:20_000], X[20_000:]), (y[:20_000], y[20_000:])
    here = Classifier(max_leaf_nodes=12).fit(X, y)
    there = Classifier(max_leaf_nodes=12).fit(*spread(X, y))
    assert log_loss(labels, there.predict_proba(new)) < 1.02 * log_loss(labels, here.predict_proba(new))
    assert there.validation_curve_.argmin() + 1 == there.n_estimators_ > 5
    assert (there.predict(spread(new, labels)[0]).compute() == there.predict(new)).all()


@pytest.mark.parametrize("groups", ["customer", None])
def test_groups_and_copies_do_not_leak_into_early_stopping(groups):
    rng = np.random.default_rng(0)
    customer = rng.permutation(np.arange(300).repeat(8))
    X = pd.DataFrame(rng.normal(size=(300, 3))[customer], columns=list("abc"))
    X = X.assign(visit=rng.normal(size=2400), customer=customer) if groups else X
    model = Classifier(max_leaf_nodes=12).fit(*spread(X, rng.integers(0, 2, 300)[customer]), groups=groups)
    assert model.validation_curve_.min() > 0.63 and "customer" not in model.feature_names_in_


def test_intervals_cover_and_a_saved_model_is_the_same(tmp_path):
    X, y = random_table(2, 9000, classes=0)
    Regressor(max_leaf_nodes=6).fit(*spread(X[:6000], y[:6000])).save(tmp_path / "model.json")
    low, high = np.asarray(dt.load(tmp_path / "model.json").predict_interval(X[6000:], 0.9)).T
    assert 0.87 < ((low <= y[6000:]) & (y[6000:] <= high)).mean() < 0.93


def test_what_cannot_be_learnt_there_is_refused():
    X, y = random_table(0, 100, classes=0)
    with pytest.raises(ValueError, match="quantile needs the rows in memory"):
        Regressor(loss="absolute_error").fit(*spread(X, y))
    with pytest.raises(ValueError, match="above 0"):
        Regressor(loss="gamma").fit(*spread(X, y.abs().mask(y.index == 70, 0) + (y.index != 70)))


def test_a_lost_worker_costs_only_time(cluster, monkeypatch):
    X, y = random_table(0, 600, classes=2)
    table = spread(X, y, partitions=4)
    expected = Classifier(**GREEDY).fit(*table).predict_proba(X)
    send, starts = CommandLog.send, []

    def send_and_kill(log, shards, first):
        starts.append(first)
        if len(starts) == 12:
            holders = log.client.who_has(shards[:1])[shards[0].key]  # Dask may have copied so small a shard
            for pid in log.client.run(os.getpid, workers=list(holders)).values():
                os.kill(pid, signal.SIGKILL)
        return send(log, shards, first)

    monkeypatch.setattr(CommandLog, "send", send_and_kill)
    with dask.config.set(scheduler=None), Client(cluster):
        np.testing.assert_allclose(Classifier(**GREEDY).fit(*table).predict_proba(X), expected, atol=1e-9)
    assert 0 in starts[1:]  # the log was sent again
