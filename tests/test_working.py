"""Worked calculations: every printed equation is true, and every verdict is the real reason."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from helpers import POLICIES, random_table

import dtlearn as dt

MELONS = dt.datasets.load_watermelon()


def evaluate(text):
    text = re.sub(r"log₂ ([\d./]+)", r"* log2(\1)", text).replace("log₂", "log2")
    return eval(text.replace("−", "-").replace("×", "*").replace("²", "**2"), {"log2": math.log2})


@pytest.mark.parametrize("missing", POLICIES)
@pytest.mark.parametrize(
    "model",
    [
        dt.ID3Classifier(pruning="reduced_error"),
        dt.C45Classifier(),
        dt.C50Classifier(costs={(0, 1): 4}),
        dt.CARTClassifier(ccp_alpha=0.01),
        dt.CARTRegressor(ccp_alpha=0.05),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_printed_arithmetic_adds_up(model, missing):
    X, y = random_table(4, classes=0 if isinstance(model, dt.CARTRegressor) else 3)
    model.set_params(missing=missing, max_depth=2).fit(X, y)
    checked = 0
    for node in range(min(model.tree_.node_count, 5)):
        working = model.explain_node(X, y, node)
        assert ("A leaf" in working.verdict or "No case" in working.verdict) == model.tree_.is_leaf[node]
        for line in working.lines:
            sides = [side for side in line.formula.split(" = ") if re.search(r"\d", side)]
            if len(sides) == 2:
                assert evaluate(sides[0]) == pytest.approx(evaluate(sides[1]), abs=0.012, rel=0.01), line
                checked += 1
    assert checked > 15


def test_the_textbook_line():
    text = str(dt.ID3Classifier().fit(*MELONS).explain_node(*MELONS))
    assert "Gain = 0.998 − (3/17 × 0 + 9/17 × 0.764 + 5/17 × 0.722) = 0.381" in text and "Split on texture." in text


@pytest.mark.parametrize(
    "model, node, reason",
    [
        (dt.ID3Classifier(), {"texture": "blurry"}, "the same class"),
        (dt.ID3Classifier(), {"texture": "clear", "stem": "slightly curled", "colour": "pale"}, "No case reaches"),
        (dt.ID3Classifier(max_depth=1), {"texture": "clear"}, "max_depth"),
        (dt.ID3Classifier(min_samples_split=10), {"texture": "clear"}, "needs 10 cases"),
        (dt.ID3Classifier(max_leaf_nodes=3), {"texture": "clear"}, "max_leaf_nodes"),
        (dt.CARTClassifier(ccp_alpha=1.0), 0, "pruning removed its split. Making it a leaf takes"),
        (dt.ID3Classifier(max_features=1, random_state=1), 0, "only some columns were drawn"),
    ],
)
def test_reasons(model, node, reason):
    assert reason in model.fit(*MELONS).explain_node(*MELONS, node).verdict


def test_no_column_varies():
    X, y = [["a"], ["a"]], ["no", "yes"]
    assert "no column varies" in dt.ID3Classifier().fit(X, y).explain_node(X, y).verdict


def test_weights_and_other_rows():
    weight = np.arange(17) % 3
    model = dt.ID3Classifier().fit(*MELONS, weight)
    repeated = [part.loc[part.index.repeat(weight)] for part in MELONS]
    assert str(model.explain_node(*MELONS, sample_weight=weight)) == str(model.explain_node(*repeated))
    with pytest.raises(ValueError, match="not the rows"):
        model.explain_node(*MELONS)


@pytest.mark.parametrize(
    "node, message",
    [(99, "from 0 to 13"), ({"texture": "claer"}, "Did you mean 'clear'"), ({"sound": "dull"}, "without a test")],
)
def test_bad_nodes(node, message):
    with pytest.raises(ValueError, match=message):
        dt.ID3Classifier().fit(*MELONS).explain_node(*MELONS, node)


def test_markup_stays_text():
    X, y = pd.DataFrame({"<b>*x*": ["$a$", "[b](c)"]}), ["<i>", "_雨_"]
    working = dt.ID3Classifier().fit(X, y).explain_node(X, y)
    assert not any(markup in working._repr_markdown_() for markup in ["<b>", "*x*", "$a", "[b]", "<i>", "_雨"])
    assert "<b>*x* = $a$ (1 <i>)" in str(working)


def test_a_sum_of_columns_is_worked_out():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X.sum(axis=1) > 0
    working = dt.ObliqueClassifier(max_depth=1).fit(X, y).explain_node(X, y)
    assert "a sum of columns competes too" in working.verdict and "The tree's own test" in str(working)


def test_pruning_decisions_are_found_below_merged_leaves():
    X, y = dt.datasets.load_german_credit()
    model = dt.C50Classifier(subtree_raising=False).fit(X, y)
    verdicts = [model.explain_node(X, y, node, columns=[]).verdict for node in np.flatnonzero(~model.tree_.is_leaf)]
    assert all(verdict.endswith("kept.") for verdict in verdicts)
