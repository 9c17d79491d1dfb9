"""Rules from trees, rulesets and PRISM, against the rules' own words and against naive versions."""

import re
import warnings
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import POLICIES, TREES, random_table
from sklearn.exceptions import NotFittedError

import dtlearn as dt
from dtlearn.data.training import prepare
from dtlearn.rules.rulesets import assemble, find_candidates, hold_election, stakes

every_rule_model = pytest.mark.parametrize("estimator", [dt.RulesetClassifier, dt.PRISMClassifier])


def meets(X, words):
    """Which rows meet a rule, going by its printed words alone."""
    met = pd.Series(True, index=X.index)
    for part in re.split(r" and (?![<>])", words) if words != "all rows" else []:
        subject, predicate = re.fullmatch(r"\(?(.+?) ((?:<=|>|=|in|is) .+?)\)?", part).groups()
        values = X[subject] if subject in X else X.eval(subject)
        test = predicate.removesuffix(" or missing")
        if test.startswith("is "):
            known = values.isna() if test == "is missing" else values.notna()
        elif test[0] in "=i":
            known = values.isin(test.split(" ", 1)[1].strip("{}").split(", "))
        else:
            known = pd.DataFrame({"v": values}).eval("v " + test.replace("and", "and v"))
        met &= known | (values.isna() & (test != predicate))
    return met.to_numpy()


def assert_scored(rules, X, y, weight):
    """A leaf is smoothed by one case that is divided like the table, and a rule by Laplace's two."""
    for rule in rules.itertuples():
        met, right = meets(X, rule.conditions), (y == rule.prediction).to_numpy()
        cases, correct = weight[met].sum(), weight[met & right].sum()
        prior = weight @ right / weight.sum()
        confidence = (correct + prior) / (cases + 1) if rules.index.name == "leaf" else (correct + 1) / (cases + 2)
        expected = (
            cases,
            cases - correct,
            cases / weight.sum(),
            confidence,
            confidence * weight.sum() / (weight @ right),
        )
        assert (rule.cases, rule.errors, rule.support, rule.confidence, rule.lift) == pytest.approx(expected)


@pytest.mark.parametrize(
    "model, gaps",
    [(tree(max_depth=5), 0) for tree in TREES]
    + [(dt.C45Classifier(missing=missing), 0.1) for missing in ("branch", "most_common")]
    + [(dt.RulesetClassifier(), 0.1), (dt.PRISMClassifier(min_cases=4), 0.1)],
    ids=repr,
)
def test_scores_follow_from_the_printed_conditions(model, gaps):
    (X, y), (new, new_y) = random_table(0, gaps=gaps), random_table(1, gaps=gaps)
    if hasattr(model, "missing"):  # a tree shares out a category that a node never saw
        model.set_params(categorical_split="multiway" if model.categorical_split == "multiway" else "binary")
        X, new = X.drop(columns="colour"), new.drop(columns="colour")
    weight, new_y = np.arange(200) % 3 + 1.0, new_y.mask(new_y.index < 10, 7)  # with a class never seen
    rules = model.fit(X, y, weight, weights_are_counts=True).get_rules()
    assert len(rules) > 2
    assert_scored(rules, X, y, weight)
    assert_scored(model.get_rules(new, new_y, weight), new, new_y, weight)
    for words in rules["conditions"]:
        subjects = [re.split(r" (?:<=|>|=|in|is) ", part.strip("("))[0] for part in re.split(r" and (?![<>])", words)]
        assert len(set(subjects)) == len(subjects)


@pytest.mark.parametrize("missing", POLICIES)
def test_rows_with_gaps_are_counted_as_in_training(missing):
    X, y = random_table(2, gaps=0.2)
    model = dt.CARTClassifier(missing=missing, pruning=None, max_depth=4).fit(X, y)
    pd.testing.assert_frame_equal(model.get_rules(X, y), model.get_rules())
    assert model.get_rules()["support"].sum() == pytest.approx(1)
    pd.testing.assert_frame_equal(
        model.get_rules(X), model.get_rules()[["conditions", "prediction", "cases", "support"]]
    )


