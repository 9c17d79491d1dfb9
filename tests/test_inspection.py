"""The candidate tables agree with the grower, with hand arithmetic and with scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from helpers import POLICIES, random_table, target_for
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtlearn as dt
from dtlearn.data.training import prepare
from dtlearn.explain.split_table import ShownSearch, division_of, threshold_gains, usual_criterion
from dtlearn.model.tree import Split
from dtlearn.trees.prediction import weights_at


def test_categories_match_the_plain_measures():
    X, y = random_table(0)
    table = dt.split_table(X, y)
    for name in "colour", "flag":
        expected = [measure(X[name], y) for measure in (dt.information_gain, dt.gain_ratio, dt.gini_index)]
        assert table.loc[name, ["gain", "gain_ratio", "gini_index"]].tolist() == pytest.approx(expected)
    assert table["known"].tolist() == pytest.approx(X.notna().mean().tolist())


@pytest.mark.parametrize("criterion, column", [("entropy", "gain"), ("gini", "reduction"), ("squared_error",) * 2])
def test_thresholds_match_scikit_learn(criterion, column):
    regression = criterion == "squared_error"
    X, y = random_table(1, gaps=0, classes=0 if regression else 3)
    table = dt.split_table(X, y, criterion=criterion)
    for name in "real", "count", "size":
        peer = (DecisionTreeRegressor if regression else DecisionTreeClassifier)(criterion=criterion, max_depth=1)
        tree = peer.fit(X[[name]], y).tree_
        after = tree.impurity[1:] @ tree.n_node_samples[1:] / len(y)
        assert table.loc[name, column] == pytest.approx(after if regression else tree.impurity[0] - after)
        assert (X[name] <= table.loc[name, "threshold"]).sum() == tree.n_node_samples[1]


@pytest.mark.parametrize("missing", POLICIES)
@pytest.mark.parametrize(
    "model",
    [
        dt.ID3Classifier(),
        dt.C45Classifier(),
        dt.C50Classifier(costs={(0, 1): 4}),
        dt.CARTClassifier(),
        dt.CARTRegressor(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_node_finds_the_split_that_was_grown(model, missing):
    regression = isinstance(model, dt.CARTRegressor)
    X, y = random_table(2, classes=0 if regression else 3)
    tree = model.set_params(missing=missing, pruning=None, max_depth=3).fit(X, y).tree_
    data = prepare(X, y, target=target_for(regression))
    learner = model._learner(data)
    table = learner.rank(data, tree.criterion)
    for node in np.flatnonzero(~tree.is_leaf):
        rows = table.data.weighted(weights_at(tree, table.data.X, node))
        search = ShownSearch(rows, table, tree.criterion, learner.recipe)
        best, grown = search.divisions[search.winner], tree.splits(node)[0]
        assert (best.split.feature, best.split.threshold) == (grown.feature, grown.threshold)
        assert best.branch.tolist() == search.division(grown, best.default).branch.tolist()
        frame = search.to_frame().dropna(subset="score")
        by_hand = {"entropy": "gain", "gain_ratio": "gain_ratio"}.get(model.criterion, "reduction")
        assert frame["score"].tolist() == pytest.approx(frame[by_hand].tolist(), abs=1e-9)


@pytest.mark.parametrize("impurity", ["entropy", "gini", "squared_error"])
def test_the_gain_curve_matches_one_division_a_cut(impurity):
    regression = impurity == "squared_error"
    X, y = random_table(3, classes=0 if regression else 3)
    data = prepare(X, y, np.arange(len(y)) % 3 + 1, target=target_for(regression))
    found, gains = threshold_gains(data, data.X[:, 1], criterion := usual_criterion(data, impurity))
    assert gains.tolist() == pytest.approx([division_of(data, criterion, Split(1, value)).gain for value in found[:-1]])


def test_odd_columns():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=4), "same": "a", "blank": np.nan})
    table = dt.split_table(X, ["no", "no", "yes", "yes"])
    assert table["split"].tolist() == ["<= 2024-01-02", "none", "none"]
    assert table.loc["day", "threshold"] == pd.Timestamp("2024-01-02")
    assert not dt.split_table(X[["same"]], ["no", "no", "yes", "yes"])["best"].any()
    assert dt.split_table(X, ["no"] * 4).loc["day", "gain"] == 0


@pytest.mark.parametrize(
    "options",
    [{"criterion": "gain"}, {"categorical_split": "all"}, {"categorical_split": "grouped", "criterion": "gini"}],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        dt.split_table(*dt.datasets.load_watermelon(), **options)
