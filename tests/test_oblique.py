"""Tests on sums of columns."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from helpers import POLICIES, random_table
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import dtlearn as dt
from dtlearn.splits.multivariate import propose_sums


def slanted(seed, rows=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"metres": rng.normal(size=rows), "grams": rng.normal(0, 1000, rows)})
    return X.assign(noise=rng.normal(size=rows)), np.digitize(X["metres"] + X["grams"] / 1000, [-0.6, 0.6])


def test_a_slanted_border_takes_few_leaves_in_the_columns_own_units():
    (X, y), (X_new, y_new) = slanted(0), slanted(1)
    oblique, stairs = dt.ObliqueClassifier().fit(X, y), dt.C50Classifier().fit(X, y)
    assert oblique.get_n_leaves() < stairs.get_n_leaves() / 2
    assert oblique.score(X_new, y_new) > max(stairs.score(X_new, y_new), 0.95)
    terms = dict(oblique.tree_.splits(0)[0].terms)
    assert terms[0] / terms[1] == pytest.approx(1000, rel=0.1)


def test_the_printed_test_is_the_test():
    X, y = slanted(2)
    model = dt.ObliqueClassifier(max_depth=1).fit(X, y)
    printed = re.match(r"(.*):", model.to_text()).group(1)
    assert "*" in printed
    np.testing.assert_array_equal(X.eval(printed), model.apply(X) == 1)


def test_the_full_direction_is_fishers_discriminant():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4)) @ rng.normal(size=(4, 4))
    y = 1.0 * (X @ [1, -2, 0.5, 3] + rng.normal(size=5000) > 0)
    ours, fisher = dict(propose_sums(X, y, np.ones(5000), 1e12, 4)[-1]), LinearDiscriminantAnalysis().fit(X, y).coef_[0]
    np.testing.assert_allclose([ours[j] / ours[0] for j in range(4)], fisher / fisher[0], rtol=0.01)


def test_ordinary_splits_win_where_they_are_as_good():
    X, _ = slanted(3)
    assert dt.ObliqueClassifier().fit(X, X["metres"] > 0).tree_.splits(0)[0].kind == "threshold"


@pytest.mark.parametrize("missing, criterion", list(itertools.product(POLICIES, ["gain_ratio", "gini"])))
def test_mixed_tables_gaps_and_weights(missing, criterion):
    X, y = random_table(0, 700, gaps=0.04)
    if missing == "most_common":  # sums leave out the columns that are filled
        X = X.fillna({"real": 0, "count": 4})
    w = np.random.default_rng(0).uniform(1, 2, 700)
    model = dt.ObliqueClassifier(missing=missing, criterion=criterion, pruning=None, max_terms=2).fit(X, y, w)
    assert set(model.tree_.tests["size"][model.tree_.tests["feature"] < 0]) == {2}
    np.testing.assert_allclose(model.decision_path(X).T @ w / w.mean(), model.tree_.cases)
