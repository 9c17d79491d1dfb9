"""Contributions against the definition, against the shap package, and against what each model predicts."""

from dataclasses import replace
from itertools import combinations
from math import comb
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import shap
from helpers import CLASSIFIERS, POLICIES, REGRESSORS, random_table, small
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeRegressor

import dtlearn as dt
from dtlearn.decisions.contributions import contributions
from dtlearn.ensembles.committee import Committee
from dtlearn.explain.contributions import contribution_table
from dtlearn.model.links import Link

SINGLE = [kind for kind in CLASSIFIERS + REGRESSORS if hasattr(kind, "get_n_leaves")]


@pytest.mark.parametrize("split", ["multiway", "binary"])
@pytest.mark.parametrize("missing", POLICIES)
def test_the_engine_gives_the_mean_over_all_orders(missing, split):
    X, y = random_table(POLICIES.index(missing), 150, gaps=0.25)
    model = dt.C45Classifier(pruning=None, missing=missing, categorical_split=split, max_leaf_nodes=16)
    model.fit(X, y, np.random.default_rng(0).exponential(size=150))
    plain = [contributions(model.tree_, model.tree_.value[:, 2], row[None]) for row in model.schema_.encode(X[:5])]
    np.testing.assert_allclose(model.get_contributions(X[:5], label=2), plain, atol=1e-12)


def test_the_columns_of_a_linear_test_share_its_credit():
    X = np.random.default_rng(0).normal(size=(600, 3))
    model = dt.ObliqueClassifier(max_terms=2).fit(X, (X[:, 0] + 3 * X[:, 1] > 0) & (X[:, 2] > -1))
    X[0, 0] = np.nan
    found = model.get_contributions(X[:8])
    assert len(model.tree_.terms) and found["x0"].abs().max() > 0.1
    plain = [contributions(model.tree_, model.tree_.value[:, 1], row[None]) for row in X[:8]]
    np.testing.assert_allclose(found, plain, atol=1e-12)


def test_brute_force_over_the_rows_of_a_full_table():
    """With every combination of values present, following all branches is averaging over the table itself."""
    X = pd.MultiIndex.from_product([list("abc"), [0, 1], [0, 1, 2, 3], list("xy")]).to_frame(index=False)
    model = dt.CARTRegressor(pruning=None, max_leaf_nodes=20).fit(X, np.random.default_rng(0).normal(size=len(X)))
    predicted, expected = pd.Series(model.predict(X)), np.zeros(X.shape)

    def worth(known):
        return predicted.groupby([X[j] for j in known]).transform("mean") if known else predicted.mean()

    for j in range(4):
        for size in range(4):
            for others in combinations(set(range(4)) - {j}, size):
                expected[:, j] += (worth((*others, j)) - worth(others)) / (4 * comb(3, size))
    np.testing.assert_allclose(model.get_contributions(X).iloc[:, 1:], expected, atol=1e-12)


@pytest.mark.parametrize("depth", [1, 4, None])
def test_the_shap_package_agrees_on_an_equal_tree(depth):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 12)).astype(np.float32).astype(float)
    y = X[:, :6].sum(axis=1) * X[:, 6] + rng.normal(size=1000)
    ours = dt.CARTRegressor(pruning=None, max_depth=depth, min_samples_leaf=8).fit(X, y)
    theirs = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=8, random_state=0).fit(X, y)
    order, arrays = [0], theirs.tree_
    for node in order:  # breadth first, as ours are numbered
        order += [child for child in (arrays.children_left[node], arrays.children_right[node]) if child > 0]
    inner, tests = (
        np.array(order)[~ours.tree_.is_leaf],
        ours.tree_.tests[ours.tree_.nodes["first_test"][~ours.tree_.is_leaf]],
    )
    assert (arrays.feature[inner] == tests["feature"]).all()
    arrays.threshold[inner] = tests["threshold"]  # ours are rounded between the same two training values
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    table, expected = ours.get_contributions(X[:50]).to_numpy(), shap.TreeExplainer(theirs)(X[:50])
    np.testing.assert_allclose(table[:, 0], expected.base_values.ravel())
    np.testing.assert_allclose(table[:, 1:], expected.values, atol=1e-10)


def test_the_plots_of_shap_take_the_table():
    import matplotlib.pyplot as plt

    X, y = random_table(0, 60, classes=2)
    table = dt.BaggedTreesClassifier(n_estimators=5).fit(X, y).get_contributions(X)
    values = shap.Explanation(table.values[:, 1:], table.values[:, 0], X.values, feature_names=list(X))
    for plot, what in (shap.plots.waterfall, values[0]), (shap.plots.beeswarm, values), (shap.plots.bar, values):
        plt.figure()
        assert "colour" in str(plot(what, show=False).figure.axes[0].get_yticklabels())
        plt.close()


@pytest.mark.parametrize("kind", SINGLE)
def test_a_trees_rows_add_up_to_its_prediction(kind):
    X, y = random_table(1, classes=0 if kind in REGRESSORS else 3)
    model, X = small(kind).fit(X, y), X.set_axis(X.index[::-1] * 2)
    table = model.get_contributions(X[X.columns[::-1]])
    assert list(table) == ["baseline", *X] and table.index.equals(X.index)
    expected = model.predict(X) if kind in REGRESSORS else model.predict_proba(X).max(axis=1)
    np.testing.assert_allclose(table.sum(axis=1), expected, atol=1e-12)
    assert model.get_contributions(X[:0]).shape == (0, 6)


