"""Learning from a Dask DataFrame, against the same learner in memory."""

import datetime
import os
import signal
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from helpers import POLICIES, random_table

import dtlearn as dt
from dtlearn.engine import cluster_learner as learner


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
        (dt.CARTRegressor, {"max_depth": 4, "n_folds": 3, "criterion": "poisson"}),
        (
            dt.CARTRegressor,
            {"pruning": None, "max_features": 2, "max_leaf_nodes": 6, "categorical_features": ["count"]},
        ),
    ],
)
def test_same_tree_as_in_memory(estimator, options):
    X, y = random_table(0, 400, classes=0 if estimator is dt.CARTRegressor else 3)
    if options.get("criterion") == "poisson":
        y = (y - 1).clip(0).round()  # mostly no event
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
    "estimator, method",
    [(dt.C45Classifier, "predict"), (dt.C45Classifier, "predict_proba"), (dt.CARTRegressor, "predict")],
)
def test_a_lazy_prediction_holds_the_model_as_it_was(estimator, method):
    X, y = pd.DataFrame({"x": np.arange(40.0)}), np.arange(40) // 20
    model, parts = estimator().fit(X, y), dd.from_pandas(X, 3)
    predict = getattr(model, method)
    before, lazy = predict(X), predict(parts)
    model.fit(X, 1 - y)
    np.testing.assert_array_equal(predict(parts).compute(), predict(X))
    np.testing.assert_array_equal(lazy.compute(), before)


@pytest.mark.parametrize(
    "labels",
    [
        ["no", "是"],
        [-1, 10],
        [True, False],
        [1.0, 2.0],
        [b"a", b"b"],
        [Decimal(1), Decimal("2.5")],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        [datetime.time(8), datetime.time(9)],
        pd.to_datetime(["2020", "2021"]),
        pd.to_datetime(["2020", "2021"], utc=True),
        pd.to_timedelta([1, 2], unit="D"),
        pd.period_range("2020-01", periods=2, freq="M"),
    ],
    ids=lambda labels: str(labels[0]),
)
def test_lazy_predictions_go_to_parquet(labels, tmp_path):
    X, y = pd.DataFrame({"x": np.arange(40.0)}), pd.Series(labels).repeat(20)
    model, parts = dt.C45Classifier().fit(X, y), dd.from_pandas(X, 4)
    parts = parts[parts["x"] >= 10]  # which leaves a partition empty
    parts.assign(prediction=model.predict(parts)).to_parquet(tmp_path / "labels")
    assert pd.read_parquet(tmp_path / "labels")["prediction"].tolist() == y.tolist()[10:]
    lazy = model.predict_proba(parts)
    assert list(lazy.columns) == list(lazy.compute().columns) == list(pd.Index(model.classes_))
    lazy.to_parquet(tmp_path / "probabilities")
    written = pd.read_parquet(tmp_path / "probabilities")
    assert list(written) == list(map(str, lazy.columns))
    np.testing.assert_array_equal(written, model.predict_proba(X[10:]))


@pytest.mark.parametrize("labels", [pd.cut([1, 2], 2), [1, "b"]])
def test_labels_that_dask_cannot_write_go_as_text(labels, tmp_path):
    X, y = pd.DataFrame({"x": np.arange(40.0)}), pd.Series(labels).repeat(20)
    lazy = dt.C45Classifier().fit(X, y).predict(dd.from_pandas(X, 2))
    assert lazy.compute().tolist() == y.tolist()
    lazy.astype(str).to_frame().to_parquet(tmp_path)
    assert pd.read_parquet(tmp_path)["prediction"].tolist() == list(map(str, y))


@pytest.mark.parametrize("moved, name", [(0, "y"), (1, "y"), (2, "sample_weight")])
@pytest.mark.parametrize("move", [lambda v: v.sample(frac=1, random_state=0), lambda v: v.shuffle(on_index=True)])
def test_rows_out_of_step_are_refused(moved, name, move):
    inputs = list(spread(*random_table(0, 90), weight=1))
    inputs[moved] = move(inputs[moved])
    with pytest.raises(ValueError, match=f"X and {name} do not have the same index"):
        dt.C45Classifier().fit(*inputs)


def test_rows_shuffled_together_are_accepted():
    X, y = random_table(0, 200)
    frame = dd.from_pandas(X.assign(y=y), 3).shuffle("count")
    assert_same(dt.ID3Classifier(max_depth=2).fit(frame[list(X)], frame["y"]), dt.ID3Classifier(max_depth=2).fit(X, y))


@pytest.mark.parametrize("model", [dt.CompactTreeClassifier(max_leaf_nodes=4), dt.ScorecardClassifier(max_lines=6)])
def test_small_models_learn_from_a_stated_sample(model, monkeypatch, tmp_path):
    X, y = random_table(0, 1200, classes=2)
    X = X.assign(customer=np.arange(1200) // 3).iloc[np.argsort(y, kind="stable")].reset_index(drop=True)
    y, weight = np.sort(y), 1 + np.arange(1200) % 3
    parts = spread(X, y, 4, weight)
    whole = model.fit(X, y, weight, groups="customer").to_text()
    assert model.fit(*parts, groups="customer").to_text() == whole

    monkeypatch.setattr("dtlearn.engine.cluster_data.SAMPLED_ROWS", 600)
    with pytest.warns(UserWarning, match="a random 600 of the 1,200 rows"):
        model.fit(parts[0].drop(columns="customer"), *parts[1:], groups=parts[0]["customer"])
    model.save(tmp_path / "model.json")
    assert "a random 50.0% of the rows" in " ".join(dt.load(tmp_path / "model.json").to_text().split())
    p = model.predict_proba(parts[0]).compute()
    np.testing.assert_array_equal(p, model.predict_proba(X))
    assert model._rows.grouped and abs(p[1].mean() - y.mean()) < 0.04  # although the table is sorted by y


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


def test_a_real_cluster_survives_the_loss_of_a_worker(cluster, tmp_path, monkeypatch):
    X, y = random_table(3, 900)
    X.assign(y=y).pipe(dd.from_pandas, npartitions=6).to_parquet(tmp_path / "table")
    expected = dt.C45Classifier(max_depth=4).fit(X, y)
    with Client(cluster) as client:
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
