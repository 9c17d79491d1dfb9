"""The views and explanations need no change for a kind of target that they have never heard of."""

from dataclasses import replace

import dtlearn as dt
from dtlearn.explain.explanation import Narrator, narrator_kind
from dtlearn.model.criterion import Numbers
from dtlearn.rules.from_trees import leaf_scores
from dtlearn.views.portraits import NumberPortrait, portrait_kind


class Waits(Numbers):
    pass


class WaitPortrait(NumberPortrait):
    def amount(self, value):
        return f"{value:.0f} days"

    def counts(self, node):
        return f"{super().counts(node)} patients"


class WaitNarrator(Narrator):
    def show(self, prediction):
        return f"a wait of {prediction:.0f}"


portrait_kind.register(Waits, lambda _: WaitPortrait)
narrator_kind.register(Waits, lambda _: WaitNarrator)
leaf_scores.register(Waits, lambda criterion, tree, leaves, *_: {"wait": tree.value[leaves, 0]})


def test_a_new_criterion_brings_its_own_words():
    X = {"age": [30, 31, 32, 70, 71, 72]}
    model = dt.CARTRegressor(pruning=None).fit(X, [5, 5, 5, 9, 9, 9])
    model.tree_ = replace(model.tree_, criterion=Waits())
    assert model.to_text().splitlines()[0].endswith(": 5 days (3 patients)")
    for picture in model.to_svg(), model.to_dot():
        assert "9 days" in picture and "3 patients" in picture
    assert model.get_rules()["wait"].tolist() == [5, 9]
    assert str(model.explain({"age": 75})).startswith("Prediction: a wait of 9")