@pytest.mark.parametrize(
    "model, output",
    [
        (dt.BaggedTreesClassifier(n_estimators=6), "share of the votes"),
        (dt.BaggedTreesClassifier(n_estimators=6, voting="hard"), "share of the votes"),
        (dt.BoostedTreesClassifier(n_estimators=4, algorithm="adaboost"), "share of the votes"),
        (dt.BoostedTreesClassifier(n_estimators=4), "mean vote"),
    ],
)
def test_a_committees_rows_add_up_to_its_votes(model, output):
    X, y = random_table(2)
    tables = [model.fit(X, y).get_contributions(X, label=label) for label in range(3)]
    votes = np.column_stack([table.sum(axis=1) for table in tables])
    assert tables[0].attrs["output"] == output and np.allclose(votes.sum(axis=1), 1) == (output != "mean vote")
    shares = votes / votes.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.committee_.link(shares), model.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("n_classes, link", [(0, "identity"), (0, "exp"), (2, "softmax"), (3, "softmax")])
def test_a_sum_of_trees_adds_up_to_the_score_before_its_link(n_classes, link):
    X, y = random_table(3, classes=0)
    forest, rng = dt.BaggedTreesRegressor(n_estimators=3).fit(X, y), np.random.default_rng(0)
    width, coded = 3 if n_classes == 3 else 1, forest.schema_.encode(X)
    trees = tuple(replace(t, own_values=rng.normal(size=(t.node_count, width))) for t in forest.committee_.trees)
    criterion = (
        dt.C45Classifier().fit(X, np.arange(200) % n_classes).tree_.criterion if n_classes else trees[0].criterion
    )
    model = Committee(trees, np.array([1, 0.5, 0.2]), "sum", criterion, Link(link))
    for k in range(n_classes or 1):
        found = contribution_table(model, forest.schema_, coded, np.full(200, k)).sum(axis=1).to_numpy()
        predicted = model.predict(coded)
        if n_classes == 3:
            first = contribution_table(model, forest.schema_, coded, np.zeros(200, int)).sum(axis=1)
            np.testing.assert_allclose(found - first, np.log(predicted[:, k] / predicted[:, 0]), atol=1e-10)
        else:
            undo = {"identity": lambda p: p, "exp": np.log, "softmax": lambda p: np.log(p / (1 - p))}[link]
            np.testing.assert_allclose(found, undo(predicted[:, k]), atol=1e-10)


def test_threads_and_a_large_offset_change_nothing(monkeypatch):
    X, y = random_table(4, classes=0)
    member = dt.CARTRegressor(pruning=None, min_samples_leaf=20, missing="branch")
    expected = dt.BaggedTreesRegressor(member, n_estimators=3).fit(X, y).get_contributions(X)
    monkeypatch.setattr("dtlearn.engine.contributions.ROWS_PER_THREAD", 30)
    model = dt.BaggedTreesRegressor(member, n_estimators=3, n_jobs=2).fit(X, y + 1e6)
    found = model.get_contributions(X)
    np.testing.assert_allclose(found[list(X)], expected[list(X)], atol=1e-8)
    np.testing.assert_allclose(found.sum(axis=1), model.predict(X), rtol=1e-13)


def test_labels_names_and_bad_input():
    X, y = random_table(5, classes=2)
    X, y = X.rename(columns={"real": "baseline"}), y.map({0: "stays", 1: "leaves"})
    model = dt.C50Classifier().fit(X, y)
    table = model.get_contributions(X)
    assert list(table)[:2] == ["_baseline", "baseline"]
    pd.testing.assert_frame_equal(table, model.get_contributions(X, label="stays"))
    np.testing.assert_allclose(table[list(X)], -model.get_contributions(X, label="leaves")[list(X)], atol=1e-12)
    with pytest.raises(ValueError, match=r"must be one of the classes.*'leaves'\?"):
        model.get_contributions(X, label="leave")
    with pytest.raises(ValueError, match="regressor has no classes"):
        dt.CARTRegressor().fit(X, X.index).get_contributions(X, label=1)
    with pytest.raises(NotFittedError):
        dt.BaggedTreesClassifier().get_contributions(X)
    assert dt.C50Classifier().fit(X, ["same"] * 200).get_contributions(X[:1]).values.tolist() == [[1, 0, 0, 0, 0, 0]]


def test_explain_and_the_widget_show_the_largest_contributions():
    X, y = random_table(6, classes=2)
    X, y = X.rename(columns={"real": "<b>$x$"}), y.map({0: "R&D", 1: "<i>"})
    model = dt.BaggedTreesClassifier(n_estimators=8).fit(X, y)
    why = model.explain(X.iloc[3])
    expected = model.get_contributions(X.iloc[[3]]).iloc[0]
    pd.testing.assert_series_equal(why.contributions, expected, check_names=False)
    largest, lines = expected[1:].abs().idxmax(), why.text.splitlines()
    after_baseline = lines[1 + next(k for k, line in enumerate(lines) if line.endswith("baseline"))]
    assert f"{expected[largest]:+.3f}  {largest} is" in after_baseline
    widget = dt.widgets.contribution_bars(model, X).set(row=3)
    assert f"{expected[largest]:+.3f}" in ElementTree.fromstring(widget._parts[0]).itertext()
    assert all("<b>" not in html and "<i>" not in html for html in (why._repr_html_(), widget.html))
    assert "count is missing" in widget.set(blank=["count"]).html
