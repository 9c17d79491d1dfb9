"""The engine's prediction against the plain version, and a warmed-up model in a server."""

import os
import subprocess
import sys
from contextlib import suppress

import numba
import numpy as np
import pytest
from helpers import ESTIMATORS, POLICIES, REGRESSORS, random_table, small
from sklearn.exceptions import NotFittedError

import dtlearn as dt
from dtlearn.engine import committees, compiling, prediction
from dtlearn.trees.prediction import predict


@pytest.fixture(scope="module")
def trees_and_rows():
    """Every kind of test, of fan-out and of answer to a missing value, on one schema."""
    X, y = random_table(0, 150)
    models = [
        kind(missing=policy, pruning=None) for kind in (dt.C45Classifier, dt.CARTClassifier) for policy in POLICIES
    ]
    models += [
        dt.ObliqueClassifier(pruning=None),
        dt.C50Classifier(min_samples_leaf=150),
        dt.ObliqueClassifier(max_depth=2),
    ]
    trees = [model.fit(X, y).tree_ for model in models]
    assert any(len(tree.terms) for tree in trees) and any(tree.node_count == 1 for tree in trees)
    return trees, models[0].schema_.encode(random_table(1, 300, gaps=0.15)[0])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("most_joined", [0, committees.MOST_JOINED])
def test_joined_trees_add_up_as_the_plain_ones_do(trees_and_rows, order, most_joined, monkeypatch):
    trees, X = trees_and_rows
    monkeypatch.setattr(compiling.RUNTIME, "compiling", True)
    monkeypatch.setattr(prediction, "MOST_BLOCK", 64)
    for name, value in {"MOST_JOINED": most_joined, "LEAST_SHARED": 10, "MOST_COPIED": 140}.items():
        monkeypatch.setattr(committees, name, value)
    X, joined = np.asarray(X, order=order), committees.join_trees(trees, [tree.value for tree in trees])
    totals = committees.total_votes(joined, X, n_jobs=2)
    np.testing.assert_allclose(totals, sum(predict(tree, X) for tree in trees), atol=1e-12)
    np.testing.assert_array_equal(totals, sum(prediction.predict_values(tree, X) for tree in trees))
    for rows in slice(0), slice(5, 6):
        np.testing.assert_array_equal(committees.total_votes(joined, X[rows], None), totals[rows])


@pytest.mark.parametrize("order", "CF")
def test_the_stand_in_gives_the_kernels_results_to_the_last_bit(trees_and_rows, order, monkeypatch):
    trees, X = trees_and_rows
    X = np.asarray(np.tile(X, (7, 1)), order=order)  # more than one step of rows
    [voters] = committees.join_trees(trees, [tree.value for tree in trees])
    found = []
    for run in prediction.add_votes_in_numpy, lambda *args: prediction.add_votes(*args, size=10**9):
        monkeypatch.setattr(prediction.add_votes, "promptly", lambda *args, run=run, **_: run(*args))
        totals = np.full((len(X), voters.votes.shape[1]), 0.1)
        prediction.sum_votes(voters, X, totals)
        found.append(np.column_stack([totals, *(prediction.descend(tree, X)[0] for tree in trees)]))
    np.testing.assert_array_equal(*found)


METHODS = "predict", "predict_proba", "predict_interval", "apply", "decision_path", "get_contributions", "transform"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_warming_up_meets_every_kernel_and_signature_of_later_requests(estimator, monkeypatch, tmp_path):
    X, y = random_table(0, 80, classes=0 if estimator in REGRESSORS else 2)
    with pytest.raises(NotFittedError):
        estimator().warm_up()
    small(estimator).fit(X.assign(blank=None), y).save(tmp_path / "model.json")
    calls = set()

    def record(kernel, *args, size=None):
        calls.add((kernel.function, tuple(map(numba.typeof, args))))
        return kernel.function(*args)

    monkeypatch.setattr(compiling.kernel, "__call__", record)
    monkeypatch.setattr(compiling.RUNTIME, "compiling", True)
    model = dt.load(tmp_path / "model.json").warm_up()
    warmed, new = set(calls), random_table(1, 12, gaps=0.3)[0].assign(blank=None)
    for rows in new, new[:1], new.dropna(subset=X.columns), new.to_numpy()[::2], new[::-1].to_dict("records"):
        for method in METHODS if len(rows) else ():
            with suppress(AttributeError):
                getattr(model, method)(rows)
    for i in range(3 * hasattr(model, "explain")):
        model.explain(new.iloc[i])
    assert calls == warmed


SERVER = """
import sys, numpy as np, dtlearn as dt
from numba.core import event
from dtlearn.engine.compiling import kernel
model = dt.load(sys.argv[1]).warm_up()
kernel.run_interpreted = None
X = np.random.default_rng(0).choice([-1, 0, 1, np.nan], (6000, 3))
with event.install_recorder("numba:compiler_lock") as compiler:  # also taken to read the cache
    for rows in X[:1], X, np.asfortranarray(X), X[::3].astype(np.float32):
        model.predict(rows), model.predict_proba(rows), model.apply(rows), model.explain(rows[0])
assert not compiler.buffer
"""


def test_no_request_to_a_new_process_compiles_or_interprets(tmp_path):
    X, y = random_table(0)
    dt.C45Classifier().fit(X.select_dtypes("number").to_numpy(), y).save(tmp_path / "model.json")
    command = [sys.executable, "-c", SERVER, tmp_path / "model.json"]
    result = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "0"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


COLD_SERVER = """
import sys, time, numpy as np, dtlearn as dt
from numba.core import event
from dtlearn.engine.prediction import add_votes
model, X = dt.load(sys.argv[1]), np.random.default_rng(0).normal(size=(2000, 3))
first = model.predict_proba(X)

with event.install_recorder("numba:compile") as compiler:
    while not add_votes.ready:
        assert (model.predict_proba(X) == first).all()
        time.sleep(0.1)
    assert (model.predict_proba(X) == first).all()
assert not compiler.buffer
"""


def test_a_cold_server_answers_while_another_process_compiles(tmp_path):
    X, y = random_table(0)
    dt.BaggedTreesClassifier(n_estimators=5).fit(X.select_dtypes("number").to_numpy(), y).save(tmp_path / "model.json")
    environment = os.environ | {"NUMBA_DISABLE_JIT": "0", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-c", COLD_SERVER, tmp_path / "model.json"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("missing, by_numpy", [(0.0, True), (0.9, False)])
def test_rows_that_reach_many_leaves_are_kept_from_the_stand_in(missing, by_numpy, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.random((10_000, 5))
    model = dt.CARTClassifier(pruning=None, min_samples_leaf=1, max_surrogates=0, missing="fractional")
    tree = model.fit(X, rng.random(len(X)) < X[:, 0]).tree_
    sizes = []
    monkeypatch.setattr(prediction.add_votes, "ready", False)
    monkeypatch.setattr(prediction.add_votes, "promptly", lambda *args, size, **_: sizes.append(size))
    prediction.predict_values(tree, np.where(rng.random(X.shape) < missing, np.nan, X))
    assert (sizes[0] <= compiling.LARGE_JOB * compiling.NUMPY_SPEED) == by_numpy
