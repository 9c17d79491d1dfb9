"""What must hold on any table."""

import itertools

import numpy as np
import pytest
from helpers import POLICIES, random_table

import dtlearn as dt
from dtlearn.engine import frontier

PRUNINGS = ["pre", "reduced_error", "error_based", "cost_complexity"]
PRESETS = [dt.ID3Classifier, dt.C45Classifier, dt.C50Classifier, dt.CARTClassifier, dt.CARTRegressor]


def table_for(estimator, seed, rows=300, **options):
    return random_table(seed, rows, classes=0 if estimator is dt.CARTRegressor else 3, **options)


def assert_conserved(tree):
    children = np.bincount(tree.parent[1:], tree.cases[1:], tree.node_count)
    np.testing.assert_allclose(children[~tree.is_leaf], tree.cases[~tree.is_leaf])


@pytest.mark.parametrize("missing, pruning", list(itertools.product(POLICIES, PRUNINGS)))
def test_choices_combine_and_pruning_never_enlarges(missing, pruning):
    X, y = random_table(0, gaps=0.2)
    for criterion, style in itertools.product(["entropy", "gain_ratio", "gini"], ["multiway", "binary", "grouped"]):
        model = dt.C50Classifier(
            criterion=criterion, categorical_split=style, missing=missing, pruning=pruning, n_folds=3
        )
        model.fit(X, y)
        assert model.get_n_leaves() <= model.unpruned_tree_.n_leaves
        assert_conserved(model.tree_)
        np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
        assert len(model.get_pruning_decisions()) > 0 and model.to_text()


@pytest.mark.parametrize("estimator", PRESETS)
def test_fractional_weights_are_conserved(estimator):
    X, y = table_for(estimator, 1, gaps=0.3)
    model = estimator(missing="fractional", pruning=None).fit(X, y)
    assert_conserved(model.tree_)
    assert (model.tree_.cases % 1 > 1e-6).any()
    np.testing.assert_allclose(model.decision_path(X)[:, model.tree_.is_leaf].sum(axis=1), 1)


def test_sharing_stays_within_its_allowance(monkeypatch):
    monkeypatch.setattr(frontier, "LEAST_ALLOWANCE", 0)
    sizes, advance = [], frontier.Frontier.advance
    monkeypatch.setattr(
        frontier.Frontier, "advance", lambda self, *a: sizes.append(len(self.cases.rows)) or advance(self, *a)
    )
    X, y = random_table(0, 2000, gaps=0.5)
    model = dt.ID3Classifier().fit(X, y)
    assert 2 * 2000 < max(sizes) <= 4 * 2000 + 1
    assert_conserved(model.tree_)


@pytest.mark.parametrize("missing", POLICIES)
@pytest.mark.parametrize("estimator", PRESETS)
def test_a_monotone_transform_keeps_the_partition(estimator, missing):
    X, y = table_for(estimator, 2)
    bent = X.assign(real=np.exp(3 * X["real"]), size=np.log(X["size"] + 0.01), count=X["count"] ** 3)
    options = {"missing": missing} | ({"threshold_penalty": "c4.5"} if estimator is dt.C50Classifier else {})
    one, other = estimator(**options).fit(X, y), estimator(**options).fit(bent, y)
    np.testing.assert_allclose(one.decision_path(X).toarray(), other.decision_path(bent).toarray(), atol=1e-12)


@pytest.mark.parametrize("missing", POLICIES)
@pytest.mark.parametrize("estimator", PRESETS)
def test_a_count_equals_repeating_the_row(estimator, missing):
    X, y = table_for(estimator, 3, 450)
    times = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = np.random.default_rng(0).permutation(np.arange(len(y)).repeat(times))
    options = {"missing": missing} | ({"ccp_alpha": 0.005} if "CART" in estimator.__name__ else {})  # no folds
    weighted = estimator(**options).fit(X, y, times, weights_are_counts=True)
    copies = estimator(**options).fit(X.iloc[repeated], y.iloc[repeated])
    np.testing.assert_allclose(weighted.tree_.stats, copies.tree_.stats, atol=1e-7)
    np.testing.assert_array_equal(weighted.apply(X), copies.apply(X))


@pytest.mark.parametrize("options", [{}, {"max_features": 2, "max_leaf_nodes": 50}])
@pytest.mark.parametrize("estimator", PRESETS)
def test_threads_do_not_change_the_tree(estimator, options, monkeypatch):
    monkeypatch.setattr("dtlearn.estimators.tree.WORTH_THREADS", 0)
    monkeypatch.setattr("dtlearn.engine.grower.WORTH_SHARING", 1000)
    X, y = table_for(estimator, 4, 12_000, gaps=0.02)
    one, three = (estimator(n_jobs=n, n_folds=2, min_samples_leaf=10, **options).fit(X, y).tree_ for n in (1, 3))
    assert one.nodes.tolist() == three.nodes.tolist() and one.tests.tolist() == three.tests.tolist()
    np.testing.assert_array_equal(one.stats, three.stats)