def test_regression_rules():
    X, y = random_table(0, gaps=0, classes=0)
    model = dt.CARTRegressor(max_depth=3).fit(X, y)
    for rules, (rows, target) in (
        (model.get_rules(), (X, y)),
        (model.get_rules(X[:99], y[:99] + 1), (X[:99], y[:99] + 1)),
    ):
        np.testing.assert_array_equal(rules.loc[model.apply(rows), "prediction"], model.predict(rows))
        for rule in rules.itertuples():
            residuals = target[meets(rows, rule.conditions)] - rule.prediction
            assert (rule.cases, rule.rmse) == pytest.approx((len(residuals), (residuals**2).mean() ** 0.5), nan_ok=True)


def test_one_leaf_and_no_rules():
    X, y = [[1]] * 8, ["a"] * 6 + ["b"] * 2
    assert dt.C50Classifier().fit(X, y).get_rules().iloc[0].tolist() == ["all rows", "a", 8, 2, 1, 0.75, 1]
    for model in dt.RulesetClassifier().fit(X, y), dt.PRISMClassifier().fit(X, y):
        assert model.get_rules().shape == model.get_rules(X, y).shape == (0, 7)
        assert model.to_text() == "Default: a (8 cases, 2 wrong)" and model.match_rules(X).shape == (8, 0)
        np.testing.assert_allclose(model.predict_proba([[1]]), [[0.75, 0.25]])


def test_a_very_deep_tree_gives_short_rules():
    x = np.arange(1200).repeat(30)[:, None]
    rules = dt.CARTClassifier(pruning=None).fit(x, x[:, 0] % 2).get_rules(x, x[:, 0] % 2)
    assert len(rules) == 1200 and (rules["cases"] == 30).all() and rules["conditions"].str.len().max() < 30


