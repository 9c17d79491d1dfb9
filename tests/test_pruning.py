"""Pruning against plain recursive versions."""

import numpy as np
import pytest
from helpers import random_table

import dtlearn as dt
from dtlearn.pruning.error_based import extra_errors, make_bound


def nested(tree, node=0):
    if tree.is_leaf[node]:
        return None
    split = tree.splits(node)[0]
    return split, [nested(tree, child) for child in tree.children(node)]


def parts(split, n, X):
    x = X[:, split.feature]
    branch = np.array(split.routes)[x.astype(int)] if split.routes else x > split.threshold
    return [branch == b for b in range(n)]


def estimate(tree, X, y):
    if tree is None:
        errors = len(y) - np.bincount(y, minlength=1).max()
        return errors + extra_errors(len(y), errors, make_bound(0.25))
    split, children = tree
    return sum(estimate(c, X[rows], y[rows]) for c, rows in zip(children, parts(split, len(children), X), strict=True))


def recursive_prune(tree, X, y):
    if tree is None:
        return None
    rows = parts(tree[0], len(tree[1]), X)
    tree = tree[0], [recursive_prune(child, X[r], y[r]) for child, r in zip(tree[1], rows, strict=True)]
    largest = tree[1][np.argmax([r.sum() for r in rows])]
    as_leaf, as_subtree, as_raised = (estimate(option, X, y) for option in (None, tree, largest))
    if as_leaf <= min(as_subtree, as_raised) + 0.1:
        return None
    return recursive_prune(largest, X, y) if as_raised <= as_subtree + 0.1 else tree


@pytest.mark.parametrize("seed", range(5))
def test_error_based_pruning_with_raising(seed):
    X, y = random_table(seed, 500, gaps=0)
    model = dt.C45Classifier(threshold_penalty=None).fit(X, y)
    assert "raised" in set(model.get_pruning_decisions()["verdict"])
    assert nested(model.tree_) == recursive_prune(nested(model.unpruned_tree_), model.schema_.encode(X), y.to_numpy())


def best_subtree(tree, risk, alpha, node=0):
    """(risk + alpha * leaves, leaves) of the smallest best subtree."""
    below = [best_subtree(tree, risk, alpha, child) for child in tree.children(node)]
    total, leaves = np.sum(below, axis=0) if below else (np.inf, 0)
    return (risk[node] + alpha, 1) if risk[node] + alpha <= total + 1e-9 else (total, leaves)


@pytest.mark.parametrize("estimator, classes", [(dt.CARTClassifier, 3), (dt.CARTRegressor, 0)])
def test_the_path_holds_the_best_subtree_for_every_price(estimator, classes):
    X, y = random_table(0, 300, classes=classes)
    tree, path = estimator(pruning=None).fit(X, y).tree_, estimator().cost_complexity_pruning_path(X, y)
    risk = tree.cases - tree.stats.max(axis=1) if classes else tree.stats[:, 2]
    assert path.n_leaves[-1] == 1 and (np.diff(path.ccp_alphas) > 0).all()
    for alpha, leaves in list(zip(path.ccp_alphas, path.n_leaves, strict=True))[::3]:
        assert best_subtree(tree, risk, alpha * len(y))[1] == leaves
        assert estimator(ccp_alpha=alpha).fit(X, y).get_n_leaves() == leaves


def test_cross_validation_rules():
    X, y = random_table(2, 600)
    least, simple = dt.CARTClassifier().fit(X, y), dt.CARTClassifier(ccp_rule="1se").fit(X, y)
    table = least.cp_table_.set_index("leaves")
    best = table.loc[least.get_n_leaves()]
    assert best.cv_error == pytest.approx(table.cv_error.min()) and best.cv_error > best.error
    assert simple.get_n_leaves() == table.index[table.cv_error <= best.cv_error + best.cv_se].min()
    assert dt.CARTClassifier(ccp_alpha=least.ccp_alpha_).fit(X, y).to_text() == least.to_text()


@pytest.mark.parametrize("pruning", ["pre", "reduced_error"])
def test_hold_out_scores_are_the_models_accuracy(pruning):
    (X, y), (X_val, y_val) = random_table(0, 300, gaps=0), random_table(1, 200, gaps=0)
    model = dt.ID3Classifier(pruning=pruning).fit(X, y, X_val=X_val, y_val=y_val)
    made = model.get_pruning_decisions().query("verdict in ['split', 'pruned']")
    assert made["score_after"].iloc[-1] == pytest.approx(model.score(X_val, y_val))
    assert (made["score_after"] > made["score_before"]).all()


def test_global_pruning_spends_at_most_one_standard_error():
    X, y = random_table(4, 1500, gaps=0)
    local, both = dt.C50Classifier(global_pruning=False).fit(X, y), dt.C50Classifier().fit(X, y)
    before, after = (local.predict(X) != y).sum(), (both.predict(X) != y).sum()
    assert both.get_n_leaves() < local.get_n_leaves()
    assert before < after <= before + np.sqrt(before * (1 - before / 1500))


def test_winnowing_drops_noise():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (400, 40)).astype(bool)
    y = (X[:, 0] & X[:, 1]) ^ (rng.random(400) < 0.15)
    used = [
        set(np.flatnonzero(dt.C50Classifier(winnow=w, pruning=None).fit(X, y).feature_importances_))
        for w in (True, False)
    ]
    assert {0, 1} <= used[0] and len(used[0]) < len(used[1])
