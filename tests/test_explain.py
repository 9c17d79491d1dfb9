"""Explanations against `predict`, and the smallest change against a search of every row."""

import itertools

import numpy as np
import pandas as pd
import pytest
from awkward import MODELS, SINGLE_TREES, awkward_table, fitted

import dtlearn as dt


@pytest.mark.parametrize("name", MODELS)
def test_an_explanation_agrees_with_the_model(name):
    model, X = fitted(name), awkward_table(2, rows=6)[0]
    for (_, row), prediction in zip(X.iterrows(), model.predict(X), strict=True):
        why = model.explain(row)
        assert why.prediction == pytest.approx(prediction) and why.reasons["weight"].sum() == pytest.approx(1)
        if name in ("GradientBoostedTreesRegressor", "ScorecardRegressor"):
            assert why.reasons["prediction"].sum() == pytest.approx(prediction)
        elif why.probabilities is None:
            assert why.reasons["weight"] @ why.reasons["prediction"] == pytest.approx(prediction)
        else:
            assert str(why).startswith(f"Prediction: {prediction} ")
        if why.changes:
            assert model.explain(dict(row) | why.changes).prediction != prediction
        if name in SINGLE_TREES and not len(model.tree_.terms):
            assert bool(why.changes) == (len(set(model.tree_.label[model.tree_.is_leaf])) > 1)


@pytest.mark.parametrize("seed", range(4))
def test_no_smaller_change_exists(seed):
    rng = np.random.default_rng(seed)
    grid = pd.DataFrame(itertools.product(range(6), range(6), "abc"), columns=["u", "v", "kind"])
    y = grid["u"] + grid["v"] + 2 * (grid["kind"] == "b") + rng.normal(size=len(grid)) > 8
    model = dt.CARTClassifier(pruning=None, max_depth=4).fit(grid, y)
    labels = model.predict(grid)
    for k in rng.choice(len(grid), 15):
        row, others = grid.iloc[k], grid[labels != labels[k]]
        changes = model.explain(row).changes
        assert len(changes) == (others != row).sum(axis=1).min()
        if list(changes) in (["u"], ["v"]):
            [(name, value)] = changes.items()
            line = others[(others != row).drop(columns=name).sum(axis=1) == 0]
            assert abs(value - row[name]) <= (line[name] - row[name]).abs().min()


def test_the_words_for_each_policy():
    X = pd.DataFrame({"age": [20, 25, 30, 35, 60, 65], "job": ["no"] * 3 + ["yes"] * 3})
    y, gap = ["a"] * 4 + ["b"] * 2, {"age": None, "job": "no"}
    X.loc[3, "job"] = "no"

    def conditions(missing, row):
        return dt.ID3Classifier(missing=missing).fit(X, y).explain(row).reasons["conditions"].tolist()

    cut = dt.ID3Classifier().fit(X, y).to_text().split(":")[0]
    assert conditions("fractional", {"age": 22, "job": "no"}) == [[f"{cut} (it is 22)"]]
    assert conditions("fractional", gap)[0] == [f"age is missing; 67% goes with {cut}"]
    assert conditions("surrogate", gap) == [[f"age is missing; job = no stands in for {cut}"]]
    assert conditions("most_common", gap) == [[f"age is missing; such rows go with {cut}"]]


def test_costs_are_given_as_a_reason():
    model = dt.C50Classifier(costs={("bad", "good"): 5}).fit([[1]] * 40, ["bad"] * 10 + ["good"] * 30)
    why = model.explain([1])
    assert "good is likelier, but bad has the least expected cost" in str(why) and why.changes == {}
    assert why.reasons[["cases", "confidence"]].to_numpy().tolist() == [[40, 0.25]]


def test_a_very_deep_path():
    x = np.arange(1200).repeat(2)[:, None]
    model = dt.CARTClassifier(pruning=None).fit(x, x[:, 0] % 2)
    for value in 0, 600, 1199:
        why = model.explain([value])
        assert len(why.reasons["conditions"].iloc[0]) == 1 and abs(why.changes["x0"] - value) == 1


def test_a_suggestion_has_no_more_digits_than_mean_something():
    model = dt.CARTClassifier(pruning=None, min_samples_leaf=1).fit(pd.DataFrame({"x": [0.25, 0.75]}), ["a", "b"])
    assert [model.explain({"x": x}).changes["x"] for x in (1 / 3, 0.12345)] == [0.501, 0.50001]