def test_get_rules_refuses_bad_input():
    X, y = random_table(0)
    model = dt.C45Classifier().fit(X, y)
    for arguments, message in [
        ((None, y), "Pass X"),
        ((X[:0], y[:0]), "no rows"),
        ((X, y[:5]), "5 labels"),
        ((X, y.astype(str) + "x"), "No label of y"),
        ((X, y * np.nan), "y is missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.get_rules(*arguments)
    with pytest.raises(NotFittedError):
        dt.RulesetClassifier().get_rules()


@every_rule_model
def test_the_vote_follows_from_the_table_of_rules(estimator):
    (X, y), new = random_table(0, 400, classes=2), random_table(1, 400, gaps=0.3)[0]
    model = estimator().fit(X, y)
    rules = model.get_rules()
    met, covered = (np.column_stack([meets(rows, words) for words in rules["conditions"]]) for rows in (new, X))
    np.testing.assert_array_equal(model.match_rules(new), met)
    votes, left = rules["confidence"].where(rules["prediction"] == 1, 1 - rules["confidence"]), y[~covered.any(axis=1)]
    expected = [votes[row].mean() if row.any() else (left.sum() + y.mean()) / (len(left) + 1) for row in met]
    assert {rules["prediction"][row].nunique() for row in met} == {0, 1, 2}
    np.testing.assert_allclose(model.predict_proba(new)[:, 1], expected, atol=1e-8)
    assert (model.predict(new[~met.any(axis=1)]) == model.default_class_).all()


@every_rule_model
def test_weights_are_copies_and_the_order_of_rows_is_nothing(estimator):
    X, y = random_table(3)
    weight = np.arange(200) % 3
    copies = np.random.default_rng(0).permutation(np.arange(200).repeat(weight))
    counted = estimator().fit(X, y, weight, weights_are_counts=True)
    assert counted.to_text() == estimator().fit(X.iloc[copies], y.iloc[copies]).to_text()


@every_rule_model
def test_costs_move_decisions_and_leave_counts_real(estimator):
    (X, y), (new, new_y) = random_table(0, 400, classes=2), random_table(1, 1000, classes=2)
    plain, careful = estimator().fit(X, y), estimator(costs={(1, 0): 6}).fit(X, y)
    np.testing.assert_array_equal(careful.predict(new), careful.predict_proba(new)[:, 1] > 1 / 7)
    assert_scored(careful.get_rules()[:10], X, y, np.ones(400))
    cost = [((model.predict(new) != new_y) * (1 + 5 * new_y)).sum() for model in (plain, careful)]
    assert cost[1] < 0.8 * cost[0] and careful.to_text().startswith("Predicting 0 when the truth is 1 costs 6.")


@every_rule_model
def test_text_stays_text(estimator):
    X, y = pd.DataFrame({"<b>$a$": ["R&D <x>", "雨"] * 20}), ["<i>", "it's"] * 20
    model = estimator().fit(X, y)
    page = model._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;$a$ = R&amp;D &lt;x&gt;" in page and "&lt;i&gt;" in page and "<b>" not in page
    assert "    if <b>$a$ = 雨\n    then it's" in model.to_text() and "<table" in model._repr_html_()


@pytest.mark.parametrize("costs, default", [(None, None), (None, 1), ({(0, 1): 4, (2, 0): 2}, None)])
def test_the_running_errors_of_a_selection_match_a_recount(costs, default):
    X, y = random_table(4, 300)
    weight = np.random.default_rng(0).uniform(0.5, 2, 300)
    data, tree = prepare(X, y, weight), dt.C50Classifier(costs=costs, pruning=None).fit(X, y, weight).tree_
    candidates, (regret, stake) = find_candidates(tree, data, 0.25)[::2], stakes(tree.criterion, tree.stats[0])

    def errors(chosen):
        ruleset = assemble([c.rule for c, on in zip(candidates, chosen, strict=True) if on], data, tree.criterion)
        covered = np.isin(np.arange(300), np.concatenate(ruleset.matching(data.X)))
        loss = regret[y, tree.criterion.decide(ruleset.probabilities(data.X))]
        return data.weight @ np.where(covered, loss, stake[y] if default is None else regret[y, default])

    election = hold_election(candidates, np.ones(len(candidates), dtype=bool), data, tree.criterion, default)
    for rule in 0, 3, 5, 0, 7:
        election.switch(rule)
    expected = [errors(election.chosen ^ one) - errors(election.chosen) for one in np.eye(len(candidates), dtype=bool)]
    np.testing.assert_allclose(election.extra_errors, expected, atol=1e-9)


def test_no_condition_of_a_ruleset_can_go_without_loss():
    X, y = random_table(5, 600)
    for rule in dt.RulesetClassifier().fit(X, y).get_rules().itertuples():
        parts = re.split(r" and (?![<>])", rule.conditions)
        assert rule.lift > 1
        for k in range(len(parts)) if len(parts) > 1 else ():
            if " and " not in parts[k]:  # a range goes one end at a time
                labels = y[meets(X, " and ".join(parts[:k] + parts[k + 1 :]))]
                assert ((labels == rule.prediction).sum() + 1) / (len(labels) + 2) < rule.confidence


def test_three_pairs_need_three_rules():
    X = pd.DataFrame(list(product("01", repeat=6)) * 5, columns=list("abcdef"))
    y = X.eq("1").eval("a & b | c & d | e & f")
    assert not dt.RulesetClassifier(rules_for_default=False).fit(X, ~y).get_rules()["prediction"].eq(False).any()
    rules = dt.RulesetClassifier().fit(X, y).get_rules()
    assert sorted(rules["conditions"][rules["prediction"]]) == ["a = 1 and b = 1", "c = 1 and d = 1", "e = 1 and f = 1"]


def test_a_higher_penalty_gives_fewer_rules():
    X, y = random_table(0, 1000)
    sizes = [len(dt.RulesetClassifier(rule_penalty=penalty).fit(X, y).get_rules()) for penalty in (0, 0.25, 2, 1e6)]
    assert sizes[0] > sizes[1] > sizes[2] > sizes[3] == 0


def naive_prism(X, y, label):
    """Cendrowska's steps in exact fractions, as (correct, covered) of each chosen condition."""
    left, steps = X.index, []
    while (y[left] == label).any():
        rows = left
        while (y[rows] != label).any():
            subsets = []
            for _, values in X.loc[rows].items():
                for value in sorted(values.dropna().unique()):
                    masks = [values == value] if isinstance(value, str) else [values <= value, values > value]
                    subsets += [rows[mask] for mask in masks]
                subsets.append(rows[values.isna()])
            scored = [(int((y[s] == label).sum()), s) for s in subsets if 0 < len(s) < len(rows)]
            if not scored:
                break
            hits, rows = max(scored, key=lambda pair: (Fraction(pair[0], len(pair[1])), pair[0]))
            steps.append([hits, len(rows)])
        left = left.difference(rows[y[rows] == label])
    return steps


@pytest.mark.parametrize("columns", [["colour", "flag"], ["count", "flag"], ["real", "count", "colour"]])
def test_prism_takes_the_steps_of_a_naive_version(columns):
    X, y = random_table(1, 50)
    trace = dt.PRISMClassifier().trace(X[columns], y, label=1).query("chosen")
    assert trace[["correct", "covered"]].to_numpy().tolist() == naive_prism(X[columns], y, 1)


def test_prism_warns_once_of_many_rules(monkeypatch):
    X, y = random_table(0, 60)
    with warnings.catch_warnings(action="error"):
        n_rules = len(dt.PRISMClassifier().fit(X, y).get_rules())
    monkeypatch.setattr("dtlearn.rules.prism.MANY_RULES", n_rules // 2)
    with pytest.warns(UserWarning, match="Raise min_cases") as caught:
        assert len(dt.PRISMClassifier().fit(X, y).get_rules()) == n_rules
    assert [warning.filename for warning in caught] == [__file__]


def test_prism_is_exact_without_contradictions_and_ends_with_them():
    X, y = random_table(0, gaps=0.15)
    model = dt.PRISMClassifier().fit(X, y)
    assert model.score(X, y) == 1 and not model.get_rules()["errors"].any()
    assert len(model.get_rules()) == (model.trace(X, y, max_candidates=1)["result"] == "exact").sum()
    few = X[["colour", "flag"]].fillna("gap")
    best = y.groupby([few["colour"], few["flag"]]).agg(lambda labels: labels.value_counts().max()).sum()
    assert (dt.PRISMClassifier().fit(few, y).predict(few) == y).sum() == best
    assert dt.PRISMClassifier(min_cases=8).trace(X, y)["correct"].min() >= 8


@pytest.mark.parametrize(
    "model, message",
    [
        (dt.RulesetClassifier(cf=25), "cf must be a fraction"),
        (dt.RulesetClassifier(rule_penalty=-1), "rule_penalty must be a number of at least 0"),
        (dt.PRISMClassifier(min_cases=0), "min_cases must be a whole number"),
        (dt.PRISMClassifier(costs={("maybe", 0): 5}), "costs names the label 'maybe'"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*random_table(0))


def test_widgets_work_on_a_messy_table():
    X, y = random_table(0, 150)
    X, y = X.rename(columns={"real": "<i>雨", "flag": 7}).assign(same=1, blank=np.nan), "<i>" + y.astype(str)
    model, W = dt.RulesetClassifier().fit(X, y), dt.widgets
    for widget in W.rule_quality(model, X, y), W.rule_votes(model, X), W.prism_steps(X, y), W.bin_merging(X, y):
        *menus, slider = widget.controls.values()
        pictures = set()
        for option in [value for _, value in menus[0].options] if menus else [None]:
            if menus:
                menus[0].value = option
            for end in slider.max, slider.min:
                slider.value = end
                pictures.add(widget.html)
        assert len(pictures) > 1 and not any("<i>" in picture for picture in pictures)
