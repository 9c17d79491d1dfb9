"""Learning from a Dask DataFrame, against the same learner in memory."""

import os
import signal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import POLICIES, random_table

import dtlearn as dt
from dtlearn.cluster import learner


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def spread(X, y, partitions=3, weight=None):
    frame = dd.from_pandas(X.assign(_y=y, _w=1 if weight is None else weight), npartitions=partitions)
    return frame[list(X)], frame["_y"], None if weight is None else frame["_w"]


def assert_same(one, other):
    assert one.to_text() == other.to_text()
    np.testing.assert_allclose(one.tree_.stats, other.tree_.stats, atol=1e-8)
    np.testing.assert_allclose(one.feature_importances_, other.feature_importances_, atol=1e-9)


@pytest.mark.parametrize(
    "estimator, options",
    [
        *((dt.ID3Classifier, {"missing": missing, "max_depth": 4}) for missing in POLICIES),
        (dt.C45Classifier, {"threshold_penalty": None}),
        (dt.C50Classifier, {"costs": {(0, 1): 4}}),
        (dt.CARTClassifier, {"max_depth": 5, "class_weight": "balanced"}),
        (dt.CARTRegressor, {"max_depth": 4, "n_folds": 3}),
        (
            dt.CARTRegressor,
            {"pruning": None, "max_features": 2, "max_leaf_nodes": 6, "categorical_features": ["count"]},
        ),
    ],
)
def test_same_tree_as_in_memory(estimator, options):
    X, y = random_table(0, 400, classes=0 if estimator is dt.CARTRegressor else 3)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta((X["real"] * 5 + X["count"]).round(), unit="D")
    X = X.sort_values("colour")  # so that no partition has every category
    X, y, weight = X.reset_index(drop=True), y[X.index].to_numpy(), np.arange(400) % 3
    assert_same(estimator(**options).fit(*spread(X, y, weight=weight)), estimator(**options).fit(X, y, weight))


def test_identical_rows_in_different_partitions_get_the_same_folds():
    X, y = random_table(1, 600)
    X = X[["count", "flag"]]
    ours, in_memory = dt.CARTClassifier().fit(*spread(X, y, 10)), dt.CARTClassifier().fit(X, y)
    pd.testing.assert_frame_equal(ours.cp_table_, in_memory.cp_table_)


def test_quantile_bins_give_nearly_the_same_tree_and_true_counts():
    X, y = random_table(2, 30_000)
    options = {"pruning": None, "max_depth": 4}
    ours, exact = dt.CARTClassifier(**options).fit(*spread(X, y)), dt.CARTClassifier(**options).fit(X, y)
    assert (ours.predict(X) == exact.predict(X)).mean() > 0.98
    complete = X.notna().all(axis=1)
    ours.fit(*spread(X[complete], y[complete]))
    np.testing.assert_allclose(ours.decision_path(X[complete]).sum(axis=0).A1, ours.tree_.cases)


def test_prediction_is_lazy_and_keeps_the_index():
    X, y = dt.datasets.load_german_credit()
    model, (parts, _, _) = dt.C45Classifier().fit(X, y), spread(X, y)
    assert model.predict(parts).compute().to_dict() == dict(enumerate(model.predict(X)))
    np.testing.assert_array_equal(model.predict_proba(parts)[["bad", "good"]].compute(), model.predict_proba(X))


@pytest.mark.parametrize(
    "model, message",
    [
        (dt.C50Classifier(winnow=True), "winnow=True needs the rows in memory"),
        (dt.ObliqueClassifier(), "sums of columns"),
        (dt.ID3Classifier(pruning="pre"), "needs X_val and y_val"),
        (dt.BaggedTreesClassifier(), r"\.compute\(\)"),
    ],
)
def test_what_cannot_work_says_so(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*spread(*random_table(0, 50)))


def test_a_real_cluster_survives_the_loss_of_a_worker(tmp_path, monkeypatch):
    X, y = random_table(3, 900)
    X.assign(y=y).pipe(dd.from_pandas, npartitions=6).to_parquet(tmp_path / "table")
    expected = dt.C45Classifier(max_depth=4).fit(X, y)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, local_directory=tmp_path) as cluster, Client(cluster) as client:
        frame = dd.read_parquet(tmp_path / "table")
        assert_same(dt.C45Classifier(max_depth=4).fit(frame[list(X)], frame["y"]), expected)
        advance, killed = learner.ClusterFrontier.advance, []

        def kill_a_worker_once(self, *args):
            if not killed:
                holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
                killed.append(client.run(os.getpid, workers=[holder])[holder])
                os.kill(killed[0], signal.SIGKILL)
            return advance(self, *args)

        monkeypatch.setattr(learner.ClusterFrontier, "advance", kill_a_worker_once)
        assert_same(dt.C45Classifier(max_depth=4).fit(frame[list(X)], frame["y"]), expected)
        assert killed and killed[0] not in client.run(os.getpid).values()
